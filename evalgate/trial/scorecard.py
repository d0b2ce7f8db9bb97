"""One try's results: the quick checks as each reply comes, and those that cost a model call afterwards."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from typing import Self

from evalgate.common.errors import CallError, RunError
from evalgate.record.reply import Turn
from evalgate.record.trial import CheckResult, Skip
from evalgate.suite.cases import Case
from evalgate.trial.context import AgentCall, CheckServices
from evalgate.trial.ledger import Ledger
from evalgate.trial.results import blank_result, left_out_by_no_judge, with_blanks
from evalgate.trial.scoring import Row, Scorer


class Scorecard:
    """Scores the ledger's last try, and enters every score there."""

    def __init__(self, case: Case, services: CheckServices, ledger: Ledger) -> None:
        self._case, self._services, self._ledger, self._try = case, services, ledger, ledger.tries[-1]
        self._results = left_out_by_no_judge(case) if services.judge is None and case.needs else {}
        self.is_undecided = False  # a check broke or lacked evidence, and another try must not hide that
        self.unanswered: str | None = None  # the prompt that the agent has yet to reply to
        self._broke = False
        self._scorer = Scorer(case, services, ledger)
        self._rows = self._scorer.rows
        self._repeating = [row for row in self._open_rows([None]) if row.repeats] if case.rules else []
        self._waiting: dict[int, Row] = {}

    @property
    def results(self) -> list[CheckResult]:
        return with_blanks(self._case, self._results)

    @classmethod
    async def restore(cls, case: Case, services: CheckServices, ledger: Ledger) -> Self:
        """Take up a try that an earlier run stored."""
        card, stored = cls(case, services, ledger), ledger.tries[-1]
        card._results |= stored.scored
        answered = [number for number, turn in enumerate(stored.turns, start=1) if not turn.reply.fault]
        for row in card._open_rows([*answered, None] if ledger.is_whole else answered):
            if row.can_wait:
                card._put_off(row)
            elif not row.check.needs and not stored.masked:
                await card._settle(row)
        if not ledger.is_whole:
            await card.score_final_misses()
            for row in (row for row in card._repeating if row.can_wait and answered):
                card._put_off(row)
        return card

    async def add(self, turn: Turn, call: AgentCall) -> bool:
        """Check the newest turn, and return whether the conversation may go on. Raises `CallError` for a broken one."""
        self.unanswered = None
        masked = self._services.masker.data(turn)
        self._ledger.add_turn(masked, masked=masked is not turn)
        self._scorer.turns.append(turn)
        if turn.reply.fault:
            raise CallError(turn.reply.fault)
        number = len(self._scorer.turns)
        if turn.reply.raised and not self._case.expects_exception(number, turn.reply):
            raise CallError(f"the agent raised {turn.reply.raised[0]}, which no `raises` expects: {turn.reply.output}")
        if masked is turn and not self._repeating and number not in self._rows:
            return True  # nothing is due before the end
        due = self._open_rows([number])
        await self._score(due, call)
        stopped = await self._score_repeating(call)
        if masked is not turn:  # only the masked turn is stored, so `--resume` could not check the real one
            await self.score_final_misses()
        if stopped:
            await self._score(self._repeating, call)
        if stopped or await self._misses_a_stop(due, number):
            self._skip_what_follows(number)
            return False
        return True

    async def _misses_a_stop(self, due: Iterable[Row], number: int) -> bool:
        stoppers = [row for row in due if row.check.modifiers.stop]
        if not stoppers or number == len(self._case.turns or ()):
            return False
        if any(row.can_wait for row in stoppers):
            await self.ask_models()
        return any(self._results[row.position].status != "pass" for row in stoppers)

    def _skip_what_follows(self, number: int) -> None:
        message = f"not run: `stop` ended it after turn {number}"
        for row in self._open_rows(turn for turn in self._rows if turn is None or turn > number):
            if not row.repeats:
                self._enter(row, self._skipped(row, "stopped", message, score=0.0))

    async def finish(self, call: AgentCall) -> None:
        """Check the whole case, once the user has no more to say."""
        rows = self._rows[None]
        await self._score([row for row in rows if not self._is_skipped(row)] if self._results else rows, call)

    async def score_final_misses(self) -> None:
        """Score the misses that no later turn could undo, for a conversation that has not reached its end."""
        if not (turns := self._scorer.turns):
            return
        cut_off = turns[-1].reply.fault
        for row in self._open_rows([None, len(turns)] if cut_off else [None]):
            final = row.check.miss_is_final or row.repeats or (cut_off and row.check.forbids)
            if final and not row.check.needs and (result := await self._scorer.evaluate(row, None)).missed:
                self._enter(row, result)

    async def ask_models(self) -> None:
        """Score the checks that were put off, unless no answer could change the verdict."""
        waiting, self._waiting = self._waiting.values(), {}
        if not waiting or self._broke or self._ledger.missed_a_gate:
            return
        try:
            async with asyncio.TaskGroup() as group:
                for row in waiting:
                    group.create_task(self._settle(row))
        except* RunError as faults:
            raise faults.exceptions[0] from None

    def _open_rows(self, turns: Iterable[int | None]) -> list[Row]:
        rows = (row for turn in turns for row in self._rows.get(turn, ()))
        return [row for row in rows if row.position not in self._try.scored and not self._is_skipped(row)]

    def _is_skipped(self, row: Row) -> bool:
        return row.position in self._results and self._results[row.position].skip is not None

    async def _score(self, rows: Iterable[Row], call: AgentCall) -> None:
        for row in rows:
            if row.can_wait:
                self._put_off(row)
            else:
                self._enter(row, await self._scorer.evaluate(row, call))

    async def _score_repeating(self, call: AgentCall) -> bool:
        """Apply the suite-wide rules to the newest turn, and return whether one with `stop` missed.

        A miss is recorded at once, and a pass only when the conversation ends.
        """
        stops = False
        for row in self._repeating:
            if row.can_wait:
                self._put_off(row)
            elif (result := await self._scorer.evaluate(row, call)).status != "pass":
                self._enter(row, result)
                stops |= row.check.modifiers.stop
        return stops

    def _put_off(self, row: Row) -> None:
        self._results[row.position] = self._skipped(row, "already_failed", "not asked: the trial had already failed")
        self._waiting[row.position] = row

    def _skipped(self, row: Row, why: Skip, message: str, score: float | None = None) -> CheckResult:
        return replace(
            blank_result(self._case, row.turn, row.check), status="skipped", skip=why, message=message, score=score
        )

    async def _settle(self, row: Row) -> None:
        self._enter(row, await self._scorer.evaluate(row, None))

    def _enter(self, row: Row, result: CheckResult) -> None:
        if result.status != "pass":
            self._broke |= result.status == "error"
            self.is_undecided |= result.effect in ("error", "unknown")
        self._results[row.position] = result
        if result.score is not None:
            self._ledger.add_result(row.position, result)
