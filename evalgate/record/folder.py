"""A run folder: where the record is stored and read back."""

import hashlib
import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, Self, TypeVar, cast

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import STATE_DIR, display, lock_folder, replacing
from evalgate.record.journal import Entry
from evalgate.record.reply import Json
from evalgate.record.run import FORMAT, CaseResult, Run
from evalgate.record.shared_diffs import as_stored, positions_of, restore_diffs
from evalgate.record.trial import Trial
from evalgate.record.upgrades import upgrade_entry, upgrade_run, upgrade_trial

T = TypeVar("T")

RUNS_DIR = STATE_DIR / "runs"
COMPARISONS_DIR = STATE_DIR / "comparisons"
# The one list of a run's files. Whatever packs, unpacks, replaces or protects a run goes by it.
FILES = (
    "run.json",
    "trials.jsonl",
    "baseline.jsonl",
    "carried.jsonl",
    "journal.jsonl",
    "resumed.txt",
    "traffic.jsonl.gz",
    "junit.xml",
    "summary.md",
    "report.html",
)
RUN_FILE = re.compile("|".join([*map(re.escape, FILES), r"cases/[\w~-]{1,100}\.json"]))
_CASE_FILE_START = b'{\n  "result": {\n    "name": '


@dataclass
class _CaseFile:
    result: CaseResult
    trials: list[Trial]


_schema: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def _line(value: Trial | Entry) -> bytes:
    if isinstance(value, Entry):  # the journal is short-lived, so its size is not worth building a schema for
        return to_json(value, inf_nan_mode="null") + b"\n"
    return _schema(Trial).dump_json(value, exclude_defaults=True) + b"\n"


def _parse(kind: type[T], upgrade: Callable[[Json], Json], data: bytes) -> T:
    """Raises `ValueError` for anything but a stored record of this kind."""
    try:
        return cast(T, _schema(kind).validate_python(upgrade(from_json(data))))
    except ValidationError as error:
        first = error.errors()[0]
        raise ValueError(" ".join([".".join(map(str, first["loc"])), first["msg"]]).strip()) from None
    except (AttributeError, LookupError, TypeError):
        raise ValueError("it has another shape") from None


def dump_run(run: Run) -> bytes:
    return to_json(run, inf_nan_mode="null")


def _in_pieces(run: Run) -> Iterator[bytes]:
    """A large run's JSON takes more memory than its record."""
    yield to_json(run, exclude={"cases"}, inf_nan_mode="null").removesuffix(b"}") + b',"cases":['
    shared = positions_of(run.traffic.changes if run.traffic else ())
    for number, case in enumerate(run.cases):
        yield (b"," if number else b"") + _schema(CaseResult).dump_json(as_stored(case, shared))
    yield b"]}\n"


def parse_run(data: bytes, source: str) -> Run:
    try:
        run = _parse(Run, upgrade_run, data)
    except ValueError as error:
        raise RunError(f"{source} is not a run.json that this evalgate can read: {error}") from None
    if run.format > FORMAT:
        raise RunError(f"{source} has format {run.format}, and this evalgate reads up to {FORMAT}; upgrade evalgate")
    restore_diffs(run)
    return run


class RunFolder:
    """Transcripts are streamed in and out, so that memory does not grow with their size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.run_json = path / "run.json"
        self.trials_jsonl = path / "trials.jsonl"
        self.journal_jsonl = path / "journal.jsonl"  # only while the run is going, or after it was killed
        self.recording = path / "traffic.jsonl.gz"
        self.junit_xml = path / "junit.xml"
        self.summary_md = path / "summary.md"
        self.report_html = path / "report.html"
        self.cases_dir = path / "cases"
        self.retired_json = path / "run.previous.json"
        self._appending: dict[Path, BinaryIO] = {}

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in FILES]

    @cached_property
    def baseline(self) -> "RunFolder":
        """Reads the baseline's trials that this run keeps a copy of."""
        return self._reading("baseline.jsonl")

    @cached_property
    def carried(self) -> "RunFolder":
        """Reads the earlier trials that a base run keeps for replay, where it had none as good."""
        return self._reading("carried.jsonl")

    def _reading(self, name: str) -> "RunFolder":
        copy = RunFolder(self.path)
        copy.trials_jsonl = self.path / name
        return copy

    def lock(self) -> None:
        """Keep other runs out of the folder until this process ends."""
        if not lock_folder(self.path.resolve()):
            raise UsageError(f"another run is using {display(self.path)}; wait for it, or name another folder")

    @classmethod
    def named(cls, name: str | Path) -> Self:
        """The run that the user names by its folder, its `run.json` or its id."""
        path = Path(name)
        if path.is_file():
            folder = cls(path.parent)
            folder.run_json = path
            return folder
        return cls(RUNS_DIR / path if not path.exists() and (RUNS_DIR / path).is_dir() else path)

    def note_resumed_as(self, run: Run, folder: "RunFolder") -> None:
        with suppress(OSError):  # a stored run may be read-only
            (self.path / "resumed.txt").write_text(f"{run.id}\n{folder.path.resolve()}", "utf-8")

    def latest(self) -> "RunFolder":
        """The last run that resumed this one, if any. Starting from here again would forget its misses and costs."""
        with suppress(OSError, RunError):
            run_id, _, path = (self.path / "resumed.txt").read_text("utf-8").partition("\n")
            if (successor := RunFolder(Path(path))).read_run().id == run_id:
                return successor.latest()
        return self

    def retire(self) -> None:
        """Make sure that nobody takes an earlier run's verdict here for that of the run that is about to start."""
        if self.run_json.is_file():
            self.run_json.replace(self.retired_json)
            for report in (self.junit_xml, self.summary_md, self.report_html):
                report.unlink(missing_ok=True)

    def begin(
        self, run: Run, trials: Iterable[Trial] = (), entries: Sequence[Entry] = (), kept: Sequence[Path] = ()
    ) -> None:
        """Replace what an earlier run left with this unfinished run, and the trials and entries that it starts from."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.lock()
        self.retire()
        # Write the journal first, because the new trials file leaves out the trials that are reopened.
        if entries:
            with replacing(self.journal_jsonl) as file:
                file.writelines(map(_line, entries))
        else:
            self.journal_jsonl.unlink(missing_ok=True)
        with replacing(self.trials_jsonl) as file:
            file.writelines(map(_line, trials))
        for stale in self.files:
            if stale not in (self.trials_jsonl, self.journal_jsonl, *kept):
                stale.unlink(missing_ok=True)
        self.write_run(run)
        self.retired_json.unlink(missing_ok=True)
        self._delete_case_files()

    def take_over(self, successor: "RunFolder") -> None:
        """Move a finished run here. At every moment this folder holds a run, and no file of any other."""
        arriving = {}
        for file in filter(Path.exists, successor.files):
            arriving[file.name] = Path(shutil.copy(file, self.path / f".{file.name}.partial"))
        for stale in self.files:
            if stale != self.run_json:
                stale.unlink(missing_ok=True)
        for name, file in arriving.items():  # `run.json` is the first
            file.replace(self.path / name)
        self._delete_case_files()
        if successor.cases_dir.is_dir():
            shutil.copytree(successor.cases_dir, self.cases_dir, dirs_exist_ok=True)
        shutil.rmtree(successor.path)

    def _delete_case_files(self) -> None:
        for path in self.cases_dir.glob("*.json"):
            with path.open("rb") as file:
                ours = file.read(len(_CASE_FILE_START)) == _CASE_FILE_START  # `--out .` may hold the user's own
            if ours:
                path.unlink()

    def read_run(self) -> Run:
        try:
            return parse_run(self.run_json.read_bytes(), display(self.run_json))
        except OSError as error:
            expected = "a run is named by its folder, its run.json or its id"
            raise RunError(f"cannot read {display(self.run_json)}: {error.strerror}; {expected}") from None

    def write_run(self, run: Run) -> None:
        with replacing(self.run_json) as file:
            file.writelines(_in_pieces(run))

    def add_trials(self, trials: Iterable[Trial]) -> None:
        self._append(self.trials_jsonl, b"".join(map(_line, trials)))

    def write_trials(self, trials: Sequence[Trial]) -> None:
        if trials:
            with replacing(self.trials_jsonl) as file:
                file.writelines(map(_line, trials))

    def add_entries(self, entries: Iterable[Entry]) -> None:
        self._append(self.journal_jsonl, b"".join(map(_line, entries)))

    def _append(self, path: Path, data: bytes) -> None:
        """Append and flush, so that the data survives a kill. After a failed write, nothing more is appended."""
        if not data:
            return
        try:
            file = self._appending.get(path) or self._appending.setdefault(path, path.open("ab"))
            if file.closed:
                raise RunError(f"cannot write {display(path)} after an earlier failure")
            file.write(data)
            file.flush()
        except OSError as error:
            with suppress(OSError, KeyError):
                self._appending[path].close()
            raise RunError(f"cannot write {display(path)}: {error.strerror}") from None

    def end_recording(self) -> None:
        """Close the files and delete the journal, now that every trial is stored."""
        while self._appending:
            self._appending.popitem()[1].close()
        self.journal_jsonl.unlink(missing_ok=True)

    def trial_lines(self) -> Iterator[bytes]:
        """The stored trials as JSON, in the order they finished. A line that a kill cut short is left out."""
        return _whole_lines(self.trials_jsonl)

    def journal(self) -> Iterator[Entry]:
        try:
            yield from (_parse(Entry, upgrade_entry, line) for line in _whole_lines(self.journal_jsonl))
        except ValueError:
            raise RunError(f"{display(self.journal_jsonl)} is damaged, so the run cannot be resumed") from None

    def trials(self) -> Iterator[Trial]:
        return map(self._parse_trial, self.trial_lines())

    def readable_trials(self, most_passing: float = inf, wanted: Container[tuple[str, int]] = ()) -> Iterator[Trial]:
        """For a report, which shows what it can: every trial that did not pass, and the first of those that did."""
        for line in self.trial_lines():
            with suppress(RunError, ValueError, LookupError, TypeError):
                data = from_json(line)
                most_passing -= (passed := data["status"] == "pass")
                if most_passing >= 0 or not passed or (data["case"], data["trial"]) in wanted:
                    yield self._parse_trial(line)

    def trial_lines_of(self, case: str) -> Iterator[bytes]:
        for offset in self._offsets.get(case, ()):
            with self.trials_jsonl.open("rb") as file:
                file.seek(offset)
                yield file.readline()

    def trials_of(self, case: str) -> list[Trial]:
        return sorted(map(self._parse_trial, self.trial_lines_of(case)), key=lambda trial: trial.trial)

    def write_case(self, case: CaseResult) -> None:
        self.cases_dir.mkdir(exist_ok=True)
        content = _CaseFile(case, self.trials_of(case.name))
        (self.cases_dir / f"{file_name(case.name)}.json").write_bytes(_schema(_CaseFile).dump_json(content, indent=2))

    @cached_property
    def _offsets(self) -> dict[str, list[int]]:
        offsets: dict[str, list[int]] = defaultdict(list)
        offset = 0
        for line in self.trial_lines():
            try:
                offsets[from_json(line)["case"]].append(offset)
            except (ValueError, LookupError, TypeError):
                raise self._damaged() from None
            offset += len(line)
        return offsets

    def _parse_trial(self, line: bytes) -> Trial:
        try:
            return _parse(Trial, upgrade_trial, line)
        except ValueError:
            raise self._damaged() from None

    def _damaged(self) -> RunError:
        return RunError(f"{display(self.trials_jsonl)} is damaged: it has a line that is not a trial")


def _whole_lines(path: Path) -> Iterator[bytes]:
    if path.exists():
        with path.open("rb") as file:
            yield from (line for line in file if line.endswith(b"\n"))


def file_name(name: str) -> str:
    """A name that every file system and artifact store takes, and that no other name maps to."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_][a-z0-9_-]{0,99}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9_-]+", "_", name)[:80]
    return f"{readable}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"


@dataclass
class StoredRun:
    """The record is in memory. The large files stay in the folder, and are read on demand."""

    run: Run
    folder: RunFolder

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        return cls(folder.read_run(), folder)
