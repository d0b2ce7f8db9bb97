"""What each of a run's planned trials was in the baseline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from evalgate.common.errors import RunError
from evalgate.record.journal import TrialId
from evalgate.record.run import CaseResult
from evalgate.record.stored_run import StoredRun
from evalgate.record.trial import Ruling, Trial

_CASES_IN_MEMORY = 64


class BaselineTrials:
    """Reads the baseline's trials on demand. A damaged one is treated as missing."""

    def __init__(self, baseline: StoredRun, cases: Iterable[CaseResult]) -> None:
        self._baseline = baseline
        self._cases = {case.name: case for case in cases}
        self._planned = lru_cache(_CASES_IN_MEMORY)(self._read)
        self._is_damaged = False

    def of(self, identity: TrialId) -> Trial | None:
        """The trial of the same number, in the baseline's case with the same input."""
        name = self._cases[identity.case].baseline_name
        return self._planned(name).get(identity.number) if name else None

    def rulings(self, identity: TrialId) -> Sequence[Ruling]:
        """The baseline's verdicts for this trial.

        A case that lost its history may have a new judge, so it gets none.
        """
        trial = self.of(identity) if self._cases[identity.case].baseline else None
        return trial.rulings if trial else ()

    def has_every_miss(self, trial: Trial) -> bool:
        """Whether all that is wrong with a trial was wrong in the same way in the baseline."""
        before = self.of(TrialId(trial.case, trial.trial))
        return before is not None and trial.status in ("pass", "fail") and _misses(trial) <= _misses(before)

    def _read(self, case: str) -> dict[int, Trial]:
        try:
            trials = [] if self._is_damaged else self._baseline.folder.trials_of(case)
        except (RunError, OSError):
            self._is_damaged, trials = True, []  # or the file would be read through again for each case
        return {trial.trial: trial for trial in trials if trial.planned}


def _misses(trial: Trial) -> Counter[tuple[object, ...]]:
    """The results under a full score. Soft checks are left out, so a soft miss cannot excuse one that counts."""
    counted = (each for each in trial.checks if not each.soft and each.score not in (None, 1))
    return Counter((each.check, each.turn, each.status, each.score, each.message) for each in counted)
