"""The record of a run: `run.json`. The verdict and every report derive from it.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Literal, NamedTuple, Self, TypeAlias

from evalgate.record.calls import Calls, ToolChange, ToolHistory
from evalgate.record.limits import Limit, Measure, Quantity, UsageFigure
from evalgate.record.traffic import CaseTraffic, RunTraffic
from evalgate.record.trial import NOTHING_SPENT, CheckResult, Origin, Role, Spend, Status, reaches

FORMAT = 1
SUBJECT_CHARS = 200

Verdict: TypeAlias = Literal["pass", "fail", "error", "partial"]
ReasonKind: TypeAlias = Literal[
    "threshold", "check", "gate", "regression", "limit", "undecided", "weakening", "error", "unknown"
]
Allowance: TypeAlias = Literal["old_misses", "noise", "as_low_before", "undecided"]
BlockOn: TypeAlias = Literal["miss", "regression"]
Change: TypeAlias = Literal["regressed", "already_failing", "fixed", "new", "flaky", "undecided"]
Acceptable: TypeAlias = Literal["regression", "weakening"]
Enforcement: TypeAlias = Literal["block", "warn"]


class Fingerprint(NamedTuple):
    """What a case's history is about: digests of its input and, if it has one, its judge. It is stored as text."""

    input: str
    judge: str = ""

    @classmethod
    def parse(cls, stored: str) -> Self:
        return cls(*stored.split(".", 1))

    def __str__(self) -> str:
        return f"{self.input}.{self.judge}" if self.judge else self.input

    def continues(self, earlier: "Fingerprint") -> bool:
        """Whether it has the same input and the same judge."""
        return self.input == earlier.input and (self.judge == earlier.judge or not (self.judge and earlier.judge))


def usually_passes(outcomes: str) -> bool:
    return 2 * outcomes.count("1") >= len(outcomes) > 0


@dataclass(slots=True, kw_only=True)
class CaseHistory:
    """What a chain of baselines knows about one case."""

    fingerprint: str  # a `Fingerprint`
    player: str = ""
    demands: list[int] = field(default_factory=list)  # checksums of its checks, to tell apart cases with one input
    outcomes: str  # its last trials, oldest first: `1` passed, `0` missed
    broken: bool = False  # confirmed as broken on the base branch, and neither fixed nor accepted since
    accepted: bool = False  # the base branch has an accepted change, and no base run has measured the case since
    output: str = ""  # the start of its latest answer
    scores: dict[str, list[float]] = field(default_factory=dict)  # by metric, of its last trials; left out if all are 1
    # Each demand's own outcomes, by its fingerprint; None if it passed in all of `outcomes`. `*METRIC` stands for any
    # other check of that metric, and `*` for any at all.
    checks: dict[str, str | None] = field(default_factory=dict)
    broken_checks: list[str] = field(default_factory=list)
    retried: float = 0  # so many of `retried_of` trials met an error that a retry absorbed
    retried_of: int = 0
    tools: ToolHistory = ()
    # These two are of the baseline's own trials, and are set when it is inherited.
    usage: dict[Quantity, list[float]] = field(default_factory=dict)
    means: dict[str, float] = field(default_factory=dict)  # by metric; left out if 1

    def of_demand(self, demand: str, check: str, metric: str = "") -> tuple[str, bool]:
        """Its past outcomes, or else those of all that it is a part of, and whether it is marked as broken."""
        for key in (demand, check, f"*{metric}", "*"):
            if key in self.checks:
                outcomes = self.checks[key]
                return "1" * len(self.outcomes) if outcomes is None else outcomes, key in self.broken_checks
        return "", False


@dataclass(slots=True, kw_only=True)
class Quarantine:
    until: date
    reason: str


@dataclass(slots=True, kw_only=True)
class Divergence:
    """The first turn in which a case went otherwise than in the baseline: its calls and answers, then and now."""

    turn: int | None = None  # None if there is only one
    before: str
    now: str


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
    origin: Origin = "live"  # that of its planned trials; `continued` if they differ, and some drew on the recording
    reused: int = 0  # planned trials that `watch` gave the baseline's replies
    output: str = ""  # the start of its worst trial's answer
    seconds: float | None = None  # the agent's mean time for a trial
    agent_spend: Spend = field(default_factory=lambda: NOTHING_SPENT)
    judge_spend: Spend = field(default_factory=lambda: NOTHING_SPENT)
    user_spend: Spend = field(default_factory=lambda: NOTHING_SPENT)

    fingerprint: str = ""
    player: str = ""  # a digest of the model that plays its user
    can_rerun: bool = True
    traffic: CaseTraffic | None = None
    setup: str = ""  # under `watch`, a digest of its fixture and of all else that it gives the agent
    demands: list[int] = field(default_factory=list)
    outcomes: str = ""  # the planned trials that count as history: fresh, and with all their checks
    reruns: str = ""  # the further trials that the regression rule asked for
    scores: dict[str, list[float]] = field(default_factory=dict)  # by metric, for each of those; left out if all are 1
    baseline_name: str | None = None  # what the baseline calls it, if that has a case with this input
    check_fingerprints: list[str | None] = field(default_factory=list)  # one for each of `checks`; None if it is soft
    # For each check with several demands: their fingerprints, by the checksums in `CheckResult.missed_demands`.
    listed_demands: dict[str, dict[str, str]] = field(default_factory=dict)
    check_outcomes: dict[str, str] = field(default_factory=dict)  # in all those trials, for each demand that missed
    proven: tuple[str, ...] = ()  # the demands that missed on the very answers with which the baseline passed them
    calls: tuple[Calls, ...] = ()  # of each trial that ended without an error; empty if none of them tells anything
    retried: int = 0  # those trials that met an error of the agent's own, which a retry absorbed
    provider_errors: int = 0  # those that retries absorbed
    reruns_cost_usd: float | None = 0.0
    usage: dict[Quantity, list[float]] = field(default_factory=dict)  # of the agent in each trial, if it had several
    baseline: CaseHistory | None = None  # as the baseline had it, if the fingerprint still matches

    # The gate fills these in.
    blocking: bool = False
    change: Change | None = None
    comparison: str = ""  # "0 of 8 now, 10 of 10 on main"
    divergence: Divergence | None = None  # for the cases that reports show first
    history: CaseHistory | None = None  # for the run that takes this one as its baseline

    @property
    def awaits_a_base_run(self) -> bool:
        """Whether its history may be from before an accepted change."""
        return self.baseline is not None and self.baseline.accepted

    def demands_of(self, check: str) -> Iterable[str]:
        """The fingerprints of a check's demands. Most checks are one demand."""
        return self.listed_demands[check].values() if check in self.listed_demands else (check,)

    def demands_missed(self, check: str, result: CheckResult) -> list[str]:
        """A demand may also miss as `DEMAND:PART`, for each tool that broke it or each key that differed."""
        if not result.missed:
            return []
        listed = self.listed_demands.get(check) or {"": check}
        missed = [each.partition(":") for each in result.missed_demands] or [(item, "", "") for item in listed]
        return [key for item, colon, part in missed for key in {listed[item], listed[item] + colon + part}]

    def usage_by_trial(self) -> dict[Quantity, list[float]]:
        """What the agent took, as far as that is known. A record that has only the totals gives their means."""
        if self.usage or self.reused or self.status not in ("pass", "fail"):
            return self.usage
        trials, spend = self.trials + len(self.reruns), self.agent_spend
        means: dict[Quantity, list[float]] = {}
        if spend.calls and spend.cost_usd is not None:
            means["cost_usd"] = [spend.cost_usd / trials]
        if spend.calls and spend.tokens is not None:
            means["tokens"] = [spend.tokens / trials]
        if self.seconds is not None:
            means["seconds"] = [self.seconds]
        return means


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
    allowance: Allowance | None = None  # why `block_on: regression` lets it pass with misses, or would

    @property
    def is_under_its_threshold(self) -> bool:
        if self.status in ("error", "skipped") or self.score is None or self.threshold is None:
            return False
        return not reaches(self.score, self.threshold)


@dataclass(slots=True, kw_only=True)
class Reason:
    """Why the verdict is not `pass`."""

    kind: ReasonKind
    message: str
    cases: list[str] = field(default_factory=list)
    file: str | None = None
    line: int | None = None
    odds: float | None = None  # against chance, where that was weighed
    remedies: tuple[str, ...] = ()  # the sentences of `message` that say what to do

    def advising(self, remedy: str) -> Self:
        return replace(self, message=f"{self.message} {remedy}", remedies=(*self.remedies, remedy))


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
class BaseCheck:
    """A check of the base revision. Its shortfall from 1 is at most a weighted sum of its successors' shortfalls."""

    metric: str
    weight: float
    successors: dict[int, float]  # each one's factor in that sum, by its position in the case


@dataclass(slots=True, kw_only=True)
class BaseCase:
    is_new: bool = False  # it was not there, not selected or in quarantine
    checks: list[BaseCheck] = field(default_factory=list)
    min_score: float | None = None


@dataclass(slots=True, kw_only=True)
class BaseMeans:
    """What the means were made of at the base revision, so that the gate can work them out without any additions."""

    thresholds: dict[str, float]
    limits: list[str]  # the measures that had one
    cases: dict[str, BaseCase]  # only those that differ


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
    block_on: BlockOn = "miss"
    undecided: Enforcement = "warn"
    max_trials: int = 24
    writes: list[str] = field(default_factory=list)
    limits: dict[Measure, Limit] = field(default_factory=dict)
    max_cost_usd: float | None = None
    base: bool = False
    accept: bool = False
    accept_only: list[Acceptable] = field(default_factory=list)
    report_only: bool = False
    no_judge: bool = False

    def accepts(self, kind: Acceptable) -> bool:
        return self.accept or kind in self.accept_only

    def also_accept(self, everything: bool, kinds: Iterable[Acceptable]) -> None:
        self.accept |= everything
        self.accept_only = sorted({*self.accept_only, *kinds})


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
    previous: str | None = None  # on GitHub, an ancestor of `commit`: the branch's tip before the push or test merge
    # On GitHub, the commit's first line and author if the event gives them, and the repository's address.
    subject: str | None = None
    author: str | None = None
    repository: str | None = None
    edited: bool = False  # the work tree had uncommitted changes, or an untracked file that may steer the run
    sources_digest: str | None = None  # of the code and prompts that `commit` does not pin down
    variables: dict[str, str] = field(default_factory=dict)  # a digest of each, until there is nothing to resume
    watched: dict[str, str] = field(default_factory=dict)  # under `watch`, digests of all that the agent depends on
    imported: dict[str, str] | None = None  # and of each module that it imported, from the config's folder, if known
    agent: str = ""
    variant: str | None = None
    agent_model: str | None = None
    judge_model: str | None = None
    judge_code: str | None = None  # a digest, if the judge is the project's own function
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
    blocked: dict[ReasonKind, list[str]] = field(default_factory=dict)  # its cases, under error, unknown and gate
    writes: list[str] = field(default_factory=list)

    @property
    def where(self) -> str:
        return f"on {self.branch}" if self.branch else "in the baseline"


@dataclass(slots=True, kw_only=True)
class Step:
    """The step of a workflow that made a pull request's run, for a label to decide it again."""

    digest: str  # of its inputs and variables
    notices: int  # so many of the first `warnings` are the step's own, about the labels and the baseline


@dataclass(slots=True, kw_only=True)
class Run:
    format: int = FORMAT
    verdict: Verdict = "error"  # until the gate has decided otherwise
    id: str
    suite: str
    kind: Literal["run", "failed", "grade", "compare", "variant", "draft"] = "run"  # only a whole `run` is a baseline
    started: datetime
    seconds: float = 0.0
    conditions: Conditions = field(default_factory=Conditions)
    selection: Selection = field(default_factory=Selection)
    policy: Policy = field(default_factory=Policy)
    baseline: Baseline | None = None
    traffic: RunTraffic | None = None
    live: bool = False  # --live: nothing is replayed or reused
    interrupted: bool = False
    # What no case paid for: a first start before it had to start again, live, and model calls outside any turn.
    abandoned_spend: dict[Role, Spend] = field(default_factory=dict)
    own_spend: dict[Role, Spend] | None = None  # what it paid itself, if it took over another run's results
    step: Step | None = None
    faults: list[str] = field(default_factory=list)  # errors that belong to no one case
    unchecked: list[Reason] = field(default_factory=list)  # why a check's pass may mean nothing
    warnings: list[Notice] = field(default_factory=list)  # met while running
    weakenings: list[Weakening] = field(default_factory=list)
    base_means: BaseMeans | None = None
    lowered_cap: Weakening | None = None  # it becomes one of the weakenings if `max_cost_usd` ends the buying of trials
    checked_writes: dict[str, list[str]] = field(default_factory=dict)  # by case, those that its checks speak of
    idle_passes: list[str] = field(default_factory=list)  # the new or edited cases that doing nothing would pass

    # The gate fills these in.
    reasons: list[Reason] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)  # the warnings above, and the gate's own
    metrics: dict[str, Metric] = field(default_factory=dict)
    usage: dict[Measure, UsageFigure] = field(default_factory=dict)
    tool_changes: list[ToolChange] = field(default_factory=list)
    odds_of_a_slide: float | None = None  # of a fall by a fifth in every pass rate, if no case regressed
    may_have_regressed: bool = False  # it is a change that did, or may have, so it hands on its baseline's histories

    cases: list[CaseResult] = field(default_factory=list)
    unselected: dict[str, CaseHistory] = field(default_factory=dict)  # carried over for cases that did not run

    @property
    def blocks_on_regression(self) -> bool:
        """Without a baseline there is nothing to have regressed from, so every miss counts."""
        return self.policy.block_on == "regression" and self.baseline is not None

    @property
    def watched_writes(self) -> list[str]:
        """A change is held to its baseline's too, or it could hide a new write by narrowing them."""
        return [*self.policy.writes, *(self.baseline.writes if self.baseline and not self.policy.base else ())]

    def accepts_regression_of(self, names: Collection[str]) -> bool:
        """A base run also takes over the acceptance of one that could not measure them. No names mean every case."""
        awaiting = (case.awaits_a_base_run for case in self.cases if not names or case.name in names)
        return self.policy.accepts("regression") or (self.policy.base and all(awaiting))

    @property
    def agent_spend(self) -> Spend:
        return self._spend("agent", [case.agent_spend for case in self.cases])

    @property
    def judge_spend(self) -> Spend:
        return self._spend("judge", [case.judge_spend for case in self.cases])

    @property
    def user_spend(self) -> Spend:
        return self._spend("user", [case.user_spend for case in self.cases])

    @property
    def paid(self) -> dict[Role, Spend]:
        """Without what an earlier run paid for the results that were decided again."""
        if self.own_spend is not None:
            return self.own_spend
        return {"agent": self.agent_spend, "judge": self.judge_spend, "user": self.user_spend}

    @property
    def known_cost_usd(self) -> float:
        return sum(spend.cost_usd or 0 for spend in (self.agent_spend, self.judge_spend, self.user_spend))

    def add_stray_spend(self, spend: Spend) -> None:
        if spend != NOTHING_SPENT:
            total = Spend.total([self.abandoned_spend.get("agent", NOTHING_SPENT), spend])
            self.abandoned_spend = {**self.abandoned_spend, "agent": total}

    def _spend(self, role: Role, of_cases: list[Spend]) -> Spend:
        return Spend.total([*of_cases, self.abandoned_spend.get(role, Spend())])
