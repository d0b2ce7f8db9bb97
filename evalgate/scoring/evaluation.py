"""Gets one check's result on the conversation of one try, as far as it has come."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from evalgate.checks.base import Check, Outcome, Subject
from evalgate.common.errors import CallError, MissingEvidence, RunError
from evalgate.common.masking import MASK
from evalgate.common.text import checksum, shorten, shorten_middle
from evalgate.record.journal import Note
from evalgate.record.reply import Turn, said
from evalgate.record.trial import WORST_FIRST, CheckResult, Play, reaches
from evalgate.record.turns import split_turn
from evalgate.scoring.context import AgentCall, CheckContext, Doubt, Judging
from evalgate.scoring.results import blank_result
from evalgate.scoring.services import Services
from evalgate.suite.cases import Case
from evalgate.suite.inputs import as_turns
from evalgate.workers import WorkerLost


def exchanges(turn: Turn) -> list[Turn]:
    """A recorded conversation is one turn, which is split here wherever the user spoke again.

    Usage, cost and context are known only for the whole, so each part carries all of them.
    """
    reply, said = turn.reply, turn.reply.messages
    if len(spans := split_turn(turn)) == 1:
        return [turn]
    parts = []
    for span in spans:
        start, end = span.start, span.stop
        answers = [message.text for message in said[start:end] if message.role == "assistant"]
        calls = reply.tool_calls and [
            replace(call, after=call.after - start)
            for call in reply.tool_calls
            if start < call.after <= end or start == call.after == 0
        ]
        if answers or calls:
            output = answers[-1] if answers else ""
            parts.append(replace(turn, reply=replace(reply, output=output, messages=said[start:end], tool_calls=calls)))
    answered = [part.reply for part in parts if part.reply.output] or [parts[-1].reply]
    answered[-1].output = reply.output or answered[-1].output  # structured output is not among the messages
    return parts


def worst_exchange(results: Sequence[CheckResult]) -> CheckResult:
    """Merge one rule's results over the turns into the worst. A missed gate wins even over an error."""

    def badness(number: int) -> tuple[bool, int, float]:
        result = results[number - 1]
        return not (result.gate and result.missed), WORST_FIRST.index(result.status), result.score or 0

    number = min(range(1, len(results) + 1), key=badness)
    worst = results[number - 1]
    if len(results) == 1 or not worst.message:
        return worst
    missed = tuple(sorted({demand for result in results for demand in result.missed_demands}))
    return replace(worst, message=f"{worst.message}\n(in turn {number})", missed_demands=missed)


def _missed_demands(check: Check, outcome: Outcome) -> tuple[str, ...]:
    """As `CaseResult.demands_missed` reads them: `ITEM` or `ITEM:PART`, with no ITEM unless it lists several."""

    def item(demand: object) -> str:
        return checksum(ascii(demand)) if len(check.demands) > 1 else ""

    parts = (f"{item(demand)}:{checksum(ascii(part))}" for demand, part in outcome.parts)
    return tuple(sorted({*map(item, outcome.missed), *parts} - {""}))


_MESSAGE_LIMIT = 2000
_EXPECTED_LIMIT = 300
_KEEP_IT_OUT = "keep the secret out of the conversation, or use a check that needs no model, such as `not_matches`"

_Subjects = tuple[Subject, Subject]  # as it came, and with secrets masked


class PlacedCheck(NamedTuple):
    position: int
    turn: int | None  # None for a check on the whole case
    check: Check
    repeats: bool  # it is a suite-wide rule, which gets one result for all the turns

    @property
    def can_wait(self) -> bool:
        """A check can wait for the trial's end if it calls a model, needs no worker, and is not a rule with `stop`."""
        needs = self.check.needs
        return bool(needs) and "worker" not in needs and not (self.repeats and self.check.modifiers.stop)


class Evaluator:
    """Holds the conversation twice: as it came, and with its secrets masked."""

    def __init__(self, case: Case, services: Services, judging: Judging, note: Note) -> None:
        self._case, self._services, self.judging, self._note = case, services, judging, note
        self.rows: dict[int | None, list[PlacedCheck]] = {None: []}
        for position, (turn, check) in enumerate(case.checks):
            self.rows.setdefault(turn, []).append(
                PlacedCheck(position, turn, check, turn is None and case.repeats(check))
            )
        self.turns: list[Turn] = []
        self.masked_turns: list[Turn] = []
        self._given = self._masked_given = as_turns(case.messages)
        if self._given:
            self._masked_given = services.masker.data(self._given)
        self.held_a_secret = self._masked_given != self._given
        self.has_only_masked_turns = False  # they are those that an earlier run stored
        self.play: Play | None = None
        self._by_exchange: dict[int, list[CheckResult]] = {}  # for the rows that repeat

    async def evaluate(self, row: PlacedCheck, call: AgentCall | None) -> CheckResult:
        if row.repeats:
            return await self._evaluate_each_exchange(row, call)
        subjects = self._subjects(self.turns, self.masked_turns, (row.turn or 1) - 1, row.turn, self._peers(row.turn))
        return await self._evaluate_on(row, subjects, call)

    async def _evaluate_each_exchange(self, row: PlacedCheck, call: AgentCall | None) -> CheckResult:
        results, peers = self._by_exchange.setdefault(row.position, []), self._peers(None)
        raw, masked = ([part for turn in each for part in exchanges(turn)] for each in (self.turns, self.masked_turns))
        for index in range(len(results), len(raw)):
            if raw[index].reply.fault and not row.check.forbids:  # only guardrails apply to a cut-off reply
                break
            subjects = self._subjects(raw, masked, index, index + 1, peers)
            results.append(await self._evaluate_on(row, subjects, call))
        return worst_exchange(results) if results else blank_result(self._case, None, row.check)

    async def _evaluate_on(self, row: PlacedCheck, subjects: _Subjects, call: AgentCall | None) -> CheckResult:
        """The one place where a check's exception becomes its status."""
        check, result = row.check, blank_result(self._case, row.turn, row.check)
        context = CheckContext(*subjects, self._services, self.judging, self._note, call, result)
        try:
            outcome = await check.evaluate(context)
            score, message = outcome.score, outcome.message
            result.score = score
            result.status = "pass" if score == 1 or reaches(score, check.at_least) else "fail"
            if result.status == "fail" and check.at_least == 1:
                result.missed_demands = _missed_demands(check, outcome)
            if message and result.status == "pass" and score < 1:
                message += f"\nwhich is enough for `at_least: {check.at_least:g}`"
            if result.status == "pass" and (doubt := context.doubt or self._doubt(check)):
                result.status, message = doubt.status, f"{doubt.reason}; {_KEEP_IT_OUT}"
                result.score = 0.0 if doubt.status == "fail" else None
        except MissingEvidence as error:
            result.status, message = "unknown", str(error)
        except CallError as error:
            message = str(error)
        except (RunError, WorkerLost):
            raise
        except Exception as error:  # one odd answer must not cost the other cases their results
            message = f"the check itself failed: {type(error).__name__}: {error}"
        result.message = message and shorten_middle(self._services.masker.text(message), _MESSAGE_LIMIT)
        result.expected = "" if message else self._as_written(check)
        return result

    def _doubt(self, check: Check) -> Doubt | None:
        """Why a pass may be owed to masking, whatever a model said of it."""
        if self.has_only_masked_turns and any(not (part.needs or part.alternatives) for part in check.parts()):
            return Doubt("unknown", "a secret was masked in the stored reply, so the check could not see it")
        if (play := self.play) and (user := self._case.user):
            read = said(self.masked_turns[:-1]), None if user.python else play.goal
            if MASK in repr(read) and read != (said(self.turns[:-1]), None if user.python else user.goal):
                return Doubt("unknown", "the played user was not shown a secret, so it may have spoken otherwise")
        return None

    def _as_written(self, check: Check) -> str:
        try:
            written = to_json(check.value, by_alias=True, exclude_none=True, fallback=str).decode()
        except PydanticSerializationError:  # as for a lone surrogate
            return ""
        return f"{check.key}: {shorten(self._services.masker.text(written), _EXPECTED_LIMIT)}"

    def _peers(self, turn: int | None) -> list[Check]:
        if turn is None:
            return [check for _, check in self._case.checks]
        return [row.check for row in (*self.rows[turn], *self.rows[None])]

    def _subjects(
        self, raw: Sequence[Turn], masked: Sequence[Turn], first: int, end: int | None, peers: Sequence[Check]
    ) -> _Subjects:
        unsent = self.play.unsent if self.play else None
        subject = Subject(raw[first:end], [*self._given, *raw[:first]], peers, unsent)
        if not self.held_a_secret:
            return subject, subject
        return subject, Subject(masked[first:end], [*self._masked_given, *masked[:first]], peers, unsent)
