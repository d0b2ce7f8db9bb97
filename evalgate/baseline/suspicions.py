"""What the trials so far say about a suite: which cases broke, whether it slid, and which cases are still suspect."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from evalgate.baseline.breaks import a_few_broke, may_have_broken
from evalgate.baseline.evidence import Evidence, Track
from evalgate.baseline.odds import BLOCKING, Tally
from evalgate.baseline.slides import Slide, weigh_slide

_RELIABLE = 0.75  # a share of passes
_FEW = 2


@dataclass(slots=True)
class Finding:
    """What got worse. It names no case if chance explains the run."""

    broke: dict[str, Track] = field(default_factory=dict)  # by case, the track that shows it best
    odds_of_break: float = 0
    slid: list[Evidence] = field(default_factory=list)  # the cases that show a slide of the whole suite
    slide: Slide = field(default_factory=lambda: Slide(0, 0))  # among the cases that did not break


def find(cases: Sequence[Evidence], bar: float = BLOCKING) -> Finding:
    """Give it the comparable cases."""
    odds, broke = _breaks(cases, bar)
    rest = [each for each in cases if each.case.name not in broke]  # broken cases alone would look like a slide
    tallies = slide_tallies(rest)
    slide = weigh_slide(Counter(tallies.values()))
    return Finding(broke, odds, showing_a_slide(rest) if slide.odds >= bar else [], slide)


def slide_tallies(cases: Sequence[Evidence]) -> dict[str, Tally]:
    """Cases that repeat the baseline would only water a slide down, so they are left out.

    They stay if another case left its recording halfway. What it did picked that one, so alone it is no fair sample.
    """
    if not any(each.case.has_replays and not each.case.repeats_baseline for each in cases):
        cases = [each for each in cases if not each.case.repeats_baseline]
    return {each.case.name: track.tally for each in cases if (track := each.slide_track).comparable}


def showing_a_slide(cases: Sequence[Evidence]) -> list[Evidence]:
    tallies = slide_tallies(cases)
    worse = [each for each in cases if each.case.name in tallies and tallies[each.case.name].fall > 0]
    return [each for each in worse if tallies[each.case.name].usually_passed] or worse


def suspects(cases: Sequence[Evidence]) -> list[Evidence]:
    """The cases that may have broken, since they or one of their checks usually passed and have not passed yet.

    A noisy suite always has several misses among its less reliable cases. Those count only if they are few, or have
    missed again.
    """
    reliable, others = list[Evidence](), list[Evidence]()
    for each in cases:
        if tracks := each.suspects:
            was_reliable = any(track.before.count("1") >= _RELIABLE * len(track.before) for track in tracks)
            (reliable if was_reliable or each.case.reruns else others).append(each)
    return reliable + others if len(others) <= _FEW else reliable


def worst_track(evidence: Evidence) -> Track | None:
    """The one that fell furthest, among those that may have broken."""
    if evidence.case.repeats_baseline:
        return None
    tracks = [track for track in evidence.tracks if "0" in track.now and track.comparable]
    fallen = [track for track in tracks if may_have_broken(track.tally)]
    return max(fallen, key=lambda track: (track.tally.fall, len(track.before)), default=None)


def _breaks(cases: Sequence[Evidence], bar: float) -> tuple[float, dict[str, Track]]:
    """A case's checks often miss together, so only the worst of them counts against it."""
    worst = {each.case.name: track for each in cases if (track := worst_track(each))}
    if not worst:
        return 0, {}
    tracks = Counter(track for each in cases for track in each.tracks if track.comparable)
    tallies = Counter(track.tally for track in worst.values())
    for track, times in tracks.items():
        if not may_have_broken(track.tally):
            tallies[track.tally] += times
    odds, culprits = a_few_broke(tallies, bar)
    return odds, {name: track for name, track in worst.items() if track.tally in culprits}
