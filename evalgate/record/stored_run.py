"""A run together with its folder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

from evalgate.common.errors import RunError
from evalgate.record.folder import RunFolder
from evalgate.record.journal import TrialId
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Trial

_CASES_IN_MEMORY = 64


@dataclass
class StoredRun:
    """The record is in memory. The large files stay in the folder, and are read on demand."""

    run: Run
    folder: RunFolder

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        return cls(folder.read_run(), folder)


class StoredTrials:
    """What each trial of a run was in a stored run. They are read on demand, and a damaged one counts as missing."""

    def __init__(self, stored: StoredRun, names: Mapping[str, str | None]) -> None:
        """`names` has what the stored run calls each case, if it has that case."""
        self._folder, self._names = stored.folder, names
        self._cases = {case.name: case for case in stored.run.cases}
        self._trials = lru_cache(_CASES_IN_MEMORY)(self._read)
        self._is_damaged = False

    def case(self, name: str) -> CaseResult | None:
        return self._cases.get(self._names[name] or "")

    def any_of(self, identity: TrialId) -> Trial | None:
        name = self._names[identity.case]
        return self._trials(name).get(identity.number) if name else None

    def of(self, identity: TrialId) -> Trial | None:
        """The planned trial of the same number. The others were run because of a miss, so they are no fair sample."""
        trial = self.any_of(identity)
        return trial if trial and trial.planned else None

    def _read(self, case: str) -> dict[int, Trial]:
        try:
            trials = [] if self._is_damaged else self._folder.trials_of(case)
        except (RunError, OSError):
            self._is_damaged, trials = True, []  # or the file would be read through again for each case
        return {trial.trial: trial for trial in trials}
