"""`evalgate draft`."""

import os
import shlex
import sys
from pathlib import Path

import click

from evalgate.cli import options
from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import display
from evalgate.common.text import count, listing
from evalgate.pipeline.destinations import mark_latest
from evalgate.pipeline.draft import run_for_a_draft
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Selection
from evalgate.reports.console import Console
from evalgate.scaffold.add import default_file, existing_cases
from evalgate.scaffold.draft import Drafter
from evalgate.scaffold.editing import append_cases
from evalgate.scaffold.prompts import new_cases, read_prompts
from evalgate.scaffold.review import Review
from evalgate.suite.cases import Case
from evalgate.suite.config import Config, load_config
from evalgate.suite.loader import Suite, load_suite
from evalgate.suite.rules import has_expect
from evalgate.suite.selection import select

_TRIALS = 3


@click.command(
    "draft",
    epilog=options.examples(
        "evalgate draft --prompts prompts.txt", "evalgate draft late_refund --trials 5", "evalgate draft --yes"
    ),
)
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.config_option
@click.option("--prompts", type=options.FILE, metavar="FILE", help="First make a case of each line of this file.")
@click.option("--trials", type=click.IntRange(1), metavar="N", help=f"Trials of each case.  [default: {_TRIALS}]")
@click.option("--run", "source", metavar="RUN", help="Read this run's trials, and call no agent.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing: take what the agent did for right.")
def command(
    names: tuple[str, ...], config: Path | None, prompts: Path | None, trials: int | None, source: str | None, yes: bool
) -> None:
    """Write checks from what the agent does.

    It takes the cases that have no `expect`, or the named ones, to which it adds only what they lack.
    """
    if source is not None and (prompts or trials):
        raise UsageError("--run has its own cases and trials; leave out --prompts and --trials")
    if not (yes or sys.stdin.isatty()):
        raise UsageError("`draft` asks whether the agent did right, and there is no terminal; pass --yes to accept all")
    console = Console()
    new = _add_prompts(load_config(config), prompts, console) if prompts else []
    suite = load_suite(config, drafting=True)
    if not (cases := _cases(suite, [*names, *new] if names else [], console)):
        console.print("No case is waiting for an `expect`. Name those to add to, or give new ones with --prompts FILE.")
        return
    if source is None:
        stored = run_for_a_draft(suite, cases, trials or _TRIALS, os.environ)
    else:
        stored = StoredRun.read(RunFolder.named(source))
        if stored.run.suite != suite.config.name:
            raise UsageError(f"run {stored.run.id} is of the suite `{stored.run.suite}`, not `{suite.config.name}`")
        mark_latest(stored.run, stored.folder)  # for `audit` and `show`
    drafter = Drafter(suite.config, stored, Review(asks=not yes), os.environ)
    drafter.draft(cases)

    flags = ["-c", display(config)] if config else []
    if left := [case.name for case in cases if not (case.rules or has_expect(case) or case.name in drafter.added)]:
        console.print(f"\n`evalgate run` refuses a case with no `expect`, and these have none yet: {listing(left)}.")
        if source is None and len(drafter.broken) < len(left):
            again = shlex.join(["evalgate", "draft", *flags, "--run", stored.run.id])
            console.print(f"To go through the same trials again: {again}")
    if drafter.added:
        console.print(f"See what the checks would still let through: {shlex.join(['evalgate', 'audit', *flags])}")
    if drafter.broken:
        raise RunError(f"there is no whole trial to draft from for {listing(drafter.broken)}")


def _add_prompts(config: Config, path: Path, console: Console) -> list[str]:
    """Returns the names of the new cases."""
    if config.agent.is_recorded:
        raise UsageError("a recorded agent cannot answer new prompts; leave out --prompts, and name its runs as cases")
    prompts, file = read_prompts(path, config.masker(os.environ)), default_file(config)
    if cases := list(new_cases(prompts, existing_cases(config))):
        append_cases(config, file, cases)
        console.print(f"Added {count(len(cases), 'case')} to {display(file)}.")
    if known := len(prompts) - len(cases):
        console.print(f"The suite already has {count(known, 'prompt')} of {display(path)}.")
    return [case["name"] for case in cases]


def _cases(suite: Suite, names: list[str], console: Console) -> list[Case]:
    if names:
        return select(suite.cases, Selection(names=names))
    waiting = [case for case in suite.cases if not has_expect(case)]
    if manual := [case.name for case in waiting if case.manual]:
        console.print(f"A `manual` case is drafted only if you name it: {listing(manual)}.")
    return [case for case in waiting if not case.manual]
