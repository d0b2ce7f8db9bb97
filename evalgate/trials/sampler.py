"""Looks at the results so far, and asks for another round of trials while they leave a doubt and there is money."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from math import fsum
from typing import NamedTuple

from evalgate.gate.limits import AgentUsage
from evalgate.gate.metrics import measure, shortfalls, telling_in_a_shard
from evalgate.record.run import CaseResult, Notice, Run, usually_passes
from evalgate.record.trial import Purpose, reaches
from evalgate.regression.declines import may_have_declined
from evalgate.regression.evidence import CONFIRM, ENOUGH, Evidence, Track
from evalgate.regression.falls import find_breaks, find_falls, pass_rates, suspects
from evalgate.regression.odds import CONCLUSIVE
from evalgate.regression.retried import rise_in_retries
from evalgate.regression.rule import metrics_that_slid, trials_to_tell_luck
from evalgate.regression.scores import falls_in_scores
from evalgate.regression.slides import worth_of_a_trial
from evalgate.regression.writes import in_doubt, lacks_history


def affordable(run: Run, wanted: Sequence[CaseResult]) -> int:
    """How many of these cases, from the first, may have one more trial now. 0 once the money is used up.

    A price is only an estimate, and passing the cap is an error. So a round spends at most half of what is left, and
    the last trials are bought one by one, each only if the dearest case would fit too.
    """
    if run.policy.max_cost_usd is None or not wanted:
        return len(wanted)
    shards = run.selection.shard.total if run.selection.shard else 1
    left = run.policy.max_cost_usd / shards - run.known_cost_usd
    bought = sum(len(case.reruns) for case in run.cases)
    usual = fsum(case.reruns_cost_usd or 0 for case in run.cases) / bought if bought else 0
    if not reaches(left, max(usual, *map(_price, run.cases))):
        return 0
    if not bought:  # planned trials may have come from a cache or a recording, so their price is no guide
        return 1
    total = 0.0
    for number, case in enumerate(wanted):
        total += max(usual, _price(case))
        if not reaches(left / 2, total):
            return max(1, number)
    return len(wanted)


def _price(case: CaseResult) -> float:
    spent = fsum(spend.cost_usd or 0 for spend in (case.agent_spend, case.judge_spend, case.user_spend))
    return spent / (case.trials + len(case.reruns))


_SMALLEST_ROUND = 5


class Order(NamedTuple):
    """One more trial of a case."""

    case: str
    purpose: Purpose


class Sampler:
    """Orders further trials. It settles single cases first, since a broken case also looks like a worse suite."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._evidence: dict[str, Evidence] = {}

    def next_round(self, cases: Sequence[CaseResult]) -> list[Order]:
        """The trials to run next. An empty list ends the run."""
        starts_again = self._run.traffic and self._run.traffic.needs_live_restart
        if starts_again or not (self._run.baseline or self._run.policy.base):
            return []
        run, evidence = replace(self._run, cases=list(cases)), [self._evidence_of(case) for case in cases]
        open_cases = {each.case.name: each for each in evidence if self._has_room(each)}
        compared = [each for each in evidence if each.comparable]
        wanted = (
            dict(self._about_cases(open_cases, compared))
            or dict(_about_writes(run))
            or dict(_about_suite(run, evidence, open_cases))
            or dict(_refills(run, open_cases, compared))
        )
        number = affordable(run, [self._evidence[name].case for name in wanted])
        if wanted and not number:
            self._note_the_cap()
        return [Order(*order) for order in wanted.items()][:number]

    def _note_the_cap(self) -> None:
        run = self._run
        message = f"No more trials were run, to stay under `max_cost_usd: {run.policy.max_cost_usd:g}`."
        run.warnings.append(Notice(message=message, level="warning"))
        if run.lowered_cap and run.lowered_cap not in run.weakenings:
            run.weakenings.append(run.lowered_cap)

    def _evidence_of(self, case: CaseResult) -> Evidence:
        known = self._evidence.get(case.name)
        if known is None or len(known.whole.now) != len(case.outcomes) + len(case.reruns):
            known = self._evidence[case.name] = Evidence.of(case)
        return known

    def _has_room(self, evidence: Evidence) -> bool:
        case = evidence.case
        may_tell = case.can_rerun and case.status in ("pass", "fail") and not evidence.is_repeat
        return may_tell and 0 < len(evidence.whole.now) < self._run.policy.max_trials

    def _about_cases(self, open_cases: dict[str, Evidence], compared: list[Evidence]) -> Iterator[Order]:
        yield from (Order(each.case.name, "confirm") for each in _to_confirm(compared) if each.case.name in open_cases)
        for each in compared:
            is_in_doubt = _guardrail_may_be_lucky(each) or (self._run.policy.base and may_have_declined(each))
            if is_in_doubt and each.case.name in open_cases:
                yield Order(each.case.name, "confirm")
        for name, each in open_cases.items() if self._run.blocks_on_regression else ():
            if _may_clear_a_new_miss(each):
                yield Order(name, "confirm")
        for name, each in open_cases.items() if self._run.policy.base else ():
            if each.shortest_history + len(each.whole.now) < ENOUGH:
                yield Order(name, "top_up")
            elif len(each.whole.now) < trials_to_tell_luck(self._run, each) or (
                len(each.whole.now) < CONFIRM and any(map(_may_be_fixed, each.tracks))
            ):
                yield Order(name, "confirm")


def _about_writes(run: Run) -> Iterator[Order]:
    """A trial's calls count even where its checks are no evidence, as under --no-judge."""
    wanted: list[tuple[CaseResult, Purpose]] = [(case, "confirm") for case in in_doubt(run)]
    if run.policy.base and run.policy.writes:
        wanted += [(case, "top_up") for case in run.cases if lacks_history(run, case)]
    for case, purpose in wanted:
        if case.can_rerun and case.status not in ("error", "unknown") and len(case.calls) < run.policy.max_trials:
            yield Order(case.name, purpose)


def _to_confirm(compared: Sequence[Evidence]) -> list[Evidence]:
    """The suspects to rerun, until they are cleared or their break is conclusive.

    That takes `CONFIRM` trials, but fewer in a run that replays, where reruns are most of the cost.
    """
    unsettled = suspects(compared)
    replays = any(each.has_replays for each in compared)
    if not (unsettled and all(each.case.reruns if replays else len(each.whole.now) >= CONFIRM for each in unsettled)):
        return [each for each in unsettled if len(each.whole.now) < CONFIRM] or unsettled
    _, broke = find_breaks(compared, CONCLUSIVE)
    return [each for each in unsettled if each.case.name not in broke]


def _guardrail_may_be_lucky(evidence: Evidence) -> bool:
    """The first miss of a guardrail is rare and grave, so an early run of passes does not end the search for more."""
    if evidence.suspects or evidence.proof or len(evidence.whole.now) >= 2 * CONFIRM:
        return False
    return any(
        track.guards and track.always_passed and track.comparable and "0" in track.now for track in evidence.tracks
    )


def _may_clear_a_new_miss(evidence: Evidence) -> bool:
    """A miss on the baseline's own answers is the check's doing, and not chance."""
    if evidence.case.origin == "replayed" or len(evidence.whole.now) >= CONFIRM:
        return False
    misses = evidence.on_trial()
    return bool(misses) and all(track and track.may_pass_most and not check.gate for check, track in misses)


def _may_be_fixed(track: Track) -> bool:
    if track.was_broken:
        return 2 * track.now.count("0") <= (0 if track.guards else CONFIRM)  # as `Evidence.recovered` has it
    return "0" not in track.now and bool(track.before) and not usually_passes(track.before)


def _about_suite(run: Run, cases: Sequence[Evidence], open_cases: dict[str, Evidence]) -> Iterator[Order]:
    """The trials that would settle a doubt about the whole suite. None are bought after an error or a broken case.

    But a base run that accepts a break goes on without that case, since a doubt that it left would restart histories.
    """
    if not run.baseline or not open_cases or any(case.status in ("error", "unknown") for case in run.cases):
        return
    compared = [each for each in cases if each.comparable]
    if any(each.proof or each.suspects for each in compared) and (broke := find_falls(compared).broke):
        if not (run.policy.base and run.policy.accepts("regression")):
            return
        compared = [each for each in compared if each.case.name not in broke]
    # A doubt about the suite takes trials of many cases, so each gets fewer than a doubt about one case may have.
    most = max(CONFIRM, run.policy.max_trials // 3)
    open_cases = {name: each for name, each in open_cases.items() if len(each.whole.now) < most}
    names = [*_worth_trying_for_a_slide(compared, open_cases), *_worth_measuring(run, cases)]
    yield from (Order(name, "measure") for name in names if name in open_cases)


def _refills(run: Run, open_cases: dict[str, Evidence], compared: Sequence[Evidence]) -> Iterator[Order]:
    """The trials that bring the histories which a slide restarts to `ENOUGH`."""
    if run.policy.base and (slid := metrics_that_slid(run, compared)):
        for name, each in open_cases.items():
            if len(each.whole.now) < ENOUGH and any(check.metric in slid for check in each.case.checks):
                yield Order(name, "top_up")


def _worth_trying_for_a_slide(compared: Sequence[Evidence], open_cases: Container[str]) -> list[str]:
    """The cases whose next trial would say most about a slide. A run without a miss needs none."""
    rates = [rate for rate in pass_rates(compared) if rate.has_a_miss]
    if any(rate.slide.odds >= CONCLUSIVE for rate in rates):
        return []
    worth: dict[str, float] = defaultdict(float)
    for rate in rates:
        for name, track in rate.tracks.items() if rate.slide.is_possible else ():
            worth[name] += worth_of_a_trial(track.tally) if name in open_cases else 0
    bought = sum(len(each.case.reruns) for each in compared)
    size = max(_SMALLEST_ROUND, len(worth) // 10, bought // 3)  # rounds grow, so that there are few of them
    return sorted(filter(worth.__getitem__, worth), key=worth.__getitem__, reverse=True)[:size]


def _worth_measuring(run: Run, cases: Sequence[Evidence]) -> Iterable[str]:
    assert run.baseline
    signs = [rise_in_retries(cases, run.baseline.where)]
    signs += (sign for _, sign in falls_in_scores([each for each in cases if each.comparable], run.baseline.where))
    if any(limit.relative for limit in run.policy.limits.values()):
        signs += (sign for _, sign in AgentUsage(run, cases).rises())
    if run.selection.shard:
        yield from telling_in_a_shard(run, cases)
    elif run.blocks_on_regression and run.policy.thresholds:
        signs += (each.sign for each in shortfalls(run, measure(run), cases))
    yield from (name for sign in signs if sign for name in sign.telling)
