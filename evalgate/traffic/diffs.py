"""Shows where two texts differ, briefly, and tells a change from something that varies by itself."""

import re
from difflib import unified_diff
from itertools import islice
from os.path import commonprefix

from evalgate.common.text import shorten

_CONTEXT = 120  # characters on either side
_LINE, _LINES_SHOWN, _LINES_COMPARED = 300, 24, 4000
_MONTH_OR_DAY = (
    r"\b(Jan(uary)?|Feb(ruary)?|Mar(ch)?|Apr(il)?|May|June?|July?|Aug(ust)?|Sep(tember)?|Oct(ober)?|Nov(ember)?"
    r"|Dec(ember)?|(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b"
)
_VARYING = {
    "a temporary path": re.compile(r"(/tmp|/var/folders|\\Temp)[/\\][^\s\"']+"),
    "a random id": re.compile(r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?=\d{0,64}[a-f])(0x)?[0-9a-f]{8,64}\b"),
    "a date or time": re.compile(
        r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)?"
        r"|\b1\d{9}(\d{3})*(\.\d+)?\b"
        rf"|(\d\d?(st|nd|rd|th)? )?{_MONTH_OR_DAY}( \d\d?(st|nd|rd|th)?\b)?(,? \d{{4}})?"
    ),
}


def show_diff(old: str, new: str) -> str:
    old_lines, new_lines = (_lines(text)[:_LINES_COMPARED] for text in _around_the_change(old, new))
    lines = [
        "…" if line.startswith("@@") else line for line in islice(unified_diff(old_lines, new_lines, n=1), 3, None)
    ]
    shown = [shorten(line, _LINE) for line in lines[:_LINES_SHOWN]]
    if len(lines) > _LINES_SHOWN:
        shown.append(f"… {len(lines) - _LINES_SHOWN} more lines")
    return "\n".join(shown)


def what_varies(old: str, new: str) -> str:
    """What differs, if it is only something that varies by itself, such as a date or a random id. Otherwise empty."""
    if old == new:
        return ""
    if sorted(re.findall(r"\w+", old)) == sorted(re.findall(r"\w+", new)) and _is_reordered(old, new):
        return "the order of its parts"
    old, new = _around_the_change(old, new)
    kinds = []
    for kind, pattern in _VARYING.items():
        if [found[0] for found in pattern.finditer(old)] != [found[0] for found in pattern.finditer(new)]:
            kinds.append(kind)
        old, new = pattern.sub("\0", old), pattern.sub("\0", new)
    return " and ".join(kinds) if old == new else ""


def _is_reordered(old: str, new: str) -> bool:
    return re.findall(r"\w+", old) != re.findall(r"\w+", new)


def _around_the_change(old: str, new: str) -> tuple[str, str]:
    """Trim both texts to the part that differs and some context, cutting at a line break where one is near."""
    same = len(commonprefix([old, new]))  # noqa: RUF071 (these are no paths)
    ending = len(commonprefix([old[same:][::-1], new[same:][::-1]]))  # noqa: RUF071
    start, tail = max(0, same - _CONTEXT), old[len(old) - ending :]
    start = old.find("\n", start, same) + 1 or start if start else 0
    kept = len(tail) if ending <= _CONTEXT else max(tail.rfind("\n", 0, _CONTEXT), 0) or _CONTEXT
    opening = "…" if start and old[start - 1] != "\n" else ""
    closing = "…" if tail[kept : kept + 1] not in ("", "\n") else ""
    before, after = (f"{opening}{text[start : len(text) - ending + kept]}{closing}" for text in (old, new))
    return before, after


def _lines(text: str) -> list[str]:
    """A prompt is often one long paragraph, so a long line counts as its sentences."""
    lines = text.split("\n") if text else []
    return [piece for line in lines for piece in (re.split(r"(?<=[.!?,;]) ", line) if len(line) > _LINE else [line])]
