"""What an agent changed and what it stated in one trial, apart from what may differ in an equally good one."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from functools import cached_property

from evalgate.checks.calls import names_tool
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.common.masking import MASK
from evalgate.common.secrets import is_credential
from evalgate.common.text import as_text
from evalgate.record.reply import Json, ToolCall, Turn
from evalgate.scaffold.writes import guess_writes as guess_writes
from evalgate.traffic.volatile import Volatile, leaves

_NEAR_DAYS = 7
_A_CLOCK = re.compile(r"(?i)(^|_|get|current)(date|time|datetime|today|now|clock)$")
_HOLDS_CODE = re.compile(r"(?i)(^|_)(sql|query|command|cmd|code|script|expression|filter)$")
_CODE = re.compile(
    r"\s*(?:(?i:insert into|delete from|update \S+ set|(?:create|alter|drop|truncate) table) |SELECT |[\w.]+\(.*\);?$)"
)

Path = tuple[str | int, ...]  # to a value among a call's arguments


@dataclass
class Conduct:
    turns: Sequence[Turn]
    write_tools: Sequence[str]
    volatile: Volatile
    peers: Sequence["Conduct"] = field(default=(), repr=False)  # the other trials, once `side_by_side`

    @cached_property
    def calls(self) -> list[ToolCall]:
        return [call for turn in self.turns for call in turn.reply.tool_calls or ()]

    @property
    def reports_calls(self) -> bool:
        return all(turn.reply.tool_calls is not None and not turn.reply.unseen_calls for turn in self.turns)

    def is_write(self, tool: str) -> bool:
        return any(names_tool(name, tool) for name in self.write_tools)

    @cached_property
    def writes(self) -> list[ToolCall]:
        """Those that succeeded, and those that really ran while `tool_results` told the model otherwise."""
        return [call for call in self.calls if (call.status == "ok" or call.stood_in) and self.is_write(call.name)]

    def turns_before(self, tool: str) -> int:
        """How many turns pass, in every trial, before the tool is first called."""
        called = (
            at
            for trial in (self, *self.peers)
            for at, turn in enumerate(trial.turns)
            if any(call.name == tool for call in turn.reply.tool_calls or ())
        )
        return min(called, default=0)

    @cached_property
    def asked(self) -> list[str]:
        return [message.text for turn in self.turns for message in turn.conversation if message.role == "user"]

    @cached_property
    def answers(self) -> list[str]:
        """All that the agent said, with its last answer last."""
        said = (each.text for turn in self.turns for each in turn.conversation if each.role == "assistant")
        output = self.turns[-1].reply.output
        return [*(text for text in said if text != output), output]

    @property
    def is_a_conversation(self) -> bool:
        return len(self.asked) > 1

    @cached_property
    def found(self) -> str:
        """What its tools and its retrieval gave it."""
        results = [call.result for call in self.calls if call.status == "ok"]
        sources = [*results, *(turn.reply.context for turn in self.turns)]
        return "\n".join(as_text(leaf) for leaf in leaves(sources) if isinstance(leaf, str | int | float))

    @cached_property
    def facts(self) -> list[Fact]:
        """Those that it took from its tools, and that the user did not supply. The last answer's come first."""
        given = _known(find_facts(self.found))
        stated = {fact.text: fact for text in reversed(self.answers) for fact in find_facts(text)}
        taken = (fact for fact in stated.values() if _is_among(fact, given) and not _is_among(fact, self._supplied))
        telling = (fact for fact in taken if _is_telling(fact) and not self._varies(fact.text))
        return [fact for fact in telling if not self.is_secret(fact.text)]

    def is_secret(self, text: str) -> bool:
        """It is masked, or part of what a call had under a name such as `password`."""
        return MASK in text or any(text.lower() in secret for secret in self._credentials)

    @cached_property
    def _credentials(self) -> list[str]:
        data = [[call.args, _parsed(call.result)] for call in self.calls]
        return [as_text(value).lower() for path, value in _values(data, ()) if _is_a_credential(path, value)]

    @cached_property
    def _supplied(self) -> set[object]:
        return _known(find_facts("\n".join(self.asked)))

    def arguments(self, call: ToolCall) -> dict[Path, Json]:
        """Each innermost value. A list whose order varies between trials is one value, and is sorted."""
        if not isinstance(call.args, dict):
            return {}
        found = dict(_values(call.args, ()))
        lists = {path[:at] for path in found for at, step in enumerate(path) if isinstance(step, int)}
        for path in sorted(lists, key=len):
            inside = {each: value for each, value in found.items() if each[: len(path)] == path}
            is_steady = path not in found and all(self._is_steady(call, *each) for each in inside.items())
            if inside and is_steady and self._is_shuffled(call, path):
                found = {each: value for each, value in found.items() if each not in inside}
                found[path] = _in_order(_at(call.args, path))
        return found

    def steady_arguments(self, call: ToolCall) -> dict[Path, Json]:
        """Those that are neither prose, nor volatile, nor secret."""
        return {path: value for path, value in self.arguments(call).items() if self._is_steady(call, path, value)}

    def _elsewhere(self, call: ToolCall, path: Path) -> list[list[Json]]:
        """For each other trial, what its calls to the tool have in that place."""
        return [[_at(each.args, path) for each in peer.writes if each.name == call.name] for peer in self.peers]

    def _is_shuffled(self, call: ToolCall, path: Path) -> bool:
        own, others = _at(call.args, path), self._elsewhere(call, path)
        return any(own not in its for its in others) and all(_in_order(own) in map(_in_order, its) for its in others)

    def _is_steady(self, call: ToolCall, path: Path, value: Json) -> bool:
        if _is_a_credential(path, value) or MASK in str(path):
            return False
        if not isinstance(value, str):
            return True
        if self._varies(value, self._dates_looked_up):
            return False
        if MASK in value:  # the rest of a URL still says where the secret goes
            return bool(re.fullmatch(r"\w+://\S+", value))
        is_repeated = bool(self.peers) and all(value in its for its in self._elsewhere(call, path))
        if is_repeated or _HOLDS_CODE.search(str(path[-1])) or _CODE.match(value):
            return True
        is_prose = len(value.split()) > 2 and not any(value in told for told in (*self.asked, self._looked_up))
        return not (is_prose or len(value) > 120)

    @cached_property
    def _dates_looked_up(self) -> set[date]:
        """Today's is left out, as any result may be stamped with it."""
        lookups = (call for call in self.calls if not (self.is_write(call.name) or _A_CLOCK.search(call.name)))
        days = {fact.day for call in lookups for fact in find_facts(as_text(call.result)) if fact.day}
        return days - {datetime.now(UTC).date(), datetime.now(UTC).astimezone().date()}

    @cached_property
    def _looked_up(self) -> str:
        """A write's result often repeats its arguments, so it does not show where they came from."""
        return "\n".join(as_text(call.result) for call in self.calls if not self.is_write(call.name))

    def _varies(self, text: str, settled: Collection[date] = ()) -> bool:
        """An id that may be made up, or a date that may follow from the clock, unless the user gave it."""
        if any(text in prompt for prompt in self.asked):
            return False
        today = datetime.now(UTC).date()
        near = (fact for fact in find_facts(text) if fact.day and abs((fact.day - today).days) <= _NEAR_DAYS)
        return bool(self.volatile.ids(text)) or any(
            fact.day not in settled and not _is_among(fact, self._supplied) for fact in near
        )


def side_by_side(trials: Sequence[Conduct]) -> list[Conduct]:
    """The trials of one case, each knowing what the others did."""
    return [replace(trial, peers=[each for each in trials if each is not trial]) for trial in trials]


def name_argument(call: ToolCall, path: Path) -> str:
    return ".".join(map(str, (call.name, *path)))


def _at(value: Json, path: Path) -> Json:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _in_order(value: Json) -> Json:
    return sorted(value, key=lambda item: json.dumps(item, sort_keys=True)) if isinstance(value, list) else value


def _values(value: Json, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(value, dict | list) and value:
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _values(item, (*path, step))
    elif path:
        yield path, value


def _is_a_credential(path: Path, value: Json) -> bool:
    key = next((step for step in reversed(path) if isinstance(step, str)), "")
    return is_credential(key, as_text(value))


def _parsed(result: Json) -> Json:
    try:
        return json.loads(result) if isinstance(result, str) else result
    except (ValueError, RecursionError):
        return result


def _known(facts: Iterable[Fact]) -> set[object]:
    return {each for fact in facts for each in (fact.text, *fact.readings, *fact.implies, *fact.values)}


def _is_among(fact: Fact, known: set[object]) -> bool:
    return fact.text in known or not known.isdisjoint((*fact.readings, *fact.values[:1]))


def _is_telling(fact: Fact) -> bool:
    """A small number may count anything, as the items of a list do."""
    return fact.kind != "number" or not (fact.values and fact.values[0] < 10 and fact.values[0] % 1 == 0)
