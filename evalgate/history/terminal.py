"""Past runs in the terminal."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from evalgate.common.text import count, listing, shorten
from evalgate.history.blame import commit_text, since_text
from evalgate.history.flakiness import flake_text
from evalgate.history.standing import case_headline, spending_text
from evalgate.record.reply import Json
from evalgate.reports.console import Console, Piece, Style
from evalgate.reports.wording import dollars

REASONS_SHOWN = 3


def print_overview(runs: Sequence[Json], standing: Json, console: Console, *, every_suite: bool) -> None:
    """Print the runs, and then the branch's standing, which comes last so that it stays on screen."""
    rows = [
        {
            "run": run["id"],
            **_outcome(run),
            "suite": run["suite"],
            **_code(run | run["conditions"]),
            "agent": shorten(run["conditions"]["agent"], 40),
            "model": run["conditions"]["agent_model"],
            "judge": run["conditions"]["judge_model"],
            **_spend(run),
            "kind": _kind(run),
            "subject": shorten(run["conditions"]["subject"] or "", 50),
        }
        for run in runs
    ]
    _print_table(rows, console)
    if standing:
        _print_standing(standing, console)
        for other in standing["other_suites"] if every_suite else ():
            console.print(f"\n{other['suite']}: ", (other["headline"], other["verdict"]))


def print_case(case: Json, console: Console) -> None:
    style: Style = "dim" if case["status"] == "removed" else case["status"]
    console.print((case["case"], "bold"), f" in {case['suite']}: ", (case_headline(case), style), "\n")
    _print_facts({"last run": _landmark(case["run"]), **_blame(case), "flake rate": flake_text(case)}, console)
    console.print()
    rows = [
        {
            "run": run["id"],
            "result": (run["status"], run["status"]),
            "trials": run["outcomes"] and f"{run['outcomes'].count('1')}/{len(run['outcomes'])}",
            **_code(run),
            "model": run["agent_model"],
            "why": shorten(run["message"].replace("\n", "; "), 80),
        }
        for run in case["runs"]
    ]
    _print_table(rows, console)


def _print_standing(standing: Json, console: Console) -> None:
    console.print(f"\n{standing['suite']}: ", (standing["headline"], standing["verdict"]))
    for note in standing["notes"]:
        console.print("  ", note)
    failing = [_failing(case) for case in standing["failing"]]
    more = standing["failing_cases"] - len(failing)
    flakiest = listing([f"{each['case']} {flake_text(each)}" for each in standing["flakiest"]], 3)
    facts = {
        "decided by": _landmark(standing["run"]),
        **(_blame(standing) if standing["first_bad"] else {"note": standing["caveat"]}),
        "failing": ", ".join(failing) + (f" and {more:,} more" if more else ""),
        "flakiest": flakiest and f"{flakiest}, in the last {count(standing['recent_runs'], 'run')}",
        "spent": spending_text(standing["spending"]),
    }
    _print_facts(facts, console)
    for reason in standing["reasons"][:REASONS_SHOWN]:
        console.print("  - ", reason["message"])


def _failing(case: Json) -> str:
    notes = [since_text(case["first_bad"])] if case["last_good"] and case["first_bad"] else []
    if case["flaky"]:
        notes.append("flaky")
    if case["last_good"] and not case["first_bad"]:
        notes.append("not blocking")
    return f"{case['case']} ({', '.join(notes)})" if notes else str(case["case"])


def _blame(blamed: Json) -> dict[str, str | None]:
    unknown = None if blamed["caveat"] else "none known"
    return {
        "last good": _landmark(blamed["last_good"]) if blamed["last_good"] else unknown,
        "first bad": blamed["first_bad"] and _landmark(blamed["first_bad"]),
        "note": blamed["caveat"],
        "changed": "; ".join(blamed["changes"]),
        "commits": blamed["command"],
    }


def _outcome(run: Json) -> dict[str, Piece]:
    """A draft has no verdict. It is stored as an error only so that nothing takes it for green."""
    counts = run["counts"]
    if run["kind"] == "draft" and not (run["interrupted"] or counts["error"]):
        return {"verdict": ("draft", "dim"), "passed": ""}
    return {"verdict": (run["verdict"], run["verdict"]), "passed": f"{counts['pass']:,}/{sum(counts.values()):,}"}


def _code(where: Json) -> dict[str, str]:
    pull_request = where["pull_request"] and f"#{where['pull_request']}"
    return {"commit": commit_text(where), "branch": " ".join(filter(None, [pull_request, where["branch"]]))}


def _spend(run: Json) -> dict[str, str | None]:
    return {
        "cost": run["cost_usd"] and dollars(run["cost_usd"]),
        "saved": run["saved_usd"] and dollars(run["saved_usd"]),
        "tokens": run["tokens"] and f"{run['tokens']:,}",
        "time": f"{run['seconds']:.1f} s",
    }


def _kind(run: Json) -> str:
    marks = [flag.replace("_", " ") for flag in ("base", "subset", "no_judge", "accepted", "interrupted") if run[flag]]
    return ", ".join(marks if run["kind"] == "run" else [run["kind"], *marks])


def _landmark(run: Json) -> str:
    started = datetime.fromisoformat(run["started"]).astimezone()
    change = run["subject"] and f"{shorten(run['subject'], 72)} ({run['author']})"
    return "  ".join(filter(None, [*_code(run).values(), change, f"{started:%Y-%m-%d %H:%M}", f"run {run['id']}"]))


def _print_facts(facts: Mapping[str, str | None], console: Console) -> None:
    console.table(([(label, "dim"), text] for label, text in facts.items() if text), indent=2)


def _print_table(rows: Sequence[dict[str, Json]], console: Console) -> None:
    """Without the columns that are empty."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    headings: list[Piece] = [(column, "dim") for column in columns]
    console.table([headings, *([row[column] or "" for column in columns] for row in rows)])
