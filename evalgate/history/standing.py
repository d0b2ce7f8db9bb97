"""How a branch stands, and how one case does. The terminal, the dashboard and the API all give these answers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import fsum

from evalgate.common.text import count
from evalgate.history.blame import (
    Entry,
    blame,
    blame_case,
    commit_text,
    describe_commits,
    flakiness,
    landmark,
    passed_unjudged,
    since_text,
)
from evalgate.history.queries import History, IndexedRun, Lineage, Scope
from evalgate.history.summary import is_whole
from evalgate.record.reply import Json
from evalgate.reports.wording import dollars

RECENT_RUNS = 40
CASES_LISTED = 8


def branch_standing(history: History, lineage: Lineage) -> Json:
    """How the branch stands, going by its last whole run, or by its last run if none was whole."""
    recent = history.page(lineage, RECENT_RUNS)[0]
    latest = next(_whole_runs(history, lineage), recent[0])
    ancestry = replace(lineage, inherited=True)
    deciding = _whole_runs(history, ancestry) if is_whole(latest.summary) else iter([latest])
    turn = blame((run, run.summary["verdict"]) for run in deciding)
    failing = history.failing(latest)
    causes = {name: blame_case(history.case(name, ancestry)) for name in failing[:CASES_LISTED]}
    describe_commits([latest, *turn.runs, *(run for cause in causes.values() for run in cause.runs)])
    blamed, flaky = turn.as_json(), _flaky(history, recent)
    is_flaky = {flakes["case"] for flakes in flaky}
    return {
        "suite": lineage.suite,
        "branch": lineage.branch,
        "verdict": latest.summary["verdict"],
        "headline": _headline(lineage, latest.summary, blamed),
        "notes": list(_notes(latest, recent, blamed)),
        "run": landmark(latest),
        **{key: latest.summary[key] for key in ("cost_usd", "tokens", "saved_usd", "seconds", "metrics", "reasons")},
        **blamed,
        "failing": [{"case": name, "flaky": name in is_flaky, **cause.as_json()} for name, cause in causes.items()],
        "failing_cases": len(failing),
        "flakiest": flaky[:CASES_LISTED],
        "recent_runs": len(recent),
        "spending": _spending(
            history.page(Scope(suite=lineage.suite, before=lineage.before, trends=True), RECENT_RUNS)[0]
        ),
    }


def case_standing(history: History, name: str, scope: Scope, limit: int) -> Json:
    """How a case stands on the branch asked for, or else the base branch, or else the branch that ran it last."""
    last = history.last_run_of(name, scope)
    scope = replace(scope, suite=last.summary["suite"])
    lineage = history.lineage(scope)
    if lineage is None or not any(history.case(name, lineage)):
        lineage = history.lineage_of(last, scope.before)
    entries = list(history.case(name, replace(lineage, inherited=True)))
    latest, result = next((entry for entry in entries if not passed_unjudged(*entry)), entries[0])
    turn, listed = blame_case(entries), list(islice(history.case(name, scope), limit))
    describe_commits([latest, *turn.runs, *(run for run, _ in listed)])
    return {
        "case": name,
        "suite": lineage.suite,
        "branch": lineage.branch,
        "status": result.status,
        "run": landmark(latest),
        **turn.as_json(),
        **flakiness(entries),
        "runs": [
            landmark(run) | {key: getattr(each, key) for key in ("status", "outcomes", "change", "message")}
            for run, each in listed
        ],
    }


def case_headline(case: Json) -> str:
    where = f" on {case['branch']}" if case["branch"] else ""
    if case["first_bad"]:
        return f"Failing{where} {since_text(case['first_bad'])}" if case["last_good"] else f"Has never passed{where}"
    return f"Passing{where}" if case["status"] == "pass" else f"Its last run{where} decided nothing"


def spending_text(spending: Json) -> str | None:
    if not (spending["cost_usd"] or spending["saved_usd"]):
        return None
    spent = f"{'at least ' if spending['incomplete'] else ''}{dollars(spending['cost_usd'])}"
    saved = f", and replay saved {dollars(spending['saved_usd'])}" if spending["saved_usd"] else ""
    return f"{spent} in the last {count(spending['runs'], 'run')} of every branch{saved}"


def _whole_runs(history: History, lineage: Lineage) -> Iterator[IndexedRun]:
    return (run for run in history.runs(lineage) if is_whole(run.summary))


def _headline(lineage: Lineage, latest: Json, blamed: Json) -> str:
    name, verb = lineage.branch or lineage.suite, "was" if lineage.before else "is"
    if latest["verdict"] == "error":
        state = "could not be checked"
    elif latest["verdict"] == "fail":
        state = f"{verb} red, {since_text(blamed['first_bad'])}" if blamed["last_good"] else f"{verb} red"
    else:
        state = f"{verb} green with uncommitted edits" if latest["edited"] else f"{verb} green"
    part = "" if is_whole(latest) else " on part of the suite"
    as_of = f", as of {(latest['conditions']['commit'] or '')[:7] or latest['id']}" if lineage.before else ""
    return f"{name} {state}{part}{as_of}"


def _notes(latest: IndexedRun, recent: Sequence[IndexedRun], blamed: Json) -> Iterator[str]:
    """What the headline alone would hide."""
    verdict = latest.summary["verdict"]
    if verdict == "error" and blamed["first_bad"]:
        yield f"Before that it was red, {since_text(blamed['first_bad'])}."
    elif verdict == "error" and blamed["last_good"]:
        yield f"Before that it was green, at {commit_text(blamed['last_good']) or blamed['last_good']['id']}."
    if verdict != "pass":
        return
    committed = next((run for run in recent if is_whole(run.summary) and not run.summary["edited"]), None)
    if committed and committed.summary["verdict"] == "fail":
        yield f"Without those edits it was red, at {commit_text(landmark(committed))}."
    later = [run for run in recent if run.summary["started"] > latest.summary["started"] and not is_whole(run.summary)]
    if failed := sum(run.summary["verdict"] == "fail" for run in later):
        yield f"Since then, {count(failed, 'run')} of part of the suite failed."


def _flaky(history: History, runs: Sequence[IndexedRun]) -> list[Json]:
    """The flakiest first."""
    suspects, entries = history.with_missed_trials(runs), defaultdict[str, list[Entry]](list)
    for run in runs:
        for name, result in history.results_of(run, suspects).items():
            entries[name].append((run, result))
    flaky = [flakes for name, each in entries.items() if (flakes := {"case": name, **flakiness(each)})["flake_rate"]]
    return sorted(flaky, key=lambda flakes: (-flakes["flake_rate"], flakes["case"]))


def _spending(runs: Sequence[IndexedRun]) -> Json:
    """What the runs cost and saved. Pass those of every branch, since only pull requests replay."""
    costs = [spend["cost_usd"] for run in runs for spend in run.summary["spend"].values()]
    return {
        "runs": len(runs),
        "cost_usd": fsum(filter(None, costs)),
        "incomplete": any(run.summary["cost_usd"] is None for run in runs),
        "saved_usd": fsum(run.summary["saved_usd"] or 0 for run in runs),
    }
