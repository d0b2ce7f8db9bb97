"""Wording that messages share."""

import json
import re
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher, get_close_matches
from zlib import crc32

# Control characters but tab and newline, line and direction marks, and what XML or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_NEGATIONS = {"no", "not", "non", "none", "never", "dont", "doesnt", "without", "forbidden", "excludes"}
_ANTONYMS = [{"min", "max"}, {"minimum", "maximum"}, {"least", "most"}, {"gt", "lt"}, {"gte", "lte"}, {"all", "any"}]


def shorten(text: str, limit: int) -> str:
    """Cut text to `limit` characters. Mask secrets first: half a secret is no longer recognised."""
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shorten_middle(text: str, limit: int) -> str:
    """For tracebacks and logs, whose end matters as much as their start."""
    return text if len(text) <= limit else f"{text[: limit // 2]}\n…\n{text[3 - limit // 2 :]}"


def opening_line(message: str) -> str:
    """The first line of a message, without the words that lead on to the next."""
    first, more, _ = message.partition("\n")
    return first.removesuffix(":").removesuffix("; it printed") if more else first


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
    return text if text.isprintable() else _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Sequence[str], limit: int = 5, separator: str = ", ") -> str:
    """`a, b, c and 4 more`."""
    shown = separator.join(items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The candidate that was most likely meant. It is never the word's opposite, however alike the two are spelt."""
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    for match in get_close_matches(word.lower(), by_lower, n=10, cutoff=cutoff):
        if not _are_opposites(word, by_lower[match]):
            return by_lower[match]
    return None


def _are_opposites(one: str, other: str) -> bool:
    ones, others = ({word.lower() for word in _WORD.findall(name)} for name in (one, other))
    if any(pair & ones and pair & others and pair & ones != pair & others for pair in _ANTONYMS):
        return True
    # A word such as `tools_nto_used` has its negation misspelt, and `notcontains` has it run in.
    spelt_alike = SequenceMatcher(None, one.lower(), other.lower()).ratio() > 0.8 and abs(len(one) - len(other)) < 2
    return (_negates(ones, others) != _negates(others, ones)) and not spelt_alike


def _negates(words: set[str], others: set[str]) -> bool:
    prefixed = {prefix + word for word in others for prefix in ("un", "non", "not", "dis")}
    return not words.isdisjoint(_NEGATIONS | prefixed)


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


def checksum(text: str) -> str:
    return crc32(text.encode()).to_bytes(4).hex()
