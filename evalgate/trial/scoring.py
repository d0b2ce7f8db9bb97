"""Gets one check's result on the conversation of one try, as far as it has come."""

from collections.abc import Awaitable, Sequence
from typing import NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from evalgate.checks.base import Check, Subject
from evalgate.common.errors import CallError, MissingEvidence, RunError
from evalgate.common.masking import MASK
from evalgate.common.text import shorten, shorten_middle
from evalgate.record.reply import Turn
from evalgate.record.trial import CheckResult, reaches
from evalgate.suite.cases import Case
from evalgate.trial.computing import check_failed
from evalgate.trial.context import AgentCall, CheckContext, CheckServices, Doubt
from evalgate.trial.exchanges import exchanges, worst_exchange
from evalgate.trial.ledger import Ledger
from evalgate.trial.players import said
from evalgate.trial.results import blank_result
from evalgate.workers import WorkerLost

_MESSAGE_LIMIT = 2000
_EXPECTED_LIMIT = 300
_KEEP_IT_OUT = "keep the secret out of the conversation, or use a check that needs no model, such as `not_matches`"

_Subjects = tuple[Subject, Subject]  # as it came, and with secrets masked
_Moment = tuple[int | None, int, str | None]  # the turn that is checked, the number of turns so far, and what is unsent


class Row(NamedTuple):
    position: int
    turn: int | None  # None for a check on the whole case
    check: Check
    repeats: bool  # it is a suite-wide rule, which gets one result for all the turns
    can_wait: bool  # for the trial's end


def _can_wait(check: Check, *, repeats: bool) -> bool:
    """A check can wait if it calls a model, needs no worker, and is not a rule with `stop`."""
    needs = check.needs
    return bool(needs) and "worker" not in needs and not (repeats and check.modifiers.stop)


class Scorer:
    def __init__(self, case: Case, services: CheckServices, ledger: Ledger) -> None:
        self._case, self._services, self._ledger, self._try = case, services, ledger, ledger.tries[-1]
        self.rows: dict[int | None, list[Row]] = {None: []}
        has_rules, has_needs = bool(case.rules), bool(case.needs)
        for position, (turn, check) in enumerate(case.checks):
            repeats = has_rules and turn is None and case.repeats(check)
            can_wait = has_needs and _can_wait(check, repeats=repeats)
            self.rows.setdefault(turn, []).append(Row(position, turn, check, repeats, can_wait))
        self.turns = list(self._try.turns)  # turns added here are unmasked, unlike the ledger's
        self._has_only_masked_turns = self._try.masked  # they are those that an earlier run stored
        self._by_exchange: dict[int, list[CheckResult]] = {}  # for the rows that repeat
        self._latest: tuple[_Moment, _Subjects] | None = None

    def evaluate(self, row: Row, call: AgentCall | None) -> Awaitable[CheckResult]:
        if row.repeats:
            return self._evaluate_each_exchange(row, call)
        turn, user = row.turn, self._try.user
        moment = turn, len(self.turns), user.unsent if user else None
        if not self._latest or self._latest[0] != moment:  # checks that are scored together share their subjects
            self._latest = moment, self._subjects(self.turns, self._try.turns, (turn or 1) - 1, turn, self._peers(turn))
        return self._evaluate_on(row, self._latest[1], call)

    async def _evaluate_each_exchange(self, row: Row, call: AgentCall | None) -> CheckResult:
        results, peers = self._by_exchange.setdefault(row.position, []), self._peers(None)
        raw, masked = ([part for turn in each for part in exchanges(turn)] for each in (self.turns, self._try.turns))
        for index in range(len(results), len(raw)):
            if raw[index].reply.fault and not row.check.forbids:  # only guardrails apply to a cut-off reply
                break
            subjects = self._subjects(raw, masked, index, index + 1, peers)
            results.append(await self._evaluate_on(row, subjects, call))
        return worst_exchange(results) if results else blank_result(self._case, None, row.check)

    async def _evaluate_on(self, row: Row, subjects: _Subjects, call: AgentCall | None) -> CheckResult:
        """The one place where a check's exception becomes its status."""
        check, result = row.check, blank_result(self._case, row.turn, row.check)
        context = CheckContext(*subjects, self._services, self._ledger, call, result)
        try:
            score, message = await check.evaluate(context)
            result.score = score
            result.status = "pass" if score == 1 or reaches(score, check.at_least) else "fail"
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
            message = str(check_failed(error))
        result.message = message and shorten_middle(self._services.masker.text(message), _MESSAGE_LIMIT)
        result.expected = "" if message else self._as_written(check)
        return result

    def _doubt(self, check: Check) -> Doubt | None:
        """Why a pass may be owed to masking, whatever a model said of it."""
        if self._has_only_masked_turns and any(not (part.needs or part.alternatives) for part in check.parts()):
            return Doubt("unknown", "a secret was masked in the stored reply, so the check could not see it")
        if (play := self._try.user) and (user := self._case.user):
            read = said(self._try.turns[:-1]), None if user.python else play.goal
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
        unsent = self._try.user.unsent if self._try.user else None
        subject = Subject(raw[first:end], raw[:first], peers, unsent)
        return subject, Subject(masked[first:end], masked[:first], peers, unsent) if self._try.masked else subject
