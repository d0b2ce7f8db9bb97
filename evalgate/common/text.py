"""Wording that messages share."""

import json
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

# Control characters but tab and newline, line and direction marks, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def shorten(text: str, limit: int) -> str:
    """Cut text to `limit` characters. Mask secrets first: half a secret is no longer recognised."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shorten_middle(text: str, limit: int) -> str:
    """For tracebacks and logs, whose end matters as much as their start."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[3 - limit // 2 :]}"


def quote(value: object, limit: int | None = None) -> str:
    """A value on one line as JSON, so that its type and its white space show."""
    if isinstance(value, str):
        return json.dumps(shorten(value, limit) if limit else value, ensure_ascii=False)
    text = json.dumps(value, ensure_ascii=False, default=str)
    return shorten(text, limit) if limit else text


def as_text(value: object) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else quote(value)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey or an XML parser would refuse."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Sequence[str], limit: int = 5, separator: str = ", ") -> str:
    """`a, b, c and 4 more`."""
    shown = separator.join(items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    matches = get_close_matches(word.lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, candidates: Iterable[str]) -> str:
    """What to write in place of a word that is not known."""
    known = list(candidates)
    if match := nearest(word, known):
        return f"did you mean `{match}`?"
    return f"expected one of: {listing(known, 40)}" if known else "there are none"


def score_text(score: float | None, bar: float | None = None) -> str:
    """Two decimals, or as many as it takes not to contradict the comparison with `bar` (or with 1)."""
    if score is None:
        return "-"
    bars = (1.0,) if bar is None else (1.0, bar)
    for digits in range(2, 13):
        if all((round(score, digits) >= each) == (round(score, 12) >= each) for each in bars):
            break
    return f"{score:.{digits}f}"
