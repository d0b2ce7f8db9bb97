"""A run keeps the baseline's trials that its reports show, so that its folder alone is enough to draw them again."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from evalgate.common.errors import RunError
from evalgate.common.files import replacing
from evalgate.record.folder import RunFolder
from evalgate.record.run import Run

PASSING_CASES = 500


def copy_baseline_trials(run: Run, sources: Sequence[RunFolder], folder: RunFolder) -> None:
    """Those of every case that missed, and of the first that passed. They decide nothing, so none is indispensable."""
    matched = [(case.baseline_name, case.status == "pass") for case in run.cases if case.baseline_name]
    names = [name for name, passed in matched if not passed] + [name for name, passed in matched if passed][
        :PASSING_CASES
    ]
    if names and not run.interrupted:
        with suppress(RunError, OSError), replacing(folder.baseline.trials_jsonl) as file:
            file.writelines(_lines(names, sources))


def _lines(names: Sequence[str], sources: Sequence[RunFolder]) -> Iterator[bytes]:
    return (line for source in sources for name in names for line in source.trial_lines_of(name))
