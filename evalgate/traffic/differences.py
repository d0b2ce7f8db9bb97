"""How a trial's requests differ from the baseline's."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cache, cached_property
from itertools import zip_longest

from evalgate.common.diffs import around_the_change, make_diff
from evalgate.common.json_text import with_texts
from evalgate.common.text import shorten
from evalgate.record.reply import Json
from evalgate.record.traffic import Difference, DifferenceKind
from evalgate.traffic.activity import events_of
from evalgate.traffic.apis import MODEL_IN_URL
from evalgate.traffic.clocks import is_a_zone, place_a_time
from evalgate.traffic.tape import METADATA, Request, Tape, without_metadata
from evalgate.traffic.varying import what_varies
from evalgate.traffic.volatile import Volatile, leaves
from evalgate.transcripts.events import Returned

FEWER_CALLS = "The agent made fewer model calls"
_MOST = 50  # differences kept for one trial
_MOST_SUBAGENTS = 8
_PAIRED = ("system", "message", "tool_result", "service")  # settings are matched exactly
_OF_THE_THREAD = ("previous_response_id", "conversation")


@dataclass
class Side:
    tape: Tape
    part: Callable[[str], Json]  # by its digest, with secrets masked

    @property
    def requests(self) -> list[Request]:
        return [exchange.request for exchange in self.tape.exchanges]

    @cached_property
    def tools(self) -> dict[str, Json]:
        lists = dict.fromkeys(request.fields.get("tools", "") for request in self.requests)
        return {name: tool for digest in lists for name, tool in _by_name(self.part(digest)).items()}

    def volatile_values(self, volatile: Volatile) -> set[str]:
        digests = {part for request in self.requests for part in (*request.system, *request.thread)}
        texts = (leaf for digest in digests for leaf in leaves(self.part(digest)) if isinstance(leaf, str))
        return {value for text in texts for value in volatile.texts(text)}

    def system(self, request: Request) -> str:
        return "\n".join(_text(self.part(digest)) for digest in request.system)


def steadied(then: Side, now: Side, volatile: Volatile) -> tuple[Side, Side]:
    """Both, with a fixed name for each id that the other lacks, and for what its own clock showed."""
    old, new = (side.volatile_values(volatile) for side in (then, now))
    return _steadied(then, old - new, volatile), _steadied(now, new - old, volatile)


def _steadied(side: Side, values: set[str], volatile: Volatile) -> Side:
    clock, tape = side.tape.clock, side.tape.blank()
    ids = {
        value for value in values if volatile.ids(value) or not (volatile.moments(value) == [value] or is_a_zone(value))
    }
    constants = set(filter(volatile.is_constant, ids))
    values, ids = values - constants, ids - constants
    names = dict.fromkeys(ids, "<id>") | {value: "<clock>" for value in values - ids if clock.shows(value)}
    far = {value: "<clock>" for value in values - names.keys() if clock.shows(value, is_placed=True)}

    def named(text: str) -> str:
        if not any(value in text for value in far):
            return volatile.replaced(text, names)
        lines = volatile.replaced(text, dict.fromkeys(ids, "<id>")).split("\n")
        return "\n".join(
            volatile.replaced(line, names | far if place_a_time(volatile.moments(line)) else names) for line in lines
        )

    @cache
    def steady(digest: str) -> str:
        part = with_texts(without_metadata(side.part(digest)), named)
        return digest if part == side.part(digest) else tape.add_part(part, {})

    for exchange in side.tape.exchanges:
        request = exchange.request
        fields = {name: part for name, part in request.fields.items() if name not in METADATA}
        system, thread = list(map(steady, request.system)), list(map(steady, request.thread))
        request = replace(request, fields=fields, system=system, thread=thread)
        request.digest = json.dumps([request.address, request.headers, system, fields, thread])
        tape.exchanges.append(replace(exchange, request=request))
    tape.outcomes = [replace(each, args=steady(each.args), result=steady(each.result)) for each in side.tape.outcomes]
    return Side(tape, lambda digest: tape.part(digest) or side.part(digest))


def as_an_edit(difference: Difference, volatile: Volatile) -> Difference:
    """It does not vary by itself if it is in a constant, though that looks like an id."""
    changed = "\n".join(line for line in difference.diff.splitlines() if line.startswith(("+", "-")))
    is_one = difference.varies and any(
        volatile.is_constant(changed[start:end]) for start, end, _ in volatile.ids(changed)
    )
    return replace(difference, varies="", volatile=()) if is_one else difference


def find_differences(then: Side, now: Side, comparable: int, said: str) -> list[Difference]:
    """How today's requests differ from the baseline's.

    Only the first `comparable` requests followed the same answers as the baseline's did. `said` holds today's answers.
    """
    asked = {request.digest for request in now.requests}
    unasked = [request for request in then.requests if request.digest not in asked]
    dropped = [each for each in then.tape.exchanges if each.request.digest not in asked and not each.was_cancelled]
    recorded = {request.digest for request in then.requests}
    new = [(at, request) for at, request in enumerate(now.requests) if request.digest not in recorded]
    results = list(_other_results(then, now))
    found: list[Difference] = []
    if new and new[0][0] < comparable:
        found += [each for at, each in results if at <= new[0][0]]  # a prompt may be built from what a tool did
        found += _first_difference(then, now, unasked, new[0][1], explained=bool(found))
    elif (
        dropped
        and not new
        and comparable == len(now.requests) > 0
        and all(each.response or each.was_cancelled for each in now.tape.exchanges)
    ):
        found.append(Difference(kind="calls", summary=FEWER_CALLS))
    found += [*(each for _, each in results), *_later_differences(then, now, said)]
    firsts: dict[tuple[str, str], Difference] = {}
    for each in found:
        firsts.setdefault(each.identity, each)
    return list(firsts.values())[:_MOST]


def _first_difference(
    then: Side, now: Side, unasked: list[Request], new: Request, *, explained: bool
) -> list[Difference]:
    old = max(unasked, key=lambda request: _likeness(request, new), default=None)
    if old is None or (_setup(old) != _setup(new) and _setup(old) in map(_setup, now.requests)):
        last = _text(now.part(new.thread[-1])) if new.thread else ""
        return [Difference(kind="calls", summary="The agent made a further model call", diff=make_diff("", last))]
    found = list(_setup_differences(then, now, old, new))
    for before, after in _other_messages(then, now, old, new):
        if not (explained and any(isinstance(event, Returned) for event in events_of(after or {}))):
            found.append(_changed("message", "A message to the model", before, after))
    if found or old.thread != new.thread:
        return found
    if old.fields.get("conversation") != new.fields.get("conversation"):
        summary = "The provider made a new `conversation`, which cannot be replayed; send the messages themselves"
        return [Difference(kind="setting", summary=summary)]
    return [Difference(kind="setting", summary="The order of the request's fields changed")]


def _other_messages(then: Side, now: Side, old: Request, new: Request) -> Iterator[tuple[Json, Json]]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old.thread, new.thread, False).get_opcodes():
        pairs = zip_longest(old.thread[start:end], new.thread[new_start:new_end], fillvalue="")
        yield from ((then.part(before), now.part(after)) for before, after in pairs if kind != "equal")


def _later_differences(then: Side, now: Side, said: str) -> Iterator[Difference]:
    """Changes to a subagent's prompt or tools. Chance may pick another subagent, so only similar ones are compared."""
    before, today = ({_setup(request): request for request in side.requests} for side in (then, now))
    gone = [request for setup, request in before.items() if setup not in today]
    for new in [request for setup, request in today.items() if setup not in before][:_MOST_SUBAGENTS] if gone else ():
        new_words = _words(now.system(new))
        old = max(gone, key=lambda request: (_likeness(request, new), len(_words(then.system(request)) & new_words)))
        old_words = _words(then.system(old))
        is_alike = 2 * len(old_words & new_words) > len(old_words | new_words)
        quotes_the_model = bool(new_words - old_words) and new_words - old_words <= _words(said)
        if is_alike and not quotes_the_model:
            yield from _setup_differences(then, now, old, new)


def _other_results(then: Side, now: Side) -> Iterator[tuple[int, Difference]]:
    """Each tool result that differs, after the place of the request that first held it.

    It stops where the calls differ, since later results may depend on them.
    """
    for old, new in zip(then.tape.outcomes, now.tape.outcomes, strict=False):
        is_the_tool = old.tool == new.tool or _former_names(then.tools, now.tools).get(new.tool) == old.tool
        if not is_the_tool or old.args != new.args:
            break
        if old.result != new.result and not new.quotes_a_live_answer:
            subject = f"The result of `{new.tool}`"
            before, after = then.part(old.result), now.part(new.result)
            yield new.sent_in, _changed("tool_result", subject, before, after, name=new.tool)


def _setup(request: Request) -> str:
    fields = {key: part for key, part in request.fields.items() if key not in _OF_THE_THREAD}
    return json.dumps([request.address, request.headers, request.system, fields], sort_keys=True)


def _likeness(old: Request, new: Request) -> tuple[int, int]:
    def parts(request: Request) -> set[str]:
        return {request.address, *request.system, *request.fields.values(), *request.thread}

    return -abs(len(old.thread) - len(new.thread)), len(parts(old) & parts(new))


def _setup_differences(then: Side, now: Side, old: Request, new: Request) -> Iterator[Difference]:
    if old.system != new.system:
        before, after = ([side.part(digest) for digest in each.system] for side, each in ((then, old), (now, new)))
        yield _changed("system", "The system prompt", before, after)
    if MODEL_IN_URL.findall(old.url) != MODEL_IN_URL.findall(new.url):
        yield _changed("model", "The model", MODEL_IN_URL.findall(old.url), MODEL_IN_URL.findall(new.url))
    elif old.address != new.address:
        yield _changed("address", "The provider's address", old.url, new.url)
    for name in _differing(old.headers, new.headers):
        yield _changed("setting", f"The header `{name}`", old.headers.get(name), new.headers.get(name), name=name)
    for name in _differing(old.fields, new.fields):
        was, is_now = then.part(old.fields.get(name, "")), now.part(new.fields.get(name, ""))
        if name == "tools":
            yield from _tool_differences(_by_name(was), _by_name(is_now))
        elif name == "model":
            yield _changed("model", "The model", was, is_now)
        elif name not in _OF_THE_THREAD:
            yield _changed("setting", f"The setting `{name}`", was, is_now, name=name)


def _tool_differences(old: dict[str, Json], new: dict[str, Json]) -> Iterator[Difference]:
    former_names = _former_names(old, new)
    for name in (differing := _differing(old, new)):
        if former := former_names.get(name):
            before, after = _nameless(old[former], former), _nameless(new[name], name)
            summary = f"The tool `{former}` was renamed to `{name}`" + ("" if before == after else " and changed")
            yield Difference(kind="tool", summary=summary, name=name, former=former, diff=make_diff(before, after))
        elif name not in former_names.values():
            yield _changed("tool", f"The tool `{name}`", old.get(name), new.get(name), name=name, show=_indented)
    if not differing:
        yield _changed("tool", "The list of tools", "\n".join(old), "\n".join(new))


def _former_names(old: dict[str, Json], new: dict[str, Json]) -> dict[str, str]:
    """By each new name. A tool was renamed if one that is gone has its definition, or nearly its description."""
    gone, found = [name for name in old if name not in new], {}
    for is_alike in (_is_the_same_tool, _is_described_alike):
        for name in (name for name in new if name not in old and name not in found):
            definition = _nameless(new[name], name)
            if former := next((each for each in gone if is_alike(_nameless(old[each], each), definition)), None):
                found[name] = former
                gone.remove(former)
    return found


def _is_the_same_tool(old: str, new: str) -> bool:
    return old == new and '"name": "…"' in old  # a provider's own tool may have only a type


def _is_described_alike(old: str, new: str) -> bool:
    before, after = (_words(" ".join(re.findall(r'"description": (".*)', each))) for each in (old, new))
    return 3 * len(before & after) > 2 * len(before | after)


def _nameless(tool: Json, name: str) -> str:
    return _indented(tool).replace(f'"name": {_indented(name)}', '"name": "…"', 1)


def _by_name(tools: Json) -> dict[str, Json]:
    named: dict[str, Json] = {}
    for tool in tools if isinstance(tools, list) else ():
        match tool:
            case {"functionDeclarations": list(functions)} | {"function_declarations": list(functions)}:
                named |= _by_name(functions)
            case {"function": {"name": name}} | {"name": name} | {"type": name}:
                named[str(name)] = tool
            case _:
                named[shorten(_indented(tool), 40)] = tool
    return named


def _differing(old: Mapping[str, Json], new: Mapping[str, Json]) -> list[str]:
    return [name for name in {**new, **old} if json.dumps(old.get(name)) != json.dumps(new.get(name))]


def _text(value: Json) -> str:
    """The text that the model reads in a value, without the wrapping around it."""
    match value:
        case str():
            return value
        case {"text": inner} | {"content": inner} | {"parts": inner} | {"input": inner} if inner:
            return _text(inner)
        case [*items] if items:
            return "\n".join(map(_text, items))
    return _indented(value)


def _indented(value: Json) -> str:
    return "" if value in (None, []) else json.dumps(value, indent=1, ensure_ascii=False)


def _changed(
    kind: DifferenceKind, subject: str, old: Json, new: Json, *, name: str = "", show: Callable[[Json], str] = _text
) -> Difference:
    before, after = (show(old), show(new)) if show(old) != show(new) else (_indented(old), _indented(new))
    event = "changed" if bool(before) == bool(after) else "was removed" if before else "was added"
    summary = f"{subject} {event}" + (" in a masked secret" if before == after else "")
    varies, patterns = what_varies(*around_the_change(before, after))
    volatile = patterns if kind in _PAIRED else ()
    diff = make_diff(before, after)
    return Difference(kind=kind, summary=summary, name=name, diff=diff, varies=varies, volatile=volatile)


def service_difference(host: str, old: str, new: str) -> Difference:
    return _changed("service", f"A request to {host}", old, new, name=host)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.replace("\\n", " ")))
