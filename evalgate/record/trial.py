"""The record of one trial: a line of `trials.jsonl`.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from itertools import pairwise
from math import fsum
from typing import Literal, Self, TypeAlias

from evalgate.record.reply import Attachment, Json, Message, Turn, Usage
from evalgate.record.traffic import TrialTraffic


@dataclass(slots=True, kw_only=True)
class Move:
    """What the played user did after a reply, or at the start of a conversation with no `opening`."""

    message: str | None  # None if it was done
    is_last: bool = False  # it is done once the agent has answered this message
    over_limit: bool = False  # `max_turns` had been reached, so the message was not sent
    request: str = ""  # a digest of what its model was asked
    cost_usd: float | None = None  # what it cost, or cost in the baseline
    replayed: bool = False  # it is the baseline's answer to the same request

    def within(self, turns: int, max_turns: int) -> Self:
        """The move, after so many turns. Last words are sent even at the limit."""
        return replace(self, over_limit=self.message is not None and not self.is_last and turns >= max_turns)


@dataclass(slots=True, kw_only=True)
class Play:
    player: str  # a model, or `module:function`
    goal: str | None = None
    moves: list[Move] = field(default_factory=list)

    @property
    def is_done(self) -> bool:
        return bool(self.moves) and (self.moves[-1].message is None or self.moves[-1].is_last)

    @property
    def unsent(self) -> str | None:
        """What the user still had to say when `max_turns` ended the conversation."""
        return self.moves[-1].message if self.moves and self.moves[-1].over_limit else None


Status: TypeAlias = Literal["pass", "fail", "error", "unknown", "skipped"]
Skip: TypeAlias = Literal["no_judge", "already_failed", "stopped"]
Role: TypeAlias = Literal["agent", "judge", "user"]
# Only planned trials are scored. The others fill a short history, confirm a case's change, or measure the suite.
Purpose: TypeAlias = Literal["planned", "top_up", "confirm", "measure"]
Restart: TypeAlias = Literal["retry", "redo", "resume"]  # a redo follows a hang or crash that may be a neighbour's

# Where a trial's replies came from, which decides what it is evidence of. `regression/evidence.py` reads that.
Origin: TypeAlias = Literal[
    "live",
    "continued",  # the baseline's recording answered its first model calls, and the model the rest
    "replayed",  # the recording answered them all, and it has a miss that the baseline's trial did not have
    "repeated",  # the recording answered them all, and it ended as the baseline's trial did
    "improved",  # the recording answered them all, and it did better
    "reused",  # `watch` gave it the baseline's replies
    "graded",  # `grade` gave it a stored run's
]

MIN_SCORE = "min_score"

WORST_FIRST: tuple[Status, ...] = ("error", "unknown", "fail", "pass", "skipped")


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index, default="skipped")


def reaches(value: float, bar: float) -> bool:
    """Whether the value is at least the bar, allowing for floating-point error."""
    return value >= bar - 1e-12


@dataclass(slots=True, kw_only=True)
class CheckResult:
    """One check in one trial; in `run.json`, its worst trial with the mean score of all."""

    check: str
    metric: str
    status: Status
    score: float | None  # None where nothing was measured
    message: str  # what was expected and what came
    file: str
    line: int
    expected: str = ""  # the check as it is written, if it passed with no message
    label: str | None = None
    turn: int | None = None
    weight: float = 1.0
    gate: bool = False
    soft: bool = False
    guardrail: bool = False  # it forbids something
    skip: Skip | None = None  # why its status is `skipped`
    worst_score: float | None = None  # in `run.json`, where that trial's score is not the mean
    missed_demands: tuple[str, ...] = ()  # checksums of the items of its list that missed, and of their parts

    @property
    def is_min_score(self) -> bool:
        """It is the case's `min_score`, which is a gate on the other checks' mean and no part of any metric."""
        return self.check == MIN_SCORE

    @property
    def is_implicit(self) -> bool:
        """It follows from another key of the case, so its pass must not lift the case's mean."""
        return self.check in ("max_turns", "tool_results")

    @property
    def missed(self) -> bool:
        """It failed, or `stop` ended the conversation before it."""
        return self.status == "fail" or (self.status == "skipped" and self.score is not None)

    @property
    def effect(self) -> Status:
        """How it counts towards its case's status. A soft check fails nothing, but its error is still an error."""
        if self.status == "pass" or (self.soft and self.status not in ("error", "skipped")):
            return "pass"
        return "fail" if self.missed and not self.soft else self.status

    @property
    def title(self) -> str:
        return (self.label or self.check) + (f" (turn {self.turn})" if self.turn else "")

    @property
    def asker(self) -> str:
        """As a `Ruling` names it."""
        return f"{self.title} at {self.file}:{self.line}"


def weighted_mean(checks: Sequence[CheckResult]) -> float:
    """A check that broke counts as 0, so that it cannot fall out of the mean."""
    heaviest = max(check.weight for check in checks)  # dividing by it keeps any weight from overflowing
    weights = [check.weight / heaviest for check in checks]
    return fsum(weight * (check.score or 0) for weight, check in zip(weights, checks, strict=True)) / fsum(weights)


def by_metric(checks: Iterable[CheckResult], *, soft: bool = False) -> dict[str, list[CheckResult]]:
    """Group the checks by metric: those that count or, with `soft`, those that are only shown."""
    groups: dict[str, list[CheckResult]] = {}
    for check in checks:
        if check.soft == soft and check.check != MIN_SCORE and (check.status != "skipped" or check.missed):
            groups.setdefault(check.metric, []).append(check)
    return groups


def misses_a_gate(results: Iterable[CheckResult]) -> bool:
    return any(result.gate and result.missed for result in results)


@dataclass(slots=True, kw_only=True)
class Ruling:
    """One question put to the judge. It has either a verdict or an error."""

    request: Json  # exactly what was sent, for auditing the clean room
    check: str = ""  # the title of the check that asked, and its place
    verdict: str | None = None
    score: float | None = None
    explanation: str = ""
    error: str | None = None
    cached: bool = False
    replayed: bool = False  # it is the baseline's verdict on the same request
    saved_usd: float | None = None  # what the baseline paid for it
    usage: Usage | None = None
    cost_usd: float | None = None


@dataclass(slots=True, kw_only=True)
class Payment:
    """What one model cost, for one reply or verdict. None is unknown."""

    role: Role
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    calls: int = 1  # a reply that used several models is counted once, with the first

    @property
    def spend(self) -> "Spend":
        return Spend(calls=self.calls, tokens=self.usage.total if self.usage else None, cost_usd=self.cost_usd)


@dataclass(slots=True, kw_only=True)
class Try:
    """One conversation with the agent. A trial has more than one only after an error."""

    restart: Restart | None = None  # how it came about, unless it is the first
    ended: bool = False  # false if the run stopped in the middle of it
    error: str | None = None
    provider_failed: bool = False  # the error is a provider's that may pass: a rate limit, a 5xx or no response
    turns: list[Turn] = field(default_factory=list)
    unanswered: str | None = None  # the prompt that it failed on
    unanswered_files: tuple[Attachment, ...] = ()  # what was attached to that
    user: Play | None = None  # if the user was played
    traffic: TrialTraffic | None = None
    scored: dict[int, CheckResult] = field(default_factory=dict)  # by position among the case's checks
    rulings: list[Ruling] = field(default_factory=list)
    masked: bool = False  # its turns held a secret, so they are not quite what was checked
    session_id: str = ""
    log: str = ""  # what the agent printed


@dataclass(slots=True, kw_only=True)
class Provenance:
    """What a trial that one base run carries over from an earlier one was a trial of."""

    recorded: datetime
    fingerprint: str
    check_fingerprints: list[str | None]
    contested: bool = False  # a later trial of the base branch did worse, so the code may have changed since


@dataclass(slots=True, kw_only=True)
class Trial(Try):
    """One run of one case: its last try, those before it, and what they come to together."""

    case: str
    trial: int
    status: Status
    planned: bool = True
    purpose: Purpose = "planned"
    origin: Origin = "live"
    proven: tuple[str, ...] = ()  # the demands that missed on the very answers with which the baseline passed them
    differs_in: tuple[str, ...] | None = None  # on those answers, the tools that only it or the baseline's trial called
    unfinished: bool = False  # the run stopped in the middle of it
    retried: list[str] = field(default_factory=list)  # the errors that `retries` absorbed
    checks: list[CheckResult] = field(default_factory=list)  # in place of `scored`: each as its worst try had it
    earlier: list[Try] = field(default_factory=list)
    payments: list[Payment] = field(default_factory=list)  # of every try
    carried: Provenance | None = None
    messages: list[Message] = field(default_factory=list)  # the case's `run.messages`, which come before its turns

    @property
    def absorbed(self) -> list[Try]:
        """The tries that ended in an error and were retried."""
        pairs = pairwise([*self.earlier, self]) if self.earlier else ()
        return [each for each, following in pairs if each.error and following.restart == "retry"]

    @property
    def tries(self) -> list[Try]:
        scored = {n: each for n, each in enumerate(self.checks) if each.score is not None and not each.is_min_score}
        return [*self.earlier, Try(**conversation_of(self), ended=True, scored=scored)]


_CONVERSATION = [each.name for each in fields(Try) if each.name not in ("ended", "scored")]


def conversation_of(attempt: Try) -> dict[str, Json]:
    """The fields that a trial takes from its last try."""
    return {name: getattr(attempt, name) for name in _CONVERSATION}


@dataclass(slots=True, kw_only=True)
class Spend:
    """Calls and their totals. A total is None once any call leaves it unknown."""

    calls: int = 0
    tokens: int | None = 0
    cost_usd: float | None = 0.0

    @staticmethod
    def of(payments: Iterable[Payment]) -> "Spend":
        return Spend.total([payment.spend for payment in payments])

    @staticmethod
    def total(spends: Sequence["Spend"]) -> "Spend":
        if len(spends) == 1:
            return spends[0]
        spends = [each for each in spends if each is not NOTHING_SPENT]
        tokens, costs = [each.tokens for each in spends], [each.cost_usd for each in spends]
        return Spend(
            calls=sum([each.calls for each in spends]),
            tokens=None if None in tokens else sum(filter(None, tokens)),
            cost_usd=None if None in costs else fsum(filter(None, costs)),
        )


NOTHING_SPENT = Spend()  # shared by all the cases that have no judge or no played user, so it is never changed
