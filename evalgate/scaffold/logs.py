"""A few unlike runs from a log of many."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from evalgate.checks.grounding.words import find_words, is_content, stem
from evalgate.common.errors import CallError, Location, UsageError
from evalgate.common.files import display
from evalgate.common.masking import Masker
from evalgate.common.text import count, listing
from evalgate.record.reply import Json
from evalgate.scaffold.incident import Incident, incident_of, read_json

_ID = re.compile(r"\b[A-Za-z_]*+\d\w*+", re.ASCII)
_FARTHEST = 3.0  # more than any distance between two runs


class Choice(NamedTuple):
    number: int  # of the run in the log, from 1
    incident: Incident
    alike: int  # how many runs, itself among them, are closer to it than to any other choice


@dataclass
class Log:
    runs: dict[int, Incident]
    unreadable: dict[int, str]  # why, by the run's number

    @classmethod
    def read(cls, path: Path, masker: Masker) -> Self:
        log, where = cls({}, {}), Location(display(path))
        for number, run in enumerate(_runs(read_json(path, masker), where), start=1):
            try:
                log.runs[number] = incident_of(run, None, masker)
            except CallError as error:
                log.unreadable[number] = str(error)
        if not log.runs:
            raise UsageError(f"none of its runs can be read; in the first, {log.unreadable[1]}", where)
        return log

    def choose(self, size: int, is_covered: Callable[[Incident], bool]) -> list[Choice]:
        """Pick the most typical run, and then, of those with the commonest missing tool, the least like any chosen."""
        traits = {number: _Traits.of(run) for number, run in self.runs.items()}
        covered = {traits[number] for number, run in self.runs.items() if is_covered(run)}
        left = {number: each for number, each in traits.items() if each not in covered}
        distances = {number: min(map(each.distance, covered), default=_FARTHEST) for number, each in left.items()}
        lacking = Counter(tool for each in left.values() for tool in each.tools)
        for tool in {tool for each in covered for tool in each.tools}:
            del lacking[tool]

        def novelty(number: int) -> tuple[int, float]:
            return max(lacking[tool] for tool in left[number].tools), distances[number]

        closest: dict[int, int] = {}
        chosen: list[int] = []
        while len(chosen) < size and any(distances.values()):
            pick = max(left, key=novelty) if chosen or covered else _most_typical(left)
            chosen.append(pick)
            for tool in left[pick].tools:
                del lacking[tool]
            for number, each in left.items():
                if (distance := each.distance(left[pick])) < distances[number]:
                    distances[number], closest[number] = distance, pick
        alike = Counter(closest.values())
        return [Choice(number, self.runs[number], alike[number]) for number in chosen]

    def faults(self) -> str:
        numbers = list(map(str, self.unreadable))
        first = next(iter(self.unreadable.values()))
        return f"{count(len(numbers), 'run')} could not be read (number {listing(numbers)}); in the first, {first}"


class _Traits(NamedTuple):
    tools: frozenset[str]  # each with how it ended; calling none counts as one
    words: frozenset[str]  # the user's, without ids and numbers

    @classmethod
    def of(cls, run: Incident) -> "_Traits":
        calls = (run.reply.tool_calls if run.reply else None) or ()
        text = _ID.sub(" ", "\n".join(prompt.text for prompt in run.prompts))
        words = frozenset(stem(word) for word in find_words(text) if is_content(word))
        return cls(frozenset(f"{call.name} {call.status}" for call in calls) or frozenset({""}), words)

    def distance(self, other: "_Traits") -> float:
        return _unshared(self.tools, other.tools) + _unshared(self.words, other.words)


def _unshared(one: frozenset[str], other: frozenset[str]) -> float:
    shared = len(one & other)
    return 1 - shared / (len(one) + len(other) - shared) if one or other else 0


def _most_typical(traits: dict[int, _Traits]) -> int:
    """Of the runs that called the commonest set of tools, the one whose words are the commonest."""
    [(tools, _)] = Counter(each.tools for each in traits.values()).most_common(1)
    group = {number: each.words for number, each in traits.items() if each.tools == tools}
    uses = Counter(word for words in group.values() for word in words)
    return max(group, key=lambda number: sum(map(uses.__getitem__, group[number])) / (len(group[number]) + 1))


def _runs(log: Json, where: Location) -> Sequence[Json]:
    """A log is a list of runs, by itself or under one key."""
    if isinstance(log, dict) and len(lists := [each for each in log.values() if isinstance(each, list)]) == 1:
        log = log if any(map(_is_message, lists[0])) else lists[0]
    if isinstance(log, list) and log and not any(map(_is_message, log)):
        return log
    if isinstance(log, dict):
        return [log]
    advice = "give one run on each line, or leave out --sample for a single transcript"
    raise UsageError(f"expected a log of several runs; {advice}", where)


def _is_message(item: Json) -> bool:
    return isinstance(item, dict) and "role" in item
