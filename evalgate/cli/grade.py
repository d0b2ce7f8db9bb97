"""`evalgate grade`."""

import os
from pathlib import Path
from typing import Any

import click

from evalgate.cli import options
from evalgate.cli.gating import GateCommand, gate
from evalgate.pipeline.grade import grade_run
from evalgate.pipeline.options import Outputs, RunOptions
from evalgate.record.folder import RunFolder
from evalgate.record.run import Selection


@click.command(
    "grade", cls=GateCommand, epilog=options.examples("evalgate grade .evalgate/runs/20270104-091500-3fa2c1")
)
@click.argument("run", metavar="RUN")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.config_option
@options.judge_options
@options.output_options
def command(run: str, names: tuple[str, ...], config: Path | None, no_judge: bool, no_cache: bool, **flags: Any) -> int:
    """Score a stored run again with today's checks.

    The agent is not called. RUN is a run's folder, its run.json or its id. The exit codes are those of `run`.
    """
    source, outputs = RunFolder.named(run), Outputs(**flags)
    asked = RunOptions(
        config=config, selection=Selection(names=list(names)), outputs=outputs, no_judge=no_judge, no_cache=no_cache
    )
    return gate(lambda: grade_run(source, asked, os.environ), outputs, [source])
