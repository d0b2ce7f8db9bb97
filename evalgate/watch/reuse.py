"""Which of a run's planned trials take the baseline's replies."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evalgate.agents.base import Request
from evalgate.common.errors import CallError
from evalgate.common.text import count, listing
from evalgate.record.journal import TrialId
from evalgate.record.reply import Turn
from evalgate.record.run import CaseResult, Notice, Run
from evalgate.record.stored_run import StoredRun
from evalgate.record.trial import Trial, reaches
from evalgate.suite.cases import Case, Input
from evalgate.suite.config import Config
from evalgate.trial.baseline_trials import BaselineTrials
from evalgate.trial.ledger import Ledger
from evalgate.trial.players import StoredPlayer
from evalgate.trial.runner import TrialRunner
from evalgate.trial.wire import untapped
from evalgate.workers import Session


@dataclass
class Reuse:
    baseline: Run
    stored: BaselineTrials
    trials: set[TrialId] = field(default_factory=set)
    is_total: bool = True  # no planned trial is left for the agent
    has_every_verdict: bool = False  # nor is any question left for the judge

    async def respond(self, _given: Input | None, request: Request, _session: Session, _timeout: float) -> Turn:
        trial, turn = self.stored.of(TrialId(request.case, request.trial)), len(request.messages) // 2
        if trial is None or turn >= len(trial.turns):
            raise CallError("the baseline's conversation ended before this reply; run the case with --live")
        return trial.turns[turn]

    def choosing(self, live: TrialRunner) -> Callable[[Ledger], TrialRunner]:
        """Gives each trial its runner: the live one, or one that checks the baseline's replies in the same way."""
        player = StoredPlayer(self.stored.of)
        reusing = replace(
            live,
            respond=self.respond,
            player_for=lambda case: player,
            live=False,
            reuses=True,
            retries=0,
            wire=untapped,
        )

        def runner_for(ledger: Ledger) -> TrialRunner:
            began_live = any(payment.role == "agent" for payment in ledger.payments)  # in the run that this resumes
            return reusing if ledger.identity in self.trials and (self.is_total or not began_live) else live

        return runner_for

    def trials_of(self, case: CaseResult) -> int:
        return sum(TrialId(case.name, number + 1) in self.trials for number in range(case.trials))

    def restart_histories(self, cases: Sequence[CaseResult]) -> None:
        """Drop the history of each reused case that scores lower than it did in the baseline.

        The replies are the same, so the cause is a new or changed check and not noise. The case then counts as an
        edited one, whose misses no history excuses.
        """
        before = {case.name: case for case in self.baseline.cases}
        for case in cases:
            if case.reused == case.trials and _scores_lower(case, before[case.baseline_name or ""]):
                case.baseline = None


def _scores_lower(now: CaseResult, then: CaseResult) -> bool:
    """Whether any check does worse. With fewer trials a mean can be lower by chance, so then only a new miss counts."""
    earlier = dict(zip(then.check_fingerprints, then.checks, strict=False))
    for fingerprint, check in zip(now.check_fingerprints, now.checks, strict=False):
        if check.soft or check.score is None:
            continue
        if (was := earlier.get(fingerprint)) is None or was.score is None:
            if not reaches(check.score, 1):
                return True
        elif (check.missed and not was.missed) or (now.trials == then.trials and not reaches(check.score, was.score)):
            return True
    return False


def plan_reuse(
    run: Run, baseline: StoredRun, config: Config, cases: Mapping[str, Case], results: Sequence[CaseResult]
) -> Reuse | None:
    """Choose the trials to reuse, or return None if there are none. The run gets a notice of each obstacle."""
    if obstacle := _agent_obstacle(run, baseline.run):
        run.warnings.append(Notice(message=f"No reply was reused: {obstacle}."))
        return None
    same_checks = run.conditions.suite_digest == baseline.run.conditions.suite_digest
    reuse = Reuse(baseline.run, BaselineTrials(baseline, results))
    reuse.has_every_verdict = same_checks and not baseline.run.policy.no_judge
    before = {case.name: case for case in baseline.run.cases}
    obstacles: dict[str, dict[str, None]] = {}
    for result in results:
        case, earlier = cases[result.name], before.get(result.baseline_name or "")
        of_the_case = _case_obstacle(case, result, earlier, config)
        for identity in (TrialId(result.name, number) for number in range(1, result.trials + 1)):
            trial = None if of_the_case else reuse.stored.of(identity)
            if obstacle := of_the_case or _trial_obstacle(trial, identity, earlier, same_checks=same_checks):
                obstacles.setdefault(obstacle, {})[result.name] = None
            else:
                reuse.trials.add(identity)
                reuse.has_every_verdict &= bool(trial and trial.status != "error")
    reuse.is_total = not obstacles
    reuse.has_every_verdict &= reuse.is_total
    for obstacle, names in obstacles.items():
        message = f"No reply was reused for {count(len(names), 'case')} where {obstacle}: {listing(list(names))}."
        run.warnings.append(Notice(message=message))
    return reuse if reuse.trials else None


def _agent_obstacle(run: Run, baseline: Run) -> str | None:
    now, before = run.conditions.watched, baseline.conditions.watched
    if not before:
        return "the baseline was made without `watch`"
    if baseline.uncleared:  # or its misses would be excused as old ones
        return "the baseline was not cleared against its own baseline"
    changed = [part for part in now | before if now.get(part) != before.get(part)]
    return f"since the baseline, there is a change in {listing(changed)}" if changed else None


def _case_obstacle(case: Case, result: CaseResult, earlier: CaseResult | None, config: Config) -> str | None:
    if earlier is None:
        return "the baseline has no reply to this input"
    if earlier.setup != result.setup:
        return "the fixture, the timeout or another setting of the call has changed"
    has_state = case.fixture or config.fixture or case.has_workspace
    if has_state and "worker" in case.needs:
        return "a custom check may read the workspace or the fixture"
    return None


def _trial_obstacle(
    trial: Trial | None, identity: TrialId, earlier: CaseResult | None, *, same_checks: bool
) -> str | None:
    if earlier and identity.number > earlier.trials:
        return "the baseline has fewer trials"
    if trial is None:
        return "the baseline's stored reply is missing or damaged"
    # What the agent said in an earlier try counts too, and would go unchecked.
    if trial.error or trial.unfinished or any(each.turns for each in trial.earlier):
        return "the baseline's trial met an error"
    if trial.masked:
        return "a secret was masked in the baseline's reply, so no check could see it"
    if not same_checks and any(check.skip == "stopped" for check in trial.checks):
        return "`stop` ended the baseline's conversation early"
    return None
