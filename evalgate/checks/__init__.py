"""The checks that an `expect` mapping can hold. Each owns its YAML shape, its scoring and its message."""

from evalgate.checks.alternatives import AnyOf
from evalgate.checks.base import Check
from evalgate.checks.budget import MaxCostUsd, MaxSeconds, MaxTokens, MaxToolCalls
from evalgate.checks.custom import PythonCheck
from evalgate.checks.endings import Raises
from evalgate.checks.grounding import Grounded
from evalgate.checks.judged import Correct, Criterion, Faithful, Relevant, Safe, SimilarTo
from evalgate.checks.structure import IsJson, JsonSchema
from evalgate.checks.text import Contains, ContainsAny, ContextContains, Equals, Matches, NotContains, NotMatches
from evalgate.checks.tools import MaxTotal, NoExtraCalls, NoTools, ToolOrder, ToolsNotUsed, ToolsUsed

_KINDS: tuple[type[Check], ...] = (
    Contains,
    ContainsAny,
    NotContains,
    Equals,
    Matches,
    NotMatches,
    ContextContains,
    IsJson,
    JsonSchema,
    ToolsUsed,
    ToolsNotUsed,
    NoTools,
    NoExtraCalls,
    ToolOrder,
    MaxTotal,
    MaxToolCalls,
    MaxTokens,
    MaxSeconds,
    MaxCostUsd,
    Grounded,
    SimilarTo,
    Criterion,
    Relevant,
    Safe,
    Faithful,
    Correct,
    PythonCheck,
    Raises,
    AnyOf,
)
CHECKS = {kind.key: kind for kind in _KINDS}
