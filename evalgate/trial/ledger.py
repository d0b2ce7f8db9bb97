"""All that happened in one trial. Retries, redos and `--resume` add to it, and nothing is ever taken out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Protocol, Self

from evalgate.record.journal import Beginning, Ending, Entry, TrialId
from evalgate.record.play import Move, Play
from evalgate.record.reply import Turn
from evalgate.record.traffic import TrialTraffic
from evalgate.record.trial import CheckResult, Payment, Purpose, Restart, Ruling, Trial, Try, misses_a_gate


class Keeper(Protocol):
    """Hears of what must not be lost with a ledger."""

    def count(self, payment: Payment) -> None: ...

    def watch_spending(self, identity: TrialId, unbilled_usd: Callable[[], float]) -> Callable[[], str | None]:
        """Count the calls of a turn that is under way. Returns what tells why no further call may be paid for."""

    def journal_soon(self, ledger: "Ledger") -> None:
        """Called for the first change after each `take_entries`."""


class Ledger:
    """Notes every change as an event, so that it can be rebuilt from the journal of a killed run."""

    def __init__(self, identity: TrialId, purpose: Purpose = "planned") -> None:
        self.identity, self.purpose = identity, purpose
        self.keeper: Keeper | None = None
        self.tries: list[Try] = []
        self.payments: list[Payment] = []
        self._events: list[dict[str, Any]] = []  # most trials end before these are needed as entries
        self._is_due = False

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
        self.tries.append(Try(restart=restart, session_id=session_id))
        self._events.append({"began": Beginning(restart, session_id)})  # not due yet, as there is nothing to lose

    def begin_play(self, play: Play) -> None:
        self.tries[-1].user = replace(play, moves=[])
        self._note(play=play)

    def add_traffic(self, traffic: TrialTraffic) -> None:
        self.tries[-1].traffic = traffic
        self._note(traffic=traffic)

    def add_move(self, move: Move) -> None:
        if user := self.tries[-1].user:
            user.moves.append(move)
        self._note(move=move)

    def add_turn(self, turn: Turn, *, masked: bool) -> None:
        self.tries[-1].turns.append(turn)
        self.tries[-1].masked |= masked
        self._note(turn=turn, masked=masked)

    def add_result(self, position: int, result: CheckResult) -> None:
        self.tries[-1].scored[position] = result
        self._note(result=(position, result))

    def add_ruling(self, ruling: Ruling) -> None:
        self.tries[-1].rulings.append(ruling)
        self._note(ruling=ruling)

    def pay(self, payment: Payment) -> None:
        self.payments.append(payment)
        if self.keeper:
            self.keeper.count(payment)
        self._note(payment=payment)

    def end_try(self, error: str | None, log: str, unanswered: str | None = None) -> None:
        last = self.tries[-1]
        last.ended, last.error, last.log, last.unanswered = True, error, log, unanswered
        self._note(ending=Ending(error, log, unanswered))

    def cut_off(self) -> None:
        """End the try that was under way when the run stopped."""
        if not self.tries[-1].ended:
            self.end_try("the run stopped in the middle of this trial", "")

    def _note(self, **event: Any) -> None:
        self._events.append(event)
        if not self._is_due and self.keeper:
            self._is_due = True
            self.keeper.journal_soon(self)

    def take_entries(self) -> list[Entry]:
        """The changes since the last time, for the journal."""
        events, self._events, self._is_due = self._events, [], False
        return [Entry(self.identity, self.purpose, **event) for event in events]

    def apply(self, entry: Entry) -> None:
        """Make the change that a journal's entry records."""
        if entry.carried:
            self.tries.append(entry.carried)
        elif entry.began:
            self.begin_try(*entry.began)
        elif entry.payment:
            self.pay(entry.payment)
        elif entry.turn:
            self.add_turn(entry.turn, masked=entry.masked)
        elif entry.result:
            self.add_result(*entry.result)
        elif entry.ruling:
            self.add_ruling(entry.ruling)
        elif entry.ending:
            self.end_try(*entry.ending)
        else:
            self._apply_to_play_or_traffic(entry)

    def _apply_to_play_or_traffic(self, entry: Entry) -> None:
        if entry.play:
            self.begin_play(entry.play)
        elif entry.move:
            self.add_move(entry.move)
        elif entry.traffic:
            self.add_traffic(entry.traffic)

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
        retried = [
            each.error for each, following in pairwise(self.tries) if each.error and following.restart == "retry"
        ]
        return Trial(
            case=self.identity.case,
            trial=self.identity.number,
            status="error",
            planned=self.purpose == "planned",
            purpose=self.purpose,
            session_id=last.session_id,
            error=last.error,
            retried=retried,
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
