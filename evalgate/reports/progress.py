"""Shows a run going: a bar on a terminal, and plain lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from evalgate.common.text import count
from evalgate.record.run import CaseResult
from evalgate.reports.console import Console

_LINE_FOR_EACH_UP_TO = 50
_SECONDS_BETWEEN_ROUND_LINES = 10

OnDone = Callable[[CaseResult], None]


@contextmanager
def progress(suite: str, total: int) -> Iterator[OnDone]:
    console = Console(stderr=True)
    console.print((f"{suite}: running {count(total, 'case')}", "dim"))
    with _bar(total) if sys.stderr.isatty() else _lines(total, console) as on_done:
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
def _lines(total: int, console: Console) -> Iterator[OnDone]:
    done = missed = 0

    def on_done(case: CaseResult) -> None:
        nonlocal done, missed
        done, missed = done + 1, missed + (case.status not in ("pass", "skipped"))
        if total <= _LINE_FOR_EACH_UP_TO:
            console.print(f"[{done:>{len(str(total))}}/{total}] {case.status:<7} {case.name}")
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
