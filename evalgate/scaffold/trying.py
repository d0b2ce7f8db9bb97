"""Scores stored conversations under other checks than their case's own, with no agent call."""

import sys
from collections.abc import Iterable, Sequence

import yaml

from evalgate.checks.base import Check
from evalgate.common.errors import Problem
from evalgate.record.reply import Turn
from evalgate.scaffold.proposals import Expect
from evalgate.scoring.scorecard import score
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case
from evalgate.suite.document import Document
from evalgate.suite.expect import read_expect
from evalgate.suite.source import Source
from evalgate.suite.trees import Disk
from evalgate.weakening.strictness import case_weakenings
from evalgate.weakening.successors import CaseEdit


def on_one_line(expect: Expect) -> str:
    """As an item of an `expect` list."""
    text = yaml.safe_dump(expect, default_flow_style=True, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    return text.strip()[1:-1] if len(expect) == 1 else text.strip()


def with_added(case: Case, text: str, services: Services, turn: int | None = None) -> Case | None:
    """The case with these checks too, read as they would be from its file. None if that would be refused."""
    source, problems = Source(Disk(), services.config.root), list[Problem]()
    checks: list[Check] = read_expect(Document(text, "", problems).whole(), source, case.where, played=bool(case.user))
    return None if problems or source.problems else case.with_checks([*case.checks, *((turn, each) for each in checks)])


def weakens(case: Case, text: str, services: Services, turn: int | None = None) -> bool:
    """Whether adding these checks is a weakening, as an entry of `tools_used` beside `no_extra_calls` is."""
    new = with_added(case, text, services, turn)
    return bool(new and any(case_weakenings(CaseEdit(case, new, services.config, services.config), ())))


async def passes(case: Case, turns: Sequence[Turn], services: Services) -> bool:
    return (await score(case, turns, services)).status in ("pass", "skipped")


async def all_pass(case: Case, trials: Iterable[Sequence[Turn]], services: Services) -> bool:
    for turns in trials:
        if not await passes(case, turns, services):
            return False
    return True
