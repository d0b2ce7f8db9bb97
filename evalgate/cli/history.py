"""`evalgate history`."""

from json import dumps

import click

from evalgate.cli.options import examples
from evalgate.common.text import count
from evalgate.history import terminal
from evalgate.history.clone import describe_commits
from evalgate.history.database import reading
from evalgate.history.past import Past
from evalgate.history.queries import History, NotInHistory, Scope
from evalgate.history.standing import branch_standing, case_standing
from evalgate.history.store import NO_RUNS, rebuild, unread_folders_text
from evalgate.record.reply import Json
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
@click.option("--branch", metavar="NAME", help="Only this branch's runs, and how it stands.")
@click.option("--limit", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Runs to list.  [default: 20]")
@click.option("--json", is_flag=True, help="Print JSON that is stable enough to commit.")
@click.option("--rebuild", "rebuilding", is_flag=True, help="First read every run folder into the history again.")
def command(case: str | None, suite: str | None, branch: str | None, limit: int, json: bool, rebuilding: bool) -> None:
    """List past runs, and say how the base branch stands.

    With CASE, say when it broke and how flaky it is.
    """
    if rebuilding:
        _rebuild(Console(stderr=True))
    scope = Scope(suite=suite, branch=branch, trends=case is not None)
    with reading() as database:
        history = History(database)
        if unread := unread_folders_text(history):
            Console(stderr=True).print(("warning: ", "warning"), unread)
        found = _overview(history, scope, limit) if case is None else case_standing(history, case, scope, limit)
    if json:
        print_json(dumps(found, indent=2).encode())
    elif case is not None:
        terminal.print_case(found, Console())
    elif found["runs"]:
        terminal.print_overview(found["runs"], found["standing"], Console(), every_suite=suite is None)
    elif not unread and branch is None:
        Console().print(NO_RUNS)


def _overview(history: History, scope: Scope, limit: int) -> Json:
    runs = history.page(scope, limit)[0]
    describe_commits(runs)
    try:
        past = Past.of(history, scope)
    except NotInHistory as unknown_branch:  # no error for a script that waits for a branch's first run
        Console(stderr=True).print(("warning: ", "warning"), str(unknown_branch))
        past = None
    return {"runs": [run.summary for run in runs], "standing": past and branch_standing(past)}


def _rebuild(console: Console) -> None:
    rebuilt = rebuild()
    for warning in rebuilt.warnings:
        console.print(("warning: ", "warning"), warning)
    console.print(f"Read {count(rebuilt.read, 'run folder')} into the history.")
