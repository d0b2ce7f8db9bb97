"""One try's results: the quick checks as each reply comes, and those that cost a model call afterwards."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from evalgate.agents.base import Request
from evalgate.common.errors import CallError, RunError
from evalgate.judge.question import Question
from evalgate.record.journal import Answered, Note, Scored, TrialId
from evalgate.record.reply import Message, Turn
from evalgate.record.trial import CheckResult, Play, Skip, Status, Try, worst
from evalgate.scoring.context import AgentCall, Judging
from evalgate.scoring.evaluation import Evaluator, PlacedCheck
from evalgate.scoring.results import blank_result, left_out_by_no_judge, with_blanks, with_min_score
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case, Input
from evalgate.workers import Session


class Scores(NamedTuple):
    checks: list[CheckResult]
    error: str | None = None  # why the conversation could not be checked to its end

    @property
    def status(self) -> Status:
        return "error" if self.error else worst(result.effect for result in self.checks)


async def score(case: Case, turns: Sequence[Turn], services: Services) -> Scores:
    """The result of each of the case's checks on a whole conversation."""
    card, error = Scorecard(case, services), None
    async with services.workers.session() as session:
        try:
            await card.add_all(turns, TrialId(case.name, 1), session)
            await card.ask_models()
        except CallError as fault:
            error = services.masker.text(str(fault))
            await card.score_final_misses()
    return Scores(with_min_score(case, card.results), error)


class Scorecard:
    """Scores a conversation turn by turn, and tells `note` of each turn, score, verdict and payment."""

    def __init__(
        self, case: Case, services: Services, note: Note = lambda step: None, judging: Judging | None = None
    ) -> None:
        self._case, self._services, self._note = case, services, note
        self._results = left_out_by_no_judge(case) if services.judge is None else {}
        self.is_undecided = False  # a check broke or lacked evidence, and another try must not hide that
        self.missed_a_gate = False
        self.unanswered: Message | None = None  # the prompt that the agent has yet to reply to
        self._broke = False
        self._evaluator = Evaluator(case, services, judging or Judging(), note)
        self._rows = self._evaluator.rows
        self._repeating = [row for row in self._open_rows([None]) if row.repeats]
        self._waiting: dict[int, PlacedCheck] = {}

    @property
    def turns(self) -> list[Turn]:
        return self._evaluator.turns

    def follow(self, play: Play | None) -> None:
        """Tell it of the played user, whose moves are added to `play` as they come."""
        self._evaluator.play = play

    def judge_as(self, recorded: Callable[[Question], Question]) -> None:
        """Tell it how to put a question in the baseline's ids and times, so that a known verdict is found."""
        self._evaluator.judging = self._evaluator.judging._replace(as_recorded=recorded)

    @property
    def results(self) -> list[CheckResult]:
        return with_blanks(self._case, self._results)

    @property
    def lacks_a_custom_gate(self) -> bool:
        """Whether the agent has said something that a custom check on the whole case, and a gate, has yet to see."""
        rows = self._open_rows([None]) if self.turns else []
        return any("worker" in row.check.needs and self._case.gates(row.check) and not row.repeats for row in rows)

    async def restore(self, stored: Try) -> None:
        """Take up a try that an earlier run stored."""
        evaluator, is_whole = self._evaluator, stored.ended and not stored.error
        evaluator.turns, evaluator.masked_turns, evaluator.play = list(stored.turns), list(stored.turns), stored.user
        evaluator.held_a_secret = evaluator.has_only_masked_turns = stored.masked
        self._results |= stored.scored
        answered = [number for number, turn in enumerate(stored.turns, start=1) if not turn.reply.fault]
        for row in self._open_rows([*answered, None] if is_whole else answered):
            if row.can_wait:
                self._put_off(row)
            elif not row.check.needs and not stored.masked:
                await self._settle(row)
        if not is_whole:
            await self.score_final_misses()
            for row in (row for row in self._repeating if row.can_wait and answered):
                self._put_off(row)

    def request(
        self, given: Input | None, identity: TrialId, session_id: str, workspace: Path | None = None
    ) -> Request:
        """What the agent is asked in the next turn. A custom check can ask for the same fields."""
        turns, case = self.turns, self._case
        following = case.inputs[len(turns) + 1 : len(turns) + 2]
        return Request(
            prompt=given.prompt if given else "",
            messages=[each.model_dump() for each in case.messages]
            + [
                {"role": role, "content": text}
                for turn in turns
                for role, text in (("user", turn.prompt.text if turn.prompt else ""), ("assistant", turn.reply.output))
            ],
            inputs=(given and given.inputs) or {},
            attachments=[str(file.path) for file in (given and given.attachments) or ()],
            workspace=str(workspace) if workspace else None,
            case=case.name,
            trial=identity.number,
            session_id=session_id,
            params=self._services.params,
            is_first=not turns,
            earlier_calls=[call.name for turn in turns for call in turn.reply.tool_calls or ()],
            next_prompt=following[0].prompt if following else None,
            expects=partial(case.expects_exception, len(turns) + 1),
        )

    async def add_all(self, turns: Sequence[Turn], identity: TrialId, session: Session) -> None:
        """Check a conversation that has been had already. Raises `CallError` if it broke, or has too few turns."""
        case, call = self._case, None
        for number, turn in enumerate(turns):
            request = self.request(
                case.input_of(number, turn.prompt.text if turn.prompt else None), identity, session.id
            )
            call = AgentCall(session, request.fields, case.timeout or self._services.config.timeout)
            if not await self.add(turn, call):
                return
        play = self._evaluator.play
        has_ended = play.is_done or play.unsent or turns[-1].reply.raised if play and turns else True
        if call is None or len(turns) < len(case.inputs) or not has_ended:
            raise CallError("the stored conversation ended before this reply; use `evalgate run --live`")
        await self.finish(call)

    async def add(self, turn: Turn, call: AgentCall) -> bool:
        """Check the newest turn, and return whether the conversation may go on. Raises `CallError` for a broken one."""
        self.unanswered = None
        masked = self._services.masker.data(turn)
        self._note(Answered(masked, masked is not turn))
        self._evaluator.turns.append(turn)
        self._evaluator.masked_turns.append(masked)
        self._evaluator.held_a_secret |= masked is not turn
        if turn.reply.fault:
            raise CallError(turn.reply.fault)
        number = len(self._evaluator.turns)
        if turn.reply.raised and not self._case.expects_exception(number, turn.reply):
            raise CallError(f"the agent raised {turn.reply.raised[0]}, which no `raises` expects: {turn.reply.output}")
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

    async def _misses_a_stop(self, due: Iterable[PlacedCheck], number: int) -> bool:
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
        await self._score([row for row in self._rows[None] if not self._is_skipped(row)], call)

    async def score_final_misses(self) -> None:
        """Score the misses that no later turn could undo, for a conversation that has not reached its end."""
        if not (turns := self._evaluator.turns):
            return
        cut_off = turns[-1].reply.fault
        for row in self._open_rows([None, len(turns)] if cut_off else [None]):
            self.is_undecided |= turns[-1].reply.is_unread and row.check.forbids
            final = row.check.miss_is_final or row.repeats or (cut_off and row.check.forbids)
            if final and not row.check.needs and (result := await self._evaluator.evaluate(row, None)).missed:
                self._enter(row, result)
            elif row.check.miss_is_final and row.can_wait and not cut_off:
                self._put_off(row)

    async def ask_models(self) -> None:
        """Score the checks that were put off, unless no answer could change the verdict."""
        waiting, self._waiting = self._waiting.values(), {}
        if not waiting or self._broke or self.missed_a_gate:
            return
        try:
            async with asyncio.TaskGroup() as group:
                for row in waiting:
                    group.create_task(self._settle(row))
        except* RunError as faults:
            raise faults.exceptions[0] from None

    def _open_rows(self, turns: Iterable[int | None]) -> list[PlacedCheck]:
        rows = (row for turn in turns for row in self._rows.get(turn, ()))
        return [row for row in rows if not self._is_scored(row) and not self._is_skipped(row)]

    def _is_scored(self, row: PlacedCheck) -> bool:
        return row.position in self._results and self._results[row.position].score is not None

    def _is_skipped(self, row: PlacedCheck) -> bool:
        return row.position in self._results and self._results[row.position].skip is not None

    async def _score(self, rows: Iterable[PlacedCheck], call: AgentCall) -> None:
        for row in rows:
            if row.can_wait:
                self._put_off(row)
            else:
                self._enter(row, await self._evaluator.evaluate(row, call))

    async def _score_repeating(self, call: AgentCall) -> bool:
        """Apply the suite-wide rules to the newest turn, and return whether one with `stop` missed.

        A miss is recorded at once, and a pass only when the conversation ends.
        """
        stops = False
        for row in self._repeating:
            if row.can_wait:
                self._put_off(row)
            elif (result := await self._evaluator.evaluate(row, call)).status != "pass":
                self._enter(row, result)
                stops |= row.check.modifiers.stop
        return stops

    def _put_off(self, row: PlacedCheck) -> None:
        self._results[row.position] = self._skipped(row, "already_failed", "not asked: the trial had already failed")
        self._waiting[row.position] = row

    def _skipped(self, row: PlacedCheck, why: Skip, message: str, score: float | None = None) -> CheckResult:
        return replace(
            blank_result(self._case, row.turn, row.check), status="skipped", skip=why, message=message, score=score
        )

    async def _settle(self, row: PlacedCheck) -> None:
        self._enter(row, await self._evaluator.evaluate(row, None))

    def _enter(self, row: PlacedCheck, result: CheckResult) -> None:
        if result.status != "pass":
            self.missed_a_gate |= result.gate and result.missed
            self._broke |= result.status == "error"
            self.is_undecided |= result.effect in ("error", "unknown")
        self._results[row.position] = result
        if result.score is not None:
            self._note(Scored(row.position, result))
