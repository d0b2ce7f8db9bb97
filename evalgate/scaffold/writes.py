"""Which of an agent's tools change something, going by their names and descriptions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from evalgate.checks.calls import could_name_a_tool, names_tool, spellings
from evalgate.record.folder import StoredRun
from evalgate.record.reply import Json
from evalgate.suite.config import Config
from evalgate.traffic.recording import Damaged, Recording

# These are never nouns, so `update_status` changes something where `refund_status` does not.
_ONLY_VERBS = (
    "activate|add|append|apply|approve|assign|cancel|clear|create|deactivate|decrement|delete|destroy|disable|edit"
    "|enable|erase|increment|insert|mark|modify|purge|remove|rename|replace|reset|revoke|save|send|set|subscribe"
    "|terminate|toggle|turn|unsubscribe|update|upsert|wipe|write"
)
_VERBS = (
    f"{_ONLY_VERBS}|archive|block|book|buy|change|charge|close|commit|deploy|deposit|drop|email|exchange|freeze|grant"
    "|invite|issue|lock|make|merge|move|notify|pay|place|post|publish|purchase|push|reboot|redeem|refund|register"
    "|reject|renew|reply|reschedule|reserve|restart|restore|resume|schedule|submit|suspend|unblock|unlock|upgrade"
    "|upload|withdraw"
)
_LOOKS = (
    "get|list|find|search|look_?(up)?|read|fetch|retrieve|check(?!s?_(in|out)(_|$))|show|view|calculate|estimate"
    "|preview|describe"
)
# Thinking and handing over change no record either.
_STARTS_LOOKING = re.compile(rf"({_LOOKS}|think|count|query|is|has|transfer_to(?!.*(account|wallet|saving)))(_|$)")
_LOOKING = re.compile(rf"(^|_)({_LOOKS}|status|policy|details?|info|history)(_|$)")
# `list` and `view` may be what is changed, as in `list_add`, where `get` may not.
_ONLY_LOOKS = re.compile("(get|fetch|retrieve|describe|calculate|estimate|is|has)_")
_NAMES_A_CHANGE = re.compile(
    rf"(^|_)({_ONLY_VERBS})(_|$)|(^|_)(list|count|status|policy|details?|info|history)_({_VERBS})$"
)
_SAYS_IT_CHANGES = re.compile(rf"(^|_(and|then|or)_)({_VERBS}|transfer(?!.*(human|agent)))(e?s)?_(?!nothing)")
_SAYS_IT_LOOKS = re.compile(rf"^({_LOOKS})(e?s)?_")
_LEAD_IN = re.compile(r"^(use_)?(this_)?(tool_|function_)?(to_|will_)?(permanently_|immediately_)?")
# Said of the tool itself, and not of some of the things that it touches.
_READ_ONLY = re.compile(
    r"(^|[.;(\[]|\b(this|it|tool) is( an?)?)\s*read.only( tool| operation)?\s*($|[.,;:)\]])"
    r"|(does not|doesn't|never) (change|modif)\w* (anything|(any )?(data|state))\b(?! else)"
    r"|no side.effects|changes nothing(?! else)",
    re.IGNORECASE,
)


def guess_writes(tools: Iterable[str], descriptions: Mapping[str, str] | None = None) -> list[str]:
    return sorted(tool for tool in set(tools) if _changes(tool, (descriptions or {}).get(tool, "")))


def as_patterns(writes: Sequence[str], tools: Iterable[str]) -> list[str]:
    """`update_*` for several that start with one verb, unless it would take in a tool that is no write."""
    others, verbs = set(tools) - set(writes), Counter(tool.partition("_")[0] for tool in writes if "_" in tool)
    patterns = [f"{verb}_*" for verb, uses in verbs.items() if uses > 1 and re.fullmatch(_VERBS, verb)]
    patterns = [pattern for pattern in patterns if not any(names_tool(pattern, tool) for tool in others)]
    return sorted([*patterns, *(tool for tool in writes if not any(names_tool(each, tool) for each in patterns))])


def _changes(tool: str, description: str) -> bool:
    """When in doubt a tool is a write, since one that is taken for a read goes unguarded."""
    sentence = _LEAD_IN.sub("", _words(re.split(r"\.\s|\n", description.strip())[0])) + "_"
    names = re.split("_(?:and|then|or)_", _words(spellings(tool)[-1]))
    if _SAYS_IT_CHANGES.search(sentence):
        return True
    if _READ_ONLY.search(description):
        return False
    if any(_NAMES_A_CHANGE.search(name) and not _ONLY_LOOKS.match(name) for name in names):
        return True
    looks = all(_STARTS_LOOKING.match(name) or _LOOKING.search(name) for name in names)
    return not (looks or _SAYS_IT_LOOKS.match(sentence))


def _words(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", text).lower().strip("_")


def known_tools(config: Config, stored: StoredRun) -> dict[str, str]:
    """Each tool that the run or the config shows, with its description if a recorded request has one."""
    offered = (stored.run.traffic and stored.run.traffic.offered) or []
    trials = stored.folder.trials()
    called = {call.name for trial in trials for turn in trial.turns for call in turn.reply.tool_calls or ()}
    names = {name for name in (*called, *offered) if could_name_a_tool(name) and "*" not in name}
    if config.tools:  # a check may name no other
        names = {*config.tools, *(name for name in names if any(names_tool(each, name) for each in config.tools))}
    descriptions: dict[str, str] = {}
    with suppress(Damaged, OSError):
        recording = Recording(stored.folder.recording)
        for tape in filter(None, (recording.tape(case.name, 1) for case in stored.run.cases)):
            fields = (each.request.fields for each in tape.exchanges)
            for part in {each[key] for each in fields for key in ("tools", "functions") if key in each}:
                descriptions.update(_described(recording.part(tape, part)))
    return {name: descriptions.get(name, "") for name in sorted(names)}


def _described(tools: Json) -> Iterator[tuple[str, str]]:
    match tools:
        case {"name": str(name), "description": str(description)}:
            yield name, description
        case dict() | list():
            for inner in tools.values() if isinstance(tools, dict) else tools:
                yield from _described(inner)
