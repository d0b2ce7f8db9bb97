"""Fills in the fields that a trial stored by an earlier release lacks, from those that it has."""

from evalgate.record.trial import Payment, Trial


def upgrade_trial(trial: Trial) -> Trial:
    if not trial.planned and trial.purpose == "planned":
        trial.purpose = "confirm"
    if trial.turns and not trial.payments:
        replies = (turn.reply for turn in trial.turns)
        trial.payments = [
            *(Payment(role="agent", model=each.model, usage=each.usage, cost_usd=each.cost_usd) for each in replies),
            *(Payment(role="judge", usage=each.usage, cost_usd=each.cost_usd) for each in trial.rulings if each.usage),
        ]
    for check in trial.checks:
        if check.status == "skipped" and not check.skip and check.message == "left out by --no-judge":
            check.skip = "no_judge"
    return trial
