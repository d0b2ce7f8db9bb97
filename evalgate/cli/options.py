"""Options and help text that commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])


class _Path(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":  # as from a shell variable that is not set
            self.fail("expected a path, got an empty string.", param, ctx)
        return super().convert(value, param, ctx)


FILE, FOLDER = _Path(dir_okay=False, path_type=Path), _Path(file_okay=False, path_type=Path)


def examples(*commands: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  {command}" for command in commands)


def _together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


config_option = click.option("-c", "--config", type=FILE, metavar="FILE", help="The config.  [default: evalgate.yaml]")

selection_options = _together(
    click.argument("names", nargs=-1, metavar="[NAME]..."),
    click.option(
        "--tag", "tags", multiple=True, metavar="TAG", help="Only cases with this tag. Repeat it for any of several."
    ),
    click.option("--skip-tag", "skip_tags", multiple=True, metavar="TAG", help="Leave out cases with this tag."),
    click.option("--trials", type=click.IntRange(1), metavar="N", help="Trials of every case."),
    click.option("--concurrency", type=click.IntRange(1, 1000), metavar="N", help="Agent calls at once."),
)

judge_options = _together(
    click.option("--no-judge", is_flag=True, help="Leave the judge's checks out, and say so in every report."),
    click.option("--no-cache", is_flag=True, help="Neither read nor write cached verdicts."),
)

output_options = _together(
    click.option("--out", type=FOLDER, metavar="DIR", help="The run folder.  [default: .evalgate/runs/ID]"),
    click.option("--junit", type=FILE, metavar="FILE", help="Write the JUnit report here as well."),
    click.option("--json", is_flag=True, help="Print run.json, and nothing else, on stdout."),
    click.option("--report-only", is_flag=True, help="Exit 0 in place of 1. Errors still fail."),
)

accept_options = _together(
    click.option("--accept", is_flag=True, help="Let regressions and weakenings through, and list them."),
    click.option(
        "--accept-only",
        type=click.Choice(["regression", "weakening"], case_sensitive=False),
        multiple=True,
        help="Let one of the two through.",
    ),
)
