"""Scores one trial: the deterministic checks as each reply comes, and the judge's afterwards."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from evalgate.checks.base import EXCERPT, Check, DirectCheck, JudgedCheck, Outcome, Subject
from evalgate.checks.custom import PythonCheck
from evalgate.checks.similarity import SimilarTo
from evalgate.errors import CallError, MissingEvidence, RunError
from evalgate.gate.metrics import by_metric, weighted_mean
from evalgate.masking import Masker
from evalgate.record import CheckResult, Ruling, reaches
from evalgate.reply import Json, Turn
from evalgate.suite.cases import Case
from evalgate.text import quote, score_text, shorten_middle
from evalgate.workers import Session, WorkerLost

if TYPE_CHECKING:
    from evalgate.judge.embeddings import Embedder
    from evalgate.judge.judge import Judge

LEFT_OUT = "left out by --no-judge"
_MESSAGE_LIMIT = 2000


@dataclass
class Scorers:
    """What the checks need beyond the reply. With no judge, its checks are left out."""

    masker: Masker
    judge: "Judge | None" = None
    embedder: "Embedder | None" = None


@dataclass(slots=True)
class Call:
    """The agent's call that a custom check follows, in the same session."""

    session: Session
    request: Mapping[str, Json]
    timeout: float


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
            if isinstance(check, DirectCheck | PythonCheck):
                await self._settle(check, result, call)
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
            result.status, result.score, result.message = (
                "skipped",
                0.0,
                f"not run: `stop` ended it after turn {number}",
            )
        return False

    async def ask_models(self) -> None:
        """Settle the checks that cost a model call, unless no answer could change the verdict."""
        deferred, self._deferred = self._deferred, []
        # The checks of later turns stand as errors too, until their turn comes.
        broke = sum(result.status == "error" for result in self.results) > len(self._open)
        if deferred and not broke and not self.missed_a_gate:
            async with asyncio.TaskGroup() as group:
                for check, result in deferred:
                    group.create_task(self._settle(check, result, None))

    def apply_min_score(self) -> None:
        """`min_score` is recorded as one more gate, of no weight."""
        if (floor := self.case.min_score) is None:
            return
        where = self.case.places.of("min_score")
        result = CheckResult(
            check="min_score", metric="min_score", status="skipped", score=None, message="",
            file=where.file, line=where.line, weight=0, gate=True,
        )  # fmt: skip
        counted = [check for checks in by_metric(self.results).values() for check in checks]
        if counted and all(check.score is not None for check in counted):
            result.score = weighted_mean(counted)
            result.status = "pass" if reaches(result.score, floor) else "fail"
            result.message = f"expected a mean score of at least {floor:g}\ngot {score_text(result.score, floor)}"
        self.results.append(result)

    async def _settle(self, check: Check, result: CheckResult, call: Call | None) -> None:
        """The one place where a check's exception becomes its status."""
        try:
            result.score, message = await self._outcome(check, result.turn, call)
            result.status = "pass" if reaches(result.score, check.at_least) else "fail"
        except MissingEvidence as error:
            result.status, message = "unknown", str(error)
        except CallError as error:
            result.status, message = "error", str(error)
        except (RunError, WorkerLost):
            raise
        except Exception as error:  # one odd answer must not cost the other cases their results
            result.status, message = "error", f"the check itself failed: {type(error).__name__}: {error}"
        result.message = message and shorten_middle(self.scorers.masker.text(message), _MESSAGE_LIMIT)

    async def _outcome(self, check: Check, turn: int | None, call: Call | None) -> Outcome:
        raw = self._subject(self._raw_turns, turn)
        if isinstance(check, DirectCheck):
            outcome = check.score(raw)
            if outcome.message and self.is_masked:
                # The message may hold part of a secret, which could no longer be recognised: word it again.
                retold = check.score(self._subject(self.turns, turn))
                return Outcome(
                    outcome.score, retold.message or "it missed on a secret, which is masked in every report"
                )
            return outcome
        masked = self._subject(self.turns, turn)
        if isinstance(check, PythonCheck):
            assert call
            fields = {**call.request, **check.reply_fields(raw)}
            return check.outcome(await call.session.call(check.value, raw.output, fields, call.timeout), masked.output)
        if isinstance(check, SimilarTo):
            return await self._compare(check, masked.output)
        assert isinstance(check, JudgedCheck)
        return await self._judge(check, masked)

    def _subject(self, turns: list[Turn], turn: int | None) -> Subject:
        peers = [check for its_turn, check in self.case.checks() if turn is None or its_turn in (turn, None)]
        return Subject(turns, (), peers) if turn is None else Subject(turns[turn - 1 : turn], turns[: turn - 1], peers)

    async def _compare(self, check: SimilarTo, output: str) -> Outcome:
        assert self.scorers.embedder
        reference = self.scorers.masker.text(check.value)
        cosine = await self.scorers.embedder.similarity(output, reference)
        expected = f"expected a similarity of at least {check.at_least:g} to {quote(reference, EXCERPT)}"
        return Outcome(cosine, f"{expected}\ngot {score_text(cosine, check.at_least)} for {quote(output, EXCERPT)}")

    async def _judge(self, check: JudgedCheck, subject: Subject) -> Outcome:
        assert self.scorers.judge
        question = self.scorers.masker.data(check.question(subject))
        ruling = await self.scorers.judge.ask(question, fresh=self.fresh)
        self.rulings.append(self.scorers.masker.data(ruling))
        if ruling.error or ruling.score is None:
            raise CallError(f"the judge gave no verdict: {ruling.error}")
        asked = quote(check.value) if isinstance(check.value, str) else f"a reply that is {check.key}"
        return Outcome(ruling.score, f"expected {asked}\ngot the verdict `{ruling.verdict}`: {ruling.explanation}")
