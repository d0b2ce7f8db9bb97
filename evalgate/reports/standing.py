"""How a run stands beside its baseline: what it made worse, how sure that is, and what a trial takes."""

from collections.abc import Iterator
from typing import NamedTuple

from evalgate.common.text import count
from evalgate.record.limits import MEASURES, Measure, UsageFigure, amount_text
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Status
from evalgate.reports import wording

_RULED_OUT = 0.1
_MOST_ODDS = 1000


class Groups(NamedTuple):
    """The cases that a reader should see, by what they mean for the change."""

    worse: list[CaseResult]
    blocking: list[CaseResult]  # though they missed before too, or ended in an error
    undecided: list[CaseResult]
    other: list[CaseResult]  # new, soft or quarantined
    as_before: list[CaseResult]  # flaky or already failing


class UsageRow(NamedTuple):
    title: str
    now: str
    baseline: str
    change: str
    limit: str
    status: Status


def groups(run: Run) -> Groups:
    found = Groups([], [], [], [], [])
    for case in wording.troubled(run):
        is_old = case.change in ("flaky", "already_failing") or bool(
            case.baseline and case.origin in ("repeated", "reused")
        )
        if case.change == "regressed" or (case.blocking and not is_old and case.status in ("pass", "fail")):
            found.worse.append(case)
        elif case.blocking:
            found.blocking.append(case)
        elif case.change == "undecided":
            found.undecided.append(case)
        else:
            (found.as_before if is_old else found.other).append(case)
    return found


def certainty(run: Run) -> str:
    """How sure the comparison is, and how many more trials were run to find out. Empty if there is nothing to say."""
    return " ".join([*_how_sure(run), *_more_trials(run)])


def _how_sure(run: Run) -> Iterator[str]:
    if weighed := [reason.odds for reason in run.reasons if reason.odds]:
        yield f"This is unlikely to be chance: the odds of a real change are {_odds_text(min(weighed))}."
    elif run.verdict != "pass" or not run.odds_of_a_slide or any(case.change == "undecided" for case in run.cases):
        return
    elif run.odds_of_a_slide > _RULED_OUT:
        yield "No case regressed, but these trials are too few to rule out that the pass rate fell by a fifth."
    else:
        odds = _odds_text(1 / run.odds_of_a_slide)
        yield f"No case regressed, and the odds are {odds} against the pass rate having fallen by a fifth."


def _odds_text(odds: float) -> str:
    return f"over {_MOST_ODDS:,} to 1" if odds >= _MOST_ODDS else f"about {odds:.0f} to 1"


def _more_trials(run: Run) -> Iterator[str]:
    if not (cases := [case for case in run.cases if case.reruns]):
        return
    trials, costs = sum(len(case.reruns) for case in cases), [case.reruns_cost_usd for case in cases]
    cost = sum(filter(None, costs))
    price = f", for {wording.dollars(cost)}" if cost and None not in costs else ""
    why = "To give pull requests enough to compare with" if run.policy.base else "To find out"
    yield f"{why}, evalgate ran {count(trials, 'more trial')} of {count(len(cases), 'case')}{price}."


def usage_rows(run: Run) -> list[UsageRow]:
    """Of the agent, for one trial. Without a baseline or a limit there is nothing to set them beside."""
    if not (run.baseline or run.policy.limits):
        return []
    return [
        UsageRow(
            MEASURES[measure].title,
            _amount(measure, figure.now),
            _amount(measure, figure.baseline),
            _change(figure),
            str(run.policy.limits.get(measure, "")),
            figure.status,
        )
        for measure, figure in run.usage.items()
    ]


def usage_line(run: Run) -> str:
    """The same on one line."""
    where = run.baseline.where if run.baseline else ""
    figures = [
        f"{row.title} {row.now}" + (f" ({row.baseline} {where})" if row.baseline != "-" else "")
        for row in usage_rows(run)
    ]
    return f"For a trial: {', '.join(figures)}." if figures else ""


def _amount(measure: Measure, amount: float | None) -> str:
    return "-" if amount is None else amount_text(measure, amount)


def _change(figure: UsageFigure) -> str:
    if figure.now is None or not figure.baseline:
        return ""
    percent = round(100 * (figure.now / figure.baseline - 1))
    return f"{percent:+,}%" if percent else "0%"
