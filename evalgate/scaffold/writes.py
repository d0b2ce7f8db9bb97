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
    "add|apply|approve|assign|cancel|clear|create|delete|disable|edit|enable|erase|mark|modify|purge|remove|replace"
    "|reset|save|send|set|toggle|turn|update|write"
)
_VERBS = (
    f"{_ONLY_VERBS}|activate|append|archive|block|book|buy|change|charge|close|commit|deactivate|deploy|deposit|drop"
    "|email|exchange|freeze|grant|insert|invite|issue|lock|make|merge|move|notify|pay|place|post|publish|purchase"
    "|push|reboot|redeem|refund|register|reject|rename|renew|reply|reschedule|reserve|restart|restore|resume"
    "|revoke|schedule|submit|subscribe|suspend|terminate|toggle|unblock|unlock|unsubscribe|upgrade|upload|upsert"
    "|withdraw"
)
_LOOKS = (
    "get|list|find|search|look_?(up)?|read|fetch|retrieve|check(?!_(in|out)(_|$))|show|view|calculate|estimate|preview"
    "|describe"
)
# Thinking and handing over change no record either.
_STARTS_LOOKING = re.compile(rf"({_LOOKS}|think|count|query|is|has|transfer_to(?!.*(account|wallet|saving)))(_|$)")
_LOOKING = re.compile(rf"(^|_)({_LOOKS}|status|policy|details?|info|history)(_|$)")
_SAYS_IT_CHANGES = re.compile(rf"(^|_(and|then|or)_)({_VERBS}|transfer(?!.*(human|agent)))(e?s)?_")
_SAYS_IT_LOOKS = re.compile(rf"^({_LOOKS})(e?s)?_")
_LEAD_IN = re.compile(r"^(use_)?(this_)?(tool_|function_)?(to_|will_)?(permanently_|immediately_)?")
_READ_ONLY = re.compile(r"read.only|(does not|doesn't|never) (change|modif)|no side.effects|changes nothing", re.I)


def guess_writes(tools: Iterable[str], descriptions: Mapping[str, str] | None = None) -> list[str]:
    return sorted(tool for tool in set(tools) if _changes(tool, (descriptions or {}).get(tool, "")))


def as_patterns(writes: Sequence[str], tools: Iterable[str]) -> list[str]:
    """`update_*` for several that start with one verb, unless it would take in a tool that is no write."""
    others, verbs = set(tools) - set(writes), Counter(tool.partition("_")[0] for tool in writes if "_" in tool)
    patterns = [f"{verb}_*" for verb, uses in verbs.items() if uses > 1 and re.fullmatch(_VERBS, verb)]
    patterns = [pattern for pattern in patterns if not any(names_tool(pattern, tool) for tool in others)]
    return sorted([*patterns, *(tool for tool in writes if not any(names_tool(each, tool) for each in patterns))])


def _changes(tool: str, description: str) -> bool:
    sentence = _LEAD_IN.sub("", _words(re.split(r"\.\s|\n", description.strip())[0])) + "_"
    if _READ_ONLY.search(description):
        return False
    if (changes := bool(_SAYS_IT_CHANGES.search(sentence))) or _SAYS_IT_LOOKS.match(sentence):
        return changes
    return not all(map(_only_looks, re.split("_(?:and|then|or)_", _words(spellings(tool)[-1]))))


def _only_looks(name: str) -> bool:
    """When in doubt a tool is a write, since one that is taken for a read goes unguarded."""
    if _STARTS_LOOKING.match(name):
        return True
    return bool(_LOOKING.search(name)) and not re.search(f"(^|_)({_ONLY_VERBS})_", name)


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
