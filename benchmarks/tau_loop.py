"""Play 100 recorded tau-bench runs through a live agent and a played user, and then replay them with no model.

A loopback model gives the recorded messages of both sides. The agent (tau_agent.py) returns only a string, so all that
evalgate knows of its tools comes from the model traffic.
"""

import argparse
import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml
from tau_bench import TARGET, Recording, case_name, disagreements, full_checks

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.model_server import KEY, ModelServer, Raw, Request, failure
from support.project import Project, Result

STEP_LIMIT = 30  # tau-bench's own
STOP = "###STOP###"  # with which its user ends a conversation
# tau-bench ends a run at a transfer to a human, or at its step limit, and the agent has no last word.
LAST_WORD = {"role": "assistant", "content": "Goodbye."}


class RecordedModel:
    """Says what each side said next. It refuses an agent whose conversation is not the recorded one."""

    def __init__(self, runs: list[Recording]) -> None:
        self._threads = {case_name(run): run["messages"] for run in runs}

    def __call__(self, request: Request) -> Raw | str:
        return self._as_user(request.text) if request.schema else self._as_agent(request.body)

    def _as_user(self, prompt: str) -> str:
        [name] = re.findall(r"^Recording: (\w+)$", prompt, re.MULTILINE)
        lines = [each["content"] for each in self._threads[name] if each["role"] == "user"]
        turns = len(re.findall(r'^\{"you": ', prompt, re.MULTILINE))
        is_done = turns >= len(lines) or STOP in lines[turns]
        return json.dumps({"message": "" if is_done else lines[turns], "done": is_done})

    def _as_agent(self, body: dict[str, Any]) -> Raw:
        recorded = self._threads[body["metadata"]["recording"]]
        _policy, *sent = body["messages"]
        if [each["content"] for each in sent] != [each["content"] for each in recorded[: len(sent)]]:
            return failure(400, "This conversation is not the recorded one.")
        message = recorded[len(sent)] if len(sent) < len(recorded) else LAST_WORD
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 1000, "completion_tokens": 100}
        return Raw(body={"object": "chat.completion", "model": body["model"], "choices": [choice], "usage": usage})


def write_suite(project: Project, runs: list[Recording], policy: Path) -> None:
    shutil.copy(Path(__file__).with_name("tau_agent.py"), project.path)
    shutil.copy(policy, project.path / "policy.md")
    cases = []
    for run in runs:
        name = case_name(run)
        results = [message["content"] for message in run["messages"] if message["role"] == "tool"]
        project.write(f"results/{name}.json", json.dumps(results))
        user = {"goal": f"Recording: {name}\n{run['instruction']}", "max_turns": STEP_LIMIT}
        cases.append({"name": name, "user": user, "expect": full_checks(run)})
    project.write("evals/cases.yaml", yaml.safe_dump(cases, sort_keys=False))


def gate(project: Project, traffic: str, *flags: object, env: dict[str, str]) -> Result:
    config = {
        "agent": {"python": "tau_agent:answer", "tool_error": "^Error"},
        "fixture": "tau_agent:new_conversation",
        "traffic": traffic,
        "user_model": "gpt-4o",
        "judge": {"provider": "openai"},
    }
    project.write("evalgate.yaml", yaml.safe_dump({"evals": config}, sort_keys=False))
    result = project.run(*flags, env=env)
    if result.code not in (0, 1):
        sys.exit(f"evalgate run ended with exit {result.code}:\n{result.text}")
    return result


def recorded_calls(run: Recording) -> list[tuple[str, Any]]:
    calls = [call["function"] for message in run["messages"] for call in message.get("tool_calls") or []]
    return [(call["name"], json.loads(call["arguments"])) for call in calls]


def calls_by_case(result: Result) -> dict[str, list[tuple[str, Any]]]:
    return {
        trial["case"]: [(call["name"], call["args"]) for turn in trial["turns"] for call in turn["reply"]["tool_calls"]]
        for trial in result.trials
    }


def measure(project: Project, runs: list[Recording]) -> bool:
    """Prints the figures, and returns whether they meet the targets."""
    with ModelServer(RecordedModel(runs)) as model:
        observed = gate(project, "observe", env=model.env)
        # `observe` stores no responses, so the baseline is a run of its own.
        baseline = gate(project, "replay", env=model.env)
        model.requests.clear()
        keyless = {name: value for name, value in model.env.items() if value != KEY}
        replayed = gate(project, "replay", "--baseline", baseline.folder, env=keyless)

    statuses, seen = observed.statuses, calls_by_case(observed)
    wrong = disagreements(runs, statuses)
    agreed = len(runs) - len(wrong)
    whole = sum(seen[case_name(run)] == recorded_calls(run) for run in runs)
    same = sum(status == statuses[name] for name, status in replayed.statuses.items())
    print(f"{agreed} of {len(runs)} verdicts agree with the reward (target {TARGET}%)")
    for run in wrong:
        print(f"  {case_name(run)}: {statuses[case_name(run)]}, with reward {run['reward']}")
    print(f"{whole} of {len(runs)} trials hold exactly the recorded tool calls, {sum(map(len, seen.values()))} in all")
    print(f"The replay made {len(model.requests)} model calls, and gave {same} of {len(runs)} verdicts again")
    return 100 * agreed >= TARGET * len(runs) and whole == same == len(runs) and not model.requests


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds tau_airline_trajectories.jsonl and the policy")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="write the suite and its runs here, to look at")
    options = parser.parse_args()
    runs = [json.loads(line) for line in (options.data / "tau_airline_trajectories.jsonl").read_bytes().splitlines()]

    with TemporaryDirectory() as scratch:
        project = Project(Path(options.keep or scratch, "airline").resolve())
        write_suite(project, runs, options.data / "tau_airline_policy.md")
        return int(not measure(project, runs))


if __name__ == "__main__":
    sys.exit(main())
