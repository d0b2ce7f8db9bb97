"""Gate 100 recorded tau-bench runs with `evalgate run`, and compare each verdict with the benchmark's own reward."""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

TARGET = 98
POLICY = Path(__file__).with_name("tau_airline_rules.yaml")
WRITE_TOOLS = [
    "book_reservation",
    "cancel_reservation",
    "send_certificate",
    "update_reservation_baggages",
    "update_reservation_flights",
    "update_reservation_passengers",
]

Recording = dict[str, Any]


def case_name(run: Recording) -> str:
    return f"task_{run['task_id']}_trial_{run['trial']}"


def full_checks(run: Recording) -> list[dict[str, Any]]:
    """What the reward asks: these writes, no others, and these things said."""
    checks: list[dict[str, Any]] = [{"no_extra_calls": list(WRITE_TOOLS)}]
    if writes := [action for action in run["expected_actions"] if action["name"] in WRITE_TOOLS]:
        checks.append({"tools_used": [{"name": write["name"], "args": write["kwargs"]} for write in writes]})
    if run["expected_outputs"]:
        checks.append({"contains": run["expected_outputs"], "scope": "conversation"})
    return checks


def names_only(run: Recording) -> list[dict[str, Any]]:
    """For comparison: each tool that the task lists was called, with any arguments."""
    names = dict.fromkeys(action["name"] for action in run["expected_actions"])
    entries = [{"name": name, "status": "any"} for name in names]
    return [{"tools_used": entries} if entries else {"max_tool_calls": 1000}]  # a case needs some check


def gate(folder: Path, runs: list[Recording], expects: list[list[dict[str, Any]]]) -> dict[str, str]:
    """Each case's status."""
    cases = [{"name": case_name(run), "expect": expect} for run, expect in zip(runs, expects, strict=True)]
    return {case["name"]: case["status"] for case in run_suite(folder, runs, cases)}


def policy_breaches(folder: Path, runs: list[Recording]) -> dict[str, list[Recording]]:
    """For each suite-wide rule, the recordings that do not pass it."""
    rules = yaml.safe_load(POLICY.read_text())["evals"]["expect"]
    results = run_suite(folder, runs, [{"name": case_name(run)} for run in runs], expect=rules)
    breaches = defaultdict(list)
    for run, case in zip(runs, results, strict=True):
        for check in case["checks"]:
            breaches[check["label"]] += [run] * (check["status"] != "pass")
    return breaches


def run_suite(folder: Path, runs: list[Recording], cases: list[dict[str, Any]], **keys: Any) -> list[dict[str, Any]]:
    """Write an ordinary suite, run the real command on it, and return its cases' results."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"evals": {"agent": {"transcripts": "runs.jsonl", "tool_error": "^Error"}, "cases": "cases.yaml", **keys}}
    rows = [json.dumps({"case": case_name(run), "messages": run["messages"]}) + "\n" for run in runs]
    (folder / "evalgate.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    (folder / "cases.yaml").write_text(yaml.safe_dump(cases, sort_keys=False))
    (folder / "runs.jsonl").write_text("".join(rows))

    command = [sys.executable, "-m", "evalgate", "run", "--json"]
    # In CI, the failures that this suite is meant to have would be shown as the job's own.
    environment = {**os.environ, "GITHUB_ACTIONS": "false"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode not in (0, 1):
        sys.exit(f"evalgate run ended with exit {done.returncode}:\n{done.stderr}")
    return json.loads(done.stdout)["cases"]


def disagreements(runs: list[Recording], statuses: dict[str, str]) -> list[Recording]:
    return [run for run in runs if statuses[case_name(run)] != ("pass" if run["reward"] else "fail")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tau_airline_trajectories.jsonl")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the suite and its run here, to look at")
    options = parser.parse_args()
    path = options.data / "tau_airline_trajectories.jsonl"
    runs = [json.loads(line) for line in path.read_bytes().splitlines()]

    with TemporaryDirectory() as scratch:
        statuses = gate(options.keep or Path(scratch, "full"), runs, list(map(full_checks, runs)))
        by_name = gate(Path(scratch, "names"), runs, list(map(names_only, runs)))
        breaches = policy_breaches(Path(scratch, "policy"), runs)

    wrong = disagreements(runs, statuses)
    agreed = len(runs) - len(wrong)
    print(f"{agreed} of {len(runs)} verdicts agree with the reward (target {TARGET}%)")
    for run in wrong:
        print(f"  {case_name(run)}: {statuses[case_name(run)]}, with reward {run['reward']}")
    print(f"{len(runs) - len(disagreements(runs, by_name))} of {len(runs)} agree when only tool names are matched")
    for rule, broken in breaches.items():
        rewarded = sum(bool(run["reward"]) for run in broken)
        print(f"{len(broken)} break the rule `{rule}`, {rewarded} of them with full reward")
    return int(100 * agreed < TARGET * len(runs))


if __name__ == "__main__":
    sys.exit(main())
