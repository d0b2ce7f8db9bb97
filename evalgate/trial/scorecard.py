"""One trial's results: the deterministic checks as each reply comes, and the models' afterwards."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass, field

from evalgate.checks.base import Check, JudgedCheck, Outcome, Subject
from evalgate.common.errors import CallError, MissingEvidence, RunError
from evalgate.common.text import score_text, shorten_middle
from evalgate.gate.metrics import by_metric, weighted_mean
from evalgate.record.reply import Turn
from evalgate.record.trial import CheckResult, Ruling, reaches
from evalgate.suite.cases import Case
from evalgate.trial.scorers import Call, Scorers, is_deterministic
from evalgate.workers import WorkerLost

LEFT_OUT = "left out by --no-judge"
_MESSAGE_LIMIT = 2000


def unscored(case: Case, *, no_judge: bool) -> list[CheckResult]:
    """A result for each check, which is an error until something better replaces it."""
    results = []
    for turn, check in case.checks():
        left_out = no_judge and isinstance(check, JudgedCheck)
        modifiers = check.modifiers
        results.append(
            CheckResult(
                check=check.key,
                metric=check.metric,
                status="skipped" if left_out else "error",
                score=None,
                message=LEFT_OUT if left_out else "not checked: there was no reply",
                file=check.where.file,
                line=check.where.line,
                label=modifiers.label,
                turn=turn,
                weight=modifiers.weight,
                gate=case.gates(check),
                soft=modifiers.soft,
            )
        )
    return results


@dataclass
class Scorecard:
    case: Case
    scorers: Scorers
    fresh: bool  # whether to ask the judge again, whatever its cache holds
    turns: list[Turn] = field(default_factory=list)  # with secrets masked
    rulings: list[Ruling] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.results = unscored(self.case, no_judge=self.scorers.judge is None)
        rows = zip(self.case.checks(), self.results, strict=True)
        self._open = [(check, result) for (_, check), result in rows if result.status != "skipped"]
        self._deferred: list[tuple[Check, CheckResult]] = []
        self._raw_turns: list[Turn] = []
        self._subjects: dict[int | None, tuple[Subject, Subject]] = {}

    @property
    def is_masked(self) -> bool:
        return self.turns != self._raw_turns

    @property
    def missed_a_gate(self) -> bool:
        return any(result.gate and result.missed for result in self.results)

    async def add(self, turn: Turn, call: Call) -> bool:
        """Check the newest turn, and after the last the whole case. Returns whether the conversation goes on."""
        self._raw_turns.append(turn)
        self.turns.append(self.scorers.masker.data(turn))
        number = len(self.turns)
        last = number >= len(self.case.turns or ())
        due = [row for row in self._open if last or row[1].turn == number]
        self._open = [] if last else [row for row in self._open if row[1].turn != number]
        for check, result in due:
            if is_deterministic(check):
                await self._settle(check, result, self.scorers.deterministic(check, *self._subject(result.turn), call))
            else:
                result.status, result.message = "skipped", "not asked: the trial had already failed"
                self._deferred.append((check, result))
        if last or not (stoppers := [result for check, result in due if check.modifiers.stop]):
            return not last
        if any(check.modifiers.stop for check, _ in self._deferred):
            await self.ask_models()
        if all(result.status == "pass" for result in stoppers):
            return True
        for _, result in self._open:
            result.status, result.score = "skipped", 0.0
            result.message = f"not run: `stop` ended it after turn {number}"
        return False

    async def ask_models(self) -> None:
        """Settle the checks that cost a model call, unless no answer could change the verdict."""
        deferred, self._deferred = self._deferred, []
        # The checks of later turns stand as errors too, until their turn comes.
        broke = sum(result.status == "error" for result in self.results) > len(self._open)
        if not deferred or broke or self.missed_a_gate:
            return
        try:
            async with asyncio.TaskGroup() as group:
                for check, result in deferred:
                    group.create_task(self._ask_model(check, result))
        except* RunError as faults:
            raise faults.exceptions[0] from None

    async def _ask_model(self, check: Check, result: CheckResult) -> None:
        _, masked = self._subject(result.turn)
        await self._settle(check, result, self.scorers.by_model(check, masked, self.rulings, fresh=self.fresh))

    def apply_min_score(self) -> None:
        """`min_score` is recorded as one more gate, of no weight."""
        if (floor := self.case.min_score) is None:
            return
        where = self.case.places.of("min_score")
        result = CheckResult(
            check="min_score",
            metric="min_score",
            status="skipped",
            score=None,
            message="",
            file=where.file,
            line=where.line,
            weight=0,
            gate=True,
        )
        counted = [check for checks in by_metric(self.results).values() for check in checks]
        if counted and all(check.score is not None for check in counted):
            result.score = weighted_mean(counted)
            result.status = "pass" if reaches(result.score, floor) else "fail"
            result.message = f"expected a mean score of at least {floor:g}\ngot {score_text(result.score, floor)}"
        self.results.append(result)

    async def _settle(self, check: Check, result: CheckResult, outcome: Awaitable[Outcome]) -> None:
        """The one place where a check's exception becomes its status."""
        try:
            result.score, message = await outcome
            result.status = "pass" if reaches(result.score, check.at_least) else "fail"
            if result.status == "pass" and result.score < 1 and message:
                message += f"\nwhich is enough for `at_least: {check.at_least:g}`"
        except MissingEvidence as error:
            result.status, message = "unknown", str(error)
        except CallError as error:
            result.status, message = "error", str(error)
        except (RunError, WorkerLost):
            raise
        except Exception as error:  # one odd answer must not cost the other cases their results
            result.status, message = "error", f"the check itself failed: {type(error).__name__}: {error}"
        result.message = message and shorten_middle(self.scorers.masker.text(message), _MESSAGE_LIMIT)

    def _subject(self, turn: int | None) -> tuple[Subject, Subject]:
        """What the checks of a turn, or of the whole case, look at: as it came, and with secrets masked."""
        if turn not in self._subjects:
            peers = [check for its_turn, check in self.case.checks() if turn is None or its_turn in (turn, None)]
            first = turn - 1 if turn else 0

            def of(turns: list[Turn]) -> Subject:
                return Subject(turns[first:turn], turns[:first], peers)

            raw = of(self._raw_turns)
            self._subjects[turn] = raw, of(self.turns) if self.is_masked else raw
        return self._subjects[turn]
