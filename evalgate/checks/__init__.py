"""The checks that an `expect` mapping can hold. Each owns its YAML shape, its scoring and its message."""

from evalgate.checks.base import Check
from evalgate.common.catalogue import Catalogue

CHECKS: Catalogue[type[Check]] = Catalogue(
    __name__,
    {
        "contains": "containment:Contains",
        "contains_any": "containment:ContainsAny",
        "not_contains": "containment:NotContains",
        "equals": "containment:Equals",
        "matches": "containment:Matches",
        "not_matches": "containment:NotMatches",
        "context_contains": "containment:ContextContains",
        "json": "structure:IsJson",
        "json_schema": "structure:JsonSchema",
        "tools_used": "tools:ToolsUsed",
        "tools_not_used": "tool_guardrails:ToolsNotUsed",
        "no_tools": "tool_guardrails:NoTools",
        "no_extra_calls": "tool_guardrails:NoExtraCalls",
        "tool_order": "tool_guardrails:ToolOrder",
        "max_tool_calls": "budget:MaxToolCalls",
        "max_tokens": "budget:MaxTokens",
        "max_seconds": "budget:MaxSeconds",
        "max_cost_usd": "budget:MaxCostUsd",
        "grounded": "grounding:Grounded",
        "similar_to": "similarity:SimilarTo",
        "judge": "judged:Criterion",
        "relevant": "judged:Relevant",
        "safe": "judged:Safe",
        "faithful": "judged:Faithful",
        "correct": "judged:Correct",
        "python": "custom:PythonCheck",
        "raises": "raising:Raises",
        "any_of": "alternatives:AnyOf",
    },
)
