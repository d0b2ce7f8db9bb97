"""Parsing JSON without losing a part of it: of a key that is given twice, `json` keeps only the last value."""

import json
from typing import Any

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
