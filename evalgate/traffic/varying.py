"""Whether two texts differ only in what may vary by itself, and the patterns for `volatile` that would say so."""

import re
from itertools import takewhile
from typing import NamedTuple

from evalgate.common.time_limit import compiled
from evalgate.traffic.clocks import MOMENT

_TOKEN = re.compile(r"(/tmp/[\w.-]+|/var/folders/[\w/]+?/T/[\w.-]+|\w+(?:[-:.]\w+)*)")
_RUN = re.compile(r"([^\W_]+)")
_A_TIMING = re.compile(r"(?i)(took|elapsed|latency|(response|query|execution)_?time)_?(ms|s|secs?|seconds)?")
# A port that the system picks has five digits. A shorter one was chosen by somebody.
_PICKED_PORT = re.compile(r"(localhost|127(?:\.\d+){3}|0\.0\.0\.0):\d{5}")
_MOST_PATTERNS = 3


class Varying(NamedTuple):
    what: str = ""  # such as "an id"; empty if the texts differ in more
    patterns: tuple[str, ...] = ()


def what_varies(old: str, new: str) -> Varying:
    before, after = _TOKEN.split(old), _TOKEN.split(new)
    if before != after and sorted(before[1::2]) == sorted(after[1::2]) != [] and before[1::2] != after[1::2]:
        return Varying("the order of its parts")
    if before[::2] != after[::2]:
        return Varying()
    tokens = zip(["", *before[1::2]], before[1::2], after[1::2], strict=False)
    found = {_generalised(*each) for each in tokens if each[1] != each[2]}
    if not found or Varying() in found or len(found) > _MOST_PATTERNS:
        return Varying()
    kinds, patterns = (
        sorted({each.what for each in found}),
        sorted(pattern for each in found for pattern in each.patterns),
    )
    return Varying(" and ".join(kinds), tuple(patterns))


def _generalised(label: str, old: str, new: str) -> Varying:
    """A number or a word is never taken for an id, as a price or an instruction would be."""
    if _A_TIMING.fullmatch(label) and re.fullmatch(r"[\d.]+", old + new):
        return Varying("a timing", (rf"{label}\W+[\d.]+",))
    if old.startswith("/") and (folder := old.rpartition("/")[0]) == new.rpartition("/")[0]:
        return Varying("a temporary path", (rf"{folder}/[\w.-]+",))
    if (was := _PICKED_PORT.fullmatch(old)) and (now := _PICKED_PORT.fullmatch(new)) and was[1] == now[1]:
        return Varying("a port", (rf"{re.escape(was[1])}:\d{{5}}",))
    if len(old) == 36 and old.count("-") == 4:  # a UUID that varies is matched already, unless it is in a setting
        return Varying("a UUID")
    if old.startswith(("file-", "file_")):  # `volatile` would hide a change to what it holds
        return Varying("the id of an uploaded file")
    before, after = _RUN.split(old), _RUN.split(new)
    if before[::2] != after[::2]:
        return Varying()
    pairs = list(zip(before, after, strict=True))
    pattern = "".join(_class_of(*pair) if at % 2 else pair[0].replace(".", r"\.") for at, pair in enumerate(pairs))
    if pattern == r"\d+" and len(old) != len(new) and compiled(MOMENT).match(old):  # as from seconds to milliseconds
        return Varying()
    if not old.isalpha() and compiled(MOMENT).match(old) and compiled(MOMENT).match(new):
        return Varying("a date or time", (pattern,))
    if all(_looks_made_up(*pair, is_alone=not re.search("[A-Za-z]", old)) for pair in pairs if pair[0] != pair[1]):
        return Varying("an id", (rf"\b{pattern}\b",))
    return Varying()


def _looks_made_up(old: str, new: str, *, is_alone: bool) -> bool:
    long_enough = min(len(old), len(new)) >= (8 if is_alone else 4)
    return long_enough and not (old + new).isalpha() and (len(old) == len(new) or (old + new).isdigit())


def _class_of(old: str, new: str) -> str:
    if old == new and old.isalpha():
        return old
    prefix = "".join(takewhile(str.isalpha, old))
    if prefix and new.startswith(prefix) and (old + new).replace(prefix, "", 2).isdigit():
        return rf"{prefix}\d+"
    if (old + new).isdigit():
        return rf"\d{{{len(old)}}}" if len(old) == len(new) >= 8 else r"\d+"
    characters = next(each for each in ("[0-9a-f]", "[0-9A-Z]", r"\w") if re.fullmatch(f"{each}+", old + new))
    return f"{characters}{{{len(old)}}}" if len(old) == len(new) else f"{characters}+"
