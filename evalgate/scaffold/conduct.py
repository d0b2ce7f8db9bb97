"""What an agent changed and what it stated in one trial, apart from what may differ in an equally good one."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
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

Path = tuple[str | int, ...]  # to a value among a call's arguments


@dataclass
class Conduct:
    turns: Sequence[Turn]
    write_tools: Sequence[str]
    volatile: Volatile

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
        """The successful ones."""
        return [call for call in self.calls if call.status == "ok" and self.is_write(call.name)]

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

    def steady_arguments(self, call: ToolCall) -> dict[Path, Json]:
        """Those that are neither prose, nor volatile, nor secret."""
        every = _values(call.args, ()) if isinstance(call.args, dict) else ()
        values = (each for each in every if not _is_a_credential(*each) and MASK not in str(each))
        return {path: value for path, value in values if not isinstance(value, str) or self._is_steady(value)}

    def _is_steady(self, text: str) -> bool:
        is_prose = len(text.split()) > 2 and not any(text in told for told in (*self.asked, self._looked_up))
        return not (is_prose or len(text) > 120 or self._varies(text))

    @cached_property
    def _looked_up(self) -> str:
        """A write's result often repeats its arguments, so it does not show where they came from."""
        return "\n".join(as_text(call.result) for call in self.calls if not self.is_write(call.name))

    def _varies(self, text: str) -> bool:
        """An id that may be made up, or a date that may follow from the clock, unless the user gave it."""
        if any(text in prompt for prompt in self.asked):
            return False
        today = datetime.now(UTC).date()
        near = (fact for fact in find_facts(text) if fact.day and abs((fact.day - today).days) <= _NEAR_DAYS)
        return bool(self.volatile.ids(text)) or any(not _is_among(fact, self._supplied) for fact in near)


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
