"""How a branch stands, and how one case does. The terminal, the dashboard and the API all give these answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from math import fsum

from evalgate.common.text import count
from evalgate.history.ancestry import Ancestry
from evalgate.history.blame import Blame, blame_case, commit_text, landmark, passed_unjudged, since_text
from evalgate.history.causes import State, oldest_cause, state_of
from evalgate.history.clone import describe_commits
from evalgate.history.flakiness import flakiness
from evalgate.history.past import Past
from evalgate.history.queries import Entry, History, IndexedRun, Lineage, Place, Scope
from evalgate.history.summary import is_whole
from evalgate.record.reply import Json
from evalgate.reports.wording import dollars

RECENT_RUNS = 40
CASES_LISTED = 8


def branch_standing(past: Past) -> Json:
    history, lineage = past.history, past.lineage
    recent, line = past.page(RECENT_RUNS)[0], past.since_the_root(past.deciding)
    (state, turn), flaky = _verdict(past, line), _flaky(history, recent)
    latest, numbers = state.run, [place.number for place in line]
    failing = sorted(
        ((run, result) for run, result in state.misses if result.shown_status == "fail"),
        key=lambda entry: entry[1].is_tolerated_flake,
    )
    causes = {
        result.name: blame_case(past.case(result.name, line[numbers.index(run.number) :]), past.ancestry)
        for run, result in failing[:CASES_LISTED]
    }
    is_flaky = {flakes["case"] for flakes in flaky if flakes["flaky"]}
    describe_commits([latest, *turn.runs, *(run for cause in causes.values() for run in cause.runs)])
    blamed = turn.as_json()
    return {
        "suite": lineage.suite,
        "branch": lineage.branch,
        "verdict": latest.summary["verdict"],
        "headline": _headline(lineage, state, blamed),
        "notes": [*_notes(past, state, blamed), *_uncounted(past, state.runs[0])],
        "run": landmark(latest),
        **{key: latest.summary[key] for key in ("cost_usd", "tokens", "saved_usd", "seconds", "metrics")},
        "reasons": [reason for _, reason in state.reasons],
        **blamed,
        "failing": [{"case": name, "flaky": name in is_flaky, **cause.as_json()} for name, cause in causes.items()],
        "failing_cases": len(failing),
        "flakiest": flaky[:CASES_LISTED],
        "recent_runs": len(recent),
        "spending": _spending(history.runs(Scope(suite=lineage.suite, before=lineage.before))),
        "other_suites": list(_other_suites(past)),
    }


def case_standing(history: History, name: str, scope: Scope, limit: int) -> Json:
    """How a case stands on the branch asked for, or else the base branch, or else the branch that ran it last."""
    last, ancestry = history.last_run_of(name, scope), Ancestry(history.places())
    scope = replace(scope, suite=last.summary["suite"])
    past = Past.of(history, scope, ancestry)
    if past is None or not any(past.case(name, past.own)):
        past = Past(history, history.lineage_of(last, scope.before), ancestry)
    if not any(past.case(name, past.own)):  # it ran before `before` only by the clock
        past = Past(history, history.lineage_of(last, None), ancestry)
    own = past.deciding if any(past.case(name, past.deciding)) else past.own
    entries = list(past.case(name, past.since_the_root(own)))
    latest, result = next((entry for entry in entries if not passed_unjudged(*entry)), entries[0])
    # Only a run that decides can show that the case is gone.
    later = takewhile(lambda place: place.number != entries[0][0].number, own if own is past.deciding else [])
    turn, listed = blame_case(entries, ancestry), list(islice(history.case(name, scope), limit))
    describe_commits([latest, *turn.runs, *(run for run, _ in listed)])
    return {
        "case": name,
        "suite": past.lineage.suite,
        "branch": past.lineage.branch,
        "status": "removed" if any(_whole_runs(past, later)) else result.standing,
        "tolerated": result.is_tolerated_flake,
        "run": landmark(latest),
        **turn.as_json(),
        **flakiness(past.case(name, past.since_the_root(past.own))),
        "runs": [
            landmark(run)
            | {"status": each.shown_status, "outcomes": each.outcomes, "change": each.change, "message": each.message}
            for run, each in listed
        ],
    }


def case_headline(case: Json) -> str:
    where = f" on {case['branch']}" if case["branch"] else ""
    if case["status"] == "removed":
        return f"Removed from the suite{where}"
    if case["tolerated"]:
        return f"Flaky{where}, and not blocking"
    if case["first_bad"]:
        since = f" {since_text(case['first_bad'])}" if case["last_good"] else ", with no earlier pass known"
        return f"Failing{where}{since}"
    decided = {"pass": f"Passing{where}", "fail": f"Failing{where}"}
    return decided.get(case["status"], f"Its last run{where} decided nothing")


def spending_text(spending: Json) -> str | None:
    if not (spending["cost_usd"] or spending["saved_usd"]):
        return None
    spent = f"{'at least ' if spending['incomplete'] else ''}{dollars(spending['cost_usd'])}"
    saved = f", and replay saved {dollars(spending['saved_usd'])}" if spending["saved_usd"] else ""
    return f"{spent} in the last {count(spending['runs'], 'run')} of every branch{saved}"


def _whole_runs(past: Past, places: Iterable[Place]) -> Iterator[IndexedRun]:
    return (run for run in past.runs(places) if is_whole(run.summary))


def _verdict(past: Past, line: list[Place]) -> tuple[State, Blame]:
    """An error is no one's fault, so the blame is that of how the branch stood before it."""
    state = state_of(past, past.deciding)
    assert state, "a past has a run"
    known = state_of(past, line, without_errors=True) if state.run.summary["verdict"] == "error" else state
    return state, oldest_cause(past, known, line) if known else Blame(None, None)


def _other_suites(past: Past) -> Iterator[Json]:
    """How the same branch stands in each, so that one green suite cannot hide a red one."""
    history, lineage = past.history, past.lineage
    branch = None if lineage.is_base else lineage.branch
    others = [
        other
        for suite in history.suites()
        if suite != lineage.suite and (not branch or branch in history.branches(suite))
        if (other := Past.of(history, Scope(suite=suite, branch=branch, before=lineage.before), past.ancestry))
    ]
    for other in others:
        if not any(_was_renamed(other, each) for each in (past, *others)):
            state, turn = _verdict(other, other.since_the_root(other.deciding))
            headline = _headline(other.lineage, state, turn.as_json())
            yield {"suite": other.lineage.suite, "verdict": state.run.summary["verdict"], "headline": headline}


def _was_renamed(old: Past, new: Past) -> bool:
    """Its config and cases went on under the other name, and the two never ran side by side."""
    last, first = old.deciding[0], new.deciding[-1]
    if old.lineage.branch != new.lineage.branch or first.started <= last.started or first.commit == last.commit != "":
        return False
    runs = list(old.runs([last, first]))
    before, after = (run.summary["conditions"]["config"] for run in runs)
    cases, kept = ({each.name for each in old.history.results(run)} for run in runs)
    return before is not None and before == after and bool(cases & kept)


def _headline(lineage: Lineage, state: State, blamed: Json) -> str:
    name, verb = lineage.branch or lineage.suite, "was" if lineage.before else "is"
    verdict, newest = state.run.summary["verdict"], state.runs[0].summary
    if verdict == "error":
        how = "could not be checked"
    elif verdict == "fail":
        how = f"{verb} red"
    else:
        how = f"{verb} green with uncommitted edits" if _has_edits(state) else f"{verb} green"
    part = "" if state.is_whole else " on part of the suite"
    since = f", {since_text(blamed['first_bad'])}" if verdict == "fail" and blamed["last_good"] else ""
    as_of = f", as of {(newest['conditions']['commit'] or '')[:7] or newest['id']}" if lineage.before else ""
    return f"{name} {how}{part}{since}{as_of}"


def _has_edits(state: State) -> bool:
    return any(run.summary["edited"] for run in state.runs)


def _notes(past: Past, state: State, blamed: Json) -> Iterator[str]:
    """What the headline alone would hide."""
    verdict = state.run.summary["verdict"]
    if verdict == "error" and blamed["first_bad"]:
        yield f"Before that it was red, {since_text(blamed['first_bad'])}."
    elif verdict == "error" and blamed["last_good"]:
        yield f"Before that it was green, at {commit_text(blamed['last_good']) or blamed['last_good']['id']}."
    elif verdict == "pass" and _has_edits(state):
        committed = state_of(past, (place for place in past.deciding[:RECENT_RUNS] if not place.edited))
        if committed and committed.run.summary["verdict"] == "fail":
            yield f"Without those edits it was red, at {commit_text(landmark(committed.run))}."
    if state.is_whole and (later := len(state.runs) - 1):
        whole = landmark(state.runs[-1])
        where = commit_text(whole) or whole["id"]
        yield f"The whole suite last ran at {where}. This also counts {count(later, 'later run')} of part of it."


def _uncounted(past: Past, latest: IndexedRun) -> Iterator[str]:
    """Whoever has just made a run would otherwise wonder why it changed nothing."""
    deciding = {place.number for place in past.deciding}
    if later := sum(place.started > latest.summary["started"] and place.number not in deciding for place in past.own):
        rule = "finished `--base` runs of committed code" if past.lineage.is_base else "finished runs"
        yield f"This leaves out {count(later, 'later run')}: only {rule} count."


def _flaky(history: History, runs: Sequence[IndexedRun]) -> list[Json]:
    """The flakiest first."""
    suspects, entries = history.with_missed_trials(runs), defaultdict[str, list[Entry]](list)
    for run in runs:
        for name, result in history.results_of(run, suspects).items():
            entries[name].append((run, result))
    flaky = [flakes for name, each in entries.items() if (flakes := {"case": name, **flakiness(each)})["flake_rate"]]
    return sorted(flaky, key=lambda flakes: (-flakes["flake_rate"], flakes["case"]))


def _spending(newest: Iterable[IndexedRun]) -> Json:
    """What the recent runs of every branch and kind cost and saved. A shard's cost is in the run that merged it."""
    runs = list(islice((run for run in newest if run.summary["kind"] != "shard"), RECENT_RUNS))
    costs = [
        spend["cost_usd"]
        for run in runs
        for role, spend in run.summary["spend"].items()
        if run.summary["kind"] != "grade" or role == "judge"  # the replies that it grades were paid for before
    ]
    return {
        "runs": len(runs),
        "cost_usd": fsum(filter(None, costs)),
        "incomplete": any(run.summary["cost_usd"] is None for run in runs),
        "saved_usd": fsum(run.summary["saved_usd"] or 0 for run in runs),
    }
