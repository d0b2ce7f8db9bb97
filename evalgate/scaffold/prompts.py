"""A file with a prompt on each line, as the cases that a suite does not have yet."""

import itertools
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, read_bytes
from evalgate.common.masking import Masker
from evalgate.record.reply import Json
from evalgate.scaffold.new_case import slug
from evalgate.suite.cases import Case

_PADDING = re.compile(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b\x1a]+$")
_MARKER = re.compile(r"^(?:(?:[-*+\u2013\u2014]|\(?\d{1,4}[.)])(?:\s+|$)|[•◦▪‣·●]\s*|\d{1,4}\t)(?:\[[ xX]\]\s+)?")
_NO_PROMPT = re.compile(r"#+(\s.*)?|[-=*_`\s]*")  # a heading or comment, a rule, or nothing
_CELL = re.compile(r'"((?:[^"]|"")*)"')  # as a spreadsheet saves a line that has a comma


def read_prompts(path: Path, masker: Masker) -> list[str]:
    data, name = read_bytes(path), display(path)
    try:
        text = click.unstyle(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        where = Location(name, data.count(b"\n", 0, error.start) + 1)
        raise UsageError("expected UTF-8 text with a prompt on each line; save the file as UTF-8", where) from None
    prompts: dict[str, str] = {}
    for number, line in enumerate(re.split("\r\n|\r|\n", unicodedata.normalize("NFC", text)), start=1):
        prompt = _MARKER.sub("", _PADDING.sub("", line).replace("\xa0", " "))
        prompt = cell[1].replace('""', '"').strip() if (cell := _CELL.fullmatch(prompt)) else prompt
        if "\0" in prompt:
            raise UsageError("expected text with a prompt on each line, got binary data", Location(name, number))
        if masker.text(prompt) != prompt:
            raise UsageError("this prompt holds a secret, which no case should; take it out", Location(name, number))
        if not _NO_PROMPT.fullmatch(prompt):
            prompts.setdefault(_key(prompt), prompt)
    if not prompts:
        raise UsageError("expected a prompt on each line, got none", Location(name))
    return list(prompts.values())


def _key(prompt: str) -> str:
    return " ".join(unicodedata.normalize("NFC", prompt).split())


def new_cases(prompts: Sequence[str], existing: Sequence[Case]) -> Iterator[Json]:
    asked = {_key(case.run.prompt) for case in existing if case.run}
    taken = {case.name for case in existing}
    for prompt in (prompt for prompt in prompts if _key(prompt) not in asked):
        stem = slug(prompt) if re.search(r"[^\W_]", prompt) else "prompt"
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        taken.add(name := next(each for each in names if each not in taken))
        yield {"name": name, **({"dataset": False} if "${" in prompt else {}), "run": {"prompt": prompt}}
