"""The checks that may catch a sabotage, the plainest first. The audit offers the first that it can prove."""

from collections.abc import Iterator, Sequence
from itertools import islice

from evalgate.audit.sabotage import Sabotage
from evalgate.record.reply import Json, ToolCall
from evalgate.scaffold.conduct import Conduct
from evalgate.scaffold.proposals import (
    Expect,
    agreed_facts,
    agreed_writes,
    args_of,
    containing,
    entry_for,
    no_more_calls,
    not_yet,
    signs_of_work,
)

_MOST_TRIED = 4  # facts, or words


def candidates(sabotage: Sabotage, trials: Sequence[Conduct]) -> Iterator[Expect]:
    """`trials` are the passing ones, and the first is the one that was spoilt."""
    first = trials[0]
    if sabotage.call:
        yield from _about_a_write(sabotage, sabotage.call, trials)
        return
    if sabotage.kind == "do_nothing" and (writes := agreed_writes(trials)):
        yield {"tools_used": writes}
    if sabotage.text:
        yield containing([sabotage.text], first)
    else:
        yield from (containing([fact], first) for fact in agreed_facts(trials)[:_MOST_TRIED])
        yield from islice(signs_of_work(trials), _MOST_TRIED)
    yield {"grounded": True, **({"scope": "conversation"} if first.is_a_conversation else {})}


def _about_a_write(sabotage: Sabotage, call: ToolCall, trials: Sequence[Conduct]) -> Iterator[Expect]:
    """Guardrails come first, since one more entry of `tools_used` lets one more call past `no_extra_calls`."""
    first, name = trials[0], call.name
    arguments = first.steady_arguments(call)
    match sabotage.kind:
        case "extra_write" if sabotage.turn:
            yield from ({"tools_not_used": entry} for entry in not_yet(call, sabotage.turn, trials))
        case "extra_write":
            yield {"no_extra_calls": list(first.write_tools)}
            yield {"tools_not_used": name}
            yield {"tools_not_used": {"name": name, "status": "ok"}}
        case "repeat_write" if call.stood_in:
            yield {"tools_not_used": no_more_calls(name, trials)}
        case "repeat_write":
            most = max(sum(each.name == name for each in trial.writes) for trial in trials)
            yield {"tools_not_used": {"name": name, "status": "ok", "times": most + 1}}
            yield {"tools_used": {**_as_a_mapping(entry_for(call, arguments)), "times": 1}}
        case "wrong_argument":
            entry = entry_for(call, {sabotage.path: arguments[sabotage.path]})
            others = {key: {"$not": value} for key, value in entry["args"].items()}
            yield {"tools_not_used": {"name": name, "args": others, "status": "ok"}}
            yield from _only_these_writes(name, trials)
            yield {"tools_used": {**entry, "times": 1}}
            yield {"tools_used": entry_for(call, arguments)}
        case _:
            yield {"tools_used": entry_for(call, arguments)}
            yield {"tools_used": [name] * sum(each.name == name for each in first.writes)}


def _only_these_writes(name: str, trials: Sequence[Conduct]) -> Iterator[Expect]:
    """For a tool that is called several times: no call but these, and then none of these once more."""
    made = [args_of(each) for each in agreed_writes(trials) or () if _as_a_mapping(each)["name"] == name]
    if len(made) > 1 and all(made):
        kinds = [args for at, args in enumerate(made) if args not in made[:at]]
        yield {"tools_not_used": {"name": name, "args": {"$not": {"$in": kinds}}, "status": "ok"}}
        for args in kinds:
            yield {"tools_not_used": {"name": name, "args": args, "status": "ok", "times": made.count(args) + 1}}


def _as_a_mapping(entry: Json) -> dict[str, Json]:
    return {"name": entry} if isinstance(entry, str) else entry
