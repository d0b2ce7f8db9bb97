"""Puts any text into Markdown so that it stays text: no mention, image, link or broken layout."""

import re
import textwrap

from evalgate.common.text import printable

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
    lines = printable(text).split("\n")
    text = "\n".join(textwrap.fill(line, _WIDTH, subsequent_indent="    ", break_on_hyphens=False) for line in lines)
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
