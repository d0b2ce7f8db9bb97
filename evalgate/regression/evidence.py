"""One case's trials in this run beside those in its history, for the whole case and for each of its checks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

from evalgate.record.run import CaseResult, Change
from evalgate.record.trial import CheckResult
from evalgate.regression.odds import Tally

KEPT = 30  # trials in a full history
ENOUGH = 3  # a run of the base branch tops each history up to this
CONFIRM = 8  # trials that confirm a case as broken or fixed


def usually_passes(outcomes: str) -> bool:
    return 2 * outcomes.count("1") >= len(outcomes) > 0


class Track(NamedTuple):
    """The outcomes of a whole case or of one check: `1` for each trial that passed, and `0` for each that missed."""

    before: str
    now: str
    was_broken: bool = False

    @property
    def tally(self) -> Tally:
        return Tally.of(self.before, self.now)

    @property
    def comparable(self) -> bool:
        return bool(self.before and self.now and not self.was_broken)

    @property
    def suspect(self) -> bool:
        """Whether it usually passed before, and has not passed yet in this run."""
        return "1" not in self.now and self.comparable and usually_passes(self.before)

    @property
    def failed_already(self) -> bool:
        return self.was_broken or (bool(self.before) and "1" not in self.before)

    @property
    def was_sound(self) -> bool:
        return self.comparable and not self.failed_already

    @property
    def contradicts_history(self) -> bool:
        """Enough trials have run, and none had the outcome that used to be the usual one."""
        if len(self.now) < CONFIRM or not self.comparable:
            return False
        return ("1" if usually_passes(self.before) else "0") not in self.now


@dataclass(slots=True)
class Evidence:
    case: CaseResult
    whole: Track
    checks: dict[str, Track]  # by fingerprint
    tracks: list[Track]  # `whole` and then the checks' tracks, without duplicates

    @classmethod
    def of(cls, case: CaseResult) -> Self:
        past, now = case.baseline, case.outcomes + case.reruns
        whole = Track(past.outcomes, now, past.broken) if past else Track("", now)
        checks = {}
        for fingerprint, check in zip(case.check_fingerprints, case.checks, strict=False):
            if fingerprint:
                before, was_broken = past.of_check(fingerprint, check.metric) if past else ("", False)
                checks[fingerprint] = Track(before, case.check_outcomes.get(fingerprint, "1" * len(now)), was_broken)
        return cls(case, whole, checks, list(dict.fromkeys([whole, *checks.values()])))

    @property
    def is_repeat(self) -> bool:
        """Its planned trials were the baseline's own over again, with no new miss. So they say nothing new."""
        return bool(self.case.baseline) and self.case.origin in ("repeated", "reused")

    @property
    def has_replays(self) -> bool:
        """The baseline's recording answered some of its model calls, so its trials must not join the history."""
        return self.case.origin in ("continued", "replayed", "repeated")

    @property
    def comparable(self) -> bool:
        return bool(self.case.baseline) and not self.case.quarantine and any(track.comparable for track in self.tracks)

    @property
    def suspects(self) -> list[Track]:
        return [] if self.is_repeat else [track for track in self.tracks if track.suspect]

    @property
    def was_broken(self) -> bool:
        return any(track.was_broken for track in self.tracks)

    @property
    def shortest_history(self) -> int:
        return min(len(track.before) for track in self.tracks)

    def recovered(self, track: Track) -> bool:
        """Whether a track that was broken passes again.

        A case with an error or an unfinished trial cannot show that.
        """
        return usually_passes(track.now) and self.case.status in ("pass", "fail") and not self.case.unfinished

    @property
    def still_broken(self) -> bool:
        return any(track.was_broken and not self.recovered(track) for track in self.tracks)

    def metrics_with_a_miss(self) -> set[str]:
        """The metrics in which a check missed in this run, not counting checks that already failed in the baseline."""
        if not self.case.check_outcomes:
            return set()
        return {check.metric for check, track in self.by_check() if track and "0" in track.now and track.was_sound}

    def track_of(self, metric: str) -> Track | None:
        """The metric's outcomes, where a trial passes if all the metric's checks do.

        Checks that already failed in the baseline are left out, because they would hide a new miss in the others.
        """
        tracks = {track for check, track in self.by_check() if check.metric == metric and track and track.comparable}
        tracks = {track for track in tracks if track.was_sound} or tracks
        if len(tracks) < 2:
            return next(iter(tracks), None)
        before = _all_pass([track.before[::-1] for track in tracks])[::-1]  # histories line up at their ends
        return Track(before, _all_pass([track.now for track in tracks]))

    def new_misses(self) -> list[CheckResult]:
        """The misses that cannot be compared with a history, because the check is new or this run gave no outcomes."""
        if self.is_repeat:
            return []
        return [
            check
            for check, track in self.by_check()
            if check.effect == "fail" and not (track and (track.comparable or track.failed_already))
        ]

    def by_check(self) -> Iterator[tuple[CheckResult, Track | None]]:
        """Each check's result with its track, which is None for a soft check."""
        for check, fingerprint in zip_longest(self.case.checks, self.case.check_fingerprints):
            yield check, self.checks[fingerprint] if fingerprint else None

    @property
    def change(self) -> Change | None:
        """How the case compares with its history. Whether it regressed is decided later, over the whole suite."""
        before, now, _ = self.whole
        if not now:
            return None
        if not before:
            return None if self.case.baseline else "new"
        if self.was_broken:
            return "already_failing" if self.still_broken else "fixed"
        if "0" not in now:
            return "fixed" if self.whole.contradicts_history or "1" not in before else None
        if self.checks and self.new_misses():
            return None
        is_flaky = any("0" in track.now and "1" in track.before + track.now for track in self.tracks)
        return "flaky" if is_flaky else "already_failing"

    def comparison(self, where: str, track: Track | None = None) -> str:
        """`0 of 8 now, 30 of 30 on main`, for the whole case or for the check that has this track."""
        track = track or self.whole
        past = f"{track.before.count('1')} of {len(track.before)}" if track.before else "no history"
        if not track.now:
            return f"no result now, {past} {where}" if track.before and self.case.status == "error" else ""
        figures = f"{track.now.count('1')} of {len(track.now)} now, {past} {where}"
        if track == self.whole:
            return figures
        title = next((check.title for check, its_track in self.by_check() if its_track == track), None)
        return f"`{title}` passed {figures}" if title else f"some of its checks passed {figures}"


def _all_pass(outcomes: list[str]) -> str:
    return "".join(map(min, zip(*outcomes, strict=False)))
