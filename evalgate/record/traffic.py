"""What the record says of the agent's model calls. The calls themselves are in the run's recording.

These fields are a stored format. A new field needs a default, and none is renamed or removed.
"""

import sys
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias

from evalgate.common.diffs import edit_of

# `replayed`: every answer was the baseline's. `continued`: some were, and then the trial went on live.
Source: TypeAlias = Literal["live", "continued", "replayed"]
DifferenceKind: TypeAlias = Literal[
    "address", "model", "setting", "system", "tool", "tool_result", "message", "calls", "service"
]
Filled: TypeAlias = Literal["tool calls", "usage"]

FOLLOW_THE_VARIABLE = (
    "A command or a server is seen only if its client takes its address from OPENAI_BASE_URL, ANTHROPIC_BASE_URL or "
    "GOOGLE_GEMINI_BASE_URL, and not from a URL in its code or in a `.env` file."
)


@dataclass(slots=True, kw_only=True, frozen=True)
class Difference:
    """One way in which a trial's requests differ from those of the same trial in the baseline."""

    kind: DifferenceKind
    summary: str  # "The system prompt changed"
    name: str = ""  # of the tool or the setting
    former: str = ""  # the name that a renamed tool had
    diff: str = ""  # lines that start with `-`, `+` or a space
    varies: str = ""  # "a date or time", if that is all that differs
    volatile: tuple[str, ...] = ()  # the patterns that would let it be replayed
    diff_in: int | None = None  # where it is stored without its diff: the position of the run's change that has that

    def __post_init__(self) -> None:
        object.__setattr__(self, "diff", sys.intern(self.diff))  # thousands of trials may have the same one

    @property
    def identity(self) -> tuple[str, str]:
        """The same for the same change, in whichever trial. What varies by itself is another value in each."""
        return self.summary, self.varies or edit_of(self.diff)

    @property
    def remedy(self) -> str:
        """For a part that `varies`."""
        if "uploaded" in self.varies:
            return "An upload is not replayed, so send the file's content in the request."
        if self.volatile:
            patterns = ", ".join(f"'{pattern}'" for pattern in self.volatile)
            return f"If that varies by itself, add `volatile: [{patterns}]` to the config."
        return "If that varies by itself, give it a fixed value when the variable EVALGATE_PURPOSE is `eval`."


@dataclass(slots=True, kw_only=True)
class TrialTraffic:
    source: Source = "live"
    calls: int = 0
    replayed_calls: int = 0
    saved_tokens: int | None = 0  # what the replayed calls would have used; None is unknown
    saved_usd: float | None = 0.0
    filled: list[Filled] = field(default_factory=list)  # what its replies did not report, and the wire did
    unseen: str | None = None  # why its calls are not known
    offered: list[str] | None = None  # the tools in its requests; None unless its calls were read from the wire
    repeats_a_secret: bool = False  # a response does, so none was recorded
    compared: bool = False  # the baseline had its requests
    on_another_day: bool = False  # its answers were given under another date
    replayed_service_calls: int = 0
    live_service_calls: int = 0
    other_hosts: list[str] = field(default_factory=list)  # what it called while replayed, besides models and services
    differences: list[Difference] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class CaseTraffic:
    """Of a case's planned trials."""

    replayed: int = 0
    continued: int = 0
    replayed_calls: int = 0  # the judge's too
    saved_usd: float | None = 0.0
    filled: list[Filled] = field(default_factory=list)
    unseen: str | None = None
    compared: bool = False
    replayed_service_calls: int = 0
    live_service_calls: int = 0
    other_hosts: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class RequestChange:
    """A difference, and the cases that have the same edit."""

    summary: str  # "The system prompt changed in 48 cases"
    difference: Difference
    cases: list[str]


@dataclass(slots=True, kw_only=True)
class Unoffered:
    """A guardrail on a tool that no request has offered so far. Another shard's may have."""

    check: str
    tool: str  # `*` for any
    file: str
    line: int
    is_listed: bool  # in the config's `tools`
    was_offered: bool  # in the baseline


@dataclass(slots=True, kw_only=True)
class RunTraffic:
    mode: Literal["observe", "replay"]
    recorded: datetime  # when the oldest answer in its recording was given
    key_variables: list[str] = field(default_factory=list)  # a replay puts placeholders in those that it lacks
    empty_variables: list[str] = field(default_factory=list)  # keys that it did without, as a replay of it may
    needs_live_restart: bool = False  # a provider would not go on from a replayed response, so the run has to be live
    why_restarted: str = ""  # if a service is the cause of that
    offered: list[str] | None = None  # the tools of its trials; in a run of some cases, the baseline's too
    assumed: list[str] = field(default_factory=list)  # those of `offered` that only the baseline showed
    dropped: list[str] = field(default_factory=list)  # its cases offered them in the baseline, and none does now
    unoffered: list[Unoffered] = field(default_factory=list)  # what a shard leaves to `merge`
    has_two_agents: bool = False  # it resumed a run whose agent asked the model otherwise
    changes: list[RequestChange] = field(default_factory=list)
