"""The `evalgate` command. Each subcommand is a module of this package, imported only when it is used."""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import click

from evalgate import __version__
from evalgate.cli.options import examples
from evalgate.common.signals import interruptible
from evalgate.common.text import suggest

_COMMANDS = (
    "run",
    "init",
    "draft",
    "audit",
    "doctor",
    "show",
    "add",
    "grade",
    "merge",
    "compare",
    "calibrate",
    "history",
    "pull",
    "serve",
    "schema",
)
_ALIASES = {"eval": "run", "new": "init"}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        name = _ALIASES.get(cmd_name, cmd_name)
        if name not in _COMMANDS:
            ctx.fail(f"there is no command `{name}`; {suggest(name, _COMMANDS)}")
        command: click.Command = import_module(f"evalgate.cli.{name}").command
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog=examples("evalgate init && evalgate run", "evalgate run --help"),
)
@click.version_option(__version__, message="evalgate %(version)s")
def _evalgate() -> None:
    """A merge gate for AI agents: never green without checking, never red from noise."""


def _dispatch() -> int:
    try:
        code: Any = _evalgate.main(prog_name="evalgate", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    return int(code or 0)


def set_up_process() -> None:
    gc.set_threshold(1_000_000, 20, 100)  # a run makes many small objects, and few cycles
    atexit.register(gc.freeze)  # or the exit spends up to a second on collecting the libraries' classes
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # it is closed, and the next file to be opened would take its number
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def main() -> NoReturn:
    set_up_process()
    try:
        with interruptible():
            code = _dispatch()
    except KeyboardInterrupt:  # it may have come in the middle of an import, so nothing more is imported
        click.echo("error: interrupted", err=True)
        code = 130
    except Exception as error:
        from evalgate.pipeline.execution import print_failure

        code = print_failure(error, os.environ)
    sys.exit(code)
