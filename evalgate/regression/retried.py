"""Whether more trials need a retry than used to. `retries` would otherwise hide an agent that crashes more often."""

from collections.abc import Sequence
from math import fsum, log

from evalgate.common.text import count, listing
from evalgate.record.run import CaseHistory, CaseResult, Reason
from evalgate.regression.evidence import Evidence
from evalgate.regression.odds import CONCLUSIVE, DOUBTFUL, Sign, from_log, log_mean

_RISES = (2, 5, 20, 100)  # how many times as frequent the errors may have become


def rise_in_retries(evidence: Sequence[Evidence], where: str) -> Sign | None:
    """The sign that retries became more frequent, if there is one.

    If nothing changed, each of a case's errors is equally likely to fall on any of its trials, old or new.
    """
    # A replayed trial cannot meet a provider's error, so it would dilute a rise. Replayed cases count only if one of
    # them was retried, which shows that the errors are the agent's own.
    repeats_count = any(each.case.retried for each in evidence if each.is_repeat)
    cases = [each.case for each in evidence if repeats_count or not each.is_repeat]
    compared = [
        (case, case.baseline)
        for case in cases
        if case.baseline and case.baseline.retried_of and case.outcomes and not case.quarantine
    ]
    retried = sum(case.retried for case, _ in compared)
    if retried < 2:  # one error says nothing about a rate
        return None
    erring = [(case, past) for case, past in compared if case.retried or past.retried]
    odds = from_log(log_mean(fsum(_log_gain(case, past, rise) for case, past in erring) for rise in _RISES))
    if odds < DOUBTFUL:
        return None
    before = fsum(past.retried for _, past in compared) / sum(past.retried_of for _, past in compared)
    trials, affected = sum(_trials(case) for case, _ in compared), [case for case, _ in erring if case.retried]
    names = [case.name for case in affected]
    message = (
        f"{retried:,} of {count(trials, 'trial')} ({retried / trials:.1%}) met an error that `retries` absorbed, "
        f"against {before:.1%} {where}: {listing(names)}."
    )
    reason = Reason(kind="regression", message=message, cases=names, file=affected[0].file, line=affected[0].line)
    return Sign(reason, odds, [case.name for case, _ in compared] if odds < CONCLUSIVE else [])


def _log_gain(case: CaseResult, past: CaseHistory, rise: float) -> float:
    share_now = _trials(case) / (_trials(case) + past.retried_of)
    return case.retried * log(rise) - (case.retried + past.retried) * log(1 - share_now + share_now * rise)


def _trials(case: CaseResult) -> int:
    return len(case.outcomes) + len(case.reruns)
