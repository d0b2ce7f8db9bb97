"""What an agent changed and what it stated in one trial, apart from what may differ in an equally good one."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from evalgate.checks.calls import names_tool
from evalgate.checks.differences import with_valid_regexes
from evalgate.checks.grounding.facts import Fact, find_facts
from evalgate.common.masking import MASK
from evalgate.common.secrets import is_credential
from evalgate.common.text import as_text
from evalgate.record.reply import Json, ToolCall, Turn
from evalgate.scaffold.dates import around_today, dates_in, is_one_of
from evalgate.scaffold.writes import guess_writes as guess_writes
from evalgate.suite.cases import Case
from evalgate.traffic.volatile import Volatile, leaves

_NEAR_DAYS = 7
_A_CLOCK = re.compile(r"(?i)(^|_|get|current)(date|time|datetime|today|now|clock)$")
_BARE_UUID = re.compile(r"(?i)(?<![0-9a-f])[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}(?![0-9a-f])")  # `uuid4().hex`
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
    given: str = ""  # what the case tells the agent, beside the user's words in these turns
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

    def turn_of(self, call: ToolCall) -> int:
        """Counted from 1."""
        return next(at for at, turn in enumerate(self.turns, 1) for each in turn.reply.tool_calls or () if each is call)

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
        telling = (fact for fact in taken if _is_telling(fact) and not self.varies(fact.text))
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
        if _is_a_credential(path, value) or MASK in str(path) or not _fits_in_a_pattern(path, value):
            return False
        if self._follows_the_clock(_spelt_out(call, path, value), self._dates_looked_up):
            return False
        if not isinstance(value, str):
            return True
        if self._is_made_up(value):
            return False
        if MASK in value:  # the rest of a URL still says where the secret goes
            return bool(re.fullmatch(r"\w+://\S+", value))
        is_repeated = bool(self.peers) and all(value in its for its in self._elsewhere(call, path))
        if is_repeated or _HOLDS_CODE.search(str(path[-1])) or _CODE.match(value):
            return True
        drawn = _BARE_UUID.search(value)
        if drawn and not any(drawn[0] in told for told in (*self.asked, self.given, self._looked_up)):
            return False
        is_prose = len(value.split()) > 2 and not any(value in told for told in (*self.asked, self._looked_up))
        return not (is_prose or len(value) > 120)

    @cached_property
    def _dates_given(self) -> list[Fact]:
        return dates_in("\n".join([*self.asked, self.given]))

    @cached_property
    def _dates_looked_up(self) -> list[Fact]:
        """Not today's, as any result may be stamped with it, nor one that the agent came up with itself."""
        found = dates_in(as_text([turn.reply.context for turn in self.turns]))
        own = list[Fact]()
        for call in self.calls:
            own += dates_in(as_text(call.args))
            if not (self.is_write(call.name) or _A_CLOCK.search(call.name)):
                found += [date for date in dates_in(as_text(call.result)) if not is_one_of(date, own)]
        today = around_today(0)
        return [date for date in found if not is_one_of(date, today)]

    @cached_property
    def _distant_dates_looked_up(self) -> list[Fact]:
        """A near one, such as a day of delivery, tends to move with the clock."""
        near = around_today(_NEAR_DAYS)
        return [date for date in self._dates_looked_up if date.text.isalpha() or not is_one_of(date, near)]

    @cached_property
    def _looked_up(self) -> str:
        """A write's result often repeats its arguments, so it does not show where they came from."""
        return "\n".join(as_text(call.result) for call in self.calls if not self.is_write(call.name))

    def varies(self, said: str) -> bool:
        """Whether an equally good answer, on another day, may say something else in its place."""
        return self._is_made_up(said) or self._follows_the_clock(said, self._distant_dates_looked_up)

    def _is_made_up(self, text: str) -> bool:
        return bool(self.volatile.ids(text)) and not any(text in prompt for prompt in self.asked)

    def _follows_the_clock(self, text: str, looked_up: Sequence[Fact]) -> bool:
        return any(not (is_one_of(date, self._dates_given) or is_one_of(date, looked_up)) for date in dates_in(text))


def given_by(case: Case) -> str:
    return as_text([[each.content for each in case.messages], [each.inputs for each in case.inputs]])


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


def _spelt_out(call: ToolCall, path: Path, value: Json) -> str:
    """A part of a date, as in `{month: 1, day: 3}`, stands for all of it."""
    match _at(call.args, path[:-1]):
        case {"month": month, "day": day} if path[-1] in ("year", "month", "day"):
            return f"{month}/{day}" if str(month).isdecimal() else f"{month} {day}"
    return as_text(value)


def _fits_in_a_pattern(path: Path, value: Json) -> bool:
    """A check is refused if its `$matches` has no regular expression, even where that is the agent's own data."""
    for step in reversed(path):
        value = {step: value}
    try:
        with_valid_regexes(value)
    except ValueError:
        return False
    return True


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
