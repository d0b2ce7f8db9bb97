"""Where a case's conversation first leaves the baseline's, for the reports that have room for only a few lines."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from evalgate.common.errors import RunError
from evalgate.common.text import shorten
from evalgate.record.folder import RunFolder
from evalgate.record.run import CaseResult, Divergence
from evalgate.reports.conversation import Exchange, Step
from evalgate.reports.transcript import baseline_trials, transcribe

CHARS = 1000
_LEAD_IN = 80  # of what the two have in common


def mark_divergences(cases: Iterable[CaseResult], folder: RunFolder) -> None:
    """For each case's worst trial."""
    for case in cases:
        if baseline := baseline_trials(case, folder):
            with suppress(RunError):  # a damaged transcript is no reason to withhold the verdict
                worst = next((trial for trial in folder.trials_of(case.name) if trial.status == case.status), None)
                case.divergence = _first(transcribe(worst, baseline).turns) if worst else None


def _first(turns: Sequence[Exchange]) -> Divergence | None:
    turn = next((turn for turn in turns if turn.differs), None)
    if turn is None:
        return None
    before, now = _text(turn.steps, lambda step: step.in_baseline), _text(turn.steps, lambda step: step.in_trial)
    unequal = (index for index, (old, new) in enumerate(zip(before, now, strict=False)) if old != new)
    skipped = max(0, next(unequal, min(len(before), len(now))) - _LEAD_IN)
    before, now = (shorten(f"…{text[skipped:]}" if skipped else text, CHARS) for text in (before, now))
    return Divergence(turn=turn.number if len(turns) > 1 else None, before=before, now=now)


def _text(steps: Iterable[Step], side: Callable[[Step], Step | None]) -> str:
    """The turn's calls and answers. A prompt, a passage or a result is there only if it differs."""
    lines = []
    for step in steps:
        if (own := side(step)) and own.kind == "tool":
            only_the_result = step.before and step.before.line == step.line
            lines.append(own.line + (f" returned {own.result}" if only_the_result else ""))
        elif own and own.kind == "agent":
            lines.append(own.line)
        elif own and step.change:
            lines.append(f"{own.kind}: {own.line}")
    return "\n".join(lines)
