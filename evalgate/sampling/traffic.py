"""Folds what the trials of a case say of their model calls into the case's entry in the record."""

from collections.abc import Sequence
from dataclasses import replace

from evalgate.record.traffic import CaseTraffic, TrialTraffic
from evalgate.record.trial import Trial

_DIFFERENCES_KEPT = 8


def with_other_savings(trial: Trial) -> TrialTraffic | None:
    """The trial's traffic, with the savings from replayed verdicts and played-user messages added to the agent's."""
    if trial.traffic is None:
        return None
    saved = [ruling.saved_usd for ruling in trial.rulings if ruling.replayed]
    saved += [move.cost_usd for move in (trial.user.moves if trial.user else ()) if move.replayed]
    calls = trial.traffic.replayed_calls + len(saved)
    return replace(trial.traffic, replayed_calls=calls, saved_usd=_total([trial.traffic.saved_usd, *saved]))


def fold_traffic(planned: Sequence[TrialTraffic]) -> CaseTraffic | None:
    if not planned:
        return None
    differences = {each.summary: each for trial in planned for each in trial.differences}
    return CaseTraffic(
        replayed=sum(trial.source == "replayed" for trial in planned),
        continued=sum(trial.source == "continued" for trial in planned),
        replayed_calls=sum(trial.replayed_calls for trial in planned),
        saved_usd=_total([trial.saved_usd for trial in planned]),
        filled=list(dict.fromkeys(what for trial in planned for what in trial.filled)),
        unseen=next((trial.unseen for trial in planned if trial.unseen), None),
        compared=any(trial.compared for trial in planned),
        differences=list(differences.values())[:_DIFFERENCES_KEPT],
    )


def _total(amounts: Sequence[float | None]) -> float | None:
    return None if None in amounts else sum(filter(None, amounts))
