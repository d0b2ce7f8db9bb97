"""Tool calls that a model wrote into its text, as Hermes, Qwen and GLM do, and that no server took out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalgate.record.reply import Json
from evalgate.transcripts.events import Unread
from evalgate.transcripts.values import parsed_or_text, tag

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|`[^`\n]*`", re.DOTALL)
# A tag that is quoted, indented or inside a sentence is only being mentioned.
_CALL = re.compile(
    r"""(?<!['"(\t])(?<![\w,> ] )<tool_call>\s*(?=\{|<function=|[\w.-]+\s*<arg_key>)"""
    r"(?P<body>.*?)(?:</tool_call>|\Z)(?P<sentence_goes_on>[ \t]*[^\s<])?",
    re.DOTALL,
)
_NAME = re.compile(r"""(?:\A<function=|\A|["']name["']\s*:\s*["'])([\w.-]+)""")


@dataclass(slots=True, frozen=True)
class Written(Unread):
    """The server or the agent may have parsed it too, and then the reply has a call with these arguments."""

    args: Json = None


def written_calls(text: str) -> Iterator[Written]:
    if "<tool_call>" not in text:
        return
    for found in _CALL.finditer(_CODE.sub("", text)):
        if not isinstance(call := parsed_or_text(found["body"]), dict):
            call = {"name": name[1]} if (name := _NAME.search(found["body"])) else {}
        if not found["sentence_goes_on"] and (tool := tag(call, "name")):
            yield Written(tool, "as `<tool_call>` text", call.get("arguments"))
