"""How many of the trials that the sampler wants fit under `max_cost_usd`."""

from collections.abc import Sequence
from math import fsum

from evalgate.record.run import CaseResult, Run
from evalgate.record.trial import reaches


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
