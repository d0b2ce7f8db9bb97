"""Lives through many simulated pasts of a repository, and counts the verdicts that were wrong.

    python benchmarks/life.py [--pasts N] [--first SEED]    # the figures, and a short story for some of the failures
    python benchmarks/life.py --first SEED --pasts 1 -v     # one past, with what evalgate printed
    python benchmarks/life.py --ablate                      # takes out each rule in turn, and must find a story
    python benchmarks/life.py --without RULE

The simulation is in tests/life. Exits 1 if a target is missed.
"""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # first, as this script has the package's name

from life import past as promises
from life.ablations import ABLATIONS
from life.ci import machine
from life.past import Outcome, draw_past, live_through
from life.stories import shrink, tell

from evalgate.cli import set_up_process

# What each broken promise is called, and the share of them that may be broken.
TARGETS = {
    promises.BREAK_IS_RED: ("total breaks that were green", 0),
    promises.INNOCENT_IS_GREEN: ("innocent pull requests that were red", 0.005),
    promises.INNOCENT_IS_FREE: ("innocent ones that paid though a good recording existed", 0),
    promises.REPLAY_AGREES: ("faults that `--live` blocked and replay did not", 0),
    promises.OUTAGE_IS_AN_ERROR: ("base runs in an outage that were no error", 0),
    promises.HALF_TIME_IS_RED: ("half-time forbidden calls that were seen and green", 0.05),
}
TRAITS: dict[str, Callable] = {
    "`traffic: replay`": lambda setup: setup.traffic == "replay",
    "`watch`": lambda setup: setup.watch,
    "a noisy model": lambda setup: any(case.chance < 1 for case in setup.cases),
    "tools": lambda setup: setup.tools,
    "a judge": lambda setup: setup.judge,
    "a played user": lambda setup: setup.played_user,
}
BATCH = 5  # pasts that share one machine


def live(seeds: Sequence[int]) -> list[tuple[int, Outcome]]:
    with machine() as repository:
        outcomes = [(seed, outcome) for seed in seeds for outcome in live_through(draw_past(seed), repository)]
    return [(seed, outcome._replace(printed="") if outcome.kept else outcome) for seed, outcome in outcomes]


def story_of(failure: tuple[int, Outcome], verbose: bool) -> str:
    seed, outcome = failure
    with machine() as repository:
        past, outcome = shrink(draw_past(seed), outcome, repository)
    return tell(past, outcome) + f"\n{outcome.printed}" * verbose


def measure(pool: ProcessPoolExecutor, seeds: range, stories: int, verbose: bool) -> Iterator[str]:
    """Prints the figures, and yields each target that was missed."""
    began, asked, failures = time.monotonic(), Counter[str](), []
    batches = [seeds[start : start + BATCH] for start in range(0, len(seeds), BATCH)]
    for batch, outcomes in zip(batches, pool.map(live, batches), strict=True):
        asked.update(outcome.promise for _, outcome in outcomes)
        for seed, outcome in ((seed, outcome) for seed, outcome in outcomes if not outcome.kept):
            failures.append((seed, outcome))
            what = outcome.pull_request.kind if outcome.pull_request else "main"
            print(f"seed {seed}, {what}: expected that {outcome.promise}, got {outcome.came}", file=sys.stderr)
        print(f"{batch[-1] - seeds[0] + 1} of {len(seeds)}", file=sys.stderr)

    setups = [draw_past(seed).setup for seed in seeds]
    shares = (f"{sum(bool(has(each)) for each in setups) / len(seeds):.0%} with {name}" for name, has in TRAITS.items())
    print(f"{len(seeds):,} pasts in {time.monotonic() - began:.0f} s: {', '.join(shares)}.\n")
    print("| Wrong verdicts | Count | Of | Target |\n|---|--:|--:|--:|")
    broken = Counter(outcome.promise for _, outcome in failures)
    for promise, (title, share) in TARGETS.items():
        print(f"| {title} | {broken[promise]:,} | {asked[promise]:,} | {f'{share:.1%}' if share else 0} |")
        if broken[promise] > share * asked[promise]:
            yield title

    # One story for each past, and first those that chance does not excuse.
    firsts = {failure[0]: failure for failure in sorted(failures, key=lambda each: each[1].by_chance)[::-1]}
    chosen = sorted(firsts.values(), key=lambda failure: (failure[1].by_chance, failure[0]))[:stories]
    for story in pool.map(partial(story_of, verbose=verbose), chosen):
        print(f"\n{story}", flush=True)


def story_without(rule: str, seeds: range) -> str | None:
    """The first story that goes wrong without the rule, and right with it."""
    ablation = ABLATIONS[rule]
    with machine() as repository:
        for past in filter(ablation.is_probed_by, map(draw_past, seeds)):
            with ablation.taken_out():
                broken = [each for each in live_through(past, repository) if not each.kept]
            anyway = {each.occasion for each in live_through(past, repository) if not each.kept} if broken else ()
            if not (outcome := next((each for each in broken if each.occasion not in anyway), None)):
                continue
            with ablation.taken_out():
                story = shrink(past, outcome, repository)
            if all(each.kept for each in live_through(story[0], repository)):
                return tell(*story)
    return None


def ablate(pool: ProcessPoolExecutor, rules: Sequence[str], seeds: range) -> Iterator[str]:
    for rule, story in zip(rules, pool.map(partial(story_without, seeds=seeds), rules), strict=True):
        print(f"Without the rule `{rule}`. {story or 'No story was found.'}\n", flush=True)
        if not story:
            yield f"a story without the rule `{rule}`"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pasts", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--stories", type=int, default=5, help="how many failures to shrink and tell")
    parser.add_argument("--without", action="append", choices=ABLATIONS, metavar="RULE", help=", ".join(ABLATIONS))
    parser.add_argument("--ablate", action="store_const", const=list(ABLATIONS), dest="without")
    parser.add_argument("-v", "--verbose", action="store_true")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.pasts)
    with ProcessPoolExecutor(args.processes, initializer=set_up_process) as pool:
        found = ablate(pool, args.without, seeds) if args.without else measure(pool, seeds, args.stories, args.verbose)
        missed = list(found)
    for target in missed:
        print(f"MISSED {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
