"""From the selected cases to the plans that the scheduler works through."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from evalgate.checks.base import Check
from evalgate.common.errors import Problem, UsageError
from evalgate.common.text import checksum
from evalgate.record.run import CaseHistory, CaseResult, Fingerprint, Quarantine
from evalgate.record.trial import MIN_SCORE
from evalgate.regression.matching import CaseKey, match_cases
from evalgate.scoring.results import unscored
from evalgate.suite.cases import Case
from evalgate.suite.loader import Suite
from evalgate.suite.source import digest
from evalgate.trials.rounds import Plan


def is_judged(case: Case) -> bool:
    return "judge" in case.needs


def require_a_real_check(cases: Iterable[Case], *, no_judge: bool) -> None:
    """Refuse a run that could not fail, or that would skip a gate."""
    counts = False
    problems = []
    for case in cases:
        if counts and not no_judge:
            break
        for _, check in case.checks:
            left_out = no_judge and "judge" in check.needs
            counts = counts or not (left_out or check.modifiers.soft or check.implicit or case.quarantine)
            if left_out and (what := _gate_that_needs(check, case)):
                message = f"--no-judge would leave out {what} of `{case.name}`; run the judge, or select other cases"
                problems.append(Problem(message, check.where))
    if problems:
        raise UsageError(problems)
    if not counts:
        raise UsageError("nothing could fail: every selected check is soft, quarantined or left out by --no-judge")


def _gate_that_needs(check: Check, case: Case) -> str | None:
    if case.gates(check):
        return "a `gate`"
    return "part of the `min_score`" if case.min_score and not check.modifiers.soft else None


def make_plans(
    suite: Suite, cases: Iterable[Case], *, trials: int | None, recorded: Mapping[str, int] | None
) -> list[Plan]:
    positions = {case.name: position for position, case in enumerate(suite.cases)}
    judge = digest(suite.config.judge.identity(suite.config.judge_model))
    user, player = digest([judge, suite.config.user_identity]), digest(suite.config.user_identity)
    plans = []
    for case in cases:
        key = CaseKey.of(case)
        planned = max(trials or case.trials or suite.config.trials, recorded.get(case.name, 0) if recorded else 0)
        model = user if case.has_model_as_user else judge if is_judged(case) else None
        result = CaseResult(
            name=case.name,
            status="error",
            trials=planned,
            passed=0,
            checks=[],
            file=case.where.file,
            line=case.where.line,
            position=positions[case.name],
            tags=case.tags or [],
            description=case.description,
            quarantine=Quarantine(**vars(case.quarantine)) if case.quarantine else None,
            fingerprint=str(Fingerprint(key.input, model)) if model else key.input,
            player=player if case.has_model_as_user else "",
            can_rerun=recorded is None and not case.quarantine,
            demands=sorted(key.demands),
            check_fingerprints=_check_fingerprints(case),
            listed_demands=dict(_listed_demands(case)),
        )
        plans.append(Plan(result, case.serial))
    return plans


def _check_fingerprints(case: Case) -> list[str | None]:
    fingerprints = [
        None if check.modifiers.soft else _fingerprint(turn, check, check.value) for turn, check in case.checks
    ]
    return fingerprints if case.min_score is None else [*fingerprints, f"{MIN_SCORE} {case.min_score}"]


def _listed_demands(case: Case) -> Iterator[tuple[str, dict[str, str]]]:
    """An item has the fingerprint of a check that lists it alone, so it keeps its history as the list changes."""
    for turn, check in case.checks:
        if len(check.demands) > 1 and not check.modifiers.soft:
            items = {checksum(ascii(item)): _fingerprint(turn, check, [item]) for item in check.demands}
            yield _fingerprint(turn, check, check.value), items


def _fingerprint(turn: int | None, check: Check, value: object) -> str:
    """A checksum of all that decides whether a check passes. Its history restarts when this changes."""
    how = f"{check.at_least!a}, {[getattr(check.modifiers, name) for name in sorted(check.special_modifiers)]!a}"
    return checksum(f"('{check.key}', {turn}, {value!a}, {how})")


def match_history(history: Mapping[str, CaseHistory], suite: Suite, plans: Sequence[Plan]) -> dict[str, str]:
    """Give each plan its case's history, and return what the history calls the suite's other cases."""
    keys = {case.name: CaseKey.of(case) for case in suite.cases}
    earlier = (
        CaseKey(name, Fingerprint.parse(each.fingerprint).input, frozenset(each.demands))
        for name, each in history.items()
    )
    matches = match_cases(earlier, keys.values())
    past = {name: history[old.name] for name, old in matches.items() if old.input == keys[name].input}
    cases = {case.name: case for case in suite.cases}
    for result in (plan.result for plan in plans):
        if each := past.pop(result.name, None):
            result.baseline_name = matches[result.name].name
            if Fingerprint.parse(result.fingerprint).continues(Fingerprint.parse(each.fingerprint)):
                result.baseline = each
            elif each.player == result.player:  # another player has other conversations
                result.baseline = _without_the_judge(each, cases[result.name], result)
    return {name: matches[name].name for name in past}


def _without_the_judge(past: CaseHistory, case: Case, result: CaseResult) -> CaseHistory:
    """What still holds under a new judge: the histories of the other checks."""
    checks = {key: past.of_demand(key, key)[0] for key in past.checks}
    judged = {
        fingerprint: check.metric
        for fingerprint, (_, check) in zip(result.check_fingerprints, case.checks, strict=False)
        if fingerprint and "judge" in check.needs
    }
    restarted = [*judged, *(key for key in checks if key.startswith(MIN_SCORE))]
    return replace(
        past,
        outcomes="",
        broken=False,
        checks={**checks, **dict.fromkeys(restarted, "")},
        broken_checks=[key for key in past.broken_checks if key not in restarted],
        scores={metric: row for metric, row in past.scores.items() if metric not in judged.values()},
        means={metric: each for metric, each in past.means.items() if metric not in judged.values()},
    )


def results(plans: Sequence[Plan], cases: Mapping[str, Case], *, no_judge: bool) -> list[CaseResult]:
    """Each case's result. A stopped run still lists the checks of the cases that it never reached."""
    for plan in plans:
        plan.fold()
        plan.result.checks = plan.result.checks or unscored(cases[plan.result.name], no_judge=no_judge)
    return [plan.result for plan in plans]
