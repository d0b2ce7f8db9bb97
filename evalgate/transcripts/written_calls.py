"""Tool calls that a model wrote into its text, as Hermes, Qwen and GLM do, and that no server took out."""

import re
from collections.abc import Iterator

from evalgate.transcripts.events import Unread
from evalgate.transcripts.values import parsed, tag

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)
# A tag that is quoted, indented or inside a sentence is only being mentioned.
_CALL = re.compile(
    r"""(?<!['"(\t])(?<![\w,> ] )<tool_call>\s*(?=\{|<function=|[\w.-]+\s*<arg_key>)"""
    r"(?P<body>.*?)(?:</tool_call>|\Z)(?P<sentence_goes_on>[ \t]*[^\s<])?",
    re.DOTALL,
)
_NAME = re.compile(r"""(?:\A<function=|\A|["']name["']\s*:\s*["'])([\w.-]+)""")


def written_calls(text: str) -> Iterator[Unread]:
    if "<tool_call>" not in text:
        return
    for call in _CALL.finditer(_CODE.sub("", text)):
        if not call["sentence_goes_on"] and (tool := _tool_in(call["body"])):
            yield Unread(tool, "as `<tool_call>` text")


def _tool_in(body: str) -> str | None:
    if isinstance(call := parsed(body), dict):
        return tag(call, "name")
    name = _NAME.search(body)
    return name[1] if name else None
