"""One case in full, for `evalgate show`."""

from collections.abc import Sequence
from operator import attrgetter

from evalgate.record.run import CaseResult, Run
from evalgate.reports import wording
from evalgate.reports.console import Console, Piece, Style
from evalgate.reports.conversation import ShownStep
from evalgate.reports.transcript import RulingView, Transcript, TrialTranscript


def print_case(run: Run, case: CaseResult, trials: Sequence[TrialTranscript], console: Console) -> None:
    console.print((f"{case.status.upper()} ", case.status), (case.name, "bold"), (f"  {case.file}:{case.line}", "dim"))
    for note in filter(None, [case.description, *wording.case_notes(run, case)]):
        console.print(note)
    if not any(trial.against for trial in trials) and (lines := wording.divergence_lines(case, 1000)):
        _section("against the baseline", "\n".join(lines), console)
    _print_given(trials[0].given if trials else (), console)
    in_full: list[TrialTranscript] = []
    for trial in trials:
        marks = "".join(f" [{mark}]" for mark in trial.marks)
        if trial.played:
            marks += " [played user]"
        heading: list[Piece] = [(f"{trial.title}: ", "bold"), (trial.status, trial.status), (marks, "dim")]
        if original := next((other for other in in_full if _repeats(trial, other)), None):
            gap = "\n" if trial.number - 1 == in_full[-1].number else ""
            console.print(gap, *heading, f", like {original.title.lower()}")
            continue
        in_full.append(trial)
        console.print("\n", *heading)
        for note in filter(None, [*trial.notes, trial.against]):
            console.print("  ", note)
        for change in trial.request_changes:
            _section(change.summary, change.diff, console)
        _print_try(trial, console, trial.ending)
        for earlier in trial.earlier:
            console.print((f"\n{trial.title}. {earlier.title}", "bold"))
            _print_try(earlier, console)
    console.print((f"\nrerun: {wording.reproduce(run, case)}", "dim"))


def _print_given(steps: Sequence[ShownStep], console: Console) -> None:
    if steps:
        console.print(("\nEarlier messages, given by the case", "bold"))
    for step in steps:
        _print_step(step, console)


def _repeats(trial: TrialTranscript, other: TrialTranscript) -> bool:
    """Whether printing it in full would show nothing new of the agent or the checks."""
    shown = attrgetter("status", "error", "log", "ending", "checks", "rulings", "earlier")
    return (
        shown(trial) == shown(other)
        and [turn.steps for turn in trial.turns] == [turn.steps for turn in other.turns]
        and all(change in other.request_changes for change in trial.request_changes)
    )


def _section(title: str, text: str, console: Console, style: Style = "bold") -> None:
    console.print((f"  {title}", style))
    console.quote(text)


def _print_try(transcript: Transcript, console: Console, ending: str = "") -> None:
    for turn in transcript.turns:
        if len(transcript.turns) > 1:
            console.print((f"  turn {turn.number}", "dim"))
        for step in turn.steps:
            _print_step(step, console)
    if ending:
        console.print("  ", ending)
    for title, text in (("error", transcript.error), ("log", transcript.log)):
        if text:
            _section(title, text, console)
    console.print()
    for check in transcript.checks:
        about = "  ".join(
            filter(None, [*(f"[{mark}]" for mark in check.marks), check.about, f"{check.file}:{check.line}"])
        )
        console.print((f"  {check.status} ", check.status), (check.title, "bold"), (f"  {about}", "dim"))
        if check.message:
            console.quote(check.message)
    for ruling in transcript.rulings:
        _print_ruling(ruling, console)


def _print_ruling(ruling: RulingView, console: Console) -> None:
    console.print((f"\n  the judge, for {ruling.title}", "bold"), *((f" [{mark}]", "dim") for mark in ruling.marks))
    for label, text in ruling.request:
        _section(f"sent: {label}", text, console, "dim")
    _section("answered", ruling.answer, console, "dim")


def _print_step(step: ShownStep, console: Console) -> None:
    """One that differs is printed as a diff would have it: the baseline's, then this trial's."""
    sides: list[tuple[ShownStep | None, str, Style]] = [(step, "", "bold")]
    if step.change:
        sides = [(step.in_baseline, "- baseline's ", "warning"), (step.in_trial, "+ ", "warning")]
    for side, prefix, style in sides:
        if side and side.kind != "tool":
            _section(prefix + side.kind, side.line, console, style)
        elif side:
            console.print((f"  {prefix}tool ", style), side.line)
            if side.result is not None:
                console.quote(side.result)
