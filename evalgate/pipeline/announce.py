"""Tells the surroundings how a command ended, whether or not it got as far as a run."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import click

from evalgate.folder import RunFolder
from evalgate.pipeline.conditions import directory_on_github, on_github
from evalgate.pipeline.execution import on_stop_signals
from evalgate.pipeline.failures import print_failure
from evalgate.pipeline.publish import write_file
from evalgate.record import Run
from evalgate.reports import annotations, junit, markdown


def announce(run: Run, environ: Mapping[str, str], artifact_url: str | None = None, *, stderr: bool = False) -> None:
    """On GitHub: the annotations and the job summary."""
    if on_github(environ):
        links = markdown.Links.on_github(environ, artifact_url)
        _tell_github(annotations.render(run), markdown.render(run, links, markdown.SUMMARY_BYTES), environ, stderr)


def _tell_github(commands: Iterable[str], summary: str, environ: Mapping[str, str], stderr: bool) -> None:
    for command in commands:
        click.echo(command, err=stderr)
    if path := environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("ab") as file:
            file.write(summary.encode())


def _interrupt() -> NoReturn:
    raise KeyboardInterrupt


def guarded(
    work: Callable[[], int],
    environ: Mapping[str, str],
    junit_file: Path | None = None,
    *,
    out: Path | None = None,
    stderr: bool = False,
) -> int:
    """Run a command. Whatever stops it becomes a message, a red report and an exit code."""
    try:
        with on_stop_signals(_interrupt):
            if out:
                RunFolder(out).retire()
            if junit_file and junit_file.is_file():
                junit_file.unlink()  # a kill must not leave an earlier run's green report
            return work()
    except (Exception, KeyboardInterrupt) as error:
        code, problems = print_failure(error, environ)
    with suppress(OSError):  # the exit code is red already, and the cause is on the screen
        if on_github(environ):
            directory = directory_on_github(environ)
            summary = markdown.render_problems("the suite", problems, markdown.Links.on_github(environ), directory)
            _tell_github(annotations.render_problems(problems, directory), summary, environ, stderr)
    for path in filter(None, (junit_file, out and RunFolder(out).junit_xml)):
        with suppress(OSError):
            write_file(path, junit.render_problems(problems))
    return code
