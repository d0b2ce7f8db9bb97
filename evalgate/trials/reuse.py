"""Decides whether a stored reply may be used in place of a call, for `watch`, `grade` and replay alike."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from evalgate.common.errors import CallError
from evalgate.common.text import count, listing
from evalgate.record.calls import SUCCEEDS, calls_of
from evalgate.record.folder import StoredRun
from evalgate.record.journal import TrialId
from evalgate.record.reply import Turn
from evalgate.record.run import CaseResult, Fingerprint, Notice, Run
from evalgate.record.stored_trials import MAX_RECORDING_AGE, StoredTrials
from evalgate.record.trial import CheckResult, Origin, Play, Ruling, Trial, reaches
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.trials.imports import changed_modules

_UNCLEARED = "the baseline was not cleared against its own baseline"  # so its misses would be excused as old ones


@dataclass(kw_only=True)
class Replies:
    """Where a run's replies come from. It is chosen once, before any call, and by default it is the agent alone."""

    stored: StoredTrials | None = None  # which has the verdicts and the played users' moves that may be replayed
    origin: Literal["reused", "graded"] = "reused"
    usable: set[TrialId] = field(default_factory=set)  # the trials that take its replies
    unusable: dict[TrialId, str] = field(default_factory=dict)  # why each of the others cannot
    cases: Mapping[str, CaseResult] = field(default_factory=dict)  # the run's own
    same_judge: set[str] = field(default_factory=set)  # the cases whose stored verdicts still hold
    has_every_verdict: bool = False

    @property
    def needs_the_agent(self) -> bool:
        return self.origin != "graded" and bool(self.unusable or not self.usable)

    def trials_of(self, case: CaseResult) -> int:
        return sum(TrialId(case.name, number + 1) in self.usable for number in range(case.trials))

    def conversation(self, case: Case, identity: TrialId) -> tuple[list[Turn], Play | None]:
        """The stored turns of a trial, as far as the case lets them go today. Raises `CallError` if there are none."""
        trial = self.stored.any_of(identity) if self.stored else None
        if trial is None or identity not in self.usable:
            raise CallError((trial and trial.error) or f"{self.unusable[identity]}; use `evalgate run`")
        if not (trial.user and case.user):
            return trial.turns, None
        moves = []
        for turns, move in enumerate(trial.user.moves, start=1 if case.user.opening else 0):
            moves.append(replace(move, replayed=True).within(turns, case.user.max_turns))
            if moves[-1].over_limit:
                return trial.turns[:turns], replace(trial.user, moves=moves)
        return trial.turns, replace(trial.user, moves=moves)

    def rulings(self, identity: TrialId) -> Sequence[Ruling]:
        if not (self.stored and identity.case in self.same_judge):
            return ()
        trial = self.stored.any_of(identity) if identity in self.usable else self.stored.of(identity)
        return trial.rulings if trial else ()

    def other_calls(self, trial: Trial) -> tuple[str, ...] | None:
        """The tools in which a replayed trial differs from the baseline's. None if it is to be weighed as a new one."""
        is_replayed = trial.traffic and trial.traffic.source == "replayed"
        if not (self.stored and is_replayed and (before := self.stored.of(TrialId(trial.case, trial.trial)))):
            return None
        now, then = calls_of(trial), calls_of(before)
        new = {*now.tools} - {*then.tools} if then.is_whole else set()
        new |= {tool + SUCCEEDS for tool in then.failed if then.is_whole and tool in {*now.tools} - {*now.failed}}
        gone = {*then.tools} - {*now.tools} if now.is_whole and not before.earlier else set()
        if self.stored.provenance(before).contested or (trial.traffic and trial.traffic.on_another_day):
            return None if new else ()  # no proof, so further trials must tell
        return tuple(sorted(new | gone))

    def weigh(self, trial: Trial) -> tuple[Origin, tuple[str, ...]]:
        """The origin of a trial that called the agent, and the demands that it proves to have regressed."""
        source = trial.traffic.source if trial.traffic else "live"
        if not (self.stored and source == "replayed" and trial.status in ("pass", "fail")):
            return source, ()
        if not (before := self.stored.of(TrialId(trial.case, trial.trial))):
            return source, ()
        case, provenance = self.cases[trial.case], self.stored.provenance(before)
        earlier = dict(zip(provenance.check_fingerprints, before.checks, strict=False))
        checks = [
            (key, now, earlier.get(key)) for key, now in zip(case.check_fingerprints, trial.checks, strict=True) if key
        ]
        if not (worse := [(key, now, was) for key, now, was in checks if _is_worse(now, was)]):
            if trial.differs_in is None:
                return source, ()
            return "improved" if any(was and _is_worse(was, now) for _, now, was in checks) else "repeated", ()
        if trial.traffic and trial.traffic.on_another_day:  # what was right then may be wrong today
            return source, ()
        return source, tuple(
            demand
            for key, now, was in worse
            if was and (was.status == "pass" or was.missed_demands) and not provenance.contested
            if not _is_down_to_chance(now, trial)
            for demand in case.demands_missed(key, now)
            if demand not in case.demands_missed(key, was)
        )

    def restart_histories(self, cases: Iterable[CaseResult]) -> None:
        """Drop the history of each reused case that scores lower than it did in the baseline.

        The replies are the same, so the cause is a new or changed check and not noise. The case then counts as an
        edited one, whose misses no history excuses.
        """
        for case in cases:
            before = self.stored.case(case.name) if self.stored and case.origin == "reused" else None
            if before and _scores_lower(case, before):
                case.baseline = None


def from_the_baseline(run: Run, baseline: StoredRun, results: Sequence[CaseResult]) -> Replies:
    """The agent's replies, and the baseline's verdicts."""
    names, planned = {case.name: case.baseline_name for case in results}, {case.name: case.trials for case in results}
    same_judge = {
        case.name
        for case in results
        if run.conditions.judge_code == baseline.run.conditions.judge_code
        if case.baseline and Fingerprint.parse(case.fingerprint).continues(Fingerprint.parse(case.baseline.fingerprint))
    }
    cases = {case.name: case for case in results}
    return Replies(stored=StoredTrials(baseline, names, planned), cases=cases, same_judge=same_judge)


def under_watch(
    run: Run, baseline: StoredRun, config: Config, cases: Mapping[str, Case], results: Sequence[CaseResult]
) -> Replies | None:
    """The baseline's replies, or None if no trial can take them. The run gets a notice of each obstacle."""
    if obstacle := _agent_obstacle(run, baseline.run):
        run.warnings.append(Notice(message=f"No reply was reused: {obstacle}."))
        return None
    replies = from_the_baseline(run, baseline, results)
    same_checks = run.conditions.suite_digest == baseline.run.conditions.suite_digest
    is_judged = same_checks and not baseline.run.policy.no_judge
    is_judged &= run.conditions.judge_code == baseline.run.conditions.judge_code
    for result in results:
        for trial in _sort_out(replies, cases[result.name], result, config, same_checks=same_checks):
            is_judged &= trial.status != "error"
    replies.has_every_verdict = is_judged and not replies.unusable
    names: dict[str, dict[str, None]] = {}
    for identity, obstacle in replies.unusable.items():
        names.setdefault(obstacle, {})[identity.case] = None
    for obstacle, its in names.items():
        message = f"No reply was reused for {count(len(its), 'case')} where {obstacle}: {listing(list(its))}."
        run.warnings.append(Notice(message=message))
    return replies if replies.usable else None


def to_grade(
    stored: StoredRun,
    config: Config,
    cases: Mapping[str, Case],
    results: Sequence[CaseResult],
    further: Iterable[TrialId],
) -> Replies:
    """A stored run's replies. A trial that cannot take them is an error."""
    trials = StoredTrials(stored, {name: name for name in cases}, {case.name: case.trials for case in results})
    replies = Replies(stored=trials, origin="graded")
    numbers: dict[str, list[int]] = {}
    for name, number in further:
        numbers.setdefault(name, []).append(number)
    for result in results:
        _sort_out(replies, cases[result.name], result, config, further=numbers.get(result.name, ()))
    return replies


def why_not_replayed(baseline: Run, run: Run) -> str | None:
    if (before := baseline.traffic) is None or before.mode != "replay":
        return "the baseline was made without `traffic: replay`"
    if baseline.may_have_regressed:
        return _UNCLEARED
    if (age := run.started - before.recorded) > MAX_RECORDING_AGE:
        return f"the baseline's recording is {age.days} days old, and one is replayed for {MAX_RECORDING_AGE.days}"
    return None


def _agent_obstacle(run: Run, baseline: Run) -> str | None:
    now, before = run.conditions.watched, baseline.conditions.watched
    if not before:
        return "the baseline was made without `watch`"
    if baseline.may_have_regressed:
        return _UNCLEARED
    if (imported := baseline.conditions.imported) is None:
        return "the baseline does not say which modules its agent imported"
    changed = [part for part in now | before if now.get(part) != before.get(part)]
    changed = changed or changed_modules(imported, Path(run.conditions.config).parent)
    return f"since the baseline, there is a change in {listing(changed)}" if changed else None


def _sort_out(
    replies: Replies,
    case: Case,
    result: CaseResult,
    config: Config,
    *,
    same_checks: bool = True,
    further: Iterable[int] = (),
) -> list[Trial]:
    """Enter each of the case's trials as usable or not, and return the stored ones that are."""
    assert replies.stored
    earlier, found = replies.stored.case(case.name), []
    of_the_case, graded = _case_obstacle(case, result, earlier, config), replies.origin == "graded"
    for number in (*range(1, result.trials + 1), *further):
        identity = TrialId(case.name, number)
        is_missing = earlier and earlier.trials < number <= result.trials
        trial = None if of_the_case or is_missing else replies.stored.any_of(identity)
        if is_missing and not of_the_case:
            replies.unusable[identity] = "the stored run has fewer trials"
        elif obstacle := of_the_case or _trial_obstacle(trial, same_checks=same_checks, graded=graded):
            replies.unusable[identity] = obstacle
        elif trial:
            replies.usable.add(identity)
            found.append(trial)
    return found


def _case_obstacle(case: Case, result: CaseResult, earlier: CaseResult | None, config: Config) -> str | None:
    if earlier is None or Fingerprint.parse(earlier.fingerprint).input != Fingerprint.parse(result.fingerprint).input:
        return "the case is new, or its input has changed"
    if result.setup and earlier.setup != result.setup:
        return "the fixture, the timeout or another setting of the call has changed"
    has_state = case.fixture or config.fixture or case.has_workspace
    if has_state and "worker" in case.needs:
        return "a custom check may read the workspace or the fixture"
    return None


def _trial_obstacle(trial: Trial | None, *, same_checks: bool, graded: bool) -> str | None:
    if trial is None:
        return "the stored reply is missing or damaged"
    if trial.error or trial.unfinished:
        return "the stored trial met an error"
    lost_points = any(result.score not in (None, 1) for each in trial.earlier for result in each.scored.values())
    if any(each.turns for each in trial.earlier) and (graded or not same_checks or lost_points):
        return "the agent also answered in an earlier try, which would go unchecked"
    if trial.masked:
        return "a secret was masked in the stored reply, so no check could see it"
    if not same_checks and any(check.skip == "stopped" for check in trial.checks):
        return "`stop` ended the stored conversation early"
    return None


def _is_worse(result: CheckResult, other: CheckResult | None) -> bool:
    if result.score is None or result.score == 1:
        return False
    if other is None or other.score is None or not reaches(result.score, other.score):
        return True
    return result.missed and bool(other.missed_demands) and not {*result.missed_demands} <= {*other.missed_demands}


def _is_down_to_chance(result: CheckResult, trial: Trial) -> bool:
    """Whether the result rests on more than the recorded answers: on the clock, or on a new verdict of the judge."""
    asked = {ruling.check for ruling in trial.rulings if not ruling.replayed}
    return result.check == "max_seconds" or result.asker in asked or (result.is_min_score and bool(asked))


def _scores_lower(now: CaseResult, then: CaseResult) -> bool:
    """Whether any check does worse. With fewer trials a mean can be lower by chance, so then only a new miss counts."""
    earlier = dict(zip(then.check_fingerprints, then.checks, strict=False))
    for fingerprint, check in zip(now.check_fingerprints, now.checks, strict=False):
        if check.soft or check.score is None:
            continue
        if (was := earlier.get(fingerprint)) is None or was.score is None:
            missed = now.demands_missed(fingerprint, check) if fingerprint else []
            if not reaches(check.score, 1) and not (missed and {*missed} <= then.check_outcomes.keys()):
                return True
        elif (check.missed and not was.missed) or (now.trials == then.trials and not reaches(check.score, was.score)):
            return True
    return False
