"""What the agent does differently: each tool's calls in this run, beside those in the cases' histories."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import comb, fsum, log
from typing import NamedTuple

from evalgate.record.calls import (
    ANY_OTHER,
    SUCCEEDS,
    Calls,
    ToolChange,
    ToolHistory,
    by_default,
    packed,
    tool_of,
    unpacked,
)
from evalgate.record.run import CaseResult
from evalgate.regression.evidence import ENOUGH, KEPT, Track
from evalgate.regression.odds import BLOCKING, CONCLUSIVE, Tally, from_log

_SHARES = (0.02, 0.1, 0.3, 0.6, 0.9, 1 - 1e-9)  # of the cases, which a change may have reached
_HABIT = 0.75  # a share of trials


class Use(NamedTuple):
    """One tool in one case. In its track, a trial misses if it calls the tool."""

    case: CaseResult
    tool: str  # with `SUCCEEDS` after it, only a successful call counts
    track: Track

    @property
    def is_of_successes(self) -> bool:
        return self.tool.endswith(SUCCEEDS)

    @property
    def mark(self) -> str:
        """Among a history's `broken_checks`, it says that the base branch began this write unaccepted."""
        return f"calls {self.tool}"

    @property
    def is_marked(self) -> bool:
        return self.case.baseline is not None and self.mark in self.case.baseline.broken_checks

    def is_proven(self, outcome: str) -> bool:
        """It came about on the very answers with which the baseline's trial did otherwise."""
        return any(each.differs_in and each.outcome(self.tool) == outcome for each in self.case.calls)

    def trial_with(self, outcome: str) -> int:
        return next(each.trial for each in self.case.calls if each.outcome(self.tool) == outcome)


@lru_cache(maxsize=1024)
def _tracks(history: ToolHistory, calls: tuple[Calls, ...]) -> dict[str, Track]:
    past = unpacked(history)
    tools = {ANY_OTHER, *past, *(tool for each in calls for tool in (*each.tools, *(each.differs_in or ())))}
    tools |= {tool + SUCCEEDS for each in calls for tool in each.failed} | set(map(tool_of, tools))
    return {
        tool: Track(past.get(tool, by_default(past, tool)), "".join(each.outcome(tool) for each in calls))
        for tool in sorted(tools)
    }


def tracks_of(case: CaseResult) -> Mapping[str, Track]:
    """By tool, with `ANY_OTHER`."""
    return _tracks(case.baseline.tools if case.baseline else (), case.calls)


def compared_uses(cases: Iterable[CaseResult]) -> Iterator[Use]:
    for case in cases:
        if case.calls and case.baseline and case.baseline.tools and not case.quarantine:
            yield from (Use(case, tool, track) for tool, track in tracks_of(case).items() if tool and track.comparable)


def by_tool(uses: Iterable[Use]) -> dict[str, list[Use]]:
    """The tools that some trials called and others did not. The rest can show no change."""
    groups: dict[str, list[Use]] = defaultdict(list)
    for use in uses:
        if len({*use.track.before, *use.track.now}) > 1:
            groups[use.tool].append(use)
    return groups


def odds_of_a_change(uses: Iterable[Use], *, is_new: bool) -> float:
    """Against chance leaving so many cases with no call in their history or, unless `is_new`, with none now.

    If nothing changed, each of a case's calls is equally likely to fall on any of its trials, old or new.
    """
    events = []
    for tally, cases in sorted(Counter(use.track.tally for use in uses).items()):
        calls, trials = tally.missed_before + tally.missed, sum(tally)
        before = tally.passed_before + tally.missed_before
        if chance := comb(trials - before if is_new else before, calls) / comb(trials, calls):
            events.append((cases, 0 if (tally.missed_before if is_new else tally.missed) else 1 / chance))
    return from_log(max(fsum(n * log(1 - share + share * gain) for n, gain in events) for share in _SHARES))


def began(tally: Tally) -> bool:
    return not tally.missed_before and tally.missed > 0


def _ended(tally: Tally) -> bool:
    return not tally.missed and tally.missed_before >= _HABIT * (tally.missed_before + tally.passed_before)


def changed_uses(uses: Sequence[Use]) -> Iterator[tuple[bool, list[Use]]]:
    """The uses of one tool that began (True), or that ended.

    Each tool is another chance of a false alarm, and more so if its calls came and went before.
    """
    groups = by_tool(uses)
    for group in groups.values():
        is_steady = all(len(set(use.track.before)) == 1 for use in group)
        for is_new, outcome, fits in ((True, "0", began), (False, "1", _ended)):
            is_real = odds_of_a_change(group, is_new=is_new) >= len(groups) * (BLOCKING if is_steady else CONCLUSIVE)
            if found := [use for use in group if use.is_proven(outcome) or (is_real and fits(use.track.tally))]:
                yield is_new, found


def describe(uses: Sequence[Use], *, is_new: bool, blocks: bool) -> ToolChange:
    return ToolChange(
        tool=tool_of(uses[0].tool),
        is_new=is_new,
        cases=[use.case.name for use in uses],
        trial=uses[0].trial_with("0" if is_new else "1"),
        called_before=sum(use.track.before.count("0") for use in uses),
        trials_before=sum(len(use.track.before) for use in uses),
        blocks=blocks,
        succeeds=uses[0].is_of_successes,
    )


def following(case: CaseResult, *, added: int, restarted: Container[str], held: Container[str]) -> ToolHistory:
    """The case's history with its first `added` trials, and as many more as bring it to `ENOUGH`."""
    history = case.baseline.tools if case.baseline else ()
    extended = _extended(history, case.calls, added)
    if not (restarted or held):
        return extended
    tracks = tracks_of(case).items()
    own = {key: track.now[-KEPT:] for key, track in tracks if track.now and _is_among(key, restarted)}
    kept = {key: track.before for key, track in tracks if _is_among(key, held)}
    return packed(unpacked(extended) | own | kept, held)


def _is_among(key: str, tools: Container[str]) -> bool:
    """A tool's successes go with it."""
    return key in tools or tool_of(key) in tools


@lru_cache(maxsize=1024)
def _extended(history: ToolHistory, calls: tuple[Calls, ...], added: int) -> ToolHistory:
    """Trials that were bought for what an earlier one did would bias it."""
    tracks = _tracks(history, calls)
    last = added and max(added, ENOUGH - len(tracks[ANY_OTHER].before))
    today = _tracks(history, tuple(each for each in calls if each.trial <= last))
    return packed({tool: (track.before + track.now)[-KEPT:] for tool, track in today.items()})
