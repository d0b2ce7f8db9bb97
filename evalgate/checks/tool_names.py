"""How a name in a check picks out the tools that an agent calls."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator

from evalgate.common.text import quote
from evalgate.parsing.shapes import Text

TRUE_WORDS, FALSE_WORDS = ("true", "yes", "on"), ("false", "no", "off")

# Characters which show that a name is really a list, a call or a regular expression.
_NO_NAME = re.compile(r"""[\s;|&+=!?^$\\<>()\[\]{}"'`\u2018-\u201f\u3001\uff0c]|(?<![^_-])\.\*""")
_END_OF_PREFIX = re.compile(r"(?<=[^\W_])(?:__|[./:])(?=\w)")  # clients join a server's name to a tool's in these ways


def _not_a_flag_or_list(name: str) -> str:
    if name.lower() in TRUE_WORDS + FALSE_WORDS or "," in name:
        raise ValueError(f"expected a tool's name, or a list such as [find, pay], got {quote(name, 60)}")
    return name


ToolName = Annotated[Text, AfterValidator(_not_a_flag_or_list)]


def could_name_a_tool(name: str) -> bool:
    return name.isprintable() and not _NO_NAME.search(name)


def spellings(tool: str) -> list[str]:
    """`mcp__shop__refund` is also `shop__refund` and `refund`."""
    return [tool, *(tool[prefix.end() :] for prefix in _END_OF_PREFIX.finditer(tool))]


@lru_cache(maxsize=2**16)
def names_tool(name: str, tool: str) -> bool:
    """Whether `name` matches `tool`, with `*` for any characters. A `tool` with a `*` must be covered in full."""
    return name == tool or any(fnmatchcase(spelling, name) for spelling in spellings(tool))


def may_overlap(one: str, other: str) -> bool:
    """Whether some tool might go by both names."""
    return names_tool(one, other) or names_tool(other, one) or ("*" in one and "*" in other)
