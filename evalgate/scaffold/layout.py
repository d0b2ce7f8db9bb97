"""Data as a person would type it in YAML: on one line where that is short, and quoted only where it must be."""

import json
import re
import sys
from textwrap import indent

import yaml

from evalgate.record.reply import Json

_WIDTH = 100
_BARE = re.compile(r"(?!(?i:true|false|null|yes|no|on|off)$)(?:[^\W\d]|\$(?=[a-z]))[\w./@*-]*(?: [\w./@-]+)*")


def as_flow(value: Json) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_flow(key)}: {as_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_flow, value))}]"
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    if not isinstance(value, str) or value.isprintable():
        return json.dumps(value, ensure_ascii=False)
    return yaml.safe_dump(value, default_style='"', allow_unicode=True, width=sys.maxsize).strip()


def as_block(mapping: dict[str, Json], room: int = _WIDTH) -> str:
    """A line for each key, and more for a value that is long or lists mappings."""
    lines = []
    for key, value in mapping.items():
        line = f"{as_flow(key)}: {as_flow(value)}"
        is_long = len(line) > room and bool(value)
        if isinstance(value, dict) and (is_long or key == "run"):
            line = f"{as_flow(key)}:\n{indent(as_block(value, room - 2), '  ')}"
        elif isinstance(value, list) and (is_long or any(isinstance(item, dict) for item in value)):
            items = (as_item(item, room - 2, inline=key != "expect") for item in value)
            line = "\n".join([f"{as_flow(key)}:", *(indent(item, "  ") for item in items)])
        lines.append(line)
    return "\n".join(lines)


def as_item(value: Json, room: int = _WIDTH, *, inline: bool = False) -> str:
    line = as_flow(value)
    if isinstance(value, dict) and value and not (inline and len(line) + 2 <= room):
        line = indent(as_block(value, room - 2), "  ").lstrip()
    return f"- {line}"
