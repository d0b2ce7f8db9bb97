"""Draft checks from each good tau-bench run with `evalgate draft`, and gate the task's other runs with them."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from tau_bench import Recording, case_name, run_suite

KEEP_TARGET, CATCH_TARGET = 95, 85


def draft(folder: Path, runs: list[Recording], keys: dict[str, Any]) -> dict[str, Any]:
    """The `expect` that is drafted from each run alone. The config has no `writes`, so those are guessed too."""
    folder.mkdir(parents=True, exist_ok=True)
    config = {"evals": {"agent": {"transcripts": "runs.jsonl", "tool_error": "^Error"}, "cases": "cases.yaml"}}
    config["evals"] |= keys
    rows = [json.dumps({"case": case_name(run), "messages": run["messages"]}) + "\n" for run in runs]
    (folder / "evalgate.yaml").write_text(yaml.safe_dump(config))
    (folder / "cases.yaml").write_text(yaml.safe_dump([{"name": case_name(run)} for run in runs]))
    (folder / "runs.jsonl").write_text("".join(rows))
    command = [sys.executable, "-m", "evalgate", "draft", "--yes"]
    environment = {**os.environ, "GITHUB_ACTIONS": "false"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        sys.exit(f"evalgate draft ended with exit {done.returncode}:\n{done.stderr}")
    print("writes:", ", ".join(yaml.safe_load((folder / "evalgate.yaml").read_text())["evals"].get("writes", [])))
    return {case["name"]: case["expect"] for case in yaml.safe_load((folder / "cases.yaml").read_text("utf-8"))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="tau_airline_trajectories.jsonl, its folder, or another such file")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the drafted suite here, to look at")
    parser.add_argument("--no-tools", action="store_true", help="leave `tools` out of the config")
    options = parser.parse_args()
    path = options.data / "tau_airline_trajectories.jsonl" if options.data.is_dir() else options.data
    runs = [json.loads(line) for line in path.read_bytes().splitlines()]
    good = [run for run in runs if run["reward"]]
    # All the agent's tools, as `traffic` would show them to `draft`.
    calls = (call for run in runs for message in run["messages"] for call in message.get("tool_calls") or ())
    tools = sorted({call["function"]["name"] for call in calls})
    pairs = [(one, run) for one in good for run in runs if run["task_id"] == one["task_id"] and run is not one]
    others = [{**run, "trial": f"{run['trial']}_by_{one['trial']}"} for one, run in pairs]

    with TemporaryDirectory() as scratch:
        expects = draft(options.keep or Path(scratch, "draft"), good, {} if options.no_tools else {"tools": tools})
        cases = [
            {"name": case_name(run), "expect": expects[case_name(one)]}
            for (one, _), run in zip(pairs, others, strict=True)
        ]
        statuses = {case["name"]: case["status"] for case in run_suite(Path(scratch, "gate"), others, cases)}

    print(f"drafted from {len(good)} good runs of {len({run['task_id'] for run in good})} tasks")
    is_met = True
    for what, reward, right, target in (("good kept", 1, "pass", KEEP_TARGET), ("bad caught", 0, "fail", CATCH_TARGET)):
        names = [case_name(run) for run in others if run["reward"] == reward]
        wrong = [name for name in names if statuses[name] != right]
        share = 100 * (1 - len(wrong) / len(names))
        print(f"{what}: {len(names) - len(wrong)} of {len(names)}, {share:.1f}% (target {target}%)")
        print("".join(f"  {name}: {statuses[name]}\n" for name in wrong), end="")
        is_met &= share >= target
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
