"""`evalgate doctor`."""

import os
from collections import Counter
from pathlib import Path

import click

from evalgate.cli.options import config_option, examples
from evalgate.common.masking import Masker
from evalgate.common.text import count
from evalgate.doctor.examination import examine
from evalgate.doctor.finding import Finding
from evalgate.gate.verdict import Exit
from evalgate.pipeline.options import RunOptions
from evalgate.pipeline.prepare import prepare
from evalgate.record.run import Selection
from evalgate.reports.console import Console, Piece

_MARKS: dict[str, Piece] = {
    "ok": ("✓", "pass"),
    "note": ("·", "dim"),
    "warning": ("!", "warning"),
    "problem": ("✗", "fail"),
}


@click.command(epilog=examples("evalgate doctor", "evalgate doctor refund_damaged_item"))
@click.argument("name", required=False)
@click.option("--all", "every_case", is_flag=True, help="Try every case once, to see which would be replayed.")
@config_option
def command(name: str | None, every_case: bool, config: Path | None) -> int:
    """Find what a first run would hit, and say what to do about it.

    It tries the agent on one case, which NAME can choose, asks the judge one question, and reads the workflows.
    Nothing is stored. The exit code is 1 if there is a problem.
    """
    prepared = prepare(RunOptions(config=config, selection=Selection(names=[name] if name else [])), os.environ)
    console, masker = Console(), prepared.masker
    levels: Counter[str] = Counter()
    for title, findings in examine(prepared, os.environ, every_case=every_case):
        if findings:
            console.print((title, "bold"))
        for finding in findings:
            _print(finding, console, masker)
            levels[finding.level] += 1
    console.print(f"\n{count(levels['problem'], 'problem')} and {count(levels['warning'], 'warning')}.")
    return Exit.FAIL if levels["problem"] else Exit.PASS


def _print(finding: Finding, console: Console, masker: Masker) -> None:
    first, _, rest = masker.text(finding.message).partition("\n")
    console.print("  ", _MARKS[finding.level], " ", first)
    if rest:
        console.quote(rest, indent=4)
    if finding.advice:
        console.print("    ", (masker.text(finding.advice), "dim"))
