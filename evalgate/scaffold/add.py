"""Appends cases to a suite. Nothing is written unless the suite would still load."""

import base64
import mimetypes
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

import yaml

from evalgate.common.errors import Location, Problem, UsageError
from evalgate.common.files import decode, display, read_bytes
from evalgate.record.reply import Attachment
from evalgate.scaffold.new_case import NewCase, slug
from evalgate.scaffold.saving import Preview, write
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.loader import left_out, load_suite
from evalgate.suite.source import digest
from evalgate.suite.trees import Disk


def _passes_luhn(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdecimal()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _passes_iban_check(text: str) -> bool:
    iban = text.replace(" ", "")
    return int("".join(str(int(character, 36)) for character in iban[4:] + iban[:4])) % 97 == 1


_CONFIRMS: dict[str, Callable[[str], bool]] = {"a card number": _passes_luhn, "a bank account": _passes_iban_check}
_PATTERNS = {
    "an email address": r"[\w.+-]@[\w-]{1,63}+\.[a-zA-Z]{2}",
    "a phone number": r"\+\d(?:[ .()-]{0,2}\d){7,14}|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b|\b0\d{2,4} \d{6,8}",
    "a card number": r"\b[2-6]\d{3}(?:[ -]?\d{4}){3}\b|\b3\d{3}[ -]?\d{6}[ -]?\d{5}\b",
    "a bank account": r"\b[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?[A-Z\d]{1,3})?\b",
    "a social security number": r"\b\d{3}-\d\d-\d{4}\b",
    "a street address": r"\b\d{1,5} (?:[A-Z][a-z]{1,30}+ ){1,3}(?:Street|St|Avenue|Ave|Road|Rd|Lane|Drive|Blvd)\b",
    "a date of birth": r"(?i)\b(?:dob|born|birth(?:day|date)?)\b[^\n\d]{1,20}\d",
    "an IP address": r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)",
}


def personal_data_in(text: str) -> list[str]:
    """The kinds, and never the values, since a warning may end up in a public log."""
    return [
        kind
        for kind, pattern in _PATTERNS.items()
        if any(map(_CONFIRMS.get(kind, bool), re.findall(pattern, text, re.ASCII)))
    ]


_SUFFIXES = {"image/webp": ".webp", "text/markdown": ".md"}  # which older Pythons do not know


def default_file(config: Config) -> Path:
    """The suite's first file of cases."""
    pattern = config.cases[0]
    unwanted = {config.path, *left_out(config.cases, config.root, Disk())}
    files = [file for file in Disk().glob(config.root, pattern) if file not in unwanted]
    new = config.root / pattern.replace("**/", "").replace(".y*ml", ".yaml").replace("*", "cases")
    return min(files, key=lambda file: len(file.parts), default=new)


def existing_cases(config: Config) -> list[Case]:
    try:
        return load_suite(config.path, drafting=True).cases
    except UsageError:
        return []  # it may only lack its first case; any other fault is reported when a case is added


class Added(NamedTuple):
    files: list[Path]  # those that the cases refer to
    personal_data: dict[str, list[str]]  # the kinds that seem to be in a case or its files, by the case's name


def add_cases(config: Config, file: Path, drafts: Sequence[NewCase]) -> Added:
    file = Path(os.path.abspath(file))  # noqa: PTH100 - `resolve` would follow links out of the suite
    pending: dict[Path, bytes] = {}
    cases, personal_data = [], {}
    for draft in drafts:
        case, files = _lay_out(draft, file.parent, config.root)
        texts = [case, *(content for content in files.values() if isinstance(content, str))]
        if kinds := personal_data_in("\n".join(texts)):
            personal_data[draft.name] = kinds
        cases.append(case)
        pending |= {path: content.encode() if isinstance(content, str) else content for path, content in files.items()}
    added = Added(list(pending), personal_data)
    old = read_bytes(file) if file.exists() else b""
    pending[file] = old + _continuation(old, file, "\n".join(cases))
    _validate(config, pending, file, old_lines=len(old.splitlines()))
    for path, content in pending.items():
        write(path.resolve(), content)
    return added


def _lay_out(draft: NewCase, beside: Path, root: Path) -> tuple[str, dict[Path, str | bytes]]:
    """The case's YAML, and its files. Each path holds a digest of the content, so nothing else is written over."""
    incident, files = draft.incident, dict[Path, str | bytes]()

    def relative(path: Path) -> str:
        return Path(os.path.relpath(path, root)).as_posix()

    def attach(attachment: Attachment) -> str:
        content = base64.b64decode(attachment.data) if attachment.is_image else attachment.data.encode()
        suffix = _SUFFIXES.get(attachment.media_type) or mimetypes.guess_extension(attachment.media_type) or ".txt"
        path = beside / "attachments" / f"{slug(draft.name)}_{digest(content)[:8]}{suffix}"
        files[path] = content if attachment.is_image else attachment.data
        return relative(path)

    attachments = [[] if draft.as_user else list(map(attach, prompt.attachments)) for prompt in incident.prompts]
    folder = beside / "folders" / f"{slug(draft.name)}_{digest(incident.files)[:8]}"
    files |= {folder / name: text for name, text in incident.files.items()}
    return draft.to_yaml(attachments, relative(folder) if incident.files else None), files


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
        suite = load_suite(config.path, Preview(pending, Path(file.anchor)))
    except UsageError as error:
        raise UsageError(map(explain, error.problems)) from None
    if str(file) not in map(os.path.normpath, suite.case_files):
        raise UsageError(f"{display(file)} is not among the config's `cases`, so the case would never run")
