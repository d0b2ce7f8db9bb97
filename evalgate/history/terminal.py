"""Past runs in the terminal."""

from collections.abc import Sequence
from datetime import datetime

from evalgate.common.text import shorten
from evalgate.history.blame import flake_text, suspects_command
from evalgate.record.reply import Json
from evalgate.reports.console import Console, Piece


def print_runs(runs: Sequence[Json], console: Console) -> None:
    if not runs:
        console.print("No runs found. `evalgate run` adds one, and `evalgate pull` fetches those on GitHub.")
        return
    rows = [
        {
            "run": run["id"],
            "verdict": (run["verdict"], run["verdict"]),
            "passed": f"{run['counts']['pass']:,}/{sum(run['counts'].values()):,}",
            "suite": run["suite"],
            **_code(run | run["conditions"]),
            "agent": shorten(run["conditions"]["agent"], 40),
            "model": run["conditions"]["agent_model"],
            "judge": run["conditions"]["judge_model"],
            "kind": _kind(run),
        }
        for run in runs
    ]
    _print_table(rows, console)


def print_case(case: Json, console: Console) -> None:
    console.print((case["case"], "bold"), f" in {case['suite']}, latest run: ", (case["status"], case["status"]), "\n")
    facts = {
        "last good": _landmark(case["last_good"]) if case["last_good"] else "never",
        "first bad": case["first_bad"] and _landmark(case["first_bad"]),
        "changed": "; ".join(case["changes"]),
        "commits": suspects_command(case),
        "flake rate": flake_text(case),
    }
    console.table(([(label, "dim"), text] for label, text in facts.items() if text), indent=2)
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


def _code(where: Json) -> dict[str, str]:
    pull_request = where["pull_request"] and f"#{where['pull_request']}"
    commit = where["commit"] and where["commit"][:7] + "+" * where["edited"]
    return {"commit": commit or "", "branch": " ".join(filter(None, [pull_request, where["branch"]]))}


def _kind(run: Json) -> str:
    marks = [flag.replace("_", " ") for flag in ("base", "subset", "no_judge") if run[flag]]
    return ", ".join(marks if run["kind"] == "run" else [run["kind"], *marks])


def _landmark(run: Json) -> str:
    started = datetime.fromisoformat(run["started"]).astimezone()
    return "  ".join(filter(None, [*_code(run).values(), f"{started:%Y-%m-%d %H:%M}", f"(run {run['id']})"]))


def _print_table(rows: Sequence[dict[str, Json]], console: Console) -> None:
    """Without the columns that are empty."""
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    headings: list[Piece] = [(column, "dim") for column in columns]
    console.table([headings, *([row[column] or "" for column in columns] for row in rows)])
