"""Users' regular expressions, run under a time limit."""

from functools import lru_cache
from typing import TYPE_CHECKING

from evalgate.errors import CallError

if TYPE_CHECKING:
    import regex

_SECONDS = 2


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """Raises `ValueError` for a pattern that is not valid."""
    import regex

    try:
        return regex.compile(pattern, cache_pattern=False)
    except (regex.error, RecursionError, OverflowError) as error:
        raise ValueError(str(error)) from None


def search(pattern: str, text: str) -> bool:
    try:
        return compiled(pattern).search(text, timeout=_SECONDS) is not None
    except TimeoutError:
        raise CallError(f"the regex /{pattern}/ ran past its limit of {_SECONDS} s; make it backtrack less") from None
