"""Thresholds that would often block an unchanged agent, and what would not."""

import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import floor, prod, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

from evalgate.common.text import count, listing
from evalgate.record.run import CaseHistory, CaseResult, Notice, Run, Threshold
from evalgate.record.trial import CheckResult, by_metric, reaches
from evalgate.regression.evidence import ENOUGH, Evidence

OFTEN = 0.05  # the share of runs blocked by chance that is worth a notice
RARELY = 0.01  # what a suggested value aims for
_DRAWS = 1000
_MANY = 100  # with more noisy cases than this, their total follows a bell curve


class _Sample(NamedTuple):
    """One case's past scores in one metric."""

    scores: list[float]
    history: CaseHistory
    trials: int  # planned in each run


def advise(run: Run) -> list[Notice]:
    """Warn of thresholds and gates that would often block by chance. Call it after `assess`.

    A pull request's own trials are left out, because a real fault in it would be mistaken for noise.
    """
    known = [
        (case, history)
        for case in run.cases
        if (history := case.history if run.policy.base else case.baseline) and history.outcomes and not case.quarantine
    ]
    gates = [(case, check, past) for case, history in known for check, past in _gates_that_missed(case, history)]
    notices = [_flaky_gates(flaky)] if (flaky := [gate for gate in gates if "1" in gate[2]]) else []
    if run.policy.block_on == "regression" or not any(history.scores for _, history in known):
        return notices

    samples: dict[str, list[_Sample]] = defaultdict(list)
    guarding: set[str] = set()
    # No threshold would help where a gate blocks anyway, and a lower one would only hide a broken case.
    past_help = {
        each for case, check, _ in gates for each in (by_metric(case.checks) if check.is_min_score else [check.metric])
    }
    for case, history in known:
        for metric, checks in by_metric(case.checks).items():
            samples[metric].append(_Sample(history.scores.get(metric, [1.0]), history, case.trials))
            if history.broken or history.broken_checks or case.change == "regressed":
                past_help.add(metric)
            if any(check.guardrail for check in checks):
                guarding.add(metric)
    for metric in sorted(samples.keys() - past_help):
        if notice := _advice(metric, samples[metric], run.policy.thresholds.get(metric), guards=metric in guarding):
            notices.append(notice)
    return notices


def _gates_that_missed(case: CaseResult, history: CaseHistory) -> Iterator[tuple[CheckResult, str]]:
    """The case's gates that missed in its history, each with its past outcomes."""
    if any(check.gate for check in case.checks):
        for check, track in Evidence.of(replace(case, baseline=history)).by_demand():
            if check.gate and track and "0" in track.before:
                yield check, track.before


def _flaky_gates(gates: list[tuple[CaseResult, CheckResult, str]]) -> Notice:
    names = [f"`{check.title}` in {case.name} ({past.count('0')} of {len(past)})" for case, check, past in gates]
    message = (
        f"{count(len(gates), 'gate')} missed in earlier trials: {listing(names, 3)}. "
        "A gate blocks whenever it misses, whatever else is set, so only mending the agent will help."
    )
    return Notice(message=message, file=gates[0][1].file, line=gates[0][1].line)


def _advice(metric: str, samples: list[_Sample], threshold: Threshold | None, *, guards: bool) -> Notice | None:
    noisy = [sample for sample in samples if min(sample.scores) < max(sample.scores)]
    depth = fmean(len(sample.history.outcomes) for sample in samples)
    if not noisy or round(depth) < ENOUGH:
        return None
    mean = fmean(fmean(sample.scores) for sample in samples)
    scores = sorted(mean + swing / len(samples) for swing in _swings(noisy))
    if threshold:
        chance = fmean(not reaches(score, threshold.value) for score in scores)
        if chance == 1:  # the threshold is never reached, so chance is not the cause
            return None
        subject = f"The threshold of {threshold.value:g} for `{metric}`"
    else:
        chance = 1 - prod((1 - _miss_rate(sample)) ** sample.trials for sample in noisy)
        subject = f"With no threshold, any miss in `{metric}`"
    if chance < OFTEN:
        return None
    # A short history understates the spread, and may hide a miss rate of up to 3 / `depth` (the rule of three).
    margin = (mean - scores[int(RARELY * _DRAWS)]) * sqrt((depth + 1) / (depth - 1)) + 3 / depth / len(samples)
    value = floor(100 * (mean - margin) + 1e-9) / 100
    remedy = "`block_on: regression` blocks only what a change makes worse"
    if guards:
        remedy = "It holds guardrails, whose misses are real faults: mend the agent"
    elif value > 0:
        remedy = f"`thresholds: {{{metric}: {value:g}}}` would rarely do so, once accepted as a weakening. {remedy}"
    return Notice(
        message=f"{subject} would block about {min(chance, 0.99):.0%} of runs by chance, "
        f"going by the last {depth:.0f} trials of each case. {remedy}.",
        file=threshold.file if threshold else None,
        line=threshold.line if threshold else None,
    )


def _swings(noisy: list[_Sample]) -> list[float]:
    """How far the cases' total strays from its mean in simulated runs. It is seeded, so the advice is repeatable."""
    if sum(sample.trials for sample in noisy) > _MANY:
        spread = sqrt(sum(_variance(sample.scores) / sample.trials for sample in noisy))
        return [NormalDist(0, spread).inv_cdf((draw + 0.5) / _DRAWS) for draw in range(_DRAWS)]
    rng = random.Random(0)
    trials = [
        rng.choices([(score - fmean(sample.scores)) / sample.trials for score in sample.scores], k=_DRAWS)
        for sample in noisy
        for _ in range(sample.trials)
    ]
    return list(map(sum, zip(*trials, strict=True)))


def _variance(scores: list[float]) -> float:
    mean = fmean(scores)
    return sum((score - mean) ** 2 for score in scores) / len(scores)


def _miss_rate(sample: _Sample) -> float:
    """How often this metric made a trial miss, taken as how often it scored lower than in every passing trial."""
    trials = list(zip(reversed(sample.scores), reversed(sample.history.outcomes), strict=False))
    passing = min((score for score, outcome in trials if outcome == "1"), default=max(sample.scores))
    return fmean(score < passing for score, _ in trials)
