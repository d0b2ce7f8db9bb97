"""What every report says of the agent's model calls."""

from collections import Counter

from evalgate.common.text import count, listing
from evalgate.record.run import CaseResult, Run
from evalgate.record.traffic import CaseTraffic, Difference, RequestChange
from evalgate.reports.wording import dollars

CHANGES_SHOWN = 5


def changes(run: Run) -> list[RequestChange]:
    """An id that may vary by itself is no change, unless one of its cases missed."""
    missed = {case.name for case in run.cases if case.status != "pass"}
    found = run.traffic.changes if run.traffic else []
    return [each for each in found if not _is_noise(each.difference) or not missed.isdisjoint(each.cases)]


def _is_noise(difference: Difference) -> bool:
    return bool(difference.volatile) and "date" not in difference.varies


def change_heading(run: Run, change: RequestChange) -> str:
    """With the names of its cases if they are few, unless they are just those that block."""
    blocked = {case.name for case in run.cases if case.blocking}
    if blocked == set(change.cases):
        cases = count(len(blocked), "case")
        which = "the blocked case" if len(blocked) == 1 else f"all {len(blocked):,} blocked cases"
        return f"{change.summary.removesuffix(cases)}{which}"
    if blocked and blocked.isdisjoint(change.cases):
        return change.summary + (", which does not block" if len(change.cases) == 1 else ", none of which blocks")
    return change.summary + (f": {listing(change.cases)}" if len(change.cases) <= 3 else "")


def first_difference(case: CaseResult) -> str | None:
    first = next(iter(case.traffic.differences), None) if case.traffic else None
    return first.summary[0].lower() + first.summary[1:] if first else None


def varying_note(run: Run, change: RequestChange) -> str | None:
    if not (varies := change.difference.varies):
        return None
    advice = f" {change.difference.remedy}" if run.traffic and run.traffic.mode == "replay" else ""
    return f"It differs only in {varies}.{advice}"


def traffic_notes(run: Run) -> list[str]:
    """Whole sentences: what was replayed, spent and saved, and what was taken from the wire."""
    if not run.traffic:
        return []
    cases = [case.traffic for case in run.cases if case.traffic]
    notes = [_replay_note(run)] if run.traffic.mode == "replay" and run.baseline else []
    notes += _service_notes(cases) if notes else []
    shown = set(map(id, changes(run)))
    for change in (each for each in run.traffic.changes if id(each) not in shown and run.traffic.mode == "replay"):
        difference = change.difference
        notes.append(f"Replay ended at {difference.varies} in {count(len(change.cases), 'case')}. {difference.remedy}")
    if not run.traffic.changes and any(each.compared for each in cases) and not any(map(_stopped_short, run.cases)):
        notes.append("No change was found in the requests to the model.")
    # This is news while a suite is being set up, and not on every pull request.
    if not run.baseline and (filled := Counter(what for each in cases for what in each.filled)):
        parts = [f"{what} in {count(number, 'case')}" for what, number in filled.items()]
        notes.append(f"Read from the agent's model calls: {listing(parts)}.")
    if unseen := [case for case in run.cases if case.traffic and case.traffic.unseen]:
        why = unseen[0].traffic and unseen[0].traffic.unseen
        notes.append(f"The model calls of {count(len(unseen), 'case')} were neither used nor recorded: {why}.")
    return notes


def _stopped_short(case: CaseResult) -> bool:
    """Whether it may have gone wrong before it made the requests that would show a change."""
    return bool(case.error or (case.blocking and case.traffic and not case.traffic.compared))


def _replay_note(run: Run) -> str:
    cases = [case.traffic for case in run.cases if case.traffic]
    replayed, continued = sum(each.replayed for each in cases), sum(each.continued for each in cases)
    calls = sum(each.replayed_calls for each in cases)
    if not (replayed or continued or calls):
        return "No model call was replayed."
    note = f"Replayed {replayed:,} of {count(sum(case.trials for case in run.cases), 'trial')}"
    if continued:
        note += f", and {continued:,} more in part"
    note += f". Spent {_total([each.cost_usd for each in (run.agent_spend, run.judge_spend, run.user_spend)])}"
    return f"{note}; saved {_total([each.saved_usd for each in cases])} ({count(calls, 'model call')})."


def _service_notes(cases: list[CaseTraffic]) -> list[str]:
    replayed, notes = sum(each.replayed_service_calls for each in cases), []
    if calls := replayed + sum(each.live_service_calls for each in cases):
        notes.append(f"Replayed {replayed:,} of {count(calls, 'call')} to services.")
    if hosts := sorted({host for each in cases for host in each.other_hosts}):
        notes.append(f"Replayed trials also called {listing(hosts)}, live; `services` can replay such calls.")
    return notes


def _total(amounts: list[float | None]) -> str:
    known = sum(amount or 0 for amount in amounts)
    if None not in amounts:
        return dollars(known) if known else "$0"
    return f"at least {dollars(known)}" if known else "an unknown amount"
