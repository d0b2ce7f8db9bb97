"""One case's trials in this run beside those in its history: for the whole case, and for each of its demands."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple, Self

from evalgate.record.run import CaseResult, Change, usually_passes
from evalgate.record.trial import CheckResult, reaches
from evalgate.regression.odds import Tally

KEPT = 30  # trials in a full history
ENOUGH = 3  # a run of the base branch tops each history up to this
CONFIRM = 8  # trials that confirm a case as broken or fixed
BOUGHT_OUT = 24  # trials after which a doubt about one case must end in a verdict
MATERIAL = 0.1  # the least fall in a score that matters


class Track(NamedTuple):
    """The outcomes of a whole case or of one demand: `1` for each trial that passed, and `0` for each that missed."""

    before: str
    now: str
    was_broken: bool = False
    guards: bool = False  # it forbids something

    @property
    def tally(self) -> Tally:
        return Tally.of(self.before, self.now)

    @property
    def comparable(self) -> bool:
        return bool(self.before and self.now and not self.was_broken)

    @property
    def always_passed(self) -> bool:
        return "0" not in self.before and len(self.before) >= ENOUGH

    @property
    def suspect(self) -> bool:
        """Whether it may have broken. The more reliable it was, the more passes it takes to clear it."""
        if "0" not in self.now or not (self.comparable and usually_passes(self.before)):
            return False
        passed_before, missed_before, passed, missed = self.tally
        if self.guards and self.always_passed:
            return passed < 3 + 3.6 * missed  # by then, one that misses half the time shows it 99 times in 100
        is_reliable = passed_before >= max(5, 9 * missed_before)
        return passed < 2 * missed if is_reliable else not passed

    @property
    def is_bought_out(self) -> bool:
        return len(self.now) >= BOUGHT_OUT

    @property
    def failed_already(self) -> bool:
        return self.was_broken or (bool(self.before) and "1" not in self.before)

    @property
    def was_sound(self) -> bool:
        return self.comparable and not self.failed_already

    @property
    def is_mended(self) -> bool:
        """It usually missed, and now passes every time."""
        return len(self.now) >= CONFIRM and self.comparable and not usually_passes(self.before) and "0" not in self.now

    @property
    def may_pass_most(self) -> bool:
        """Whether it passes most of `CONFIRM` trials, or still can."""
        return 2 * self.now.count("0") < max(CONFIRM, len(self.now))


@dataclass(slots=True)
class Evidence:
    case: CaseResult
    whole: Track
    checks: dict[str, dict[str, Track]]  # by the fingerprint of each check, and then of each of its demands
    tracks: list[Track]  # `whole` and then all the others, without duplicates

    @classmethod
    def of(cls, case: CaseResult) -> Self:
        past, now = case.baseline, case.outcomes + case.reruns
        whole = Track(past.outcomes, now, past.broken) if past else Track("", now)
        results = zip(case.check_fingerprints, case.checks, strict=False)
        checks = {fingerprint: _demands(case, fingerprint, check) for fingerprint, check in results if fingerprint}
        evidence = cls(case, whole, checks, [])
        tracks = [whole, *(track for demands in checks.values() for track in demands.values()), *evidence._low_scores()]
        evidence.tracks = list(dict.fromkeys(tracks))
        return evidence

    def _low_scores(self) -> Iterator[Track]:
        """A track for each metric that scored well under its usual range, where no new miss accounts for that."""
        for metric, now in self.case.scores.items():
            tracks = [track for check, track in self.by_demand() if check.metric == metric and track]
            if len(before := self.scores_before(metric)) < ENOUGH or any(track.was_broken for track in tracks):
                continue
            usual = sorted(before)[len(before) // 4 :]  # so that a low score now and then hides no lasting fall
            floor = usual[0] - max(MATERIAL, usual[-1] - usual[0])
            past, outcomes = ("".join("1" if reaches(each, floor) else "0" for each in row) for row in (before, now))
            sound = [track.now for track in tracks if track.was_sound]
            if _all_pass([outcomes, *sound]) != _all_pass(["1" * len(now), *sound]):
                yield Track(past, outcomes)

    def scores_before(self, metric: str) -> list[float]:
        """A metric's past scores. They say nothing once the case's checks have changed."""
        past = self.case.baseline
        return past.scores.get(metric, [1.0] * len(past.outcomes)) if past and self.has_the_same_checks else []

    @property
    def has_the_same_checks(self) -> bool:
        known = {key for key in self.case.baseline.checks if ":" not in key} if self.case.baseline else set()
        demands = {demand for check in self.checks for demand in self.case.demands_of(check)}
        return "*" in known or known in (demands, self.checks.keys())

    @property
    def is_repeat(self) -> bool:
        """Its planned trials were the baseline's own over again, with no new miss. So they say nothing new."""
        return bool(self.case.baseline) and self.case.origin in ("repeated", "improved", "reused")

    @property
    def has_replays(self) -> bool:
        """The baseline's recording answered some of its model calls, so its trials must not join the history."""
        return self.case.origin in ("continued", "replayed", "repeated", "improved")

    @property
    def comparable(self) -> bool:
        says_something = bool(self.proof) or any(track.comparable for track in self.tracks)
        return bool(self.case.baseline) and not self.case.quarantine and says_something

    @property
    def suspects(self) -> list[Track]:
        return [] if self.is_repeat or self.proof else [track for track in self.tracks if track.suspect]

    @property
    def proof(self) -> Track | None:
        """A demand that missed on the very answers with which the baseline passed it, however seldom it passes."""
        tracks = (demands.get(each) for each in self.case.proven for demands in self.checks.values())
        return next((track for track in tracks if track and track.before and track.now), None)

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
        passes = bool(track.now) and "0" not in track.now if track.guards else usually_passes(track.now)
        return passes and self.case.status in ("pass", "fail") and not self.case.unfinished

    @property
    def still_broken(self) -> bool:
        return any(track.was_broken and not self.recovered(track) for track in self.tracks)

    def metrics_with_a_miss(self) -> set[str]:
        """The metrics in which a demand missed in this run, not counting those that already failed in the baseline."""
        if not self.case.check_outcomes:
            return set()
        return {check.metric for check, track in self.by_demand() if track and "0" in track.now and track.was_sound}

    def track_of(self, metric: str) -> Track | None:
        """The metric's outcomes, where a trial passes if all the metric's demands do.

        Those that already failed in the baseline are left out, because they would hide a new miss in the others.
        """
        tracks = {track for check, track in self.by_demand() if check.metric == metric and track and track.comparable}
        if not (tracks := {track for track in tracks if track.was_sound} or tracks):
            return None
        before = _all_pass([track.before[::-1] for track in tracks])[::-1]  # histories line up at their ends
        return Track(before, _all_pass([track.now for track in tracks]))

    def on_trial(self) -> list[tuple[CheckResult, Track | None]]:
        """The misses that cannot be compared with a history, because the demand is new or this run gave no outcomes."""
        return [
            (check, track)
            for check, track in self.by_demand()
            if check.effect == "fail" and not self.is_repeat
            if not (track and (track.comparable or track.failed_already or set(track.now) == {"1"}))
        ]

    def new_misses(self) -> list[CheckResult]:
        """Those of them that did not go on to pass most of their trials."""
        return [
            check
            for check, track in self.on_trial()
            if not (track and len(track.now) >= CONFIRM and track.may_pass_most)
        ]

    def own_misses(self) -> list[CheckResult]:
        """The checks that missed, but for a repeat of the baseline's bad luck with a demand that it passes at times."""
        if not self.is_repeat:
            return [check for check in self.case.checks if check.missed]
        return [
            check for check, track in self.by_demand() if check.missed and not (track and self.passes_at_times(track))
        ]

    def passes_at_times(self, track: Track) -> bool:
        """An old pass may be from before a break, so it does not count. Nor does any pass of a broken guardrail."""
        return "1" in track.before[-max(CONFIRM, self.case.trials) :] and not (track.guards and track.was_broken)

    def by_demand(self) -> Iterator[tuple[CheckResult, Track | None]]:
        """Each demand's track, with the result of its check. A soft check has no track."""
        for check, fingerprint in zip_longest(self.case.checks, self.case.check_fingerprints):
            yield from ((check, track) for track in (self.checks[fingerprint].values() if fingerprint else [None]))

    @property
    def change(self) -> Change | None:
        """How the case compares with its history. Whether it regressed is decided later, over the whole suite."""
        before, now = self.whole.before, self.whole.now
        if not now:
            return None
        if not before:
            return None if self.case.baseline else "new"
        if self.was_broken:
            return "already_failing" if self.still_broken else "fixed"
        if "0" not in now:
            return "fixed" if self.whole.is_mended or "1" not in before else None
        if self.checks and self.new_misses():
            return None
        is_flaky = any("0" in track.now and "1" in track.before + track.now for track in self.tracks)
        return "flaky" if is_flaky else "already_failing"

    def comparison(self, where: str, track: Track | None = None) -> str:
        """`0 of 8 now, 30 of 30 on main`, for the whole case or for the demand that has this track."""
        track = track or self.whole
        past = f"{track.before.count('1')} of {len(track.before)}" if track.before else "no history"
        if not track.now:
            return f"no result now, {past} {where}" if track.before and self.case.status == "error" else ""
        figures = f"{track.now.count('1')} of {len(track.now)} now, {past} {where}"
        if track is self.proof:
            return f"it misses on the very answers that passed {where}"
        if (track.before, track.now) == (self.whole.before, self.whole.now):
            return figures
        for check, its_track in self.by_demand():
            if its_track == track:
                befores = (each.before for its, each in self.by_demand() if its is check and each)
                missed_otherwise = any("0" in before and before != track.before for before in befores)
                return f"{'a part of ' if missed_otherwise else ''}`{check.title}` passed {figures}"
        return f"its score held in {figures}" if track in self.tracks else f"some of its checks passed {figures}"


def _demands(case: CaseResult, fingerprint: str, check: CheckResult) -> dict[str, Track]:
    past, passed = case.baseline, "1" * (len(case.outcomes) + len(case.reruns))
    befores = {}
    for demand in case.demands_of(fingerprint):
        before = befores[demand] = past.of_demand(demand, fingerprint, check.metric) if past else ("", False)
        parts = [key for key in past.checks if key.startswith(f"{demand}:")] if past else []
        # A part that is not in the history never missed, if the history says which parts did.
        unseen = ("1" * len(before[0]), False) if parts else before
        befores |= {key: unseen for key in case.check_outcomes if key.startswith(f"{demand}:")}
        befores |= {key: past.of_demand(key, key) for key in parts if past}
    return {
        demand: Track(before, case.check_outcomes.get(demand, passed), was_broken, check.guardrail)
        for demand, (before, was_broken) in befores.items()
    }


def _all_pass(outcomes: list[str]) -> str:
    return "".join(map(min, zip(*outcomes, strict=False)))
