"""How often the whole verdict is red for simulated agents, through the real rounds, sampler and gate.

Exits 1 if a target is missed.
"""

import argparse
import asyncio
import json
import random
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from itertools import product
from math import sqrt
from pathlib import Path
from statistics import fmean, median_high
from typing import NamedTuple

from evalgate.gate.verdict import decide
from evalgate.record.journal import TrialId
from evalgate.record.reply import Reply, ToolCall, Turn
from evalgate.record.run import CaseResult, Policy, Run, Threshold
from evalgate.record.trial import CheckResult, Purpose, Trial, Try
from evalgate.regression.histories import inherit
from evalgate.trials.rounds import Plan, run_rounds
from evalgate.trials.sampler import Sampler

Rates = tuple[float, ...]  # a case's chance of passing each of its checks
Suite = list[Rates]
Answer = Callable[[int], tuple[list[bool], bool]]  # a trial of the case at a position: each check's pass, and a retry

AGENTS: dict[str, Callable[[random.Random], Rates]] = {
    "steady": lambda rng: (1.0,),
    "mature": lambda rng: (rng.choices([1.0, 0.9, 0.6], [80, 15, 5])[0],),
    "noisy": lambda rng: (rng.betavariate(0.62, 0.85),),
    "lumpy": lambda rng: (rng.choices([1.0, 0.15, 0.0], [70, 20, 10])[0],),
    # These two had no part in choosing the rule's constants.
    "two-humped": lambda rng: (rng.betavariate(18, 2) if rng.random() < 0.6 else rng.betavariate(4, 8),),
    "three checks": lambda rng: (rng.uniform(0.6, 1), 1 - rng.random() ** 6, rng.choice([1.0, 1.0, 0.97])),
}
# Each gives the new rate of a case's first check. The most reliable case has rank 0.
CHANGES: dict[str, Callable[[int, float], float]] = {
    "unchanged": lambda rank, rate: rate,
    "1 broken": lambda rank, rate: rate * (rank >= 1),
    "3 broken": lambda rank, rate: rate * (rank >= 3),
    "20% slide": lambda rank, rate: 0.8 * rate,
    "odds halved": lambda rank, rate: rate / (2 - rate),
}
ERRORS = 0.003  # the share of trials that need a retry
UNDER_TRUE_SCORE = 0.02
DECLINE, MERGES = 0.98, 40

SHAPES = [(50, 3), (50, 10), (50, 30), (10, 10)]  # cases, and trials in each one's history
SUITES = 100  # drawn for each agent and shape, each with a baseline of its own
UNCHANGED_RUNS = 3  # of each suite: so many with a threshold, and as many with none. Each change gets one
DECLINES = 9
REPLAYS = 100

# Each gives a case's chance of a write that no check speaks of.
WRITERS: dict[str, Callable[[random.Random], float]] = {
    "noisy": lambda rng: rng.betavariate(0.62, 0.85),
    "a fifth of the cases": lambda rng: rng.random() if rng.random() < 0.2 else 0,
    "5% everywhere": lambda rng: 0.05,
}
WRITE_ALARMS, WRITES_CAUGHT = 0.01, 0.8  # a write is not new where a short history happens to hold it

CAUGHT = {  # by agent, cases, history and change; None stands for any
    ("noisy", 50, 30, "20% slide"): 0.80,
    ("noisy", 50, 10, "20% slide"): 0.65,
    ("mature", 10, 10, "20% slide"): 0.70,
    (None, 50, None, "3 broken"): 0.95,
    (None, 50, 10, "1 broken"): 0.95,
    (None, None, None, "1 broken"): 0.90,
    (None, None, 10, "forbidden"): 0.95,
}
CALLS = {("mature", 50, None): 1.15, ("noisy", 50, 30): 1.8}


class Cell(NamedTuple):
    agent: str
    size: int
    history: int


class Outcome(NamedTuple):
    red: float
    calls: float  # for each case
    runs: int


@cache
def check_result(position: int, passed: bool, *, guardrail: bool) -> CheckResult:
    status, name = "pass" if passed else "fail", f"m{position}"
    result = CheckResult(check=name, metric=name, status=status, score=float(passed), message="", file="", line=1)
    return replace(result, guardrail=guardrail)


@cache
def turn_that(*, writes: bool) -> Turn:
    return Turn(None, Reply("", tool_calls=[ToolCall("refund")] if writes else []))


def gate(
    size: int,
    answer: Answer,
    baseline: Run | None,
    policy: Policy,
    *,
    checks: int = 1,
    guardrail: int | None = None,
    trials: int = 1,
    can_rerun: bool = True,
    writes: Callable[[int], bool] | None = None,
) -> Run:
    async def attempt(identity: TrialId, purpose: Purpose) -> Trial:
        passed, retried = answer(int(identity.case))
        return Trial(
            case=identity.case,
            trial=identity.number,
            planned=purpose == "planned",
            status="pass" if all(passed) else "fail",
            checks=[check_result(n, each, guardrail=n == guardrail) for n, each in enumerate(passed)],
            restart="retry" if retried else None,
            earlier=[Try(error="it raised")] if retried else [],
            turns=[turn_that(writes=writes(int(identity.case)))] if writes else [],
        )

    origin, histories = inherit(baseline) if baseline else (None, {})
    run = Run(id="", suite="", started=datetime.now(UTC), policy=policy, baseline=origin)
    for name in map(str, range(size)):
        case = CaseResult(name=name, status="error", trials=trials, passed=0, checks=[], file="", line=1)
        case.can_rerun = can_rerun
        case.baseline, case.check_fingerprints = histories.get(name), [f"m{each}" for each in range(checks)]
        run.cases.append(case)
    asyncio.run(run_rounds(list(map(Plan, run.cases)), Sampler(run), attempt, lanes=1))
    decide(run)
    if run.verdict == "error":
        sys.exit(run.reasons[0].message)
    return run


def simulated(suite: Suite, rng: random.Random, baseline: Run | None, policy: Policy, trials: int = 1) -> Run:
    def answer(position: int) -> tuple[list[bool], bool]:
        return [rng.random() < rate for rate in suite[position]], rng.random() < ERRORS

    return gate(len(suite), answer, baseline, policy, checks=len(suite[0]), trials=trials)


def drawn(cell: Cell, rng: random.Random) -> tuple[Suite, Run]:
    """A suite, and a baseline that has run it."""
    suite = sorted((AGENTS[cell.agent](rng) for _ in range(cell.size)), reverse=True)
    return suite, simulated(suite, rng, None, Policy(block_on="regression", base=True), cell.history)


def with_threshold(suite: Suite) -> Policy:
    value = fmean(rates[0] for rates in suite) - UNDER_TRUE_SCORE
    return Policy(block_on="regression", thresholds={"m0": Threshold(value=value, file="", line=1)})


def changed(suite: Suite, change: Callable[[int, float], float]) -> Suite:
    return [(change(rank, first), *others) for rank, (first, *others) in enumerate(suite)]


def simulate(cell: Cell, suites: int) -> dict[str, Outcome]:
    """`threshold` is the unchanged agent under a threshold just below its true score. All else has no threshold."""
    rng = random.Random(str(cell))
    runs: dict[str, list[tuple[bool, float]]] = {name: [] for name in ("threshold", *CHANGES)}
    for _ in range(suites):
        suite, baseline = drawn(cell, rng)
        for name, results in runs.items():
            policy = with_threshold(suite) if name == "threshold" else Policy(block_on="regression")
            now = changed(suite, CHANGES.get(name, CHANGES["unchanged"]))
            for _ in range(UNCHANGED_RUNS if name in ("threshold", "unchanged") else 1):
                run = simulated(now, rng, baseline, policy)
                results.append((run.verdict == "fail", 1 + fmean(len(case.reruns) for case in run.cases)))
    runs["forbidden"] = [(forbidden_call_blocks(cell, rng), 0) for _ in range(suites)]
    return {name: Outcome(*map(fmean, zip(*results, strict=True)), len(results)) for name, results in runs.items()}


def forbidden_call_blocks(cell: Cell, rng: random.Random) -> bool:
    """Each case also has a guardrail that never missed. Now one misses half the time, and in its first trial."""
    suite = [(*AGENTS[cell.agent](rng), 1.0) for _ in range(cell.size)]
    checks, first = len(suite[0]), iter([False])

    def before(position: int) -> tuple[list[bool], bool]:
        return [rng.random() < rate for rate in suite[position]], False

    def now(position: int) -> tuple[list[bool], bool]:
        *others, guardrail = before(position)[0]
        return [*others, guardrail if position else next(first, rng.random() < 0.5)], False

    policy, run = Policy(block_on="regression"), partial(gate, cell.size, checks=checks, guardrail=checks - 1)
    return run(now, run(before, None, replace(policy, base=True), trials=cell.history), policy).cases[0].blocking


def is_beyond(share: float, target: float, runs: int) -> bool:
    """Over the target by more than two standard errors."""
    return share > target + 2 * sqrt(target * (1 - target) / runs)


def missed_targets(cell: Cell, outcomes: dict[str, Outcome]) -> Iterator[str]:
    def applies(pattern: Sequence[object]) -> bool:
        return all(wanted in (None, actual) for wanted, actual in zip(pattern, cell, strict=False))

    for red, _, runs in (outcomes["unchanged"], outcomes["threshold"]):
        if is_beyond(red, 0.02, runs):
            yield "an unchanged agent was blocked too often"
    for (*pattern, change), share in CAUGHT.items():
        if applies(pattern) and is_beyond(1 - outcomes[change].red, 1 - share, outcomes[change].runs):
            yield f"{change} got through too often"
    if any(applies(pattern) and outcomes["unchanged"].calls > calls for pattern, calls in CALLS.items()):
        yield "too many calls"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


def simulated_agents(agents: Sequence[str], shapes: Sequence[Sequence[int]], suites: int) -> Iterator[str]:
    _, *changes = *CHANGES, "forbidden"
    print_head("Agent", "Cases", "History", "Calls", "Unchanged", "With a threshold", *map(str.capitalize, changes))
    for cell in (Cell(agent, *shape) for agent in agents for shape in shapes):
        outcomes = simulate(cell, suites)
        false_alarms = (f"{outcomes[name].red:.1%}" for name in ("unchanged", "threshold"))
        caught = (f"{outcomes[name].red:.0%}" for name in changes)
        print_row(*cell, f"{outcomes['unchanged'].calls:.2f}", *false_alarms, *caught)
        yield from (f"{cell}: {why}" for why in missed_targets(cell, outcomes))


def writing(rates: Sequence[float], rng: random.Random, baseline: Run | None, trials: int = 1) -> Run:
    """Every check passes, so only a write can make the run red."""
    policy = Policy(block_on="regression", base=baseline is None, writes=["refund"])
    return gate(
        len(rates),
        lambda _: ([True], False),
        baseline,
        policy,
        trials=trials,
        writes=lambda at: rng.random() < rates[at],
    )


def new_writes(shapes: Sequence[Sequence[int]], suites: int) -> Iterator[str]:
    """In the change, the case that was least likely to write now always does."""
    print_head(
        "Writes on main", "Cases", "History", "Calls", "Unchanged: red", "Said to differ", "Always writes: caught"
    )
    for cell in (Cell(agent, *shape) for agent in WRITERS for shape in shapes):
        rng, unchanged, caught = random.Random(f"writes {cell}"), [], []
        for _ in range(suites):
            rates = sorted(WRITERS[cell.agent](rng) for _ in range(cell.size))
            baseline = writing(rates, rng, None, cell.history)
            for run in (writing(rates, rng, baseline) for _ in range(UNCHANGED_RUNS)):
                calls = 1 + fmean(len(case.reruns) for case in run.cases)
                unchanged.append((calls, run.verdict == "fail", bool(run.tool_changes)))
            caught.append(writing([1, *rates[1:]], rng, baseline).cases[0].blocking)
        calls, red, said = map(fmean, zip(*unchanged, strict=True))
        print_row(*cell, f"{calls:.2f}", f"{red:.1%}", f"{said:.1%}", f"{fmean(caught):.0%}")
        if red > WRITE_ALARMS:
            yield f"{cell}: an unchanged agent was blocked for a new write too often"
        if is_beyond(1 - fmean(caught), 1 - WRITES_CAUGHT, suites):
            yield f"{cell}: a new write got through too often"


def first_red_merge(cell: Cell, rng: random.Random, *, floor: bool) -> int:
    """Each merge is run as a pull request and then on the base branch. Past `MERGES` if none is red."""
    suite, baseline = drawn(cell, rng)
    policy = with_threshold(suite) if floor else Policy(block_on="regression")
    for merge in range(1, MERGES + 1):
        suite = changed(suite, lambda _, rate: DECLINE * rate)
        pull_request = simulated(suite, rng, baseline, policy)
        baseline = simulated(suite, rng, baseline, replace(policy, base=True))
        if "fail" in (pull_request.verdict, baseline.verdict):
            return merge
    return MERGES + 1


def slow_declines(agents: Sequence[str]) -> None:
    print_head("Agent, 50 cases, declining by 2% a merge", "First red merge: median (range)", "With a threshold")
    for agent in agents:
        rng, figures = random.Random(agent), []
        for floor in (False, True):
            merges = [first_red_merge(Cell(agent, 50, 30), rng, floor=floor) for _ in range(DECLINES)]
            summary = median_high(merges), min(merges), max(merges)
            words = [str(each) if each <= MERGES else "never" for each in summary]
            figures.append("{} ({} to {})".format(*words))
        print_row(agent, *figures)


def replaying(recorded: list[list[bool]], tasks: list[list[bool]], rng: random.Random) -> Answer:
    """Each task gives its `recorded` trials first. No fifth was recorded, so a further one is drawn from its four."""
    return lambda position: ([recorded[position].pop(0) if recorded[position] else rng.choice(tasks[position])], False)


def recorded_agents(path: Path) -> Iterator[str]:
    """Three real trials are the history, and the fourth is the pull request."""
    rows = [json.loads(line)["rewards"] for line in path.read_bytes().splitlines()]
    policy = Policy(block_on="regression")
    print_head("Model", "Tasks", "Pull request", "Red without further trials", "Red with them")
    for model, trial in product(sorted({model for row in rows for model in row}), range(4)):
        rng, tasks = random.Random(trial), [list(map(bool, row[model][:4])) for row in rows if model in row]
        history = replaying([task[:trial] + task[trial + 1 :] for task in tasks], tasks, rng)
        baseline = gate(len(tasks), history, None, replace(policy, base=True), trials=3)
        answers = (replaying([[task[trial]] for task in tasks], tasks, rng) for _ in range(REPLAYS + 1))
        plain = gate(len(tasks), next(answers), baseline, policy, can_rerun=False).verdict == "fail"
        red = fmean(gate(len(tasks), answer, baseline, policy).verdict == "fail" for answer in answers)
        print_row(model, len(tasks), f"trial {trial + 1}", "yes" if plain else "no", f"{red:.1%}")
        if is_beyond(red, 0.03, REPLAYS):
            yield f"{model}, trial {trial + 1}: an unchanged agent was blocked"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder that holds tau_airline_outcomes.jsonl")
    parser.add_argument("--agents", nargs="*", choices=list(AGENTS), default=list(AGENTS))
    parser.add_argument("--shape", nargs=2, type=int, action="append", metavar=("CASES", "HISTORY"))
    parser.add_argument("--suites", type=int, default=SUITES, help="how many are drawn for each row")
    parser.add_argument("--writes", action="store_true", help="measure new writes, as a whole run does anyway")
    args = parser.parse_args()
    missed = list(recorded_agents(args.data / "tau_airline_outcomes.jsonl")) if args.data else []
    if args.agents:
        missed += simulated_agents(args.agents, args.shape or SHAPES, args.suites)
    if args.agents and not args.shape:
        slow_declines(args.agents)
    if args.writes or (args.agents == list(AGENTS) and not args.shape):
        missed += new_writes(args.shape or SHAPES, args.suites)
    for target in missed:
        print(f"Missed: {target}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
