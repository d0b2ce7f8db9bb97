"""The record of a run: `run.json` and the lines of `trials.jsonl`. The verdict and every report derive from it.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from math import fsum
from typing import Literal, TypeAlias

from evalgate.reply import Json, Turn, Usage

FORMAT = 1

Status: TypeAlias = Literal["pass", "fail", "error", "unknown", "skipped"]
Verdict: TypeAlias = Literal["pass", "fail", "error", "partial"]
ReasonKind: TypeAlias = Literal["threshold", "check", "gate", "regression", "weakening", "error", "unknown"]
Change: TypeAlias = Literal["regressed", "already_failing", "fixed", "new", "flaky"]
Enforcement: TypeAlias = Literal["block", "warn"]

WORST_FIRST: tuple[Status, ...] = ("error", "unknown", "fail", "pass", "skipped")


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=WORST_FIRST.index, default="skipped")


def reaches(value: float, bar: float) -> bool:
    """Equal passes, float error or not."""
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
    label: str | None = None
    turn: int | None = None
    weight: float = 1.0
    gate: bool = False
    soft: bool = False

    @property
    def missed(self) -> bool:
        """It failed, or `stop` ended the conversation before it."""
        return self.status == "fail" or (self.status == "skipped" and self.score is not None)

    @property
    def effect(self) -> Status:
        """What it makes of its case. A soft check fails nothing, but its error is still an error."""
        if self.soft and self.status not in ("error", "skipped"):
            return "pass"
        return "fail" if self.missed and not self.soft else self.status

    @property
    def title(self) -> str:
        return (self.label or self.check) + (f" (turn {self.turn})" if self.turn else "")


@dataclass(slots=True, kw_only=True)
class Ruling:
    """One question put to the judge. It has either a verdict or an error."""

    request: Json  # exactly what was sent, for auditing the clean room
    verdict: str | None = None
    score: float | None = None
    explanation: str = ""
    error: str | None = None
    cached: bool = False
    usage: Usage | None = None
    cost_usd: float | None = None


@dataclass(slots=True, kw_only=True)
class Trial:
    """One go at one case, in full."""

    case: str
    trial: int
    status: Status
    planned: bool = True  # False for a rerun that serves only the regression rule
    session_id: str = ""
    error: str | None = None
    retried: list[str] = field(default_factory=list)  # the errors of earlier tries
    turns: list[Turn] = field(default_factory=list)
    checks: list[CheckResult] = field(default_factory=list)
    rulings: list[Ruling] = field(default_factory=list)
    masked: bool = False  # its turns held a secret, so they are not quite what was checked
    log: str = ""  # what the agent printed


@dataclass(slots=True, kw_only=True)
class Spend:
    """Calls and their totals. A total is None once any call leaves it unknown."""

    calls: int = 0
    tokens: int | None = 0
    cost_usd: float | None = 0.0

    @staticmethod
    def total(spends: Sequence["Spend"]) -> "Spend":
        if len(spends) == 1:
            return spends[0]
        tokens, costs = [each.tokens for each in spends], [each.cost_usd for each in spends]
        return Spend(
            calls=sum(each.calls for each in spends),
            tokens=None if None in tokens else sum(filter(None, tokens)),
            cost_usd=None if None in costs else fsum(filter(None, costs)),
        )


@dataclass(slots=True, kw_only=True)
class CaseHistory:
    """What a chain of baselines knows about one case."""

    fingerprint: str  # of its input and its judge; the history restarts when this changes
    outcomes: str  # its last trials, oldest first: `1` passed, `0` missed
    broken: bool = False  # confirmed as broken on the base branch, and neither fixed nor accepted since
    output: str = ""  # the start of its latest answer
    scores: dict[str, list[float]] = field(default_factory=dict)  # by metric, one per outcome; left out if all are 1


@dataclass(slots=True, kw_only=True)
class Quarantine:
    until: date
    reason: str


@dataclass(slots=True, kw_only=True)
class CaseResult:
    name: str
    status: Status
    trials: int  # planned
    passed: int
    checks: list[CheckResult]
    file: str
    line: int
    position: int = 0  # in the suite, so that shards merge in order
    tags: list[str] = field(default_factory=list)
    description: str = ""
    quarantine: Quarantine | None = None
    error: str | None = None  # why the agent gave no reply
    unfinished: int = 0  # planned trials that a stopped run never completed
    output: str = ""  # the start of its worst trial's answer
    seconds: float | None = None  # the agent's mean time for a trial
    agent_spend: Spend = field(default_factory=Spend)
    judge_spend: Spend = field(default_factory=Spend)

    fingerprint: str = ""
    outcomes: str = ""  # the planned trials that count as history: fresh, and with all their checks
    reruns: str = ""  # the further trials that the regression rule asked for
    scores: dict[str, list[float]] = field(default_factory=dict)  # by metric, for each of those; left out if all are 1
    baseline: CaseHistory | None = None  # as the baseline had it, if the fingerprint still matches

    # The gate fills these in.
    blocking: bool = False
    change: Change | None = None
    comparison: str = ""  # "0 of 8 now, 10 of 10 on main"
    history: CaseHistory | None = None  # for the run that takes this one as its baseline


@dataclass(slots=True, kw_only=True)
class Metric:
    score: float | None  # None if no selected case uses the metric
    threshold: float | None
    status: Status = "pass"  # `skipped` if it decides nothing: unused, soft, or left to `merge`
    passed: int = 0  # these three count cases
    failed: int = 0
    errors: int = 0
    soft: bool = False
    baseline: float | None = None


@dataclass(slots=True, kw_only=True)
class Reason:
    """Why the verdict is not `pass`."""

    kind: ReasonKind
    message: str
    cases: list[str] = field(default_factory=list)
    file: str | None = None
    line: int | None = None


@dataclass(slots=True, kw_only=True)
class Notice:
    """Worth knowing, and no part of the verdict."""

    message: str
    level: Literal["notice", "warning"] = "notice"
    file: str | None = None
    line: int | None = None


@dataclass(slots=True, kw_only=True)
class Weakening:
    """A change to the suite that is not provably as strict as before."""

    message: str
    old: str | None
    new: str | None
    file: str
    line: int
    case: str | None = None


@dataclass(slots=True, kw_only=True)
class Threshold:
    value: float
    file: str
    line: int


@dataclass(slots=True, kw_only=True)
class Policy:
    """The rules that the run is judged by."""

    thresholds: dict[str, Threshold] = field(default_factory=dict)
    regression: Enforcement = "block"
    weakening: Enforcement = "block"
    max_cost_usd: float | None = None
    base: bool = False
    accept: bool = False
    report_only: bool = False
    no_judge: bool = False


@dataclass(slots=True, kw_only=True)
class Shard:
    index: int  # from 1
    total: int


@dataclass(slots=True, kw_only=True)
class Selection:
    """Which cases were asked for, and how often."""

    names: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)
    skip_tags: list[str] = field(default_factory=list)
    trials: int | None = None
    shard: Shard | None = None


@dataclass(slots=True, kw_only=True)
class Conditions:
    commit: str | None = None
    branch: str | None = None
    pull_request: int | None = None
    head: str | None = None  # the pull request's own last commit, where `commit` is its test merge
    edited: bool = False  # the work tree had uncommitted changes
    agent: str = ""
    agent_model: str | None = None
    judge_model: str | None = None
    config: str = "evalgate.yaml"
    directory: str = "."  # the working directory, from the repository's root; every `file` is relative to it
    config_digest: str = ""  # of the settings
    suite_digest: str = ""  # of the settings and every case
    version: str = ""  # evalgate's


@dataclass(slots=True, kw_only=True)
class Baseline:
    """The run that this one is compared with."""

    id: str
    commit: str | None = None
    branch: str | None = None
    suite_digest: str = ""
    metrics: dict[str, float] = field(default_factory=dict)


@dataclass(slots=True, kw_only=True)
class Run:
    format: int = FORMAT
    verdict: Verdict = "error"  # until the gate has decided otherwise
    id: str
    suite: str
    kind: Literal["run", "failed", "grade", "compare"] = "run"  # only a whole `run` can be a baseline
    started: datetime
    seconds: float = 0.0
    conditions: Conditions = field(default_factory=Conditions)
    selection: Selection = field(default_factory=Selection)
    policy: Policy = field(default_factory=Policy)
    baseline: Baseline | None = None
    interrupted: bool = False
    faults: list[str] = field(default_factory=list)  # errors that belong to no one case
    warnings: list[Notice] = field(default_factory=list)  # met while running
    weakenings: list[Weakening] = field(default_factory=list)

    # The gate fills these in.
    reasons: list[Reason] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)  # the warnings above, and the gate's own
    metrics: dict[str, Metric] = field(default_factory=dict)

    cases: list[CaseResult] = field(default_factory=list)
    unselected: dict[str, CaseHistory] = field(default_factory=dict)  # carried over for cases that did not run

    @property
    def agent_spend(self) -> Spend:
        return Spend.total([case.agent_spend for case in self.cases])

    @property
    def judge_spend(self) -> Spend:
        return Spend.total([case.judge_spend for case in self.cases])
