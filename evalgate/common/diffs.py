"""Diffs of texts: made whole, told apart by their edits, and folded only to be drawn."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from os.path import commonprefix

from evalgate.common.text import checksum, count, shorten

MOST_CHARS = 200_000  # of one diff; its last line counts what is past that
_CONTEXT = 120  # characters on either side
_LONG_LINE = 300
_MOST_ALIGNED = 20_000  # lines or words; more than that count as replaced
_MOST_WORDS_TOLD_APART = 2000
_GAP = "…"


def make_diff(old: str, new: str) -> str:
    """Lines that start with `-`, `+` or a space. All that changed is there, and only what did not is left out."""
    return _diff(*around_the_change(old, new))


@lru_cache(maxsize=8)  # every trial meets the same edit of a prompt
def _diff(old: str, new: str) -> str:
    before, after = _lines(old), _lines(new)
    if max(len(before), len(after)) > _MOST_ALIGNED:
        return _within_the_limit(list(_replaced(before, after)))
    lines: list[str] = []
    for hunk in SequenceMatcher(None, before, after).get_grouped_opcodes(1):
        lines += [_GAP] if lines else []
        for tag, a, b, c, d in hunk:
            same = (f" {shorten(line, _LONG_LINE)}" for line in before[a:b])
            lines += same if tag == "equal" else _replaced(before[a:b], after[c:d])
    return _within_the_limit(lines)


def line_by_line(old: str, new: str) -> str:
    """For two short texts, with every line that they share."""
    before, after = old.splitlines(), new.splitlines()
    lines: list[str] = []
    for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        lines += (f" {line}" for line in before[a:b]) if tag == "equal" else _replaced(before[a:b], after[c:d])
    return "\n".join(lines)


def _within_the_limit(lines: list[str]) -> str:
    text = "\n".join(lines)
    if len(text) <= MOST_CHARS:
        return text
    return f"{text[:MOST_CHARS]}\n… {count(len(text) - MOST_CHARS, 'more character')}, past the limit of {MOST_CHARS:,}"


def around_the_change(old: str, new: str) -> tuple[str, str]:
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
    return [
        piece for line in lines for piece in (re.split(r"(?<=[.!?,;]) ", line) if len(line) > _LONG_LINE else [line])
    ]


def _replaced(before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    if len(before) == len(after):
        before, after = zip(*map(_without_long_stretches, before, after), strict=True)
    yield from (f"-{line}" for line in before)
    yield from (f"+{line}" for line in after)


def _without_long_stretches(old: str, new: str) -> tuple[str, str]:
    """Two long lines, with a gap for the middle of each stretch that they share."""
    if min(len(old), len(new)) <= _LONG_LINE:
        return old, new
    before, after = (re.findall(r"\s*\S+|\s+", line) for line in (old, new))
    if max(len(before), len(after)) > _MOST_ALIGNED:
        return old, new
    old = new = ""
    for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes():
        was, now = "".join(before[a:b]), "".join(after[c:d])
        if tag == "equal" and len(was) > _CONTEXT + len(_GAP):
            was = now = f"{was[: _CONTEXT // 2]}{_GAP}{was[-_CONTEXT // 2 :]}"
        old, new = old + was, new + now
    return old, new


@lru_cache(maxsize=64)
def edit_of(diff: str) -> str:
    """The same for two diffs that change the same words, whatever stands around them."""
    sides = ["\n".join(line[1:] for line in diff.split("\n") if line.startswith(sign)) for sign in "-+"]
    before, after = (re.findall(r"\w+|\S", side) for side in sides)
    if before == after or max(len(before), len(after)) > _MOST_WORDS_TOLD_APART:
        return checksum(ascii(sides))
    edits = [
        # A value that was replaced goes by the word before it, as `true` may become `false` under any key.
        (before[a:b], after[c:d], next(filter(str.isalpha, reversed(before[:a])), "") if tag == "replace" else "")
        for tag, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes()
        if tag != "equal"
    ]
    return checksum(ascii(edits))


def excerpt(diff: str, most_lines: int = 24) -> str:
    """As much as is read at a glance. Context goes first, and then the lines that were only restyled or moved."""
    lines = diff.split("\n")
    if len(lines) <= most_lines:
        return "\n".join(shorten(line, 2 * _LONG_LINE) for line in lines)
    changed = [at for at, line in enumerate(lines) if line.startswith(("-", "+"))]
    wordings = Counter((lines[at][0], _wording(lines[at])) for at in changed)
    reworded = [at for at in changed if wordings["-", _wording(lines[at])] != wordings["+", _wording(lines[at])]]
    chosen = changed if len(changed) <= most_lines else reworded or changed
    removed, added = ([at for at in chosen if lines[at][0] == sign] for sign in "-+")
    removed = removed[: max(most_lines // 2, most_lines - len(added))]  # a long removal must not hide what replaced it
    kept = sorted([*removed, *added[: most_lines - len(removed)]])
    shown = [shorten(lines[at], 2 * _LONG_LINE) for at in kept]
    left_out = len(changed) - len(kept)
    return "\n".join([*shown, f"… {count(left_out, 'more changed line')}"] if left_out else shown)


def _wording(line: str) -> str:
    """Without its bullet, emphasis, letter case and spacing."""
    return " ".join(re.sub(r"^[\s>#•*+-]*(?:\d+[.)]\s)?|[*_`]|[.;]$", "", line[1:]).lower().split())
