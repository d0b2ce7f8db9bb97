"""Runs as an earlier workflow would have uploaded them."""

from datetime import UTC, datetime

from evalgate.record.folder import dump_run
from evalgate.record.run import Policy, Run


def run_files(run_id, *, suite="evals", base=True, **fields):
    run = Run(id=run_id, suite=suite, started=datetime(2026, 8, 1, tzinfo=UTC), policy=Policy(base=base), **fields)
    return {"run.json": dump_run(run)}
