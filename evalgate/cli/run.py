"""`evalgate run`."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import click

from evalgate.cli import options
from evalgate.cli.gating import GateCommand, gate
from evalgate.common.errors import UsageError
from evalgate.pipeline.announce import guarded
from evalgate.pipeline.options import Outputs, RunOptions
from evalgate.pipeline.run import run_suite
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Selection
from evalgate.suite.selection import parse_shard
from evalgate.suite.trees import git_revision


class _Runs(NamedTuple):
    baseline: RunFolder | None
    resume: RunFolder | None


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
@click.option("--variant", metavar="NAME", help="Run one of the config's variants, as `evalgate compare` does.")
@click.option("--dry", is_flag=True, help="Validate, list the cases and count the calls. Needs no key.")
@click.option("--baseline", metavar="RUN", help="Block regressions from this run: its folder, run.json or id.")
@click.option("--base", is_flag=True, help="This is a run of the base branch, and will serve as a baseline.")
@click.option("--live", is_flag=True, help="Make every call, and take no reply from the baseline.")
@click.option("--against", metavar="REF", help="Block changes that weaken the suite since this git revision.")
@options.accept_options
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
    runs = _Runs(*(None if name is None else RunFolder.named(name) for name in (baseline, resume)))
    if dry:
        from evalgate.pipeline.preview import preview

        return guarded(lambda: preview(_read(outputs, runs, **flags), os.environ), os.environ, junit, stderr=json)
    return gate(lambda: run_suite(_read(outputs, runs, **flags), os.environ), outputs, runs)


def _read(
    outputs: Outputs,
    runs: _Runs,
    names: tuple[str, ...],
    tags: tuple[str, ...],
    skip_tags: tuple[str, ...],
    trials: int | None,
    shard: str | None,
    against: str | None,
    variant: str | None,
    **switches: Any,
) -> RunOptions:
    selection = Selection(names=list(names), tags=list(tags), skip_tags=list(skip_tags), trials=trials)
    selection.shard = None if shard is None else parse_shard(shard)
    run = RunOptions(selection=selection, outputs=outputs, resume=runs.resume and runs.resume.latest(), **switches)
    if run.resume and (selection != Selection() or run.failed or run.no_judge or run.base):
        raise UsageError("--resume keeps the first run's cases and rules; leave out the flags that would change them")
    if run.failed and (names or run.base):
        raise UsageError("--failed picks its own cases and is never a baseline; leave out the names and --base")
    if variant is not None:
        if run.base or run.failed or runs.resume or runs.baseline:
            raise UsageError(
                "--variant runs apart from any other run; leave out --base, --baseline, --failed and --resume"
            )
        from evalgate.pipeline.compare import choose_variant

        run.variant = choose_variant(variant, run.config, os.environ)
    run.baseline = StoredRun.read(runs.baseline) if runs.baseline else None
    run.against = None if against is None else git_revision(against)
    return run
