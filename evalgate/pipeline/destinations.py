"""Where a run goes, without destroying anything, and which run was the last."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.common.errors import UsageError
from evalgate.common.files import STATE_DIR, display, replacing, state_dir
from evalgate.pipeline.options import Outputs
from evalgate.record.folder import RUNS_DIR, RunFolder, file_name
from evalgate.record.journal import Entry
from evalgate.record.run import Reason, Run
from evalgate.record.trial import Trial
from evalgate.suite.loader import Suite

_SNIFFED_BYTES = 1024
_UNFINISHED = "The run has not finished: it is still going, or it was killed."


def folder_for(run: Run, out: Path | None) -> RunFolder:
    path = out or RUNS_DIR / run.id
    _keep_out_of_git(path)
    return RunFolder(path)


def begin(
    run: Run,
    folder: RunFolder,
    trials: Iterable[Trial] = (),
    entries: Sequence[Entry] = (),
    sources: Sequence[RunFolder] = (),
) -> None:
    """Until the run ends, its folder says that it is an error. It starts with the recordings of its `sources`."""
    reasons = [Reason(kind="error", message=_UNFINISHED)]
    recordings = [source.recording for source in sources if source.recording.exists()]
    folder.begin(
        replace(run, verdict="error", faults=[_UNFINISHED], reasons=reasons, cases=[]),
        trials,
        entries,
        [folder.recording] if recordings else [],
    )
    if recordings:
        from evalgate.traffic.recording import join_recordings

        join_recordings(recordings, folder.recording)


def refuse_to_overwrite(sources: Iterable[RunFolder], outputs: Outputs) -> None:
    if outputs.out and outputs.writes_over(sources):
        raise UsageError(f"--out {display(outputs.out)} is a run that this command reads; name another folder")


def claim_junit(junit: Path, out: Path | None) -> None:
    if _holds_other_than(junit, b"<testsuite"):
        raise UsageError(f"--junit {display(junit)} would overwrite a file that is no JUnit report; name another file")
    if out and junit.resolve() in (file.resolve() for file in RunFolder(out).files if file.suffix != ".xml"):
        raise UsageError(f"--junit {display(junit)} is one of the run's own files; name another file")
    _keep_out_of_git(junit)


def claim_folder(out: Path) -> None:
    """Hold the folder until this process ends. Nothing in it is changed."""
    _keep_out_of_git(out)
    out.mkdir(parents=True, exist_ok=True)
    (folder := RunFolder(out)).lock()
    if taken := _users_file_in(folder):
        raise UsageError(
            f"--out {display(out)} would overwrite {display(taken)}, which no run wrote; name another folder"
        )


def _users_file_in(folder: RunFolder) -> Path | None:
    if _holds_other_than(folder.run_json, b'"format"'):
        return folder.run_json
    if folder.run_json.is_file() or folder.retired_json.is_file():
        return None
    if _holds_other_than(folder.junit_xml, b"<testsuite"):
        return folder.junit_xml
    return next((file for file in folder.files if file != folder.junit_xml and _start_of(file)), None)


def _holds_other_than(file: Path, mark: bytes) -> bool:
    start = _start_of(file)
    return bool(start) and mark not in start


def _start_of(file: Path) -> bytes:
    if not file.is_file():
        return b""
    with file.open("rb") as content:
        return content.read(_SNIFFED_BYTES).strip()


def _keep_out_of_git(path: Path) -> None:
    if path.resolve().is_relative_to(STATE_DIR.resolve()):
        state_dir()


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
