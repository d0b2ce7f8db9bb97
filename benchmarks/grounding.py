"""Measure `grounded: true`, at its default setting, on public labelled data. Exits 1 if a target is missed."""

import argparse
import json
import random
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

from evalgate.checks.base import Modifiers, Subject
from evalgate.checks.grounding import Grounded
from evalgate.common.errors import Location
from evalgate.record.reply import Message, Reply, ToolCall, Turn

CHECK = Grounded(value=True, modifiers=Modifiers(), where=Location("benchmark"))
AMOUNT_OR_FLIGHT = re.compile(r"(?<=\$)\d+(?:,\d{3})*|(?<=HAT)(?P<flight>\d{3})")
CHANGES_PER_ANSWER = 10


def read_rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def passes(turn: Turn) -> bool:
    return CHECK.score(Subject([turn])).score >= CHECK.at_least


def labelled_turn(row: dict[str, Any]) -> Turn:
    return Turn(Message("user", row.get("context", "")), Reply(row["response"], context=[row["source"]]))


def balanced_accuracy(rows: list[dict[str, Any]]) -> float:
    return mean(
        mean(passes(labelled_turn(row)) == label for row in rows if row["grounded"] == label) for label in (True, False)
    )


def real_answers(runs: list[dict[str, Any]], policy: str) -> Iterator[Turn]:
    """Each answer of a successful run that states an amount or a flight number, with all that came before it."""
    for run in runs:
        said: list[Message] = []
        calls: list[ToolCall] = []
        for message in run["messages"] if run["reward"] else ():
            text = message["content"] or ""
            if message["role"] == "user":
                said.append(Message("user", text))
            elif message["role"] == "tool":
                calls.append(ToolCall(message["name"], result=text))
            elif AMOUNT_OR_FLIGHT.search(text):
                yield Turn(None, Reply(text, [*said, Message("assistant", text)], list(calls), [policy]))


def falsified(turn: Turn, chance: random.Random) -> Turn:
    """Change one amount or flight number to a value of the same size that is nowhere in the evidence."""
    reply = turn.reply
    evidence = json.dumps([reply.context, [m.text for m in reply.messages], [c.result for c in reply.tool_calls or ()]])
    taken = {int(digits.replace(",", "")) for digits in re.findall(r"\d+(?:,\d{3})*", evidence)}
    fact = chance.choice(list(AMOUNT_OR_FLIGHT.finditer(reply.output)))
    old = int(fact[0].replace(",", ""))
    new = chance.choice([value for value in range(old // 2, old * 3 // 2 + 100) if value not in taken])
    output = reply.output[: fact.start()] + str(new).zfill(3 if fact["flight"] else 0) + reply.output[fact.end() :]
    return replace(turn, reply=replace(reply, output=output))


def measure(data: Path) -> Iterator[tuple[str, int, float, float | None]]:
    """What was measured, on how many, the figure and its target."""
    rows = read_rows(data / "grounding_begin.jsonl")
    yield "BEGIN, balanced accuracy", len(rows), balanced_accuracy(rows), 0.79

    runs = read_rows(data / "tau_airline_trajectories.jsonl")
    real = list(real_answers(runs, (data / "tau_airline_policy.md").read_text(encoding="utf-8")))
    yield "tau-bench, real answers that pass", len(real), mean(map(passes, real)), 0.85

    chance = random.Random(0)
    changed = [falsified(turn, chance) for turn in real for _ in range(CHANGES_PER_ANSWER)]
    yield "tau-bench, changed answers that fail", len(changed), 1 - mean(map(passes, changed)), 0.90

    for name, file in (("SummEdits", "grounding_summedits.jsonl"), ("HaluEval QA", "grounding_halueval_qa.jsonl")):
        rows = read_rows(data / file)
        yield f"{name}, balanced accuracy", len(rows), balanced_accuracy(rows), None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    missed = False
    for name, size, figure, target in measure(parser.parse_args().data):
        short = target is not None and figure < target
        goal = "" if target is None else f"  target {target:.2f}{', MISSED' if short else ''}"
        print(f"{name:<38}{figure:.3f}  of {size:>5,}{goal}")
        missed |= short
    print("Length alone separates HaluEval's answers, so its figure proves little.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
