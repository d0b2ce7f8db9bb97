"""An audit, for the terminal and as JSON."""

from collections import Counter
from dataclasses import asdict

from evalgate.audit.auditing import Audit, Survivor
from evalgate.common.text import count, listing, score_text
from evalgate.record.reply import Json
from evalgate.reports.console import Console, Piece

_SHOWN = 6


def as_json(audit: Audit) -> Json:
    return {
        "score": audit.score,
        "kinds": {kind: {"caught": caught, "tried": audit.tried[kind]} for kind, caught in audit.caught.items()},
        "survivors": list(map(asdict, audit.survivors)),
        "apart": [{"case": each.case, "kind": each.kind, "message": each.message} for each in audit.apart],
        "untried": audit.untried,
        **{key: getattr(audit, key) for key in ("never_called", "never_checked", "not_passing", "not_run", "writes")},
    }


def print_audit(audit: Audit, min_score: float | None, console: Console) -> None:
    for survivor in _most_telling(audit.survivors):
        console.print((survivor.message, "bold"))
        if survivor.fix:
            place = f"the `expect` of its turn {survivor.turn}" if survivor.turn else "its `expect`"
            console.print("  ", (f"add to {place}:", "dim"), f" - {survivor.fix}")
        elif survivor.needs_column:
            console.print("  ", ("no one check is proved on all rows of its dataset; it needs a column", "dim"))
        elif survivor.needs_edit:
            console.print("  ", ("a further check would weaken the case; tighten one that it has", "dim"))
        else:
            console.print("  ", ("no free check tells that from its passing trials; try `judge`", "dim"))
    if (more := len(audit.survivors) - _SHOWN) > 0:
        console.print((f"… and {more:,} more, which --json lists.", "dim"))
    console.print()
    rows: list[list[Piece]] = [
        [("✓", "pass") if caught == audit.tried[kind] else ("✗", "fail"), kind, f"{caught:,} of {audit.tried[kind]:,}"]
        for kind, caught in audit.caught.items()
    ]
    console.table([["", ("sabotage", "dim"), ("caught", "dim")], *rows])
    console.print()
    for note in _notes(audit):
        console.print(note)
    bar = "" if min_score is None else f", against --min-score {min_score:g}"
    console.print(
        (f"Score {score_text(audit.score, min_score)}", "bold"), f" over {count(audit.audited, 'case')}{bar}."
    )


def _most_telling(survivors: list[Survivor]) -> list[Survivor]:
    """The worst of each kind before the second of any, and each about another case where it can be."""
    shown, kinds, cases, left = list[Survivor](), Counter[str](), Counter[str](), list(survivors)
    while left and len(shown) < _SHOWN:
        shown.append(best := min(left, key=lambda each: (kinds[each.kind], cases[each.case])))
        left.remove(best)
        kinds[best.kind] += 1
        cases[best.case] += 1
    return sorted(shown, key=survivors.index)


def _notes(audit: Audit) -> list[str]:
    def names(items: list[str]) -> str:
        return listing([f"`{item}`" for item in items])

    apart = names(list(dict.fromkeys(each.case for each in audit.apart)))
    untried = list(dict.fromkeys(name for its in audit.untried.values() for name in its))
    guess = f"so it was guessed: {names(audit.writes)}" if audit.writes else "and no tool's name suggests one"
    notes = {
        f"The config has no `writes`, the list of tools that change something, {guess}.": audit.is_guessed,
        f"No case calls {names(audit.never_called)}.": audit.never_called,
        f"No check names {names(audit.never_checked)}.": audit.never_checked,
        f"Not counted: {count(len(audit.apart), 'sabotage')} that only the judge (--judge) or a check on live state "
        f"could catch, in {apart}.": audit.apart,
        f"Not counted: a wrong value for {names(untried)}. --json lists them by case.": untried,
        f"Not audited, as no trial passes: {names(audit.not_passing)}.": audit.not_passing,
        f"Not audited, as the run has no reply to today's input: {names(audit.not_run)}.": audit.not_run,
    }
    return [note for note, applies in notes.items() if applies]
