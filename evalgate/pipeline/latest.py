"""Which run was the last, for `show` and `--failed`."""

from dataclasses import replace
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.files import STATE_DIR, display, replacing, state_dir
from evalgate.record.folder import RunFolder, file_name
from evalgate.record.run import Run
from evalgate.suite.loader import Suite

_LATEST = "latest"


def mark_latest(run: Run, folder: RunFolder) -> None:
    """`--out` can put a run anywhere, so each suite has a file that names its last run's folder."""
    (pointers := state_dir() / _LATEST).mkdir(exist_ok=True)
    with replacing(pointers / file_name(run.suite)) as file:
        file.write(display(folder.path).encode(errors="surrogateescape"))


def latest(suite: str | None = None) -> RunFolder:
    pointers = list((STATE_DIR / _LATEST).glob(file_name(suite) if suite else "[!.]*"))
    if not pointers:
        raise UsageError("no run has been made in this folder yet; start with `evalgate run`")
    newest = max(pointers, key=lambda pointer: pointer.stat().st_mtime_ns)
    return RunFolder(Path(newest.read_bytes().decode(errors="surrogateescape")))


def select_misses(run: Run, suite: Suite) -> None:
    last = latest(run.suite).read_run()
    if not last.cases:
        raise UsageError(f"the last run never finished; `evalgate run --resume {last.id}` completes it")
    missed = {case.name for case in last.cases if case.blocking or case.status not in ("pass", "skipped")}
    if not (names := [case.name for case in suite.cases if case.name in missed]):
        raise UsageError(f"nothing is selected: no case missed in the last run ({last.id})")
    run.kind, run.selection = "failed", replace(run.selection, names=names)
