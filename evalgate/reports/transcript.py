"""One case in full, for `evalgate show`."""

import json
from collections.abc import Sequence

from evalgate.common.text import as_text, quote, score_text
from evalgate.record.reply import ToolCall, Turn
from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import Ruling, Trial
from evalgate.reports import wording
from evalgate.reports.console import Console


def print_case(run: Run, case: CaseResult, trials: Sequence[Trial], console: Console) -> None:
    console.print((f"{case.status.upper()} ", case.status), (case.name, "bold"), (f"  {case.file}:{case.line}", "dim"))
    for note in filter(None, [case.description, *wording.case_notes(run, case)]):
        console.print(note)
    if (before := wording.baseline_output(case)) is not None:
        _section("the baseline said", before, console)
    for trial in trials:
        _print_trial(trial, console)
    console.print((f"\nrerun: {wording.reproduce(run, case)}", "dim"))


def _section(title: str, text: str, console: Console) -> None:
    console.print((f"  {title}", "bold"))
    console.quote(text)


def _print_trial(trial: Trial, console: Console) -> None:
    console.print(
        (f"\ntrial {trial.trial}{'' if trial.planned else ' (a rerun)'}: ", "bold"), (trial.status, trial.status)
    )
    for error in trial.retried:
        _section("an earlier try", error, console)
    for turn in trial.turns:
        _print_turn(turn, console)
    for title, text in (("error", trial.error), ("log", trial.log.rstrip())):
        if text:
            _section(title, text, console)
    console.print()
    for check in trial.checks:
        place = f"  {score_text(check.score)}  {check.file}:{check.line}"
        console.print((f"  {check.status} ", check.status), (wording.check_title(check), "bold"), (place, "dim"))
        if check.message:
            console.quote(check.message)
    for ruling in trial.rulings:
        _print_ruling(ruling, console)


def _print_turn(turn: Turn, console: Console) -> None:
    calls, said = turn.reply.tool_calls or [], turn.conversation
    # A call's place counts the reply's own messages, which the prompt may not be among.
    shift = len(said) - (len(turn.reply.messages) or 1)
    for index, message in enumerate(said):
        for call in calls:
            if call.after + shift == index:
                _print_call(call, console)
        attached = "".join(f"\n(attached: {file.name})" for file in message.attachments)
        _section("user" if message.role == "user" else "agent", message.text + attached, console)
    for call in calls:
        if call.after + shift >= len(said):
            _print_call(call, console)
    for passage in turn.reply.context or ():
        _section("context", passage, console)


def _print_call(call: ToolCall, console: Console) -> None:
    status = "" if call.status == "ok" else f" ({call.status})"
    console.print(("  tool ", "bold"), f"{call.name}({quote(call.args) if call.args else ''})", (status, "fail"))
    if call.result is not None:
        console.quote(as_text(call.result))


def _print_ruling(ruling: Ruling, console: Console) -> None:
    console.print()
    _section("the judge was sent exactly this", json.dumps(ruling.request, indent=2, ensure_ascii=False), console)
    answer = ruling.error or f"{ruling.verdict}: {ruling.explanation}"
    _section("and answered" + " (from the cache)" * ruling.cached, answer, console)
