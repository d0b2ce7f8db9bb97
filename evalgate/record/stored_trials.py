"""The trials of a stored run that a later run reuses, or replays."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from evalgate.common.errors import RunError
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.journal import TrialId
from evalgate.record.run import CaseResult, usually_passes
from evalgate.record.trial import Provenance, Trial, misses_a_gate

MAX_RECORDING_AGE = timedelta(days=14)
_CASES_IN_MEMORY = 64


def badness(trial: Trial) -> tuple[bool, bool, int]:
    missed = sum(max(1, len(check.missed_demands)) for check in trial.checks if check.effect == "fail")
    return trial.status not in ("pass", "fail"), misses_a_gate(trial.checks), missed


class StoredTrials:
    """They are read on demand, and a damaged one counts as missing."""

    def __init__(self, stored: StoredRun, names: Mapping[str, str | None], planned: Mapping[str, int]) -> None:
        """By the later run's cases: what the stored run calls each, if it has it, and how many trials each gets."""
        self._stored, self._names, self._planned = stored, names, planned
        self.traffic, self.unchecked = stored.run.traffic, stored.run.unchecked
        self._cases = {case.name: case for case in stored.run.cases}
        self._trials = lru_cache(_CASES_IN_MEMORY)(self._read)
        self.best = lru_cache(_CASES_IN_MEMORY)(self._choose)
        self._damaged: set[RunFolder] = set()

    def case(self, name: str) -> CaseResult | None:
        return self._cases.get(self._names[name] or "")

    def any_of(self, identity: TrialId) -> Trial | None:
        """The trial of the same number."""
        trials = self._trials(self._stored.folder, identity.case)
        return next((trial for trial in reversed(trials) if trial.trial == identity.number), None)

    def of(self, identity: TrialId) -> Trial | None:
        """The trial that a replay of this one starts from."""
        return self.best(identity.case).get(identity.number)

    def provenance(self, trial: Trial) -> Provenance:
        if trial.carried:
            return trial.carried
        run, case = self._stored.run, self._cases[trial.case]
        recorded = run.traffic.recorded if run.traffic else run.started
        return Provenance(recorded=recorded, fingerprint=case.fingerprint, check_fingerprints=case.check_fingerprints)

    def _choose(self, name: str) -> dict[int, Trial]:
        """The best trials, by the number of the one that each stands for. A replayed miss would excuse a new break."""
        own, carried = self._trials(self._stored.folder, name) if self.case(name) else [], self._carried(name)
        numbers = range(
            1, min(self._planned[name], len({each.trial for each in own if each.planned}) or len(carried)) + 1
        )
        best = sorted([*{trial.trial: trial for trial in own}.values(), *carried], key=badness)[: len(numbers)]
        in_place = {trial.trial: trial for trial in best if trial.trial in numbers}
        others = (trial for trial in best if trial.trial not in numbers)
        return {number: in_place.get(number) or next(others) for number in numbers}

    def _carried(self, name: str) -> list[Trial]:
        """A contested one is dropped where the base branch now mostly misses, since its code may have changed."""
        past = case.history if (case := self.case(name)) else None
        mostly_misses = past and (
            past.broken or past.broken_checks or (past.outcomes and not usually_passes(past.outcomes))
        )
        oldest = datetime.now(UTC) - MAX_RECORDING_AGE
        return [
            trial
            for trial in self._trials(self._stored.folder.carried, name)
            if trial.carried and trial.carried.recorded >= oldest and not (trial.carried.contested and mostly_misses)
        ]

    def _read(self, folder: RunFolder, name: str) -> Sequence[Trial]:
        try:
            return folder.trials_of(theirs) if (theirs := self._names[name]) and folder not in self._damaged else []
        except (RunError, OSError):
            self._damaged.add(folder)  # or the file would be read through again for each case
            return []
