"""One trial in full, as `evalgate show` and `report.html` both draw it, and where it first leaves the baseline's."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from evalgate.common.errors import RunError
from evalgate.common.text import count, quote, score_text, shorten
from evalgate.record.folder import RunFolder
from evalgate.record.reply import Json
from evalgate.record.run import CaseResult, Divergence
from evalgate.record.traffic import Difference
from evalgate.record.trial import CheckResult, Play, Purpose, Restart, Ruling, Status, Trial, Try
from evalgate.reports.conversation import ShownStep, ShownTurn, beside, lay_out, said
from evalgate.reports.wording import check_marks


def who_played(play: Play) -> str:
    replayed = sum(move.replayed for move in play.moves)
    stored = f", with {replayed} of its {count(len(play.moves), 'answer')} replayed" if replayed else ""
    return f"The user was played by {play.player}{stored}." + (f" Its goal: {play.goal}" if play.goal else "")


def how_it_ended(trial: Trial, play: Play) -> str:
    if trial.unanswered and trial.error:
        return f"The conversation ended in turn {len(trial.turns) + 1}: there was an error."
    if play.unsent is not None:
        why = f"`max_turns` was reached, and the user would have gone on: {quote(play.unsent, 300)}"
    elif play.is_done and not trial.unanswered:
        why = "the user was done."
    elif trial.error:
        why = "there was an error."
    elif trial.turns and trial.turns[-1].reply.raised:
        why = "the agent raised the exception that was expected."
    else:
        why = "a check with `stop` did not pass."
    return f"The conversation ended after {count(len(trial.turns), 'turn')}: {why}"


_WHY_RUN: dict[Purpose, str] = {
    "top_up": "to fill a short history",
    "confirm": "to tell a change in this case from noise",
    "measure": "to tell a change in the whole suite from noise",
}
_WHAT_FOLLOWED: dict[Restart | None, str] = {
    "retry": "it was retried",
    "redo": "it was redone alone",
    "resume": "the run was resumed",
}


@dataclass(slots=True, kw_only=True)
class CheckView:
    title: str
    status: Status
    about: str = ""  # its metric, and its score unless that is all or nothing
    marks: list[str] = field(default_factory=list)
    message: str = ""
    file: str
    line: int


@dataclass(slots=True, kw_only=True)
class RulingView:
    title: str
    answer: str
    failed: bool = False
    marks: list[str] = field(default_factory=list)
    request: list[tuple[str, str]]  # each of its parts, with a label


@dataclass(slots=True, kw_only=True)
class Transcript:
    """One try."""

    title: str
    turns: list[ShownTurn] = field(default_factory=list)
    error: str | None = None
    checks: list[CheckView] = field(default_factory=list)
    rulings: list[RulingView] = field(default_factory=list)
    log: str = ""


@dataclass(slots=True, kw_only=True)
class TrialTranscript(Transcript):
    """A trial's last try, and what else there is to say of the trial."""

    number: int
    status: Status
    marks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    against: str = ""  # how it compares with the baseline's trial that its turns stand beside
    request_changes: list[Difference] = field(default_factory=list)
    given: list[ShownStep] = field(default_factory=list)  # the messages that the case starts from
    played: bool = False  # whether the user was
    ending: str = ""  # why a played user's conversation ended
    earlier: list[Transcript] = field(default_factory=list)


def transcribe(trial: Trial, baseline: Sequence[Trial] = ()) -> TrialTranscript:
    """`baseline` holds the baseline's trials of the same case."""
    view = TrialTranscript(
        title=f"{'Trial' if trial.planned else 'Rerun'} {trial.trial}",
        number=trial.trial,
        status=trial.status,
        turns=_turns(trial),
        given=[said(message) for message in trial.messages],
        error=trial.error,
        checks=[check_view(check) for check in trial.checks],
        rulings=[_ruling(ruling) for ruling in trial.rulings],
        log=trial.log.rstrip(),
        request_changes=trial.traffic.differences if trial.traffic else [],
        earlier=list(_earlier_tries(trial)),
    )
    view.marks, view.notes = list(_marks(trial)), list(_notes(trial))
    if trial.user:
        view.played, view.ending = True, how_it_ended(trial, trial.user)
    if baseline:
        view.turns, view.against = _against(view, baseline, is_a_repeat=trial.origin in ("repeated", "reused"))
    return view


def _turns(attempt: Try) -> list[ShownTurn]:
    return lay_out(attempt.turns, attempt.unanswered, attempt.unanswered_files)


def baseline_trials(case: CaseResult, folder: RunFolder) -> list[Trial]:
    """None of them if the run kept no copy, or a damaged one."""
    try:
        return folder.baseline.trials_of(case.baseline_name) if case.baseline_name else []
    except RunError:
        return []


def check_view(check: CheckResult) -> CheckView:
    about = [] if check.metric == check.check else [check.metric]
    if check.score not in (None, 0, 1):
        about.append(score_text(check.score))
    return CheckView(
        title=check.title,
        status=check.status,
        about=" · ".join(about),
        marks=check_marks(check),
        message=check.message or check.expected,
        file=check.file,
        line=check.line,
    )


def _marks(trial: Trial) -> Iterator[str]:
    if trial.origin == "reused":
        yield "reused"
    elif trial.traffic and trial.traffic.source != "live":
        yield "replayed" if trial.traffic.source == "replayed" else "partly replayed"


def _notes(trial: Trial) -> Iterator[str]:
    if not trial.planned:
        yield f"This extra trial was run {_WHY_RUN[trial.purpose]}. It is no part of any score."
    if trial.origin == "reused":
        yield "No file under `watch` changed, so the baseline's replies were checked again."
    elif (traffic := trial.traffic) and traffic.replayed_calls:
        calls = f"{traffic.replayed_calls:,} of its {count(traffic.calls, 'model call')}"
        yield f"The baseline's recording answered {calls}."
    for number, turn in enumerate(trial.turns, start=1):
        if turn.reply.raised:
            yield f"In turn {number} the agent raised {turn.reply.raised[0]}, whose message stands as its reply."
    if trial.user:
        yield who_played(trial.user)


def _against(view: TrialTranscript, baseline: Sequence[Trial], *, is_a_repeat: bool) -> tuple[list[ShownTurn], str]:
    """Compare with a baseline trial: an identical one, or else one that passed, preferring the same number.

    A miss of its own stands beside a pass, even if the baseline once missed in the same words.
    """
    if view.status != "pass" and not is_a_repeat:
        baseline = [other for other in baseline if other.status == "pass"] or baseline
    ranked = sorted(baseline, key=lambda other: (other.status != "pass", other.trial != view.number))
    laid_out = [(other, _turns(other)) for other in ranked]
    steps = [turn.steps for turn in view.turns]
    other, turns = next((pair for pair in laid_out if [turn.steps for turn in pair[1]] == steps), laid_out[0])
    compared = beside(view.turns, turns)
    outcome = {"pass": "passed", "fail": "failed"}.get(other.status, "was not decided")
    name = f"the baseline's trial {other.trial}, which {outcome}"
    first = next((turn.number for turn in compared if turn.differs), None)
    if first is None:
        return compared, f"It went exactly like {name}."
    return compared, f"It differs from {name}" + (f", first in turn {first}." if len(compared) > 1 else ".")


def _earlier_tries(trial: Trial) -> Iterator[Transcript]:
    restarts = [*(each.restart for each in trial.earlier[1:]), trial.restart]
    for number, (each, restart) in enumerate(zip(trial.earlier, restarts, strict=False), start=1):
        yield _try(each, f"Try {number}, after which {_WHAT_FOLLOWED.get(restart, 'it began again')}")


def _try(earlier: Try, title: str) -> Transcript:
    return Transcript(
        title=title,
        turns=_turns(earlier),
        error=earlier.error,
        checks=[check_view(check) for _, check in sorted(earlier.scored.items())],
        rulings=[_ruling(ruling) for ruling in earlier.rulings],
        log=earlier.log.rstrip(),
    )


def _ruling(ruling: Ruling) -> RulingView:
    texts: list[tuple[str, str]] = []
    rest = _without_long_texts(ruling.request, "", texts)
    return RulingView(
        title=ruling.check or "a judged check",
        answer=ruling.error or f"{ruling.verdict}: {ruling.explanation}",
        failed=ruling.error is not None,
        marks=[mark for mark, applies in (("cached", ruling.cached), ("replayed", ruling.replayed)) if applies],
        request=[*texts, ("the request", json.dumps(rest, indent=2, ensure_ascii=False))],
    )


def _without_long_texts(value: Json, path: str, texts: list[tuple[str, str]]) -> Json:
    """Moves each text of several lines to `texts`, where it reads as the judge read it and not as JSON spells it."""
    if isinstance(value, dict):
        return {key: _without_long_texts(item, f"{path}.{key}".lstrip("."), texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_long_texts(item, f"{path}[{index}]", texts) for index, item in enumerate(value)]
    if isinstance(value, str) and "\n" in value:
        texts.append((path, value))
        return "(shown above)"
    return value


CHARS = 1000
_LEAD_IN = 80  # of what the two have in common


def mark_divergences(cases: Iterable[CaseResult], folder: RunFolder) -> None:
    """For each case's worst trial."""
    for case in cases:
        if baseline := baseline_trials(case, folder):
            with suppress(RunError):  # a damaged transcript is no reason to withhold the verdict
                worst = next((trial for trial in folder.trials_of(case.name) if trial.status == case.status), None)
                case.divergence = _first(transcribe(worst, baseline).turns) if worst else None


def _first(turns: Sequence[ShownTurn]) -> Divergence | None:
    turn = next((turn for turn in turns if turn.differs), None)
    if turn is None:
        return None
    before, now = _text(turn.steps, lambda step: step.in_baseline), _text(turn.steps, lambda step: step.in_trial)
    unequal = (index for index, (old, new) in enumerate(zip(before, now, strict=False)) if old != new)
    skipped = max(0, next(unequal, min(len(before), len(now))) - _LEAD_IN)
    before, now = (shorten(f"…{text[skipped:]}" if skipped else text, CHARS) for text in (before, now))
    return Divergence(turn=turn.number if len(turns) > 1 else None, before=before, now=now)


def _text(steps: Iterable[ShownStep], side: Callable[[ShownStep], ShownStep | None]) -> str:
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
