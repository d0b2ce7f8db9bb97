"""Runs whose trials are scripted, through the real sampler and gate, each taking an earlier one as its baseline."""

from datetime import UTC, datetime
from typing import NamedTuple

from evalgate.gate.verdict import decide
from evalgate.record.run import CaseHistory, CaseResult, Conditions, Policy, Run, Threshold
from evalgate.record.trial import CheckResult, Spend, worst
from evalgate.record.upgrades import upgrade_history
from evalgate.regression.histories import inherit
from evalgate.trials.sampler import Sampler
from evalgate.trials.tally import Sample, fold

STEADY = {f"steady_{number}": "1" for number in range(19)}


class Reply(NamedTuple):
    """One scripted trial. A check passes with a score of at least 0.5, and a check's name is its metric's too."""

    scores: dict
    tokens: int | None = None
    cost_usd: float | None = None
    seconds: float | None = None
    retried: bool = False
    output: str = ""
    origin: str = "live"


def first_release_history(outcomes, **fields):
    """As the first release stored it, with no outcomes for each check."""
    return CaseHistory(**upgrade_history({"fingerprint": "f", "outcomes": outcomes, **fields}))


def main_with(histories):
    """A baseline that holds these outcomes, by case."""
    run = empty_run()
    for name, outcomes in histories.items():
        scores = {"right": list(map(float, outcomes))} if "0" in outcomes else {}
        run.unselected[name] = first_release_history(outcomes, scores=scores)
    return run


def steady_main(trials=10, **others):
    return main_with(dict.fromkeys(STEADY, "1" * trials) | others)


def empty_run(**fields):
    started = datetime(2026, 1, 1, tzinfo=UTC)
    return Run(id="r1", suite="evals", started=started, conditions=Conditions(branch="main"), **fields)


def case_result(name, outcomes, **fields):
    status = "error" if not outcomes else "fail" if "0" in outcomes else "pass"
    defaults = {"status": status, "checks": [], "trials": len(outcomes) or 1, "file": "cases.yaml", "line": 1}
    return CaseResult(name=name, passed=outcomes.count("1"), outcomes=outcomes, fingerprint="f", **defaults | fields)


def checks(**scripts):
    """A script for a case with several checks, from one for each."""
    length = max(map(len, scripts.values()))
    return [Reply({name: float(_at(script, n)) for name, script in scripts.items()}) for n in range(length)]


def play(
    scripts, baseline=None, *, trials=1, rerun=True, fields=None, thresholds=None, shard=None, watch=False, **policy
):
    """Each case's trials follow its script, whose last entry repeats: `1`, `0`, `!` for an error, or a `Reply`.

    Unless `thresholds` are given, the metric `right` has one of 0, so that a miss blocks only as a regression.
    """
    origin, histories = inherit(baseline) if baseline else (None, {})
    bars = {"right": 0} if thresholds is None else thresholds
    placed = {name: Threshold(value=value, file="evalgate.yaml", line=3) for name, value in bars.items()}
    run = empty_run(policy=Policy(thresholds=placed, **policy), baseline=origin)
    run.selection.shard = shard
    run.conditions.watched = {"prompts": "digest"} if watch else {}
    cases, samples = {}, {name: [] for name in scripts}

    def add_trial(name):
        number = len(samples[name])
        samples[name].append(_sample(_at(scripts[name] or "!", number), number + 1, planned=number < trials))
        cases[name].check_fingerprints = [check.check for check in samples[name][0].checks]
        fold(cases[name], samples[name])

    for name in scripts:
        given = (fields or {}).get(name, {})
        cases[name] = case_result(name, "", trials=trials, can_rerun=rerun, baseline=histories.pop(name, None), **given)
        for _ in range(trials):
            add_trial(name)
    run.cases, run.unselected, sampler = list(cases.values()), histories, Sampler(run)
    while orders := sampler.next_round(run.cases):
        for name, _ in orders:
            add_trial(name)
    decide(run)
    return run


def _at(script, position):
    return script[min(position, len(script) - 1)]


def _sample(reply, number, *, planned):
    if reply == "!":
        return Sample(number, planned, "error", [_result("right", None)], error="it raised")
    reply = Reply({"right": float(reply)}) if isinstance(reply, str) else reply
    results = [_result(name, score) for name, score in reply.scores.items()]
    spend = Spend(calls=1, tokens=reply.tokens, cost_usd=reply.cost_usd)
    status = worst(result.effect for result in results)
    facts = {"output": reply.output, "seconds": reply.seconds, "agent_spend": spend, "retried": reply.retried}
    return Sample(number, planned, status, results, origin=reply.origin, **facts)


def _result(name, score):
    status = "error" if score is None else "pass" if score >= 0.5 else "fail"
    place = {"file": "cases.yaml", "line": 4}
    kind = {"gate": name == "gate", "guardrail": name == "forbids"}
    return CheckResult(check=name, metric=name, status=status, score=score, message="", **kind, **place)


def by_name(run):
    return {case.name: case for case in run.cases}


def handed_down(run):
    return {name: history.outcomes for name, history in inherit(run)[1].items()}


def blamed(run):
    return [name for reason in run.reasons if reason.kind == "regression" for name in reason.cases]


def kinds(run):
    return [reason.kind for reason in run.reasons]


def bought(run):
    return {case.name: len(case.reruns) for case in run.cases if case.reruns}


def messages(notes):
    return "\n".join(note.message for note in notes)
