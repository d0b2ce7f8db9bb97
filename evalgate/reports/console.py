"""The one way to the terminal, where whatever text passes through stays text, and a run's progress there."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TypeAlias

import click

from evalgate.common.text import count, printable
from evalgate.record.run import CaseResult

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


_LINE_FOR_EACH_UP_TO = 50
_SECONDS_BETWEEN_ROUND_LINES = 10

OnDone = Callable[[CaseResult], None]


@contextmanager
def progress(suite: str, total: int, *, drafting: bool = False) -> Iterator[OnDone]:
    console = Console(stderr=True)
    console.print((f"{suite}: running {count(total, 'case')}", "dim"))
    with _bar(total) if sys.stderr.isatty() else _lines(total, console, drafting) as on_done:
        yield on_done


def round_announcer() -> Callable[[int], None]:
    """Rounds can be many and short, so after the first one a line only shows that the run is still going."""
    total, quiet_until = 0, 0.0

    def on_round(trials: int) -> None:
        nonlocal total, quiet_until
        if time.monotonic() >= quiet_until:
            done = f" ({total:,} done)" if total else ""
            Console(stderr=True).print((f"running more trials{done}", "dim"))
            quiet_until = time.monotonic() + _SECONDS_BETWEEN_ROUND_LINES
        total += trials

    return on_round


@contextmanager
def _lines(total: int, console: Console, drafting: bool) -> Iterator[OnDone]:
    done = missed = 0

    def on_done(case: CaseResult) -> None:
        nonlocal done, missed
        done, missed = done + 1, missed + (case.status not in ("pass", "skipped"))
        if total <= _LINE_FOR_EACH_UP_TO:
            status = "done" if drafting and case.status != "error" else case.status
            console.print(f"[{done:>{len(str(total))}}/{total}] {status:<7} {case.name}")
        elif done * 10 // total > (done - 1) * 10 // total:
            console.print(f"[{done:,}/{total:,}] {missed:,} did not pass")

    yield on_done


@contextmanager
def _bar(total: int) -> Iterator[OnDone]:
    from rich.console import Console as RichConsole
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", "red")
    with Progress(*columns, console=RichConsole(stderr=True), transient=True, redirect_stdout=False) as bar:
        task, missed = bar.add_task("", total=total), 0

        def on_done(case: CaseResult) -> None:
            nonlocal missed
            missed += case.status not in ("pass", "skipped")
            bar.update(task, advance=1, description=f"{missed:,} did not pass" if missed else "")

        yield on_done


@contextmanager
def counting(what: str, total: int) -> Iterator[Callable[[], None]]:
    """Progress for work that has no verdicts to show. Off a terminal, it says nothing of work that is quickly done."""
    done, quiet_until = 0, time.monotonic() + _SECONDS_BETWEEN_ROUND_LINES

    def on_done() -> None:
        nonlocal done, quiet_until
        done += 1
        if time.monotonic() >= quiet_until:
            Console(stderr=True).print((f"{what}: {done:,} done", "dim"))
            quiet_until = time.monotonic() + _SECONDS_BETWEEN_ROUND_LINES

    if sys.stderr.isatty():
        with click.progressbar(length=total, label=what, file=sys.stderr) as bar:
            yield lambda: bar.update(1)
    else:
        yield on_done
