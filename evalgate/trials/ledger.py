"""All that happened in one trial. Retries, redos and `--resume` add to it, and nothing is ever taken out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

from evalgate.record.journal import (
    Answered,
    Began,
    Carried,
    Ended,
    Entry,
    Moved,
    Observed,
    Overheard,
    Paid,
    Played,
    Ruled,
    Scored,
    Step,
    TrialId,
)
from evalgate.record.reply import Reply, ToolCall, Turn
from evalgate.record.trial import (
    CheckResult,
    Payment,
    Purpose,
    Trial,
    Try,
    conversation_of,
    misses_a_gate,
)

_STOPPED = "the run stopped in the middle of this trial"


class Ledger:
    """Built from steps alone, so that the journal of a killed run gives it again."""

    def __init__(self, identity: TrialId, purpose: Purpose = "planned") -> None:
        self.identity, self.purpose = identity, purpose
        self.tries: list[Try] = []
        self.payments: list[Payment] = []
        self._calls_under_way: dict[str, ToolCall] = {}
        self._unbilled: list[Payment] = []
        self.on_entry: Callable[[Entry], None] = lambda entry: None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """The ledger that a stored trial was made from."""
        ledger = cls(TrialId(trial.case, trial.trial), trial.purpose)
        ledger.tries, ledger.payments = trial.tries, trial.payments
        return ledger

    def add(self, step: Step) -> None:
        match step:
            case Began(restart, session_id):
                self.tries.append(Try(restart=restart, session_id=session_id))
                self._calls_under_way = {}
            case Carried(attempt):
                self.tries.append(attempt)
            case Paid(payment):
                self.payments.append(payment)
                self._unbilled = [] if payment.role == "agent" else self._unbilled
            case Overheard(called, failed, unbilled):
                self._calls_under_way |= called
                for id_ in failed.keys() & self._calls_under_way.keys():
                    self._calls_under_way[id_].status = "error" if failed[id_] else "ok"
                self._unbilled += unbilled
            case Answered():
                _add_to(self.tries[-1], step)
                self._calls_under_way = {}
            case _:
                _add_to(self.tries[-1], step)
        self.on_entry(Entry(self.identity, self.purpose, step))

    def cut_off(self) -> None:
        """End the try that was under way when the run stopped. What its last turn had done so far still counts."""
        if self.tries[-1].ended:
            return
        if calls := list(self._calls_under_way.values()):
            self.add(Answered(Turn(None, Reply("", tool_calls=calls, fault=_STOPPED))))
        for payment in self._unbilled:
            self.add(Paid(payment))
        self.add(Ended(_STOPPED, ""))

    @property
    def has_content(self) -> bool:
        is_under_way = self._calls_under_way or self._unbilled
        return bool(self.payments or is_under_way) or any(each.ended or each.turns for each in self.tries)

    def entries(self) -> list[Entry]:
        """The fewest entries that give this ledger again."""
        steps: list[Step] = [*map(Carried, self.tries), *map(Paid, self.payments)]
        return [Entry(self.identity, self.purpose, step) for step in steps]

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
        trial = Trial(
            **conversation_of(last),
            case=self.identity.case,
            trial=self.identity.number,
            status="error",
            planned=self.purpose == "planned",
            purpose=self.purpose,
            checks=checks,
            earlier=earlier,
            payments=self.payments,
        )
        trial.retried = [each.error for each in trial.absorbed if each.error]
        return trial


def _add_to(attempt: Try, step: Step) -> None:
    match step:
        case Scored(position, result):
            attempt.scored[position] = result
        case Answered(turn, masked):
            attempt.turns.append(turn)
            attempt.masked |= masked
        case Ended(error, log, unanswered, provider_failed, files):
            attempt.ended, attempt.error, attempt.log, attempt.unanswered = True, error, log, unanswered
            attempt.provider_failed, attempt.unanswered_files = provider_failed, files
        case Ruled(ruling):
            attempt.rulings.append(ruling)
        case Observed(traffic):
            attempt.traffic = traffic
        case Played(play):
            attempt.user = replace(play, moves=list(play.moves))
        case Moved(move) if attempt.user:
            attempt.user.moves.append(move)
