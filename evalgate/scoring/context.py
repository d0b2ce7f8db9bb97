"""What one check is scored in: the conversation, and the services that it said it needs."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

from evalgate.checks.base import DirectCheck, Outcome, Subject
from evalgate.common.masking import MASK
from evalgate.common.time_limit import within
from evalgate.judge.question import Question
from evalgate.providers.billing import ruling_payments
from evalgate.record.journal import Note, Paid, Ruled
from evalgate.record.reply import Json
from evalgate.record.trial import CheckResult, Ruling
from evalgate.scoring.services import Services
from evalgate.workers import Extras, Session

LIMIT_SECONDS, _SECONDS_PER_MIB = 20.0, 10.0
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


class Judging(NamedTuple):
    """How one trial asks the judge."""

    known: Sequence[Ruling] = ()  # the baseline's verdicts, which are replayed for an equal request
    fresh: bool = False  # a further trial is made to see the noise, and a cached verdict would hide the judge's share
    as_recorded: Callable[[Question], Question] = lambda question: question  # with the baseline's ids and times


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
    services: Services
    judging: Judging
    note: Note
    agent_call: AgentCall | None  # None once the session is over
    result: CheckResult  # which check this is
    doubt: Doubt | None = None

    @property
    def _held_a_secret(self) -> bool:
        return self.masked is not self.subject

    async def compute(self, check: DirectCheck, subject: Subject) -> Outcome:
        if not check.may_be_slow(subject):
            return check.score(subject)
        seconds = LIMIT_SECONDS + _SECONDS_PER_MIB * (len(subject.text("conversation")) // 2**20)
        return await within(seconds, partial(check.score, subject), self.services.thread)

    async def call(self, function: str, first: Json, fields: Mapping[str, Json], extras: Extras) -> Json:
        call = self.agent_call
        assert call
        return await call.session.call(function, first, {**call.request, **fields}, call.timeout, extras)

    async def ask_judge(self, question: Question) -> Ruling:
        services = self.services
        assert services.judge
        sent = services.masker.data(question)
        is_masked = (sent != question or self._held_a_secret) and MASK in repr(sent)
        asked = replace(sent, criterion=sent.criterion + _ABOUT_THE_MASK) if is_masked else sent
        known, fresh, as_recorded = self.judging
        ruling = await services.judge.ask(asked, fresh=fresh, known=known, as_recorded=as_recorded(asked))
        for payment in ruling_payments(ruling, services.config.judge.name(services.config.judge_model)):
            self.note(Paid(payment))
        self.note(Ruled(services.masker.data(replace(ruling, check=self.result.asker))))
        if is_masked:
            self._doubt_the_verdict(question, sent)
        return ruling

    def _doubt_the_verdict(self, question: Question, sent: Question) -> None:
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
        if (texts != (one, other) or self._held_a_secret) and MASK in "".join(texts):
            self.doubt = Doubt("unknown", "the embedding model is not shown a secret that is in the texts")
        return await self.services.embedder.similarity(*texts, pay=lambda payment: self.note(Paid(payment)))
