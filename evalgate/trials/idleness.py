"""Finds the new and edited cases that an agent which does nothing would pass."""

from collections.abc import Iterable, Mapping

from evalgate.record.reply import Message, Reply, Turn
from evalgate.record.run import CaseResult
from evalgate.scoring.idle import idle
from evalgate.scoring.scorecard import score
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case

_MOST = 200  # a new dataset, or an edit of a rule, may touch thousands


async def passed_by_doing_nothing(
    results: Iterable[CaseResult], cases: Mapping[str, Case], services: Services
) -> list[str]:
    """A case that needs a model or the project's code is left out, since only those could tell."""
    found, tried = [], 0
    for result in sorted(filter(_is_new_or_edited, results), key=lambda result: result.baseline is not None):
        case = cases[result.name]
        checks = [each for each in case.checks if not each[1].modifiers.soft]
        if any(check.needs for _, check in checks):
            continue
        scores = await score(case.with_checks(checks), idle(_turns(case)), services)
        if scores.status in ("pass", "skipped"):
            found.append(case.name)
        if (tried := tried + 1) == _MOST:
            break
    return found


def _is_new_or_edited(result: CaseResult) -> bool:
    return result.baseline is None or result.baseline.demands not in ([], result.demands)


def _turns(case: Case) -> list[Turn]:
    prompts = [case.user.opening or case.user.goal or ""] if case.user else [given.prompt for given in case.inputs]
    return [Turn(Message("user", prompt), Reply("")) for prompt in prompts or [""]]
