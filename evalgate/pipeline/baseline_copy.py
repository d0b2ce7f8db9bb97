"""A run keeps the baseline's trials that its reports show, so that its folder alone is enough to draw them again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

from evalgate.common.errors import RunError
from evalgate.common.files import replacing
from evalgate.record.folder import RunFolder
from evalgate.record.run import Run

PASSING_CASES = 500
TRIALS_OF_A_CASE = 8
MAX_BYTES = 32 * 2**20


def copy_baseline_trials(run: Run, sources: Sequence[RunFolder], folder: RunFolder) -> None:
    """Copy the baseline's trials for the reports: those of the cases that missed, then of some that passed."""
    matched = [(case.baseline_name, case.status == "pass") for case in run.cases if case.baseline_name]
    names = [name for name, passed in matched if not passed]
    if not run.policy.base:  # keep a base run small, since every pull request downloads it
        names += [name for name, passed in matched if passed][:PASSING_CASES]
    if names and not run.interrupted:
        with suppress(RunError, OSError), replacing(folder.baseline.trials_jsonl) as file:
            for line in _lines(names, sources):
                if file.tell() + len(line) > MAX_BYTES:
                    break
                file.write(line)


def _lines(names: Sequence[str], sources: Sequence[RunFolder]) -> Iterator[bytes]:
    return (
        line for name in names for source in sources for line in islice(source.trial_lines_of(name), TRIALS_OF_A_CASE)
    )
