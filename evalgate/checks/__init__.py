"""The checks that an `expect` mapping can hold. Each owns its YAML shape, its scoring and its message."""

# Importing a module is what registers its checks.
from evalgate.checks import budget, containment, custom, grounding, judged, similarity, structure, tools  # noqa: F401
from evalgate.checks.base import CHECKS

__all__ = ["CHECKS"]
