"""Taking typed values out of JSON that may hold anything."""

import json
import math
import re
from typing import TypeAlias, TypeVar

from evalgate.common.errors import CallError
from evalgate.common.json_text import RepeatedKey, load_json
from evalgate.common.text import listing, quote
from evalgate.record.reply import Json

T = TypeVar("T")
Item: TypeAlias = dict[str, Json]

MAX_DEPTH = 100
_TOO_DEEP = f"the reply is nested deeper than the limit of {MAX_DEPTH} levels"
_CAPITAL = re.compile("[A-Z]")
_TYPE_NAMES: dict[type, str] = {str: "text", list: "a list", dict: "a mapping"}


def sound(value: Json, depth: int = 1) -> Json:
    """A copy that strict JSON can hold, with NaN and the infinities as text."""
    if isinstance(value, dict | list):
        if depth > MAX_DEPTH:
            raise CallError(_TOO_DEEP)
        if isinstance(value, list):
            return [sound(item, depth + 1) for item in value]
        return {key: sound(item, depth + 1) for key, item in value.items()}
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def parsed(value: Json) -> Json:
    """What a string of JSON holds. Any other value stays as it is."""
    if not isinstance(value, str):
        return value
    try:
        return sound(load_json(value))
    except ValueError:
        return value
    except RecursionError:
        raise CallError(_TOO_DEEP) from None


def parsed_or_text(value: Json) -> Json:
    """For an answer or a result, which is checked whole, so that a key given twice loses nothing."""
    try:
        return parsed(value)
    except RepeatedKey:
        return value


def describe(value: Json) -> str:
    """A value's shape. Text is never quoted: it may be reasoning, or a secret that shortening would unmask."""
    if isinstance(value, dict):
        keys = listing([quote(key) for key in value], 8)
        tags = "".join(f" ({key} {quote(tag(value, key))})" for key in ("role", "type") if tag(value, key))
        return f"a mapping with the keys {keys}{tags}" if value else "an empty mapping"
    return "nothing" if value is None else _TYPE_NAMES.get(type(value)) or quote(value)


def unexpected(key: str, expected: str, value: Json) -> CallError:
    return CallError(f"expected {expected} for `{key}` in the reply, got {describe(value)}")


def tag(item: Item, key: str) -> str:
    """A label such as `type` or `role`; empty if there is none."""
    value = item.get(key)
    return value if isinstance(value, str) else ""


def required(item: Item, key: str, kind: type[T]) -> T:
    value = item.get(key)
    if not isinstance(value, kind):
        raise unexpected(key, _TYPE_NAMES[kind], value)
    return value


def optional(item: Item, key: str, kind: type[T]) -> T:
    """The value under a key, or an empty one."""
    return kind() if item.get(key) is None else required(item, key, kind)


def mappings(item: Item, key: str) -> list[Item]:
    """The list of mappings under a key, or an empty one."""
    values = optional(item, key, list)
    for value in values:
        if not isinstance(value, dict):
            raise unexpected(key, "only mappings", value)
    return values


def first(item: Item, *paths: str) -> Json:
    """The value at the first of these dotted paths that has one."""
    for path in paths:
        value: Json = item
        for key in path.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if value is not None:
            return value
    return None


def snake_case(item: Item) -> Item:
    """Its own keys as a Python SDK spells them, whichever SDK wrote them, and without the unset ones."""
    return {_CAPITAL.sub(r"_\g<0>", key).lower(): value for key, value in item.items() if value is not None}


def folded(key: str) -> str:
    """The same for `tool_calls`, `toolCalls` and `Tool-Calls`."""
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def has_part(item: Item, key: str, *endings: str) -> bool:
    """Whether the list under a key holds a part whose `type` ends in one of these."""
    parts = item.get(key)
    return isinstance(parts, list) and any(
        isinstance(part, dict) and tag(part, "type").endswith(endings) for part in parts
    )
