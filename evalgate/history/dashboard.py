"""The dashboard's pages: the trends of a suite, and the past of one case."""

from dataclasses import replace
from itertools import pairwise

from evalgate.common.text import score_text
from evalgate.history.blame import case_history, changes, flake_text, suspects_command
from evalgate.history.queries import History, Result, Scope, StoredRun
from evalgate.record.reply import Json
from evalgate.reports.page import page

COLUMNS = 40
ROWS = 200
RUNS_OF_A_CASE = 200


def trends_page(history: History, scope: Scope, search: str) -> bytes:
    """The newest runs of one suite, by default of the suite that ran last."""
    newest, _ = history.page(scope, 1)
    scope = replace(scope, suite=newest[0].summary["suite"]) if newest else scope
    runs, older = history.page(scope, COLUMNS)
    names = history.names(runs, search, ROWS + 1)
    runs.reverse()
    columns = [history.results_of(run, names[:ROWS]) for run in runs]
    rows = {name: [column.get(name) for column in columns] for name in sorted(names[:ROWS])}
    data = {
        "scope": scope,
        "search": search,
        "suites": history.suites(),
        "branches": history.branches(scope.suite) if scope.suite else [],
        "older": older,
        "runs": [_column(before, run) for before, run in pairwise([*runs[:1], *runs])],
        "rows": [_row(name, results) for name, results in rows.items()],
        "more_rows": len(names) > ROWS,
    }
    return b"".join(page(["runs", "trends"], data))


def case_page(history: History, name: str, scope: Scope) -> bytes:
    entries = history.case(name, scope)
    case = case_history(entries, RUNS_OF_A_CASE)
    for shown, (run, _) in zip(case["runs"], entries, strict=False):
        shown["has_files"] = run.has_files
    return b"".join(page(["runs", "case"], case | {"flake_text": flake_text(case), "command": suspects_command(case)}))


def _column(before: StoredRun, run: StoredRun) -> Json:
    texts = {
        name: score_text(metric["score"], metric["threshold"])
        for name, metric in run.summary["metrics"].items()
        if metric["score"] is not None
    }
    marks = changes(before.summary, run.summary)
    return run.summary | run.summary["conditions"] | {"has_files": run.has_files, "changes": marks, "scores": texts}


def _row(name: str, results: list[Result | None]) -> Json:
    return {"name": name, "cells": [result and [result.status, result.message] for result in results]}
