"""What blocks a branch now, whichever runs found it, and where the oldest of that began."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.history.blame import Blame, blame, passed_unjudged
from evalgate.history.past import Past
from evalgate.history.queries import CaseRecord, Entry, IndexedRun, Place
from evalgate.history.summary import covers, is_whole
from evalgate.record.reply import Json
from evalgate.record.trial import reaches

_OF_THE_RUN = ("limit", "weakening")  # these reasons name no case
_TOPIC = re.compile(r"^`[^`]+`(?= scored)|`limits: \{\w+")  # only the message says which metric or limit it is


@dataclass(frozen=True)
class State:
    """Each case by its newest result. A run of part of the suite leaves the rest as it was."""

    runs: list[IndexedRun]  # newest first, back to the last whole one
    misses: list[Entry]  # the cases that did not pass, or that block
    reasons: list[tuple[IndexedRun, Json]]  # those that no later run has cleared

    @property
    def run(self) -> IndexedRun:
        """The one that gives the verdict."""
        return self.reasons[0][0] if self.reasons else self.runs[0]

    @property
    def is_whole(self) -> bool:
        return is_whole(self.runs[-1].summary)


def state_of(past: Past, places: Iterable[Place], *, without_errors: bool = False) -> State | None:
    runs = _current(run for run in past.runs(places) if not (without_errors and run.summary["verdict"] == "error"))
    misses, reasons, settled = dict[str, Entry](), list[tuple[IndexedRun, Json]](), set[str | None]()
    for position, run in enumerate(runs):
        results = past.history.results(run)
        newest = [each for each in results if each.name not in settled and each.shown_status != "pass"]
        misses |= {each.name: (run, each) for each in newest}
        settled |= {name for each in results if _decides(run, each) for name in (each.name, each.former_name)}
        for reason in run.summary["reasons"] if run.summary["verdict"] != "pass" else ():
            if reason["kind"] in _OF_THE_RUN or not any(each.blocking for each in results):
                stands = not any(_weighs_again(later, run, reason) for later in runs[:position])
            else:
                stands = any(each.blocking for each in newest)
            reasons += [(run, reason)] * stands
    return State(runs, [misses[name] for name in sorted(misses)], reasons) if runs else None


def _current(newest: Iterable[IndexedRun]) -> list[IndexedRun]:
    """With no whole run to show that a case is gone, only the last run of each selection counts."""
    runs, last = list[IndexedRun](), list[IndexedRun]()
    for run in newest:
        runs.append(run)
        if is_whole(run.summary):
            return runs
        if not any(covers(later.summary, run.summary) for later in last):
            last.append(run)
    return last


def _decides(run: IndexedRun, result: CaseRecord) -> bool:
    is_excused = run.summary["excused"] and result.change == "already_failing" and not result.blocking
    return not (is_excused or passed_unjudged(run, result))


def _weighs_again(run: IndexedRun, other: IndexedRun, reason: Json) -> bool:
    """A mean over some cases says nothing of that over others, but every run compares the whole suite's files."""
    return reason["kind"] == "weakening" or covers(run.summary, other.summary)


def oldest_cause(past: Past, state: State, line: Sequence[Place]) -> Blame:
    """Each case and reason is followed back by itself, since what first turned the branch red may have been mended."""
    if not state.reasons:
        return Blame(state.run, None)
    positions = {place.number: position for position, place in enumerate(line)}
    blocking = [(run, each.name) for run, each in state.misses if each.blocking and each.shown_status == "fail"]
    causes = [_of_case(past, name, line[positions[run.number] :]) for run, name in blocking]
    for run, reason in state.reasons:
        # Any other reason is only about its cases.
        if run.summary["verdict"] == "fail" and (reason["kind"] in ("threshold", *_OF_THE_RUN) or not blocking):
            causes.append(_of_reason(past, reason, line[positions[run.number] :]))

    def age(found: Blame) -> list[int]:
        return [positions[run.number] if run else len(line) for run in (found.first_bad, found.last_good)]

    own = [found for found, may_be_borrowed in causes if not (may_be_borrowed and _came_with_a_miss(past, found))]
    oldest = max(own or (found for found, _ in causes), key=age)
    return replace(oldest, red_before=bool(oldest.last_good and oldest.last_good.summary["verdict"] == "fail"))


def _came_with_a_miss(past: Past, found: Blame) -> bool:
    """If so, that case is the cause: it is followed back too if it still blocks, and otherwise has been mended."""

    def failing(run: IndexedRun | None) -> set[str]:
        return {result.name for result in past.history.failing(run) if not result.is_tolerated_flake} if run else set()

    return found.unordered or bool(failing(found.first_bad) - failing(found.last_good))


def _of_case(past: Past, name: str, line: Sequence[Place]) -> tuple[Blame, bool]:
    """Where it began to block, and whether it was an old miss by then, which another may have made count."""
    tolerated = set[int]()

    def statuses() -> Iterator[tuple[IndexedRun, str]]:
        for place, result in past.results(name, line):
            run = past.history.numbered(place.number)
            if result is None:
                if is_whole(run.summary):
                    yield run, "pass"
            elif _decides(run, result):
                # An error keeps a run from weighing its misses.
                if result.standing == "fail" and not result.blocking and run.summary["verdict"] != "error":
                    tolerated.add(run.number)
                yield run, "pass" if run.number in tolerated else result.standing

    found = blame(statuses(), past.ancestry)
    if not (found.last_good and found.last_good.number in tolerated):
        return found, False
    # That an old miss recurs in a run with an error does not show that it would have blocked there.
    return blame((each for each in statuses() if each[0].summary["verdict"] != "error"), past.ancestry), True


def _of_reason(past: Past, reason: Json, line: Sequence[Place]) -> tuple[Blame, bool]:
    """Where it began to be given, and whether the miss of a case can have brought it."""
    origin, (kind, topic) = past.history.numbered(line[0].number), _subject(reason)

    def statuses() -> Iterator[tuple[IndexedRun, str]]:
        clear, best = list[IndexedRun](), 0.0
        for run in past.runs(line):
            is_given = (kind, topic) in map(_subject, run.summary["reasons"]) and run.summary["verdict"] != "pass"
            if run.summary["verdict"] == "error" and not (is_given and kind in _OF_THE_RUN):
                continue
            is_alike = _weighs_again(run, origin, reason)
            if is_given and is_alike and kind == "threshold" and (metric := run.summary["metrics"].get(topic)):
                # A later run reached this threshold, so what blocks now is a higher one.
                best = max(best, metric["score"])
                is_given = not reaches(best, metric["threshold"])
            if is_given and (is_alike or not any(covers(later.summary, run.summary) for later in clear)):
                yield run, "fail"
            elif not is_given:
                clear.append(run)
                if is_alike:
                    yield run, "pass"

    return blame(statuses(), past.ancestry), kind not in _OF_THE_RUN


def _subject(reason: Json) -> tuple[str, str]:
    topic = _TOPIC.search(reason["message"]) if reason["kind"] in ("threshold", "limit") else None
    return reason["kind"], topic[0].strip("`") if topic else ""
