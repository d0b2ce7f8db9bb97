"""Appends a case to a suite. Nothing is written unless the suite would still load."""

import base64
import mimetypes
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

import yaml

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode, display, read_bytes, replacing
from evalgate.record.reply import Attachment
from evalgate.scaffold.draft import draft_case, slug
from evalgate.scaffold.incident import Incident
from evalgate.suite.config import Config
from evalgate.suite.loader import load_suite
from evalgate.suite.source import digest
from evalgate.suite.trees import Disk, Revision

_SUFFIXES = {"image/webp": ".webp", "text/markdown": ".md"}  # which older Pythons do not know


def default_file(config: Config) -> Path:
    """The suite's first file of cases."""
    pattern = config.cases[0]
    files = [file for file in Disk().glob(config.root, pattern) if file != config.path]
    return files[0] if files else config.root / pattern.replace("**/", "").replace("*", "cases")


def require_free_name(config: Config, name: str) -> None:
    try:
        cases = load_suite(config.path).cases
    except UsageError:
        return  # it may only lack its first case; any other fault is reported when the case is added
    if taken := next((case for case in cases if case.name == name), None):
        raise UsageError(f"the name `{name}` is taken by this case; choose another with --name", taken.where)


def add_case(config: Config, file: Path, name: str, incident: Incident, checks: Sequence[str]) -> list[Path]:
    """Returns the files that it wrote: the attachments, and then the cases."""
    pending: dict[Path, bytes] = {}
    file = Path(os.path.abspath(file))  # noqa: PTH100 - `resolve` would follow links out of the suite

    def attach(attachment: Attachment) -> str:
        content = base64.b64decode(attachment.data) if attachment.is_image else attachment.data.encode()
        suffix = _SUFFIXES.get(attachment.media_type) or mimetypes.guess_extension(attachment.media_type) or ".txt"
        path = file.parent / "attachments" / f"{slug(name)}_{digest(content)[:8]}{suffix}"
        pending[path] = content
        return Path(os.path.relpath(path, config.root)).as_posix()

    old = read_bytes(file) if file.exists() else b""
    pending[file] = old + _continuation(old, file, draft_case(name, incident, checks, attach))
    _validate(config, pending, file, old_lines=len(old.splitlines()))
    for path, content in pending.items():
        _write(path.resolve(), content)
    return list(pending)


def _continuation(old: bytes, file: Path, case: str) -> bytes:
    """The case in the file's own indentation and line endings."""
    text = decode(old, display(file))
    margin, newline = " " * _list_column(text, file), "\r\n" if "\r\n" in text else "\n"
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return (gap + indent(case, margin, lambda line: line != "\n").replace("\n", newline)).encode()


def _list_column(text: str, file: Path) -> int:
    try:
        root = next((event for event in yaml.parse(text, yaml.CSafeLoader) if isinstance(event, yaml.NodeEvent)), None)
    except yaml.YAMLError:
        return 0  # the loader will say what is wrong
    if not isinstance(root, yaml.SequenceStartEvent) or root.end_mark is None:
        return 0
    if root.flow_style:
        advice = "write each case as `- name: ...`, or choose another file with --to"
        raise UsageError(f"cannot append to a list in brackets; {advice}", Location(display(file)))
    return root.end_mark.column


def _validate(config: Config, pending: dict[Path, bytes], file: Path, old_lines: int) -> None:
    def explain(problem: Problem) -> Problem:
        """The new case has no line to point at."""
        is_new = problem.where and problem.where.file == display(file) and problem.where.line > old_lines
        return Problem(f"the case was not added: {problem.message}") if is_new else problem

    try:
        suite = load_suite(config.path, _Preview(pending, Path(file.anchor)))
    except UsageError as error:
        raise UsageError(map(explain, error.problems)) from None
    if str(file) not in map(os.path.normpath, suite.case_files):
        raise UsageError(f"{display(file)} is not among the config's `cases`, so the case would never run")


class _Preview(Disk):
    """The disk as it will be."""

    def __init__(self, pending: dict[Path, bytes], top: Path) -> None:
        contents = {path.relative_to(top).as_posix(): content for path, content in pending.items()}
        self._new = Revision("the draft", top, contents, contents.__getitem__)

    def exists(self, path: Path) -> bool:
        return self._new.exists(path) or super().exists(path)

    def read(self, path: Path, where: Location | None = None) -> bytes:
        return self._new.read(path) if self._new.exists(path) else super().read(path, where)

    def glob(self, root: Path, pattern: str) -> list[Path]:
        found = [*super().glob(root, pattern), *self._new.glob(root, pattern)]
        return sorted({Path(os.path.normpath(path)) for path in found})

    def files_under(self, folder: Path) -> Iterator[str]:
        yield from {*super().files_under(folder), *self._new.files_under(folder)}


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(content)
            if path.exists():
                shutil.copymode(path, file.name)
    except OSError as error:
        raise UsageError(f"cannot write {display(path)}: {error.strerror}") from None
