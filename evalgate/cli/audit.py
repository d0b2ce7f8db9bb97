"""`evalgate audit`."""

import os
from pathlib import Path

import click
from pydantic_core import to_json

from evalgate.audit.auditing import audit_run
from evalgate.audit.report import as_json, print_audit
from evalgate.cli import options
from evalgate.common.errors import RunError
from evalgate.common.text import count, listing
from evalgate.gate.verdict import Exit
from evalgate.pipeline.destinations import latest
from evalgate.pipeline.execution import run_interruptibly
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Selection
from evalgate.record.trial import reaches
from evalgate.reports.console import Console, counting, print_json
from evalgate.suite.loader import load_suite
from evalgate.suite.selection import select


@click.command("audit", epilog=options.examples("evalgate run && evalgate audit", "evalgate audit --min-score 0.9"))
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.config_option
@click.option("--run", "source", metavar="RUN", help="A run's folder, run.json or id.  [default: the last run]")
@click.option("--judge", is_flag=True, help="Also ask the judge about what the other checks let through.")
@click.option("--min-score", type=click.FloatRange(0, 1), metavar="X", help="Exit 1 if the score is lower.")
@click.option("--json", is_flag=True, help="Print the whole result as JSON on stdout.")
def command(
    names: tuple[str, ...], config: Path | None, source: str | None, judge: bool, min_score: float | None, json: bool
) -> int:
    """Find the faults that your checks would let through.

    It spoils the passing replies of a run, and scores them again. The agent is not called.
    """
    suite = load_suite(config, drafting=True)  # a draft may have left some cases without checks
    stored = StoredRun.read(latest(suite.config.name) if source is None else RunFolder.named(source))
    cases = [case for case in select(suite.cases, Selection(names=list(names))) if names or not case.quarantine]
    with counting(f"auditing {count(len(cases), 'case')}", len(cases)) as on_done:
        audit = run_interruptibly(audit_run(suite.config, cases, stored, os.environ, judge=judge, on_done=on_done))
    if not audit.audited:
        raise RunError(f"no reply of run {stored.run.id} passes today's checks; start with `evalgate run`")
    print_audit(audit, min_score, Console(stderr=json))
    if json:
        print_json(to_json(as_json(audit)))
    if min_score is not None and audit.not_run:
        raise RunError(
            f"--min-score cannot speak for {listing(audit.not_run)}, which the run lacks; `evalgate run` first"
        )
    return Exit.PASS if min_score is None or reaches(audit.score, min_score) else Exit.FAIL
