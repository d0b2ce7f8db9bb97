"""Whether `audit` ranks suites as real failures do, whether its fixes hold, and how long it takes.

    python benchmarks/audit.py DATA    # the folder that holds tau_airline_trajectories.jsonl

Exits 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from itertools import combinations, zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from tau_bench import WRITE_TOOLS, Recording, full_checks

Expect = list[dict[str, Any]]
MOST_SECONDS = 10  # for 200 cases


def wanted(run: Recording, *, args: bool) -> Expect:
    writes = [action for action in run["expected_actions"] if action["name"] in WRITE_TOOLS]
    entries = [{"name": write["name"], "args": write["kwargs"]} if args else write["name"] for write in writes]
    return [{"max_tool_calls": 1000}, *([{"tools_used": entries}] if entries else [])]


NO_OTHER = {"no_extra_calls": WRITE_TOOLS}
SUITES: dict[str, Callable[[Recording], Expect]] = {
    "a budget": lambda run: [{"max_tool_calls": 1000}],
    "the writes' names": lambda run: wanted(run, args=False),
    "their arguments": lambda run: wanted(run, args=True),
    "their names, and no other write": lambda run: [*wanted(run, args=False), NO_OTHER],
    "their arguments, and no other write": lambda run: [*wanted(run, args=True), NO_OTHER],
    "and what must be said": full_checks,
}


def evalgate(folder: Path, *args: str) -> Any:
    command, environment = (
        [sys.executable, "-m", "evalgate", *args, "--json"],
        {**os.environ, "GITHUB_ACTIONS": "false"},
    )
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"evalgate {args[0]} ended with exit {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout)


def run_suite(folder: Path, cases: dict[str, tuple[Expect, list[Recording]]]) -> list[str]:
    """Each case's status. Its recordings are its trials."""
    config = {
        "agent": {"transcripts": "runs.jsonl", "tool_error": "^Error"},
        "cases": "cases.json",
        "writes": WRITE_TOOLS,
    }
    rows = (
        json.dumps({"case": name, "messages": run["messages"]}) for name, (_, runs) in cases.items() for run in runs
    )
    (folder / "evalgate.yaml").write_text(yaml.safe_dump({"evals": config}))
    (folder / "cases.json").write_text(json.dumps([{"name": name, "expect": each[0]} for name, each in cases.items()]))
    (folder / "runs.jsonl").write_text("\n".join(rows))
    return [case["status"] for case in evalgate(folder, "run")["cases"]]


def broken_fixes(folder: Path, cases: dict[str, tuple[Expect, list[Recording]]], survivors: list[Any]) -> int:
    """Each fix is pasted into its case, which has to pass, and then to catch that sabotage."""
    fixes = {name: list({each["fix"]: 0 for each in survivors if each["case"] == name}) for name in cases}
    broken = 0
    for round_ in zip_longest(*fixes.values()):
        pasted = dict(zip(cases, round_, strict=True))
        fixed = {
            name: (expect + yaml.safe_load(f"- {fix}" if (fix := pasted[name]) else "[]"), runs)
            for name, (expect, runs) in cases.items()
        }
        statuses, left = dict(zip(cases, run_suite(folder, fixed), strict=True)), evalgate(folder, "audit")["survivors"]
        messages, due = (
            {each["message"] for each in left},
            [each for each in survivors if pasted[each["case"]] == each["fix"]],
        )
        broken += sum(statuses[each["case"]] != "pass" or each["message"] in messages for each in due)
    return broken


def measure_ranking(folder: Path, runs: list[Recording]) -> Iterator[str]:
    good: dict[str, list[Recording]] = {}
    for run in (run for run in runs if run["reward"]):
        good.setdefault(f"task_{run['task_id']}", []).append(run)
    bad = [run for run in runs if not run["reward"] and f"task_{run['task_id']}" in good]
    print(f"{len(good)} tasks with a good run, and {len(bad)} bad runs of them\n")
    print("| The suite checks | Bad runs caught | Audit's score | Survivors | With a fix | Fixes that fail |")
    print("|---|--:|--:|--:|--:|--:|")
    figures = {}
    for title, checks in SUITES.items():
        caught = run_suite(folder, {f"bad_{n}": (checks(run), [run]) for n, run in enumerate(bad)}).count("fail")
        cases = {name: (checks(its[0]), its) for name, its in good.items()}
        run_suite(folder, cases)
        audit = evalgate(folder, "audit")
        fixed = [each for each in audit["survivors"] if each["fix"]]
        broken, figures[title] = broken_fixes(folder, cases, fixed), (caught, audit["score"])
        print(f"| {title} | {caught} | {audit['score']:.2f} | {len(audit['survivors'])} | {len(fixed)} | {broken} |")
        yield from [f"{title}: every fix holds"] * bool(broken)
    for (one, (caught, score)), (other, (its_caught, its_score)) in combinations(figures.items(), 2):
        yield from [f"`{one}` and `{other}` in the right order"] * ((caught - its_caught) * (score - its_score) < 0)


def measure_time(folder: Path, runs: list[Recording]) -> Iterator[str]:
    good = [run for run in runs if run["reward"]]
    for size in (200, 1000):
        chosen = (good[n % len(good)] for n in range(size))
        run_suite(folder, {f"case_{n}": (full_checks(run), [run]) for n, run in enumerate(chosen)})
        began = time.perf_counter()
        evalgate(folder, "audit")
        print(f"{size:,} cases: {(seconds := time.perf_counter() - began):.1f} s")
        yield from [f"200 cases in {MOST_SECONDS} s"] * (size == 200 and seconds > MOST_SECONDS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=("ranking", "time"))
    options = parser.parse_args()
    runs = [json.loads(line) for line in (options.data / "tau_airline_trajectories.jsonl").read_bytes().splitlines()]
    measures = {"ranking": measure_ranking, "time": measure_time}
    with TemporaryDirectory() as folder:
        missed = [
            each for name in measures if options.only in (None, name) for each in measures[name](Path(folder), runs)
        ]
    for target in missed:
        print(f"MISSED {target}")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
