"""`evalgate compare`."""

import os
from pathlib import Path
from typing import Any

import click

from evalgate.cli import options
from evalgate.pipeline.compare import compare_variants
from evalgate.pipeline.options import Outputs, RunOptions
from evalgate.record.run import Selection


@click.command(epilog=options.examples("evalgate compare", "evalgate compare --tag smoke --trials 5 --out comparison"))
@options.config_option
@options.selection_options
@options.judge_options
@click.option("--out", type=options.FOLDER, metavar="DIR", help="Where to write.  [default: .evalgate/comparisons/ID]")
@click.option("--json", is_flag=True, help="Print comparison.json, and nothing else, on stdout.")
def command(
    names: tuple[str, ...],
    tags: tuple[str, ...],
    skip_tags: tuple[str, ...],
    trials: int | None,
    out: Path | None,
    json: bool,
    **switches: Any,
) -> int:
    """Run the config's `variants`, and set them side by side.

    It informs and never gates: misses exit 0, and errors 3.
    """
    selection = Selection(names=list(names), tags=list(tags), skip_tags=list(skip_tags), trials=trials)
    return compare_variants(
        RunOptions(selection=selection, outputs=Outputs(out=out, json=json), **switches), os.environ
    )
