"""Parsing JSON without losing a part of it: of a key that is given twice, `json` keeps only the last value."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from evalgate.common.errors import CallError
from evalgate.common.text import quote


class RepeatedKey(CallError):
    def __init__(self, key: str) -> None:
        super().__init__(f"expected each key once in a JSON object, got {quote(key, 60)} twice; keep one of the two")


def each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An `object_pairs_hook`."""
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen and (key, mapping.get("type")) != ("id", "web_search"):  # Codex gives a search two ids
                raise RepeatedKey(key)
            seen.add(key)
    return mapping


def load_json(text: str | bytes) -> Any:
    return json.loads(text, object_pairs_hook=each_key_once)


T = TypeVar("T")


def with_texts(value: T, change: Callable[[str], str]) -> T:
    """JSON data or a dataclass, with each text changed."""

    def changed(part: Any) -> Any:
        if isinstance(part, str):
            return change(part)
        if isinstance(part, dict):
            return {changed(key): changed(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return type(part)(map(changed, part))
        names = getattr(part, "__dataclass_fields__", ())
        return replace(part, **{name: changed(getattr(part, name)) for name in names}) if names else part

    result: T = changed(value)
    return result
