"""Tells the surroundings how a command ended, whether or not it got as far as a run."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from evalgate.common.errors import Problem
from evalgate.common.signals import interruptible
from evalgate.pipeline.conditions import directory_on_github, on_github
from evalgate.pipeline.destinations import claim_folder, claim_junit
from evalgate.pipeline.execution import explain, print_failure
from evalgate.pipeline.options import Finished, Outputs
from evalgate.pipeline.publish import turn_red, write_file
from evalgate.record.folder import RunFolder
from evalgate.reports import annotations, junit, markdown
from evalgate.reports.console import echo


def announce(
    finished: Finished, environ: Mapping[str, str], artifact_url: str | None = None, outputs: Outputs | None = None
) -> None:
    """On GitHub: the job summary and the annotations."""
    if not on_github(environ):
        return

    run, outputs = finished.run, outputs or Outputs()
    try:
        _summarise(
            markdown.render(run, markdown.Links.on_github(environ, artifact_url), markdown.SUMMARY_BYTES), environ
        )
    except OSError as error:
        turn_red(finished, f"cannot write the job summary: {error.strerror}", outputs.junit)
    echo("\n".join(annotations.render(run)), stderr=outputs.json)


def _summarise(text: str, environ: Mapping[str, str]) -> None:
    if path := environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("ab") as file:
            file.write(text.encode())


def guarded(
    work: Callable[[], int],
    environ: Mapping[str, str],
    junit_file: Path | None = None,
    *,
    out: Path | None = None,
    keep_out: bool = False,
    stderr: bool = False,
) -> int:
    """Run a command. Whatever stops it becomes a message, a red report and an exit code.

    The run that is in `out` loses its verdict at once, unless the command reads it and so must `keep_out` as it is.
    """
    reports: list[Path] = []
    try:
        with interruptible():
            if junit_file:
                claim_junit(junit_file, out)
                reports.append(junit_file)
                if junit_file.is_file():
                    junit_file.unlink()  # a kill must not leave an earlier run's green report
            if out:
                claim_folder(out)
            if out and not keep_out:
                reports.append(RunFolder(out).junit_xml)
                RunFolder(out).retire()
            return work()
    except (Exception, KeyboardInterrupt) as error:
        code, problems = print_failure(error, environ), explain(error, environ)
    _announce_problems(problems, environ, reports, stderr=stderr)
    return code


def _announce_problems(
    problems: list[Problem], environ: Mapping[str, str], reports: list[Path], *, stderr: bool
) -> None:

    with suppress(OSError):  # the exit code is red already, and the cause is on the screen
        if on_github(environ):
            directory = directory_on_github(environ, Path(next((where.file for _, where in problems if where), ".")))
            echo("\n".join(annotations.render_problems(problems, directory)), stderr=stderr)
            _summarise(
                markdown.render_problems("the suite", problems, markdown.Links.on_github(environ), directory), environ
            )
    for path in reports:
        with suppress(OSError):
            write_file(path, junit.render_problems(problems))
