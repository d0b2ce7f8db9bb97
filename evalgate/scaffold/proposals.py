"""The checks that held in every trial of a case: its outcome, and never its route."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from evalgate.checks.folding import occurs
from evalgate.checks.grounding import english
from evalgate.checks.subset import fit, is_condition, same
from evalgate.common.masking import MASK
from evalgate.record.reply import Json, ToolCall
from evalgate.scaffold.conduct import Conduct, Path, side_by_side

Expect = dict[str, Json]  # one mapping of an `expect` list

_MOST_FACTS = 3
_NAMES_A_RECORD = re.compile(r"(^|_)(id|ref|number)s?$|[a-z]Ids?$")
_UNTELLING = {*english.GRAMMAR, *english.COURTESY}


@dataclass
class Proposal:
    """The caller still has to score each check on every trial, and keep those that pass."""

    checks: list[Expect] = field(default_factory=list)
    is_disputed: bool = False  # the trials disagree about a write, so nothing is proposed
    sign_of_work: Expect | None = None  # the check that is there only to miss an agent that does nothing
    passes_idle: bool = False  # no check here would miss an agent that does nothing


def propose(trials: Sequence[Conduct]) -> Proposal:
    first, entries = trials[0], agreed_writes(trials)
    if entries is None:
        return Proposal(is_disputed=True)
    checks: list[Expect] = [{"tools_used": entries}] if entries else []
    if first.write_tools and all(trial.reports_calls for trial in trials):
        checks.append({"no_extra_calls": list(first.write_tools)})
    # `no_extra_calls` counts only successes, and a call that was made to fail has run all the same.
    if stood_in := dict.fromkeys(call.name for call in first.writes if call.stood_in):
        checks.append({"tools_not_used": [no_more_calls(name, trials) for name in stood_in]})
    # A conversation takes many routes, so one trial does not show what is said on all of them.
    if len(trials) == 1 and first.is_a_conversation:
        return Proposal(checks, passes_idle=not entries)
    if facts := agreed_facts(trials)[:_MOST_FACTS]:
        checks.append(containing(facts, first))
    busy = None if entries or facts else next(signs_of_work(trials), None)
    checks += [busy] if busy else []
    if all(trial.found for trial in trials):
        checks.append({"grounded": True})
    return Proposal(checks, sign_of_work=busy, passes_idle=not (entries or facts or busy))


def no_more_calls(tool: str, trials: Sequence[Conduct]) -> Json:
    """An entry of `tools_not_used` for one call more than any trial made, whatever its result."""
    return {"name": tool, "times": 1 + max(sum(call.name == tool for call in trial.calls) for trial in trials)}


def turns_before(call: ToolCall, trials: Sequence[Conduct]) -> int:
    """How many turns pass, in every trial, before this write of the first trial is made."""
    agreed, made = _agreed_arguments(call, trials), [trials[0].turn_of(call)]
    for trial in trials[1:]:
        alike = [each for each in trial.writes if each.name == call.name]
        made += [trial.turn_of(each) for each in alike if _shared(agreed, trial.steady_arguments(each)) == agreed][-1:]
    return min(made) - 1


def not_yet(call: ToolCall, turn: int, trials: Sequence[Conduct]) -> Iterator[Json]:
    """Entries of `tools_not_used` that keep a later write out of this turn, and let the turn's own calls through."""
    made = [
        [each for each in trial.calls if each.name == call.name and trial.turn_of(each) == turn] for trial in trials
    ]
    if not any(made):
        yield call.name
        return
    status = {} if call.stood_in else {"status": "ok"}
    counted = [[each for each in its if call.stood_in or each.status != "error"] for its in made]
    args = args_of(entry_for(call, _agreed_arguments(call, trials))) if any(counted) else {}
    for pattern in (args, {}):  # a guardrail cannot hold every pattern
        most = max(sum(not pattern or bool(fit(pattern, each.args)) for each in its) for its in counted)
        yield {
            "name": call.name,
            **({"args": pattern} if pattern else {}),
            **status,
            **({"times": most + 1} if most else {}),
        }


def args_of(entry: Json) -> Json:
    return entry.get("args", {}) if isinstance(entry, dict) else {}


def _agreed_arguments(call: ToolCall, trials: Sequence[Conduct]) -> dict[Path, Json]:
    """Those that this write of the first trial shares with its nearest match in each other."""
    agreed = trials[0].steady_arguments(call)
    for trial in trials[1:]:
        shares = [_shared(agreed, trial.steady_arguments(each)) for each in trial.writes if each.name == call.name]
        agreed = max(shares, key=len, default=agreed)
    return agreed


def agreed_writes(trials: Sequence[Conduct]) -> list[Json] | None:
    """An entry of `tools_used` for each write. None if the trials differ in their writes, or in whose record it is."""
    first, *others = trials
    if any(
        Counter(call.name for call in each.writes) != Counter(call.name for call in first.writes) for each in others
    ):
        return None
    entries, left = [], [[(call.name, each.steady_arguments(call)) for call in each.writes] for each in others]
    for call in first.writes:
        own = agreed = first.steady_arguments(call)
        for its in left:
            twin = max((each for each in its if each[0] == call.name), key=lambda each: len(_shared(own, each[1])))
            its.remove(twin)
            differing = (own.keys() & twin[1].keys()) - _shared(own, twin[1]).keys()
            single = (path[0] for path in differing if len(path) == 1 and not isinstance(own[path], list))
            if any(_NAMES_A_RECORD.search(str(key)) for key in single):
                return None
            agreed = _shared(agreed, twin[1])
            # Lists match element by element, so one of another length cannot be asked for at all.
            uneven = _lengths(own).items() ^ _lengths(twin[1]).items()
            agreed = {path: value for path, value in agreed.items() if all(path[: len(to)] != to for to, _ in uneven)}
        entries.append(entry_for(call, agreed))
    return entries


def by_outcome(trials: Sequence[Conduct]) -> list[list[Conduct]]:
    """The trials in groups that agree about their writes, the largest first."""
    groups: list[list[Conduct]] = []
    for trial in trials:
        if group := next((each for each in groups if agreed_writes([*each, trial]) is not None), None):
            group.append(trial)
        else:
            groups.append([trial])
    return sorted(map(side_by_side, groups), key=len, reverse=True)


def _shared(one: dict[Path, Json], other: dict[Path, Json]) -> dict[Path, Json]:
    return {path: value for path, value in one.items() if path in other and same(value, other[path])}


def _lengths(arguments: dict[Path, Json]) -> dict[Path, int]:
    return {path[:at]: step + 1 for path in arguments for at, step in enumerate(path) if isinstance(step, int)}


def entry_for(call: ToolCall, arguments: dict[Path, Json]) -> Json:
    paths = {path[:end] for path in arguments for end in range(len(path) + 1)}
    entry = {"args": _kept(call.args, (), paths, arguments)} if arguments else {}
    entry |= {"status": "error"} if call.status == "error" else {}
    return {"name": call.name, **entry} if entry else call.name


def _kept(value: Json, path: Path, paths: set[Path], arguments: dict[Path, Json]) -> Json:
    if path not in paths:
        return {"$exists": True}
    if path in arguments:
        return {"$any_order": _pattern(value)} if isinstance(value, list) and value else _pattern(value)
    if isinstance(value, list):
        return [_kept(item, (*path, at), paths, arguments) for at, item in enumerate(value)]
    return _as_data({key: _kept(value[key], (*path, key), paths, arguments) for key in value if (*path, key) in paths})


def _pattern(value: Json) -> Json:
    """What fits this value alone, whatever was masked in it."""
    if isinstance(value, dict):
        return _as_data({key: _pattern(item) for key, item in value.items()})
    if isinstance(value, list):
        return list(map(_pattern, value))
    if isinstance(value, str) and MASK in value:
        return {"$matches": f"^{'.+'.join(map(re.escape, value.split(MASK)))}$"}
    return value


def _as_data(mapping: dict[str, Json]) -> Json:
    """The agent's own `{$in: [1, 2]}` would let 1 pass. Beside a key that is no operator, it is plain data."""
    return {**mapping, "$eq": {"$exists": False}} if is_condition(mapping) else mapping


def agreed_facts(trials: Sequence[Conduct]) -> list[str]:
    """A bare number gets its unit, as in `5-10 business days`, if that is always said too."""
    said, agreed = "\n".join(reversed(trials[0].answers)), []
    for fact in trials[0].facts:
        unit = re.search(rf"(?<![\w.,-])(\d+-)?{re.escape(fact.text)} ([a-z]{{4,}} )??[a-z]{{3,}}(?<!s)s\b", said)
        spellings = [unit[0], fact.text] if unit and fact.kind == "number" else [fact.text]
        agreed += [text for text in spellings if _is_always_said(text, trials)][:1]
    return agreed


def _is_always_said(text: str, trials: Sequence[Conduct]) -> bool:
    return all(any(occurs(text, answer, exact=False, forbidden=False) for answer in each.answers) for each in trials)


def containing(texts: Sequence[str], trial: Conduct) -> Expect:
    is_in_the_answer = all(occurs(text, trial.answers[-1], exact=False, forbidden=False) for text in texts)
    scope = {} if is_in_the_answer and not trial.is_a_conversation else {"scope": "conversation"}
    return {"contains": texts[0] if len(texts) == 1 else list(texts), **scope}


def signs_of_work(trials: Sequence[Conduct]) -> Iterator[Expect]:
    """What an agent that does nothing would miss: a word that every answer took from its tools, a lookup, any word."""
    first = trials[0]
    asked = " ".join(first.asked).lower()
    words = dict.fromkeys(
        word for text in reversed(first.answers) for word in re.findall(r"[^\W\d_]{4,}", text.lower())
    )
    said = [word for word in words if word not in _UNTELLING and _is_always_said(word, trials)]
    said = [word for word in said if not (first.is_secret(word) or first.varies(word.title()))]
    said.sort(key=lambda word: (word in asked, -len(word)))
    yield from (containing([word], first) for word in said if word not in asked and word in first.found.lower())
    lookups = [{call.name for call in trial.calls if call.status == "ok"} for trial in trials]
    yield from ({"tools_used": name} for name in sorted(set.intersection(*lookups)) if not first.is_write(name))
    yield from (containing([word], first) for word in said)
