"""`evalgate calibrate`."""

import json
import os
from pathlib import Path

import click

from evalgate.cli.options import config_option, examples
from evalgate.common.errors import RunError, UsageError
from evalgate.common.text import count
from evalgate.pipeline.calibration import calibrate
from evalgate.pipeline.execution import run_interruptibly
from evalgate.record.trial import reaches
from evalgate.reports.console import Console, print_json
from evalgate.suite.config import find_config, load_config
from evalgate.suite.trees import Disk


@click.command(
    epilog=examples(
        "evalgate calibrate labelled.csv",
        "evalgate calibrate labelled.jsonl --model claude-haiku-5-5 --min-agreement 0.9",
    )
)
@click.argument("file", type=click.Path(path_type=Path))
@config_option
@click.option("--model", metavar="NAME", help="Measure this model in place of the config's `judge_model`.")
@click.option("--min-agreement", type=float, metavar="SHARE", help="Exit 1 if agreement is under this, from 0 to 1.")
@click.option("--no-cache", is_flag=True, help="Ask the judge about every row afresh.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def command(
    file: Path, config: Path | None, model: str | None, min_agreement: float | None, no_cache: bool, as_json: bool
) -> int:
    """Measure the judge against outputs that you have labelled.

    FILE is CSV or JSON Lines, with `input`, `output`, `label` (pass or fail), and `criterion` or `reference`.
    """
    if min_agreement is not None and not 0 <= min_agreement <= 1:
        raise UsageError(f"--min-agreement: expected a share from 0 to 1, such as 0.9, got {min_agreement:g}")
    settings = load_config(config) if config or find_config(None, Disk()) else None
    result = run_interruptibly(calibrate(file, settings, os.environ, model=model, cache=not no_cache))
    if as_json:
        print_json(json.dumps(result.as_json(), indent=2).encode())
    else:
        Console().print(result.as_text())
    if result.errors:
        raise RunError(f"the judge gave no verdict on {count(result.errors, 'row')}; none counts as agreement")
    agreed, rows = result.agreed
    if min_agreement is not None and not reaches(agreed / rows, min_agreement):
        click.echo(f"Agreement on {agreed:,} of {rows:,} rows is under the minimum of {min_agreement:g}.", err=True)
        return 1
    return 0
