"""`evalgate history`."""

from json import dumps

import click

from evalgate.cli.options import examples
from evalgate.common.text import count
from evalgate.history import terminal
from evalgate.history.blame import case_history
from evalgate.history.database import reading
from evalgate.history.queries import History, Scope
from evalgate.history.rebuild import rebuild
from evalgate.reports.console import Console, print_json


@click.command(
    epilog=examples(
        "evalgate history",
        "evalgate history refund_damaged_item",
        "evalgate history --branch main --limit 500 --json > history.json",
    )
)
@click.argument("case", required=False)
@click.option("--suite", metavar="NAME", help="Only this suite's runs.")
@click.option("--branch", metavar="NAME", help="Only this branch's runs.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Runs to list.  [default: 20]")
@click.option("--json", is_flag=True, help="Print JSON that is stable enough to commit.")
@click.option("--rebuild", "rebuilding", is_flag=True, help="First read every run folder into the history again.")
def command(case: str | None, suite: str | None, branch: str | None, limit: int, json: bool, rebuilding: bool) -> None:
    """List past runs, or say when CASE broke and how flaky it is."""
    if rebuilding:
        _rebuild(Console(stderr=True))
    scope = Scope(suite=suite, branch=branch, trends=case is not None)
    with reading() as database:
        history = History(database)
        if case is None:
            found = {"runs": [run.summary for run in history.page(scope, limit)[0]]}
        else:
            found = case_history(history.case(case, scope), limit)
    if json:
        print_json(dumps(found, indent=2).encode())
    elif case is None:
        terminal.print_runs(found["runs"], Console())
    else:
        terminal.print_case(found, Console())


def _rebuild(console: Console) -> None:
    rebuilt = rebuild()
    for warning in rebuilt.warnings:
        console.print(("warning: ", "warning"), warning)
    console.print(f"Read {count(rebuilt.read, 'run folder')} into the history.")
