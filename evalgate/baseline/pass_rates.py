"""The pass rates that are watched for a slide: that of whole cases, and that of each metric.

A guardrail that begins to miss now and then would be lost among the misses of a noisy metric, were it not also weighed
alone.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evalgate.baseline.evidence import Evidence, Track
from evalgate.baseline.slides import Slide, weigh_slide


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
