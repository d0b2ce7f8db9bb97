"""`evalgate merge`."""

from typing import Any

import click

from evalgate.cli import options
from evalgate.cli.gating import GateCommand, gate
from evalgate.pipeline.merge import merge_runs
from evalgate.pipeline.options import Outputs
from evalgate.record.folder import RunFolder
from evalgate.record.run import Acceptable


@click.command("merge", cls=GateCommand, epilog=options.examples("evalgate merge shards/* --junit junit.xml"))
@click.argument("runs", nargs=-1, required=True, metavar="RUN...")
@options.accept_options
@options.output_options
def command(runs: tuple[str, ...], accept: bool, accept_only: tuple[Acceptable, ...], **flags: Any) -> int:
    """Give one verdict on the shards of a run.

    A missing or doubled shard, or one of another commit or suite, is an error. The exit codes are those of `run`.
    """
    folders, outputs = [RunFolder.named(name) for name in runs], Outputs(**flags)
    return gate(lambda: merge_runs(folders, outputs, accept=accept, accept_only=accept_only), outputs, folders)
