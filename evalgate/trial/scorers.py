"""Gets one check's outcome from whoever decides it: the check itself, the user's function, or a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evalgate.checks.base import EXCERPT, Check, DirectCheck, JudgedCheck, Outcome, Subject
from evalgate.checks.custom import PythonCheck
from evalgate.checks.similarity import SimilarTo
from evalgate.common.errors import CallError
from evalgate.common.masking import Masker
from evalgate.common.text import quote, score_text
from evalgate.record.reply import Json
from evalgate.record.trial import Ruling
from evalgate.workers import Session

if TYPE_CHECKING:
    from evalgate.judge.embeddings import Embedder
    from evalgate.judge.judge import Judge


@dataclass(slots=True)
class Call:
    """The agent's call that a custom check follows, in the same session."""

    session: Session
    request: Mapping[str, Json]
    timeout: float


def is_deterministic(check: Check) -> bool:
    return isinstance(check, DirectCheck | PythonCheck)


@dataclass
class Scorers:
    """With no judge, its checks are left out."""

    masker: Masker
    judge: "Judge | None" = None
    embedder: "Embedder | None" = None

    async def deterministic(self, check: Check, raw: Subject, masked: Subject, call: Call) -> Outcome:
        """These see the real reply, secrets and all."""
        if isinstance(check, DirectCheck):
            outcome = check.score(raw)
            if masked is raw or not outcome.message:
                return outcome
            # The message may hold part of a secret, which could no longer be recognised: word it again.
            message = check.score(masked).message or "it missed on a secret, which is masked in every report"
            return Outcome(outcome.score, message)
        assert isinstance(check, PythonCheck)
        fields = {**call.request, **check.reply_fields(raw)}
        return check.outcome(await call.session.call(check.value, raw.output, fields, call.timeout), masked.output)

    async def by_model(self, check: Check, masked: Subject, rulings: list[Ruling], *, fresh: bool) -> Outcome:
        """What the judge was asked is added to `rulings`, whether or not it gave a verdict."""
        if isinstance(check, SimilarTo):
            return await self._similarity(check, masked.output)
        assert isinstance(check, JudgedCheck) and self.judge
        ruling = await self.judge.ask(self.masker.data(check.question(masked)), fresh=fresh)
        rulings.append(self.masker.data(ruling))
        if ruling.error or ruling.score is None:
            raise CallError(f"the judge gave no verdict: {ruling.error}")
        asked = quote(check.value) if isinstance(check.value, str) else f"a reply that is {check.key}"
        return Outcome(ruling.score, f"expected {asked}\ngot the verdict `{ruling.verdict}`: {ruling.explanation}")

    async def _similarity(self, check: SimilarTo, output: str) -> Outcome:
        assert self.embedder
        reference = self.masker.text(check.value)
        cosine = await self.embedder.similarity(output, reference)
        expected = f"expected a similarity of at least {check.at_least:g} to {quote(reference, EXCERPT)}"
        return Outcome(cosine, f"{expected}\ngot {score_text(cosine, check.at_least)} for {quote(output, EXCERPT)}")
