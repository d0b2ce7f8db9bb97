"""What the CLI and the action ask of a run, and what they get back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Acceptable, Notice, Selection
from evalgate.suite.config import ChosenVariant
from evalgate.suite.trees import Revision


@dataclass(slots=True, kw_only=True)
class Outputs:
    """Where a finished run goes. `run`, `merge` and `grade` share these."""

    out: Path | None = None
    junit: Path | None = None
    json: bool = False
    report_only: bool = False

    def writes_over(self, sources: Iterable[RunFolder | None]) -> bool:
        return any(self.out and source and source.path.resolve() == self.out.resolve() for source in sources)


@dataclass(slots=True, kw_only=True)
class RunOptions:
    config: Path | None = None
    selection: Selection = field(default_factory=Selection)
    outputs: Outputs = field(default_factory=Outputs)
    concurrency: int | None = None
    baseline: StoredRun | None = None
    base: bool = False
    against: Revision | None = None
    accept: bool = False
    accept_only: Sequence[Acceptable] = ()
    no_judge: bool = False
    no_cache: bool = False
    live: bool = False  # nothing is taken from the baseline in place of a call
    failed: bool = False
    resume: RunFolder | None = None
    variant: ChosenVariant | None = None
    notices: list[Notice] = field(default_factory=list)  # the caller's own, for the reports
    step: str | None = None  # the digest of a workflow's step, if a label may decide this run again


@dataclass
class Finished(StoredRun):
    baseline: StoredRun | None = None
    succeeds: RunFolder | None = None  # the baseline whose place it takes, once it is whole
