"""The services that checks need, and the context that hands them to one check."""

from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.common.masking import Masker
from evalgate.record.reply import Json
from evalgate.record.trial import CheckResult, Ruling
from evalgate.trial.baseline_trials import BaselineTrials
from evalgate.trial.computing import Computer
from evalgate.trial.ledger import Ledger
from evalgate.trial.payments import ruling_payments
from evalgate.workers import Extras, Session

if TYPE_CHECKING:
    from evalgate.judge.embeddings import Embedder
    from evalgate.judge.judge import Judge
    from evalgate.judge.question import Question


@dataclass
class CheckServices:
    """What checks can call on. If `judge` is None, the judge's checks are left out."""

    masker: Masker
    computer: Computer
    judge: "Judge | None" = None
    judge_model: str = ""
    embedder: "Embedder | None" = None
    baseline_trials: BaselineTrials | None = None  # if the judge's verdicts on them are replayed


@dataclass(slots=True)
class AgentCall:
    """The call that a custom check follows, in the same session."""

    session: Session
    request: Mapping[str, Json]
    timeout: float


@dataclass(slots=True)
class CheckContext:
    subject: Subject
    masked: Subject
    services: CheckServices
    ledger: Ledger
    agent_call: AgentCall | None  # None once the session is over
    result: CheckResult  # which check this is

    def compute(self, check: DirectCheck, subject: Subject) -> Awaitable[Outcome]:
        return self.services.computer.score(check, subject)

    async def call(self, function: str, first: Json, fields: Mapping[str, Json], extras: Extras) -> Json:
        call = self.agent_call
        assert call
        return await call.session.call(function, first, {**call.request, **fields}, call.timeout, extras)

    async def ask_judge(self, question: "Question") -> Ruling:
        services = self.services
        assert services.judge
        # A further trial is made to see the noise, and a cached verdict would hide the judge's share of it.
        fresh = self.ledger.purpose != "planned"
        known = services.baseline_trials.rulings(self.ledger.identity) if services.baseline_trials else ()
        ruling = await services.judge.ask(services.masker.data(question), fresh=fresh, known=known)
        for payment in ruling_payments(ruling, services.judge_model):
            self.ledger.pay(payment)
        asker = f"{self.result.title} at {self.result.file}:{self.result.line}"
        self.ledger.add_ruling(services.masker.data(replace(ruling, check=asker)))
        return ruling

    async def similarity(self, one: str, other: str) -> float:
        assert self.services.embedder
        return await self.services.embedder.similarity(*map(self.services.masker.text, (one, other)))
