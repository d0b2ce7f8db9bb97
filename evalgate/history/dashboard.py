"""The dashboard's pages: the trends of a suite, the past of one case, and why a page cannot be shown."""

from dataclasses import replace
from itertools import pairwise

from evalgate.common.text import score_text
from evalgate.history.blame import changes, landmark
from evalgate.history.clone import describe_commits
from evalgate.history.flakiness import flake_text
from evalgate.history.past import Past
from evalgate.history.queries import History, IndexedRun, Scope
from evalgate.history.standing import RECENT_RUNS, branch_standing, case_headline, case_standing, spending_text
from evalgate.history.store import NO_RUNS, unread_folders_text
from evalgate.history.summary import is_whole
from evalgate.record.reply import Json
from evalgate.reports.page import page

ROWS = 200
RUNS_OF_A_CASE = 200
EVERY_BRANCH = "*"  # no branch can have this name


def trends_page(history: History, scope: Scope, search: str) -> bytes:
    past = Past.of(history, _one_branch(scope))
    if past is None:
        return problem_page("No runs to show", unread_folders_text(history) or NO_RUNS, scope)
    lineage, standing = past.lineage, branch_standing(past)
    runs, older = _columns(past, scope)
    describe_commits(runs)
    for flakes in standing["flakiest"]:
        flakes["text"] = flake_text(flakes)
    data = {
        "standing": standing,
        "warning": unread_folders_text(history),
        "spending": spending_text(standing["spending"]),
        "base": lineage.base,
        "suites": history.suites(),
        "branches": history.branches(lineage.suite),
        "older": older,
        "runs": _run_columns(runs, past),
        "grid": _grid(history, runs, search),
    }
    return b"".join(page("trends", data, served=True))


def case_grid(history: History, scope: Scope, search: str) -> Json:
    """The grid of cases for the search box on the trends page."""
    past = Past.of(history, _one_branch(scope))
    return _grid(history, _columns(past, scope)[0] if past else [], search)


def case_page(history: History, name: str, scope: Scope) -> bytes:
    case = case_standing(history, name, _one_branch(scope), RUNS_OF_A_CASE)
    return b"".join(page("case", case | {"headline": case_headline(case), "flake_text": flake_text(case)}))


def problem_page(title: str, message: str, back: Scope) -> bytes:
    data = {"title": title, "message": message, "suite": back.suite, "branch": back.branch}
    return b"".join(page("problem", data))


def _one_branch(scope: Scope) -> Scope:
    """Among the runs of every branch, the verdict is still the base branch's."""
    return replace(scope, branch=None) if scope.branch == EVERY_BRANCH else scope


def _columns(past: Past, scope: Scope) -> tuple[list[IndexedRun], str | None]:
    if scope.branch == EVERY_BRANCH:
        return past.history.page(replace(scope, suite=past.lineage.suite, branch=None), RECENT_RUNS)
    return past.page(RECENT_RUNS)


def _run_columns(runs: list[IndexedRun], past: Past) -> list[Json]:
    """Oldest first. Only the runs that decide are joined into a trend, and marked where their conditions change."""
    shown = {run.number: run for run in runs}
    own = [shown[place.number] for place in past.deciding if place.number in shown]
    marks = {run.number: changes(before.summary, run.summary) for run, before in pairwise(own)}
    in_trend = {run.number for run in own if is_whole(run.summary)}
    return [
        landmark(run)
        | {key: run.summary[key] for key in ("verdict", "seconds", "cost_usd", "tokens", "spend", "saved_usd")}
        | {
            "whole": is_whole(run.summary),
            "in_trend": run.number in in_trend,
            "has_files": run.folder is not None,
            "changes": marks.get(run.number, []),
            "passed": run.summary["counts"]["pass"],
            "cases": sum(run.summary["counts"].values()),
            "reason": next((reason["message"] for reason in run.summary["reasons"]), None),
            "metrics": [
                {"name": name, "text": score_text(metric["score"], metric["threshold"]), **metric}
                for name, metric in run.summary["metrics"].items()
                if metric["score"] is not None
            ],
        }
        for run in reversed(runs)
    ]


def _grid(history: History, runs: list[IndexedRun], search: str) -> Json:
    """A row's results are by run id, as a run may have been added since the page was drawn."""
    names = history.names(runs, search, ROWS + 1)
    rows: dict[str, Json] = {name: {} for name in sorted(names[:ROWS])}
    for run in runs:
        for name, result in history.results_of(run, names[:ROWS]).items():
            rows[name][run.summary["id"]] = [result.shown_status, result.message]
    return {"rows": [{"name": name, "results": results} for name, results in rows.items()], "more": len(names) > ROWS}
