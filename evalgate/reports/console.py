"""The one way to the terminal. Whatever text passes through stays text, in a terminal and in a workflow's log."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

import click

from evalgate.common.text import printable

Style: TypeAlias = Literal["pass", "fail", "error", "unknown", "skipped", "partial", "warning", "bold", "dim"]
Piece: TypeAlias = str | tuple[str, Style]

_ANSI = {
    "pass": "32",
    "fail": "31",
    "error": "35",
    "unknown": "35",
    "skipped": "2",
    "partial": "33",
    "warning": "33",
    "bold": "1",
    "dim": "2",
}
_COMMAND_START = re.compile(r"^([^\S\n]*):(?=:)", re.MULTILINE)


def defuse(text: str) -> str:
    """GitHub's runner obeys `::name` at the start of a line, and `##[name]` anywhere."""
    return _COMMAND_START.sub(r"\1: ", text).replace("##[", "## [")


def echo(line: str | bytes, *, stderr: bool = False) -> None:
    """A reader that has gone away, as `head` does, changes neither the run nor its exit code."""
    try:
        click.echo(line, err=stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if stderr else sys.stdout).fileno())


class Console:
    def __init__(self, *, stderr: bool = False) -> None:
        self._stderr = stderr
        self._colour = (sys.stderr if stderr else sys.stdout).isatty() and not os.environ.get("NO_COLOR")

    def print(self, *pieces: Piece) -> None:
        echo(defuse("".join(map(self._render, pieces))), stderr=self._stderr)

    def quote(self, text: str, indent: int = 2) -> None:
        """Text from an agent or a judge, set off by a bar."""
        for line in text.split("\n"):
            self.print((" " * indent + "│ ", "dim"), line)

    def table(self, rows: Iterable[Sequence[Piece]], indent: int = 0) -> None:
        cells = [
            [(piece, len(printable(piece if isinstance(piece, str) else piece[0]))) for piece in row] for row in rows
        ]
        widths = [max(width for _, width in column) for column in zip(*cells, strict=True)]
        for row in cells:
            padded = [
                part
                for (piece, width), full in zip(row, widths, strict=True)
                for part in (piece, " " * (full - width + 2))
            ]
            while padded and isinstance(padded[-1], str) and not padded[-1].strip():
                padded.pop()
            self.print(" " * indent, *padded)

    def _render(self, piece: Piece) -> str:
        if isinstance(piece, str):
            return printable(piece)
        text, style = piece
        return f"\x1b[{_ANSI[style]}m{printable(text)}\x1b[0m" if self._colour else printable(text)


def print_json(data: bytes) -> None:
    """JSON for a script on stdout, spelt so that a workflow's log cannot take it for a command."""
    echo(data.replace(b"##[", b"#\\u0023[").rstrip())
