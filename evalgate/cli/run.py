"""`evalgate run`."""

import os
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Any

import click

from evalgate.cli import options
from evalgate.cli.gating import GateCommand, gate
from evalgate.errors import UsageError
from evalgate.folder import RunFolder
from evalgate.pipeline.announce import guarded
from evalgate.pipeline.options import Outputs, RunOptions
from evalgate.pipeline.prepare import prepare
from evalgate.pipeline.run import run_suite
from evalgate.record import Selection
from evalgate.reports.console import Console, print_json
from evalgate.reports.terminal import print_weakenings
from evalgate.suite.selection import parse_shard
from evalgate.suite.trees import git_revision
from evalgate.text import count


@click.command(
    "run",
    cls=GateCommand,
    epilog=options.examples(
        "evalgate run",
        "evalgate run refund_damaged_item --trials 5",
        "evalgate run --tag smoke --junit junit.xml",
        "evalgate run --baseline runs/main --against origin/main",
    ),
)
@options.config_option
@options.selection_options
@click.option("--failed", is_flag=True, help="Only the cases that missed in the last run.")
@click.option("--shard", metavar="I/N", help="Run one share of the cases, for `evalgate merge`.")
@click.option("--resume", metavar="RUN", help="Finish a run: only its errored and unfinished trials.")
@click.option("--dry", is_flag=True, help="Validate, list the cases and count the calls. Needs no key.")
@click.option("--baseline", metavar="RUN", help="Block regressions from this run: its folder, run.json or id.")
@click.option("--base", is_flag=True, help="This is a run of the base branch, and will serve as a baseline.")
@click.option("--against", metavar="REF", help="Block changes that weaken the suite since this git revision.")
@options.accept_option
@options.judge_options
@options.output_options
def command(
    out: Path | None,
    junit: Path | None,
    json: bool,
    report_only: bool,
    dry: bool,
    baseline: str | None,
    resume: str | None,
    **flags: Any,
) -> int:
    """Run the cases and give the verdict (alias: eval).

    A NAME may hold * and ?. Exit codes: 0 passed, 1 failed, 2 bad usage, config or cases, 3 an error, 130 interrupted.
    """
    outputs = Outputs(out=out, junit=junit, json=json, report_only=report_only)
    folders = [None if name is None else RunFolder.named(name) for name in (baseline, resume)]
    if dry:
        return guarded(
            lambda: _preview(_read(outputs, folders[0], folders[1], **flags)), os.environ, junit, stderr=json
        )
    return gate(lambda: run_suite(_read(outputs, folders[0], folders[1], **flags), os.environ), outputs, folders)


def _read(
    outputs: Outputs,
    baseline: RunFolder | None,
    resume: RunFolder | None,
    /,
    names: tuple[str, ...],
    tags: tuple[str, ...],
    skip_tags: tuple[str, ...],
    trials: int | None,
    shard: str | None,
    against: str | None,
    **switches: Any,
) -> RunOptions:
    selection = Selection(
        names=list(names),
        tags=list(tags),
        skip_tags=list(skip_tags),
        trials=trials,
        shard=None if shard is None else parse_shard(shard),
    )
    run = RunOptions(selection=selection, outputs=outputs, resume=resume, **switches)
    if resume and (selection != Selection() or run.failed or run.no_judge or run.base):
        raise UsageError(
            "--resume keeps the cases and the rules of the run that it finishes; leave out the other flags"
        )
    if run.failed and (names or run.base):
        raise UsageError("--failed picks its own cases and is never a baseline; leave out the names and --base")
    run.baseline = baseline.read_run() if baseline else None
    run.against = None if against is None else git_revision(against)
    return run


def _preview(run: RunOptions) -> int:
    from evalgate.pipeline.preview import preview

    prepared = prepare(run, os.environ)
    totals, cases = preview(prepared), [plan.result for plan in prepared.plans]
    if run.outputs.json:
        listed = [
            {"name": case.name, "tags": case.tags, "trials": case.trials, "file": case.file, "line": case.line}
            for case in cases
        ]
        print_json(
            dumps(
                {"cases": listed, "weakenings": list(map(asdict, prepared.run.weakenings)), **asdict(totals)}
            ).encode()
        )
        return 0
    console = Console()
    console.table([case.name, (f"{case.file}:{case.line}", "dim"), " ".join(case.tags)] for case in cases)
    print_weakenings(prepared.run, console)
    calls = f"{count(totals.agent_calls, 'agent call')} and {count(totals.judge_calls, 'judge call')}"
    console.print(f"\n{count(len(cases), 'case')}: {calls}.")
    if totals.judge_calls:
        cost = (
            "unknown: give its model a price under `prices`"
            if totals.judge_cost_usd is None
            else f"about ${totals.judge_cost_usd:.2g}"
        )
        console.print(f"The judge's cost is {cost}. The agent's is known only once it has run.")
    console.print("The suite is valid. Nothing was run, so nothing has passed.")
    return 0
