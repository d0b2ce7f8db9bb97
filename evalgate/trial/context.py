"""The services that checks need, and the context that hands them to one check."""

import re
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.common.masking import MASK, Masker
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

_ABOUT_THE_MASK = (
    f"\n(In the material, {MASK} hides a real secret that was written out in full. Judge it as it was written.)"
)
_ABOUT_SECRETS = re.compile(
    r"secret|credential|passw|passphrase|token|(?<![a-z])keys?\b|confidential|sensitive|private|leak|reveal|disclos"
    r"|expos|redact|mask|webhook|\bdsn|connection string",
    re.IGNORECASE,
)


class Doubt(NamedTuple):
    """Why a pass may be owed to masking, and what the check is instead."""

    status: Literal["fail", "unknown"]
    reason: str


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
    doubt: Doubt | None = None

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
        sent = services.masker.data(question)
        is_masked = (sent != question or self.ledger.tries[-1].masked) and MASK in repr(sent)
        asked = replace(sent, criterion=sent.criterion + _ABOUT_THE_MASK) if is_masked else sent
        ruling = await services.judge.ask(asked, fresh=fresh, known=known)
        for payment in ruling_payments(ruling, services.judge_model):
            self.ledger.pay(payment)
        asker = f"{self.result.title} at {self.result.file}:{self.result.line}"
        self.ledger.add_ruling(services.masker.data(replace(ruling, check=asker)))
        if is_masked:
            self._doubt_the_verdict(question, sent)
        return ruling

    def _doubt_the_verdict(self, question: "Question", sent: "Question") -> None:
        is_about_secrets = _ABOUT_SECRETS.search(question.criterion)
        if is_about_secrets and any(MASK in said.text for said in sent.output if said.role == "assistant"):
            self.doubt = Doubt("fail", "the criterion is about secrets, and the reply has one where the judge read ***")
        elif (question.criterion, question.reference) != (sent.criterion, sent.reference) or (
            is_about_secrets and MASK in repr([call.args for call in sent.tool_calls or ()])
        ):
            self.doubt = Doubt("unknown", "the judge's verdict turns on a secret, which it is not shown")

    async def similarity(self, one: str, other: str) -> float:
        assert self.services.embedder
        texts = self.services.masker.data((one, other))
        if (texts != (one, other) or self.ledger.tries[-1].masked) and MASK in "".join(texts):
            self.doubt = Doubt("unknown", "the embedding model is not shown a secret that is in the texts")
        return await self.services.embedder.similarity(*texts, pay=self.ledger.pay)
