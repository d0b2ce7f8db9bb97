"""How a branch stands, and how one case does. The terminal, the dashboard and the API all give these answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from math import fsum

from evalgate.common.text import count
from evalgate.history.ancestry import Ancestry
from evalgate.history.blame import Blame, blame, blame_case, commit_text, landmark, passed_unjudged, since_text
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
    """How the branch stands, going by the last whole run that decides, or by the last that does if none was whole."""
    history, lineage = past.history, past.lineage
    recent, latest = past.page(RECENT_RUNS)[0], _latest(past)
    flaky, line = _flaky(history, recent), _line_from(past, latest)
    turn = _turning_point(past, latest, line, {flakes["case"] for flakes in flaky})
    failing = sorted(history.failing(latest), key=lambda result: result.is_tolerated_flake)
    causes = {each.name: blame_case(past.case(each.name, line), past.ancestry) for each in failing[:CASES_LISTED]}
    is_flaky = {flakes["case"] for flakes in flaky if flakes["flaky"]}
    describe_commits([latest, *turn.runs, *(run for cause in causes.values() for run in cause.runs)])
    blamed = turn.as_json()
    return {
        "suite": lineage.suite,
        "branch": lineage.branch,
        "verdict": latest.summary["verdict"],
        "headline": _headline(lineage, latest.summary, blamed),
        "notes": [*_notes(past, latest, blamed), *_uncounted(past, latest)],
        "run": landmark(latest),
        **{key: latest.summary[key] for key in ("cost_usd", "tokens", "saved_usd", "seconds", "metrics", "reasons")},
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


def _latest(past: Past) -> IndexedRun:
    return next(_whole_runs(past, past.deciding), None) or next(past.runs(past.deciding))


def _line_from(past: Past, latest: IndexedRun) -> list[Place]:
    return past.since_the_root(past.deciding[past.deciding.index(past.ancestry.places[latest.number]) :])


def _turning_point(past: Past, latest: IndexedRun, line: list[Place], flaky: set[str]) -> Blame:
    """A run that ended in an error is bad too, if the cases that broke the branch had already failed in it."""

    def failing(run: IndexedRun | None) -> set[str]:
        return {result.name for result in past.history.failing(run) if not result.is_tolerated_flake} if run else set()

    def walk(broken: set[str]) -> Blame:
        def status(run: IndexedRun) -> str:
            verdict: str = run.summary["verdict"]
            return "fail" if verdict == "error" and broken & failing(run) else verdict

        runs = _whole_runs(past, line) if is_whole(latest.summary) else [latest]
        return blame(((run, status(run)) for run in runs), past.ancestry)

    turn = walk(set())
    if not turn.first_bad:
        return turn
    old_misses = failing(turn.last_good)
    broken = failing(turn.first_bad) - old_misses
    if turn.last_good:
        turn = walk(broken - flaky or broken)
    if not (is_whole(latest.summary) and _is_red_for_its_cases(latest.summary)):
        return turn
    # A miss that a green run put up with is no cause, unless no other turned the branch red.
    return _oldest_cause(past, line, past.history.blocking(latest) - (old_misses if broken else set()), turn)


def _is_red_for_its_cases(summary: Json) -> bool:
    return summary["verdict"] == "fail" and all(
        each["kind"] not in ("limit", "weakening") for each in summary["reasons"]
    )


def _oldest_cause(past: Past, line: list[Place], names: set[str], turn: Blame) -> Blame:
    """Where the first of these cases began to fail, since what turned the branch red may have been mended."""

    def statuses(name: str) -> Iterator[tuple[IndexedRun, str]]:
        for place, result in past.results(name, line):
            if is_whole((run := past.history.numbered(place.number)).summary):
                is_green = run.summary["verdict"] == "pass"
                yield run, result.standing if result and not is_green else "pass"

    causes: dict[int, Blame] = {}
    for name in sorted(names):
        cause = blame(statuses(name), past.ancestry)
        # With no bad run, it blocks for something other than a miss.
        if not cause.first_bad or cause.first_bad == turn.first_bad:
            return turn
        causes[cause.first_bad.number] = cause
    oldest = next((causes[place.number] for place in reversed(line) if place.number in causes), turn)
    return replace(oldest, red_before=bool(oldest.last_good and oldest.last_good.summary["verdict"] == "fail"))


def _other_suites(past: Past) -> Iterator[Json]:
    """How the same branch stands in each, so that one green suite cannot hide a red one."""
    history, lineage = past.history, past.lineage
    branch = None if lineage.is_base else lineage.branch
    for suite in history.suites():
        if suite == lineage.suite or (branch and branch not in history.branches(suite)):
            continue
        if other := Past.of(history, Scope(suite=suite, branch=branch, before=lineage.before), past.ancestry):
            latest, flaky = _latest(other), {each["case"] for each in _flaky(history, other.page(RECENT_RUNS)[0])}
            blamed = _turning_point(other, latest, _line_from(other, latest), flaky).as_json()
            headline = _headline(other.lineage, latest.summary, blamed)
            yield {"suite": suite, "verdict": latest.summary["verdict"], "headline": headline}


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


def _notes(past: Past, latest: IndexedRun, blamed: Json) -> Iterator[str]:
    """What the headline alone would hide."""
    verdict = latest.summary["verdict"]
    if verdict == "error" and blamed["first_bad"]:
        yield f"Before that it was red, {since_text(blamed['first_bad'])}."
    elif verdict == "error" and blamed["last_good"]:
        yield f"Before that it was green, at {commit_text(blamed['last_good']) or blamed['last_good']['id']}."
    if verdict != "pass":
        return
    recent = list(past.runs(past.deciding[:RECENT_RUNS]))
    committed = next((run for run in recent if is_whole(run.summary) and not run.summary["edited"]), None)
    if committed and committed.summary["verdict"] == "fail":
        yield f"Without those edits it was red, at {commit_text(landmark(committed))}."
    later = [run for run in recent if run.summary["started"] > latest.summary["started"] and not is_whole(run.summary)]
    if failed := sum(run.summary["verdict"] == "fail" for run in later):
        yield f"Since then, {count(failed, 'run')} of part of the suite failed."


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
