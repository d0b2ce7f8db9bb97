"""Measure `grounded: true`, at its default setting, on public labelled data. Exits 1 if a target is missed."""

import argparse
import json
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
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
FLIGHT_OR_PRICE = re.compile(r"(?P<flight>HAT\d{3})|(?<=\$)\d+(?:,\d{3})*|\n\n(?=\w)")
CHANGES_PER_ANSWER = 10
SWAPS_PER_PRICE = 3

Figure = tuple[str, int, float, float | None]  # what was measured, on how many, the figure and its target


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
    """Each answer that states an amount or a flight number, with all that came before it."""
    for run in runs:
        said: list[Message] = []
        calls: list[ToolCall] = []
        for message in run["messages"]:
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


def flight_prices(turn: Turn) -> dict[str, set[int]]:
    """Every price that a tool gave for each flight. It is read without the check's own code."""
    prices: dict[str, set[int]] = {}

    def note(row: dict[str, Any]) -> dict[str, Any]:
        if "flight_number" in row:
            found = [row["price"]] if "price" in row else row.get("prices", {}).values()
            prices.setdefault(row["flight_number"], set()).update(found)
        return row

    for call in turn.reply.tool_calls or ():
        with suppress(ValueError):
            json.loads(call.result, object_hook=note)
    return prices


def swapped(turn: Turn, chance: random.Random) -> Iterator[Turn]:
    """For each price that follows its flight's number, the answer with a price of another flight in its place."""
    prices, output = flight_prices(turn), turn.reply.output
    own: set[int] = set()
    for match in FLIGHT_OR_PRICE.finditer(output):
        if match["flight"] or match[0].isspace():
            own = prices.get(match[0], set())
        elif int(match[0].replace(",", "")) in own:
            others = sorted(set().union(*prices.values()) - own)
            for price in chance.sample(others, min(len(others), SWAPS_PER_PRICE)):
                text = output[: match.start()] + str(price) + output[match.end() :]
                yield replace(turn, reply=replace(turn.reply, output=text))


def measure_swaps(half: str, runs: list[dict[str, Any]], policy: str) -> Iterator[Figure]:
    real = list(real_answers([run for run in runs if run["reward"]], policy))
    yield f"{half}, real answers that pass", len(real), mean(map(passes, real)), None  # too few for a target
    # Few successful runs quote a flight's price. An answer that already fails would prove nothing by failing again.
    every = list(real_answers(runs, policy))
    passing = list(filter(passes, every))
    yield f"{half}, the same with failed runs", len(every), len(passing) / len(every), None
    chance = random.Random(0)
    changed = [each for turn in passing for each in swapped(turn, chance)]
    yield f"{half}, swapped prices that fail", len(changed), 1 - mean(map(passes, changed)), 0.90


def measure(data: Path) -> Iterator[Figure]:
    rows = read_rows(data / "grounding_begin.jsonl")
    yield "BEGIN, balanced accuracy", len(rows), balanced_accuracy(rows), 0.79

    runs = read_rows(data / "tau_airline_trajectories.jsonl")
    policy = (data / "tau_airline_policy.md").read_text(encoding="utf-8")
    real = list(real_answers([run for run in runs if run["reward"]], policy))
    yield "tau-bench, real answers that pass", len(real), mean(map(passes, real)), 0.90

    chance = random.Random(0)
    changed = [falsified(turn, chance) for turn in real for _ in range(CHANGES_PER_ANSWER)]
    yield "tau-bench, changed answers that fail", len(changed), 1 - mean(map(passes, changed)), 0.90

    tasks = sorted({run["task_id"] for run in runs})
    for half, chosen in (("tuning half", tasks[::2]), ("other half", tasks[1::2])):
        yield from measure_swaps(half, [run for run in runs if run["task_id"] in chosen], policy)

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
        print(f"{name:<42}{figure:.3f}  of {size:>5,}{goal}")
        missed |= short
    print("Length alone separates HaluEval's answers, so its figure proves little.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
