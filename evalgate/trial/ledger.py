"""All that happened in one trial. Retries, redos and `--resume` add to it, and nothing is ever taken out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Self

from evalgate.record.journal import Beginning, Ending, Entry, TrialId
from evalgate.record.play import Move, Play
from evalgate.record.reply import Turn
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Payment, Purpose, Restart, Ruling, Trial, Try, misses_a_gate


class Ledger:
    """Changes only by applying entries, so it can be rebuilt from the journal of a killed run."""

    def __init__(self, identity: TrialId, purpose: Purpose = "planned") -> None:
        self.identity, self.purpose = identity, purpose
        self.on_entry: Callable[[Entry], None] = lambda entry: None
        self.tries: list[Try] = []
        self.payments: list[Payment] = []

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """The ledger that a stored trial was made from."""
        ledger = cls(TrialId(trial.case, trial.trial), trial.purpose)
        last = Try(
            restart=trial.restart,
            ended=True,
            error=trial.error,
            turns=trial.turns,
            unanswered=trial.unanswered,
            user=trial.user,
            traffic=trial.traffic,
            scored={n: each for n, each in enumerate(trial.checks) if each.score is not None and not each.is_min_score},
            rulings=trial.rulings,
            masked=trial.masked,
            session_id=trial.session_id,
            log=trial.log,
        )
        ledger.tries, ledger.payments = [*trial.earlier, last], trial.payments
        return ledger

    def begin_try(self, restart: Restart | None, session_id: str) -> None:
        self._add(began=Beginning(restart, session_id))

    def begin_play(self, play: Play) -> None:
        self._add(play=play)

    def add_traffic(self, traffic: TrialTraffic) -> None:
        self._add(traffic=traffic)

    def add_move(self, move: Move) -> None:
        self._add(move=move)

    def add_turn(self, turn: Turn, *, masked: bool) -> None:
        self._add(turn=turn, masked=masked)

    def add_result(self, position: int, result: CheckResult) -> None:
        self._add(result=(position, result))

    def add_ruling(self, ruling: Ruling) -> None:
        self._add(ruling=ruling)

    def pay(self, payment: Payment) -> None:
        self._add(payment=payment)

    def end_try(self, error: str | None, log: str, unanswered: str | None = None) -> None:
        self._add(ending=Ending(error, log, unanswered))

    def cut_off(self) -> None:
        """End the try that was under way when the run stopped."""
        if not self.tries[-1].ended:
            self.end_try("the run stopped in the middle of this trial", "")

    def _add(self, **event: Any) -> None:
        entry = Entry(self.identity, self.purpose, **event)
        self.apply(entry)
        self.on_entry(entry)

    def apply(self, entry: Entry) -> None:
        if entry.payment:
            self.payments.append(entry.payment)
        elif began := entry.began:
            self.tries.append(Try(restart=began.restart, session_id=began.session_id))
        elif entry.carried:
            self.tries.append(entry.carried)
        else:
            _add_to_try(self.tries[-1], entry)

    def entries(self) -> list[Entry]:
        """The fewest entries that give this ledger again."""
        tries = (Entry(self.identity, self.purpose, carried=each) for each in self.tries)
        return [*tries, *(Entry(self.identity, self.purpose, payment=each) for each in self.payments)]

    @property
    def missed_a_gate(self) -> bool:
        return any(misses_a_gate(each.scored.values()) for each in self.tries)

    def standing(self, results: Sequence[CheckResult]) -> list[CheckResult]:
        """The last try's results, each replaced by an earlier try's if that scored lower."""
        standing = list(results)
        for number, earlier in enumerate(self.tries[:-1], start=1):
            for position, then in earlier.scored.items():
                if self._outweighs(then, standing[position]):
                    note = f"(in try {number} of {len(self.tries)}; a later try does not undo it)"
                    standing[position] = replace(then, message=f"{then.message}\n{note}".lstrip())
        return standing

    def _outweighs(self, then: CheckResult, now: CheckResult) -> bool:
        if now.score is not None:
            return (then.score or 0) < now.score
        # If the conversation finished and the check itself broke, keep that error rather than an earlier miss.
        return then.missed and (now.status == "skipped" or not self.is_whole)

    @property
    def is_whole(self) -> bool:
        """Whether the last try ran to the end of the conversation."""
        return bool(self.tries) and self.tries[-1].ended and not self.tries[-1].error

    def trial(self, checks: list[CheckResult]) -> Trial:
        """The record of the trial so far. It is an error until the runner says otherwise."""
        *earlier, last = self.tries
        return Trial(
            case=self.identity.case,
            trial=self.identity.number,
            status="error",
            planned=self.purpose == "planned",
            purpose=self.purpose,
            session_id=last.session_id,
            error=last.error,
            retried=[
                each.error
                for each, following in zip(earlier, self.tries[1:], strict=True)
                if each.error and following.restart == "retry"
            ],
            turns=last.turns,
            unanswered=last.unanswered,
            user=last.user,
            traffic=last.traffic,
            checks=checks,
            rulings=last.rulings,
            masked=last.masked,
            log=last.log,
            restart=last.restart,
            earlier=earlier,
            payments=self.payments,
        )


def _add_to_try(last: Try, entry: Entry) -> None:
    if entry.turn:
        last.turns.append(entry.turn)
        last.masked |= entry.masked
    elif entry.result:
        position, result = entry.result
        last.scored[position] = result
    elif entry.ruling:
        last.rulings.append(entry.ruling)
    elif entry.play:
        last.user = replace(entry.play, moves=[])
    elif entry.move and last.user:
        last.user.moves.append(entry.move)
    elif entry.traffic:
        last.traffic = entry.traffic
    elif entry.ending:
        last.ended, last.error, last.log, last.unanswered = True, *entry.ending
