"""Markdown in which text stays inert, and a page of it that keeps to its size."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from evalgate.common.text import count, printable

_ROOM_FOR_NOTES = 3500  # for headings, the table of usage, and saying what was left out
_WIDTH = 105
_TOKEN = re.compile(r"(?P<open>\(?)`(?P<code>[^`]{1,200})`(?P<close>[.,;:?)]*)(?!\S)|(?P<word>\S+)")
_PUNCTUATED = re.compile(r"(\(*)(.*?)([.,;:?)]{0,4})")
_HARMLESS = re.compile(r"(?!www\.|gh-\d)[\"']?(?:[^\W_]+(?:[.,'/-][^\W_]+)*%?)?[\"'.]?", re.IGNORECASE)


def _fence_for(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def code(text: str) -> str:
    """A code span on one line."""
    text = " ".join(printable(text).split()) or " "
    fence = _fence_for(text, 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def block(text: str, language: str = "text") -> str:
    """A fenced block. Long lines are wrapped, as GitHub would hide their ends behind a scroll bar."""

    def wrapped(line: str) -> str:
        sign = line[:1] if language == "diff" and line.startswith(("-", "+")) else " "  # which gives it its colour
        return textwrap.fill(line, _WIDTH, subsequent_indent=f"{sign}   ", break_on_hyphens=False)

    text = "\n".join(map(wrapped, printable(text).split("\n")))
    fence = _fence_for(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def prose(text: str) -> str:
    """A sentence on one line, with every word that Markdown or GitHub could act on set as code."""

    def tamed(token: re.Match[str]) -> str:
        if token["code"]:
            return token["open"] + code(token["code"]) + token["close"]
        parts = _PUNCTUATED.fullmatch(token["word"])
        assert parts
        return (
            token["word"]
            if _HARMLESS.fullmatch(parts[2]) and "www." not in parts[2].lower()
            else parts[1] + code(parts[2]) + parts[3]
        )

    return _TOKEN.sub(tamed, " ".join(printable(text).split()))


def cell(markdown: str) -> str:
    """In a table a pipe ends the cell, even inside a code span."""
    return markdown.replace("|", "\\|")


def folded(summary: str, markdown: str) -> str:
    return f"\n<details><summary>{summary}</summary>\n\n{markdown}\n\n</details>"


class Page:
    """Collects blocks for as long as they fit."""

    def __init__(self, limit: int) -> None:
        self._blocks: list[str] = []
        self.room = limit - _ROOM_FOR_NOTES

    def add(self, text: str) -> None:
        self._blocks.append(text)
        self.room -= len(text.encode()) + 1

    def fill(self, blocks: Iterable[str], total: int, noun: str, share: float = 1) -> None:
        """Add blocks until they have used their share of the room, and count the rest."""
        floor, shown = self.room * (1 - share), 0
        for text in blocks:
            if self.room - len(text.encode()) - 1 < floor:
                break
            self.add(text)
            shown += 1
        if shown < total:
            self.add(
                f"\n… and {count(total - shown, f'more {noun}')}, left out for length. `report.html` has them all."
            )

    @contextmanager
    def fold(self, summary: str) -> Iterator[None]:
        """What is added meanwhile is folded away, under a summary that is HTML."""
        self.add(f"\n<details><summary>{summary}</summary>")
        yield
        self.add("\n</details>")

    def __str__(self) -> str:
        return "\n".join(self._blocks) + "\n"
