"""A merge gate for AI agents. The names in `__all__` are the whole public Python API."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from evalgate.api import CheckResult, EvalgateError, Result, assert_reply, check

__all__ = ["CheckResult", "EvalgateError", "Result", "assert_reply", "check"]
__version__ = "1.0.0"


def __getattr__(name: str) -> object:
    """The API loads on first use, so that it costs the command and the pytest plugin nothing."""
    if name not in __all__:
        raise AttributeError(f"module 'evalgate' has no attribute {name!r}")
    return getattr(import_module("evalgate.api"), name)
