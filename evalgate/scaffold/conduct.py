"""What an agent changed and what it stated in one trial, apart from what may differ in an equally good one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from evalgate.checks.calls import names_tool, spellings
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.common.text import as_text
from evalgate.record.reply import Json, ToolCall, Turn
from evalgate.traffic.volatile import Volatile, leaves

_CHANGING = re.compile(
    r"(add|apply|approve|archive|assign|book|buy|cancel|change|charge|close|commit|create|delete|deploy|disable|edit"
    r"|email|enable|exchange|grant|insert|invite|issue|make|merge|modify|move|notify|pay|place|post|publish|purchase"
    r"|refund|reject|remove|rename|reply|reschedule|reserve|reset|return|revoke|save|schedule|send|set|submit|update"
    r"|upload|upsert|write|transfer(?!_to))(_|$)"
)
_LOOKING = re.compile(
    r"(^|_)(get|list|find|search|look_?up|read|fetch|check|show|view|status|policy|details?|info)(_|$)"
)
_NEAR_DAYS = 7

Path = tuple[str | int, ...]  # to a value among a call's arguments


def guess_writes(tools: Iterable[str]) -> list[str]:
    """The tools whose names say that they change something."""

    def changes(tool: str) -> bool:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", spellings(tool)[-1]).lower()
        words = [name[word.start() :] for word in re.finditer("[a-z]+", name)]
        return any(map(_CHANGING.match, words)) and not _LOOKING.search(name)

    return sorted(filter(changes, set(tools)))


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
        return [fact for fact in taken if _is_telling(fact) and not self._varies(fact.text)]

    @cached_property
    def _supplied(self) -> set[object]:
        return _known(find_facts("\n".join(self.asked)))

    def steady_arguments(self, call: ToolCall) -> dict[Path, Json]:
        """Those that are neither prose nor volatile."""
        values = _values(call.args, ()) if isinstance(call.args, dict) else ()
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


def _known(facts: Iterable[Fact]) -> set[object]:
    return {each for fact in facts for each in (fact.text, *fact.readings, *fact.implies, *fact.values)}


def _is_among(fact: Fact, known: set[object]) -> bool:
    return fact.text in known or not known.isdisjoint((*fact.readings, *fact.values[:1]))


def _is_telling(fact: Fact) -> bool:
    """A small number may count anything, as the items of a list do."""
    return fact.kind != "number" or not (fact.values and fact.values[0] < 10 and fact.values[0] % 1 == 0)
