"""The checks that an `expect` mapping can hold. Each owns its YAML shape, its scoring and its message."""

# Importing a module is what registers its checks.
from evalgate.checks import (  # noqa: F401
    alternatives,
    budget,
    containment,
    custom,
    grounding,
    judged,
    raising,
    similarity,
    structure,
    tool_guardrails,
    tools,
)
from evalgate.checks.base import CHECKS

__all__ = ["CHECKS"]
