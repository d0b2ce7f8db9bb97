"""What the trials so far say about a suite: which cases broke, whether it slid, and which cases are still suspect.

A guardrail that begins to miss now and then would be lost among the misses of a noisy metric, were it not also weighed
alone.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evalgate.regression.breaks import a_few_broke, may_have_broken
from evalgate.regression.evidence import ENOUGH, Evidence, Track
from evalgate.regression.odds import BLOCKING, DOUBTFUL
from evalgate.regression.slides import Slide, weigh_slide


class PassRate(NamedTuple):
    metric: str | None  # None for whole cases
    tracks: dict[str, Track]  # by case
    slide: Slide

    @property
    def has_a_miss(self) -> bool:
        """Whether a case that has passed before missed in this run."""
        return any("0" in track.now and "1" in track.before for track in self.tracks.values())

    def worse(self) -> dict[str, Track]:
        """The cases that show a slide."""
        fallen = {name: track for name, track in self.tracks.items() if "0" in track.now and track.tally.fall > 0}
        return {name: track for name, track in fallen.items() if track.tally.usually_passed} or fallen


def pass_rates(cases: Sequence[Evidence]) -> list[PassRate]:
    """The pass rate of whole cases, and then of each metric with a miss.

    Each rate is another chance of a false alarm, so the odds are divided by the number of rates.
    """
    cases = _fair_sample(cases)
    whole = {each.case.name: each.whole for each in cases if each.whole.comparable}
    distinct: dict[str | None, dict[str, Track]] = {None: whole}
    for metric in sorted({metric for each in cases for metric in each.metrics_with_a_miss()}):
        tracks = {each.case.name: track for each in cases if (track := each.track_of(metric))}
        if tracks not in distinct.values():
            distinct[metric] = tracks
    rates = []
    for name, tracks in distinct.items():
        slide = weigh_slide(Counter(track.tally for track in tracks.values()))
        rates.append(PassRate(name, tracks, slide._replace(odds=slide.odds / len(distinct))))
    return rates


def _fair_sample(cases: Sequence[Evidence]) -> Sequence[Evidence]:
    """Leave out the cases that only repeat the baseline, since they would dilute a slide.

    They stay in if some case went live partway through its replay. Such cases are often the ones that were about to
    miss, so on their own they would look like a slide.
    """
    if any(each.has_replays and not each.is_repeat for each in cases):
        return cases
    return [each for each in cases if not each.is_repeat]


_RELIABLE = 0.75  # a share of passes
_FEW = 2


@dataclass(slots=True)
class Falls:
    """What got worse. It names no case if chance explains the run."""

    broke: dict[str, Track]  # by case, the track that shows it best
    odds_of_break: float | None  # None if there was nothing to weigh
    rates: list[PassRate]  # without the broken cases, whose misses would look like a slide
    slid: dict[str, Track]  # the cases that show a slide

    @property
    def worst_rate(self) -> PassRate:
        return max(self.rates, key=lambda rate: rate.slide.odds)


def find_falls(cases: Sequence[Evidence], bar_of_a_slide: float = BLOCKING) -> Falls:
    """Look for breaks and then for a slide, among cases that are all `comparable` and will get no further trial."""
    odds, broke = find_breaks(cases)
    is_weighed = bool(broke)
    broke = dict(_plain_breaks(cases)) | broke
    falls = Falls(
        broke, odds if is_weighed else None, pass_rates([each for each in cases if each.case.name not in broke]), {}
    )
    if falls.worst_rate.slide.odds >= bar_of_a_slide:
        falls.slid = falls.worst_rate.worse()
    return falls


def _plain_breaks(cases: Sequence[Evidence]) -> Iterator[tuple[str, Track]]:
    """The cases that block at lower odds: a proof, a doubt that no trials clear, or one about what always passed."""
    flaky = sum(track.guards and len(set(track.before)) > 1 for each in cases for track in each.tracks)
    has_doubt = any(track.is_bought_out for each in cases for track in each.suspects)
    likely = find_breaks(cases, DOUBTFUL)[1] if has_doubt else {}
    for each in cases:
        for track in [each.proof] if each.proof else () if each.is_repeat else each.tracks:
            if not each.case.can_rerun:
                is_broken = track.comparable and "0" in track.now and "0" not in track.before
            elif track.suspect and track.is_bought_out and _has_fallen(track, is_likely=each.case.name in likely):
                is_broken = True
            elif track.guards and "1" in track.now:  # where other guardrails are flaky, this one may be too
                is_broken = track.suspect and track.always_passed and track.tally.odds >= BLOCKING * flaky
            else:
                is_broken = track.suspect and track.always_passed and "1" not in track.now
            if each.proof or (is_broken and not (track is each.whole and each.on_trial())):
                yield each.case.name, track
                break


def _has_fallen(track: Track, *, is_likely: bool) -> bool:
    """A case that seldom passes can have a lucky start, so against the shortest history both signs are needed."""
    signs = ("1" not in track.now, is_likely)
    return any(signs) if len(track.before) > ENOUGH else all(signs)


def suspects(cases: Sequence[Evidence]) -> list[Evidence]:
    """The cases that may have broken, as a whole or in one of their demands.

    A noisy suite always has several misses among its less reliable cases. Those count only if they are few, or have
    missed again. Cases that have passed since count only if they are few too, as many are a matter for the whole suite.
    """
    likely, unreliable, passing = list[Evidence](), list[Evidence](), list[Evidence]()
    for each in (each for each in cases if each.suspects):
        if not (tracks := [track for track in each.suspects if "1" not in track.now or track.guards]):
            passing.append(each)
        elif each.case.reruns or any(track.before.count("1") >= _RELIABLE * len(track.before) for track in tracks):
            likely.append(each)
        else:
            unreliable.append(each)
    return likely + [each for group in (unreliable, passing) if len(group) <= _FEW for each in group]


def worst_track(evidence: Evidence) -> Track | None:
    """The track whose pass rate fell furthest, among those that may have broken."""
    if evidence.is_repeat or evidence.proof:
        return None
    tracks = [track for track in evidence.tracks if "0" in track.now and track.comparable]
    fallen = [track for track in tracks if may_have_broken(track.tally)]
    return max(fallen, key=lambda track: (track.tally.fall, len(track.before)), default=None)


def find_breaks(cases: Sequence[Evidence], bar: float = BLOCKING) -> tuple[float, dict[str, Track]]:
    """The odds and the broken cases. A case's checks often miss together, so only the worst counts against it."""
    worst = {each.case.name: track for each in cases if (track := worst_track(each))}
    if not (suspects(cases) or any(track.now.count("0") > 1 for track in worst.values())):
        return 0, {}
    tracks = Counter(
        track for each in cases for track in {track._replace(guards=False) for track in each.tracks if track.comparable}
    )
    tallies = Counter(track.tally for track in worst.values())
    for track, times in tracks.items():
        if not may_have_broken(track.tally):
            tallies[track.tally] += times
    odds, culprits = a_few_broke(tallies, bar)
    return odds, {name: track for name, track in worst.items() if track.tally in culprits}
