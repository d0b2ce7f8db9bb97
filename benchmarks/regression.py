"""How often the regression rule blocks simulated agents, through the real scheduler and gate.

Exits 1 if a target is missed.
"""

import argparse
import asyncio
import random
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import product
from math import sqrt
from pathlib import Path
from typing import NamedTuple

from evalgate.gate.verdict import decide
from evalgate.parsing.rows import parse_rows
from evalgate.record.journal import TrialId
from evalgate.record.run import Baseline, CaseHistory, CaseResult, Policy, Run, Threshold
from evalgate.record.trial import CheckResult, Purpose, Trial
from evalgate.sampling.rounds import Plan, run_rounds
from evalgate.sampling.sampler import RerunSampler

AGENTS: dict[str, Callable[[random.Random], float]] = {  # each draws one case's chance of passing
    "steady": lambda rng: 1.0,
    "mature": lambda rng: rng.choices([1.0, 0.9, 0.6], [80, 15, 5])[0],
    "noisy": lambda rng: rng.betavariate(0.62, 0.85),
    "lumpy": lambda rng: rng.choices([1.0, 0.15, 0.0], [70, 20, 10])[0],
}
CHANGES: dict[str, Callable[[list[float]], list[float]]] = {  # the most reliable cases come first
    "unchanged": lambda rates: rates,
    "1 broken": lambda rates: [0.0, *rates[1:]],
    "3 broken": lambda rates: [0.0, 0.0, 0.0, *rates[3:]],
    "20% slide": lambda rates: [0.8 * rate for rate in rates],
}
REPEATS = {10: (1000, 200), 50: (1000, 400), 300: (500, 50), 3000: (150, 10)}  # by size: unchanged, and each change
REPLAYS = 500
FALSE_ALARMS, CAUGHT, EXTRA_CALLS = 0.02, 0.95, {"noisy": 0.30, "mature": 0.05}

PASSED = CheckResult(check="c", metric="m", status="pass", score=1, message="", file="", line=1)
MISSED = CheckResult(check="c", metric="m", status="fail", score=0, message="", file="", line=1)
ONLY_REGRESSIONS_BLOCK = Policy(thresholds={"m": Threshold(value=0, file="", line=1)})


class Rates(NamedTuple):
    blocked: float
    naive: float
    extra_calls: float


async def pull_request(histories: Sequence[str], passes: Callable[[int], bool], *, rerunnable: bool = True) -> Run:
    """Gate one run, in which `passes(position)` is a trial of that case."""

    async def attempt(identity: TrialId, purpose: Purpose) -> Trial:
        check, planned = PASSED if passes(int(identity.case)) else MISSED, purpose == "planned"
        return Trial(case=identity.case, trial=identity.number, planned=planned, status=check.status, checks=[check])

    run = Run(id="", suite="", started=datetime.now(UTC), policy=ONLY_REGRESSIONS_BLOCK, baseline=Baseline(id=""))
    for position, outcomes in enumerate(histories):
        case = CaseResult(name=str(position), status="error", trials=1, passed=0, checks=[], file="", line=1)
        case.position, case.baseline = position, CaseHistory(fingerprint="", outcomes=outcomes)
        run.cases.append(case)
    await run_rounds(
        [Plan(case, rerunnable=rerunnable) for case in run.cases], RerunSampler(base=False), attempt, lanes=20
    )
    decide(run)
    if run.verdict == "error":
        sys.exit(run.reasons[0].message)
    return run


def naive_rule_blocks(run: Run) -> bool:
    """Some case passed last time and fails now."""
    return any(case.baseline and case.baseline.outcomes[-1] == "1" and not case.passed for case in run.cases)


def drawing(rates: Sequence[float], rng: random.Random) -> Callable[[int], bool]:
    return lambda position: rng.random() < rates[position]


async def simulate(agent: str, size: int, history: int, change: str) -> Rates:
    rng, totals = random.Random(f"{agent} {size} {history} {change}"), Counter[str]()
    repeats = REPEATS[size][change != "unchanged" or agent == "steady"]  # a steady agent's runs are all alike
    for _ in range(repeats):
        before = sorted((AGENTS[agent](rng) for _ in range(size)), reverse=True)
        histories = ["".join("01"[rng.random() < rate] for _ in range(history)) for rate in before]
        run = await pull_request(histories, drawing(CHANGES[change](before), rng))
        totals["blocked"] += run.verdict == "fail"
        totals["naive"] += naive_rule_blocks(run)
        totals["reruns"] += sum(len(case.reruns) for case in run.cases)
    return Rates(totals["blocked"] / repeats, totals["naive"] / repeats, totals["reruns"] / size / repeats)


def too_many_false_alarms(blocked: float, repeats: int) -> bool:
    """Over the target by more than two standard errors."""
    return blocked > FALSE_ALARMS + 2 * sqrt(FALSE_ALARMS * (1 - FALSE_ALARMS) / repeats)


def missed_targets(agent: str, size: int, history: int, rates: dict[str, Rates]) -> Iterator[str]:
    if too_many_false_alarms(rates["unchanged"].blocked, REPEATS[size][0]):
        yield "an unchanged agent was blocked too often"
    if rates["unchanged"].extra_calls > EXTRA_CALLS.get(agent, 1):
        yield "too many extra calls"
    if size == 50 and rates["3 broken"].blocked < CAUGHT:
        yield "3 broken cases got through too often"
    if size == 50 and history == 10 and rates["1 broken"].blocked < CAUGHT:
        yield "1 broken case got through too often"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" + "|--:" * (len(titles) - 1) + "|")


async def simulated_agents(sizes: Sequence[int]) -> list[str]:
    print_head("Agent", "Cases", "History", "Extra calls", "Unchanged, naive rule", *map(str.capitalize, CHANGES))
    missed: list[str] = []
    for agent, size, history in product(AGENTS, sizes, (3, 10)):
        rates = {change: await simulate(agent, size, history, change) for change in CHANGES}
        same, *changed = rates.values()
        figures = [f"{same.extra_calls:.1%}", f"{same.naive:.0%}", f"{same.blocked:.1%}"]
        print_row(agent, f"{size:,}", history, *figures, *(f"{each.blocked:.0%}" for each in changed))
        cell = f"{agent}, {size} cases, history of {history}"
        missed += (f"{cell}: {why}" for why in missed_targets(agent, size, history, rates))
    return missed


def replaying(tasks: Sequence[str], trial: int, rng: random.Random) -> Callable[[int], bool]:
    """Each task gives that recorded trial first. No fifth was recorded, so a rerun draws one of its four."""
    first = {position: task[trial] for position, task in enumerate(tasks)}
    return lambda position: (first.pop(position, None) or rng.choice(tasks[position])) == "1"


async def recorded_agents(path: Path) -> list[str]:
    """Three real trials are the history, and the fourth is the pull request."""
    rows = [row["rewards"] for _, row in parse_rows(path.read_bytes(), path.name).rows]
    print_head("Model", "Tasks", "Pull request", "Naive rule", "Without reruns", "With reruns")
    missed = []
    for model, trial in product(sorted({model for row in rows for model in row}), range(4)):
        rng = random.Random(trial)
        tasks = ["".join(str(int(reward)) for reward in row[model][:4]) for row in rows if model in row]
        histories = [task[:trial] + task[trial + 1 :] for task in tasks]
        plain = await pull_request(histories, replaying(tasks, trial, rng), rerunnable=False)
        runs = [await pull_request(histories, replaying(tasks, trial, rng)) for _ in range(REPLAYS)]
        blocked = sum(run.verdict == "fail" for run in runs) / REPLAYS
        words = ("blocks" if blocks else "passes" for blocks in (naive_rule_blocks(plain), plain.verdict == "fail"))
        print_row(model, len(tasks), f"trial {trial + 1}", *words, f"{blocked:.1%} blocked")
        if plain.verdict == "fail" or too_many_false_alarms(blocked, REPLAYS):
            missed.append(f"{model}, trial {trial + 1}: an unchanged agent was blocked")
    return missed


async def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder that holds tau_airline_outcomes.jsonl")
    parser.add_argument(
        "--cases", nargs="*", type=int, choices=list(REPEATS), default=list(REPEATS), help="suite sizes"
    )
    args = parser.parse_args()
    missed = await recorded_agents(args.data / "tau_airline_outcomes.jsonl") if args.data else []
    missed += await simulated_agents(args.cases)
    for target in missed:
        print(f"Missed: {target}", file=sys.stderr)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
