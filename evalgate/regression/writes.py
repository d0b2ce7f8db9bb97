"""A call to one of `writes` that no check of its case speaks of is weighed as a miss would be."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from evalgate.checks.calls import names_tool
from evalgate.common.text import count, listing
from evalgate.record.calls import ANY_OTHER, SUCCEEDS, tool_of
from evalgate.record.run import CaseResult, Notice, Reason, Run
from evalgate.regression.breaks import a_few_broke
from evalgate.regression.evidence import CONFIRM, ENOUGH, Track
from evalgate.regression.odds import BLOCKING, CONCLUSIVE, DOUBTFUL, Sign
from evalgate.regression.tool_use import Use, began, by_tool, compared_uses, odds_of_a_change, tracks_of

# The same trials are weighed for their checks too, so a write must add next to no false alarm.
_SURE = 1000  # the odds at which the buying stops; `CONCLUSIVE` ones block
_SELDOM = 0.1  # a write that the base branch makes in a larger share of trials is not new


def is_watched(run: Run, case: CaseResult, key: str) -> bool:
    tool = tool_of(key)
    is_a_write = any(names_tool(name, tool) for name in run.watched_writes)
    return is_a_write and not any(names_tool(name, tool) for name in run.checked_writes.get(case.name, ()))


def _watched(run: Run) -> list[Use]:
    uses = compared_uses(run.cases if run.watched_writes else ())
    return [use for use in uses if is_watched(run, use.case, use.tool) and not _is_told_by_its_calls(use)]


def _is_told_by_its_calls(use: Use) -> bool:
    """Where any call would be new, the successful ones are not weighed a second time."""
    return use.is_of_successes and not use.is_marked and _would_be_new(tracks_of(use.case)[tool_of(use.tool)])


def _would_be_new(track: Track) -> bool:
    return track.before.count("0") <= _SELDOM * len(track.before)


def _is_suspect(use: Use) -> bool:
    return use.track.suspect and _would_be_new(use.track)


def _weigh(run: Run, uses: Sequence[Use], bar: float) -> list[Use]:
    """Those that broke, at these odds. The cases that never write show how steady the agent is."""
    writing = {use.case.name for use in uses}
    others = (tracks_of(case)[ANY_OTHER] for case in run.cases if case.name not in writing)
    tracks = [*(use.track for use in uses), *(track for track in others if track.comparable)]
    _, culprits = a_few_broke(Counter(track.tally for track in tracks), bar)
    return [use for use in uses if use.track.tally in culprits and _would_be_new(use.track)]


def in_doubt(run: Run) -> Iterator[CaseResult]:
    """The cases whose next trial would say more of a write."""
    uses = _watched(run)
    if run.policy.base:
        yield from (
            use.case for use in uses if use.is_marked and "0" not in use.track.now and len(use.track.now) < CONFIRM
        )
    uses = [use for use in uses if not use.is_marked]
    suspects = [use for use in uses if _is_suspect(use) and not use.is_proven("0")]
    if early := [use for use in suspects if len(use.track.now) < CONFIRM]:
        yield from (use.case for use in early)
    elif suspects:
        broke = {use.track for use in _weigh(run, uses, _SURE)}
        yield from (use.case for use in suspects if use.track not in broke)


def lacks_history(run: Run, case: CaseResult) -> bool:
    """As after an upgrade, when the history of its checks may be full already."""
    if not (run.watched_writes and case.calls and all(each.is_whole for each in case.calls)):
        return False
    track = tracks_of(case)[ANY_OTHER]
    return len(track.before + track.now) < ENOUGH


@dataclass(slots=True)
class NewWrites:
    broke: list[Use]
    spread: list[Use]  # each is too rare to tell, but chance does not explain so many cases
    doubtful: list[Use]
    unmended: list[Use]  # the base branch began them earlier, and has not been seen to stop

    @classmethod
    def of(cls, run: Run) -> Self:
        watched = _watched(run)
        uses = [use for use in watched if not use.is_marked or use.is_proven("0")]
        is_worth_weighing = any(_is_suspect(use) or use.track.now.count("0") > 1 for use in uses)
        likely = {use.track for use in _weigh(run, uses, CONCLUSIVE)} if is_worth_weighing else ()
        broke, rest = list[Use](), list[Use]()
        for use in uses:
            (broke if use.track in likely or _is_plain(use) else rest).append(use)
        spread, groups = list[Use](), by_tool(rest)
        for group in groups.values():
            new = [use for use in group if began(use.track.tally)]
            if len(new) > 1 and odds_of_a_change(group, is_new=True) >= CONCLUSIVE * len(groups):
                spread += new
        told = {use.tool for use in spread}
        doubtful = [use for use in rest if _is_suspect(use) and not use.track.is_bought_out and use.tool not in told]
        return cls(broke, spread, doubtful, [use for use in watched if use.is_marked and not _has_stopped(run, use)])

    def signs(self, run: Run, where: str, told: Container[str]) -> Iterator[Sign]:
        """`told` are the cases that regressed for their calls already."""
        new = [use for use in (*self.broke, *self.spread) if use.case.name not in told]
        for awaits in (False, True):  # apart, since an acceptance may cover only the latter
            if uses := [use for use in new if use.case.awaits_a_base_run == awaits]:
                reason = _reason("made a new write, which no check speaks of", uses, where)
                reason.message += " A `tools_used` that names the tool would make it expected."
                yield Sign(reason, BLOCKING, [], is_weighed=False)
        if self.doubtful:
            reason = _reason("may have made a new write, with too few trials to tell", self.doubtful, where)
            yield Sign(reason, DOUBTFUL, [], is_weighed=False)
        if self.unmended and run.policy.base:
            reason = _reason("began a new write earlier, and did not stop", self.unmended, "before")
            yield Sign(reason, BLOCKING, [], is_weighed=False)


def _is_plain(use: Use) -> bool:
    """As for a check: a proof, any call where nothing can be rerun, or one in each trial until the buying stopped."""
    track = use.track
    if use.is_proven("0"):
        return True
    if not use.case.can_rerun:
        return began(track.tally)
    return _is_suspect(use) and "1" not in track.now and (track.always_passed or track.is_bought_out)


def _has_stopped(run: Run, use: Use) -> bool:
    needed = min(CONFIRM, run.policy.max_trials) if use.case.can_rerun else 1
    return "0" not in use.track.now and len(use.track.now) >= needed


def comparison(use: Use, where: str) -> str:
    tool, how = tool_of(use.tool), SUCCEEDS if use.is_of_successes else ""
    if use.is_proven("0"):
        return f"it calls `{tool}`{how} on the very answers with which it did not {where}"
    now, before = (f"{each.count('0')} of {len(each)}" for each in (use.track.now, use.track.before))
    return f"`{tool}` was called{how} in {now} now, {before} {where}"


def _reason(what: str, uses: Sequence[Use], where: str) -> Reason:
    names, first = list(dict.fromkeys(use.case.name for use in uses)), uses[0].case
    each = listing([f"{use.case.name} ({comparison(use, where)})" for use in uses], 3)
    message = f"{count(len(names), 'case')} {what}: {each}."
    return Reason(kind="regression", message=message, cases=names, file=first.file, line=first.line)


def _with_unknown_calls(run: Run, *, were_known: bool) -> list[str]:
    return [
        case.name
        for case in (run.cases if run.watched_writes and run.baseline else ())
        if case.status in ("pass", "fail") and case.origin in ("live", "continued") and not case.quarantine
        if not any(each.is_whole for each in case.calls) and bool(case.baseline and case.baseline.tools) == were_known
    ]


def hidden_writes(run: Run) -> Iterable[Reason]:
    """An agent that stops reporting its calls would otherwise be taken for one that makes no new write."""
    names = [] if run.policy.base else _with_unknown_calls(run, were_known=True)
    message = (
        f"A new write would go unseen in {count(len(names), 'case')} whose tool calls are no longer known: "
        f"{listing(names)}. Have the agent return `tool_calls`, or set `traffic: observe`."
    )
    return [Reason(kind="unknown", message=message, cases=names)] if names else []


def notices_of_unseen_writes(run: Run) -> Iterable[Notice]:
    names = _with_unknown_calls(run, were_known=False)
    message = (
        f"A new write would go unseen in {count(len(names), 'case')} whose tool calls are unknown: {listing(names)}."
    )
    return [Notice(message=message, level="warning")] if names else []
