"""One try's results: the quick checks as each reply comes, and those that cost a model call afterwards."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple, Self

from evalgate.checks.base import Check, Subject
from evalgate.common.errors import CallError, MissingEvidence, RunError
from evalgate.common.text import shorten_middle
from evalgate.record.reply import Turn
from evalgate.record.trial import CheckResult, Skip, reaches
from evalgate.suite.cases import Case
from evalgate.trial.computing import check_failed
from evalgate.trial.context import AgentCall, CheckContext, CheckServices
from evalgate.trial.exchanges import exchanges, worst_exchange
from evalgate.trial.ledger import Ledger
from evalgate.trial.results import blank_result, unscored
from evalgate.workers import WorkerLost

_MESSAGE_LIMIT = 2000


class _Row(NamedTuple):
    position: int
    turn: int | None  # None for a check on the whole case
    check: Check
    repeats: bool  # it is a suite-wide rule, which gets one result for all the turns

    @property
    def can_wait(self) -> bool:
        """It costs a model call, and does not need the trial's session."""
        needs = self.check.needs
        return bool(needs) and "worker" not in needs


class Scorecard:
    """Scores the ledger's last try, and enters every score there."""

    def __init__(self, case: Case, services: CheckServices, ledger: Ledger) -> None:
        self._case, self._services, self._ledger, self._try = case, services, ledger, ledger.tries[-1]
        self.results = unscored(case, no_judge=services.judge is None)
        self.is_undecided = False  # a check broke or lacked evidence, and another try must not hide that
        self._broke = False
        self._rows: dict[int | None, list[_Row]] = defaultdict(list)
        for position, (turn, check) in enumerate(case.checks()):
            self._rows[turn].append(_Row(position, turn, check, turn is None and case.repeats(check)))
        self._waiting: dict[int, _Row] = {}
        self._by_exchange: dict[int, list[CheckResult]] = defaultdict(list)  # for the rows that repeat
        self._raw_turns = list(self._try.turns)
        self._subjects: dict[int | None, tuple[Subject, Subject]] = {}

    @classmethod
    async def restore(cls, case: Case, services: CheckServices, ledger: Ledger) -> Self:
        """Take up a try that an earlier run stored."""
        card, stored = cls(case, services, ledger), ledger.tries[-1]
        for position, result in stored.scored.items():
            card.results[position] = result
        answered = [number for number, turn in enumerate(stored.turns, start=1) if not turn.reply.fault]
        for row in card._open_rows([*answered, None] if ledger.is_whole else answered):
            if row.can_wait:
                card._put_off(row)
            elif not row.check.needs and not stored.masked:
                await card._settle(row, None)
        if not ledger.is_whole:
            await card.score_final_misses()
            await card._score_repeating([row for row in card._repeating if row.can_wait and answered], None)
        return card

    async def add(self, turn: Turn, call: AgentCall) -> bool:
        """Check the newest turn, and return whether the conversation may go on. Raises `CallError` for a broken one."""
        masked = self._services.masker.data(turn)
        self._ledger.add_turn(masked, masked=masked is not turn)
        self._raw_turns.append(turn)
        self._subjects.pop(None, None)
        if turn.reply.fault:
            raise CallError(turn.reply.fault)
        number = len(self._raw_turns)
        if turn.reply.raised and not self._case.expects_exception(number, turn.reply):
            raise CallError(f"the agent raised {turn.reply.raised[0]}, which no `raises` expects: {turn.reply.output}")
        due = self._open_rows([number])
        await self._score(due, call)
        if await self._score_repeating(self._repeating, call):
            return self._stop_after(number)
        if masked is not turn:  # the secret is not stored, so `--resume` could not find it there
            await self.score_final_misses()
        stoppers = [row for row in due if row.check.modifiers.stop]
        if not stoppers or number == len(self._case.turns or ()):
            return True
        if any(row.can_wait for row in stoppers):
            await self.ask_models()
        if all(self.results[row.position].status == "pass" for row in stoppers):
            return True
        return self._stop_after(number)

    def _stop_after(self, number: int) -> bool:
        for row in self._open_rows(turn for turn in self._rows if turn is None or turn > number):
            message = f"not run: `stop` ended it after turn {number}"
            self._enter(row, self._skipped(row, "stopped", message, score=0.0))
        return False

    async def finish(self, call: AgentCall) -> None:
        """Check the whole case, once the user has no more to say."""
        self._subjects.pop(None, None)  # a played user has moved since the last turn
        await self._score([row for row in self._rows[None] if not self.results[row.position].skip], call)

    async def score_final_misses(self) -> None:
        """Find what the agent has done wrong for good, though the conversation is not at its end."""
        if not (turns := self._raw_turns):
            return
        cut_off = turns[-1].reply.fault
        for row in self._open_rows([None, len(turns)] if cut_off else [None]):
            final = row.check.miss_is_final or row.repeats or (cut_off and row.check.forbids)
            if final and not row.check.needs and (result := await self._evaluate(row, None)).missed:
                self._enter(row, result)

    async def ask_models(self) -> None:
        """Score the checks that were put off, unless no answer could change the verdict."""
        waiting, self._waiting = self._waiting.values(), {}
        if not waiting or self._broke or self._ledger.missed_a_gate:
            return
        try:
            async with asyncio.TaskGroup() as group:
                for row in waiting:
                    group.create_task(self._settle(row, None))
        except* RunError as faults:
            raise faults.exceptions[0] from None

    def _open_rows(self, turns: Iterable[int | None]) -> list[_Row]:
        rows = (row for turn in turns for row in self._rows.get(turn, ()))
        return [row for row in rows if row.position not in self._try.scored and not self.results[row.position].skip]

    async def _score(self, rows: Iterable[_Row], call: AgentCall) -> None:
        for row in rows:
            if row.can_wait:
                self._put_off(row)
            else:
                await self._settle(row, call)

    @property
    def _repeating(self) -> list[_Row]:
        return [row for row in self._rows[None] if row.repeats and self.results[row.position].skip != "no_judge"]

    async def _score_repeating(self, rows: Iterable[_Row], call: AgentCall | None) -> bool:
        """A miss is entered at once, and a pass only at the end. Returns whether a `stop` was missed."""
        stops = False
        for row in rows:
            if row.can_wait and not row.check.modifiers.stop:
                self._put_off(row)
            elif (result := await self._evaluate(row, call)).status != "pass":
                self._conclude(row, result)
                stops |= row.check.modifiers.stop
        return stops

    def _put_off(self, row: _Row) -> None:
        if row.position not in self._try.scored:
            self.results[row.position] = self._skipped(row, "already_failed", "not asked: the trial had already failed")
        self._waiting[row.position] = row

    def _skipped(self, row: _Row, why: Skip, message: str, score: float | None = None) -> CheckResult:
        return replace(self.results[row.position], status="skipped", skip=why, message=message, score=score)

    async def _settle(self, row: _Row, call: AgentCall | None) -> None:
        self._conclude(row, await self._evaluate(row, call))

    def _conclude(self, row: _Row, result: CheckResult) -> None:
        self._broke |= result.status == "error"
        self.is_undecided |= result.effect in ("error", "unknown")
        self._enter(row, result)

    def _enter(self, row: _Row, result: CheckResult) -> None:
        self.results[row.position] = result
        if result.score is not None:
            self._ledger.add_result(row.position, result)

    async def _evaluate(self, row: _Row, call: AgentCall | None) -> CheckResult:
        if not row.repeats:
            return await self._evaluate_on(row, self._subject(row.turn), call)
        results = self._by_exchange[row.position]
        raw, masked = (
            [part for turn in turns for part in exchanges(turn)] for turns in (self._raw_turns, self._try.turns)
        )
        for index in range(len(results), len(raw)):
            if raw[index].reply.fault and not row.check.forbids:  # a reply that was cut off is asked for nothing
                break
            subjects = self._subjects_of(raw, masked, index, index + 1, self._rows[None])
            results.append(await self._evaluate_on(row, subjects, call))
        return worst_exchange(results) if results else self.results[row.position]

    async def _evaluate_on(self, row: _Row, subjects: tuple[Subject, Subject], call: AgentCall | None) -> CheckResult:
        """The one place where a check's exception becomes its status."""
        check, result = row.check, blank_result(self._case, row.turn, row.check)
        context = CheckContext(*subjects, self._services, self._ledger, call)
        try:
            result.score, message = await check.evaluate(context)
            result.status = "pass" if reaches(result.score, check.at_least) else "fail"
            if result.status == "pass" and result.score < 1 and message:
                message += f"\nwhich is enough for `at_least: {check.at_least:g}`"
        except MissingEvidence as error:
            result.status, message = "unknown", str(error)
        except CallError as error:
            message = str(error)
        except (RunError, WorkerLost):
            raise
        except Exception as error:  # one odd answer must not cost the other cases their results
            message = str(check_failed(error))
        result.message = message and shorten_middle(self._services.masker.text(message), _MESSAGE_LIMIT)
        return result

    def _subject(self, turn: int | None) -> tuple[Subject, Subject]:
        """What the checks of a turn, or of the whole case, look at: as it came, and with secrets masked."""
        if turn not in self._subjects:
            groups = self._rows.values() if turn is None else (self._rows[turn], self._rows[None])
            rows = [row for rows in groups for row in rows]
            self._subjects[turn] = self._subjects_of(self._raw_turns, self._try.turns, (turn or 1) - 1, turn, rows)
        return self._subjects[turn]

    def _subjects_of(
        self, raw: list[Turn], masked: list[Turn], first: int, end: int | None, rows: list[_Row]
    ) -> tuple[Subject, Subject]:
        subject = Subject(
            raw[first:end], raw[:first], [row.check for row in rows], self._try.user and self._try.user.unsent
        )
        return subject, replace(
            subject, turns=masked[first:end], earlier=masked[:first]
        ) if self._try.masked else subject
