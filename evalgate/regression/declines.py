"""A case that declined over several runs of the base branch, each of which its history then took for normal.

The older half of a full history is held against all that came after it. That costs nothing until they differ, so it
also serves for a case that mostly misses, where running each miss again would be dear.
"""

from collections.abc import Iterator, Sequence

from evalgate.regression.evidence import KEPT, Evidence, Track
from evalgate.regression.odds import CONCLUSIVE, Tally

_OLDER = KEPT // 2
_PLAIN = 3000  # high odds, as every case is looked at in every run


def declines(cases: Sequence[Evidence]) -> Iterator[tuple[str, Track]]:
    for each in cases:
        if track := next(filter(_is_confirmed, _declining(each)), None):
            yield each.case.name, track


def may_have_declined(evidence: Evidence) -> bool:
    """Whether another trial would help to tell."""
    return not evidence.whole.is_bought_out and any(_declining(evidence))


def _declining(evidence: Evidence) -> Iterator[Track]:
    for track in () if evidence.is_repeat else evidence.tracks:
        is_lower = "0" in track.now and track.was_sound and len(track.before) >= KEPT and _today(track).fall > 0
        if is_lower and _since(track).odds_of_the_fall >= CONCLUSIVE:
            yield track


def _is_confirmed(track: Track) -> bool:
    """Today's trials must show it by themselves, or a run of bad luck that is over would count."""
    is_low_today = track.is_bought_out and _today(track).odds_of_the_fall >= CONCLUSIVE
    return is_low_today and _since(track).odds_of_the_fall >= _PLAIN


def _today(track: Track) -> Tally:
    return Tally.of(track.before[:_OLDER], track.now)


def _since(track: Track) -> Tally:
    return Tally.of(track.before[:_OLDER], track.before[_OLDER:] + track.now)
