"""How `run`, `merge` and `grade` end."""

import os
from collections.abc import Callable, Iterable
from typing import NoReturn

import click

from evalgate.common.errors import UsageError
from evalgate.gate.verdict import exit_code
from evalgate.pipeline.announce import announce, guarded
from evalgate.pipeline.options import Finished, Outputs
from evalgate.record.folder import RunFolder


def gate(make_run: Callable[[], Finished], outputs: Outputs, reads: Iterable[RunFolder | None]) -> int:
    """`reads` are the runs that the command takes as input, which `--out` may name too."""

    def work() -> int:
        finished = make_run()
        announce(finished, os.environ, outputs=outputs)
        return exit_code(finished.run)

    is_read = outputs.writes_over(reads)
    return guarded(work, os.environ, outputs.junit, out=outputs.out, keep_out=is_read, stderr=outputs.json)


class GateCommand(click.Command):
    """A bad flag is reported like a bad config, so that it too leaves no earlier green report standing."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.UsageError as error:
            message = f"{error.format_message()} See `{ctx.command_path} --help`."

        def refuse() -> NoReturn:
            raise UsageError(message)

        given = self.make_context(ctx.info_name, args, resilient_parsing=True, ignore_unknown_options=True).params
        runs = [given.get("baseline"), given.get("resume"), given.get("run"), *(given.get("runs") or ())]
        outputs = Outputs(out=given["out"], junit=given["junit"], json=bool(given["json"]))
        raise click.exceptions.Exit(gate(refuse, outputs, (RunFolder.named(name) for name in runs if name)))
