"""`evalgate show`."""

import click

from evalgate.cli.options import examples
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.text import suggest
from evalgate.pipeline.destinations import latest
from evalgate.record.folder import RunFolder
from evalgate.reports import case_report, terminal
from evalgate.reports.console import Console
from evalgate.reports.transcript import baseline_trials, transcribe


@click.command("show", epilog=examples("evalgate show", "evalgate show refund_damaged_item --run downloads/run"))
@click.argument("name", required=False, metavar="[CASE]")
@click.option("--run", "source", metavar="RUN", help="A run's folder, run.json or id.  [default: the last run]")
def command(name: str | None, source: str | None) -> None:
    """Show one case in full, or the last run's report.

    A case has its conversation, tool calls, log and checks, and exactly what the judge was sent.
    """
    folder = latest() if source is None else RunFolder.named(source)
    run = folder.read_run()
    if name is None:
        terminal.print_report(run, display(folder.path), Console())
        return
    cases = {case.name: case for case in run.cases}
    if name not in cases:
        raise UsageError(f"run {run.id} has no case `{name}`; {suggest(name, cases)}")
    case = cases[name]
    baseline = baseline_trials(case, folder)
    case_report.print_case(run, case, [transcribe(trial, baseline) for trial in folder.trials_of(name)], Console())
