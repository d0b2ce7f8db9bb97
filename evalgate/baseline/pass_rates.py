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
        """In a case that has passed before."""
        return any("0" in track.now and "1" in track.before for track in self.tracks.values())

    def worse(self) -> dict[str, Track]:
        """The cases that show a slide."""
        fallen = {name: track for name, track in self.tracks.items() if "0" in track.now and track.tally.fall > 0}
        return {name: track for name, track in fallen.items() if track.tally.usually_passed} or fallen


def pass_rates(cases: Sequence[Evidence]) -> list[PassRate]:
    """That of whole cases comes first. Each is another chance of a false alarm, so they share the odds."""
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
    """Cases that repeat the baseline would only water a slide down, so they are left out.

    They stay if another case left its recording halfway. Such cases are often those that were about to miss, and
    weighed alone they would look like a slide.
    """
    if any(each.case.has_replays and not each.case.repeats_baseline for each in cases):
        return cases
    return [each for each in cases if not each.case.repeats_baseline]
