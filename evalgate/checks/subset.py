"""Whether JSON data includes an expected subset, and where it doesn't."""

from collections.abc import Iterator

from evalgate.common.text import count, quote
from evalgate.record.reply import Json

_KINDS = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "mapping"}


def differences(expected: Json, got: Json, path: str = "") -> Iterator[str]:
    """Mappings may have more keys at any depth; lists match element by element; `1` is `1.0` but not `true`."""
    place = f"`{path}`" if path else "the value"
    expected_kind, got_kind = _KINDS.get(type(expected), "null"), _KINDS.get(type(got), "null")
    if expected_kind != got_kind:
        yield f"{place} is {quote(got, 120)} ({got_kind}), expected {quote(expected)} ({expected_kind})"
    elif isinstance(expected, dict):
        for key, item in expected.items():
            inner = f"{path}.{key}" if path else key
            if key in got:
                yield from differences(item, got[key], inner)
            else:
                yield f"`{inner}` is missing, expected {quote(item)}"
    elif isinstance(expected, list) and len(expected) != len(got):
        yield f"{place} has {count(len(got), 'item')}, expected {len(expected)}: it is {quote(got, 300)}"
    elif isinstance(expected, list):
        for index, pair in enumerate(zip(expected, got, strict=True)):
            yield from differences(pair[0], pair[1], f"{path}[{index}]")
    elif expected != got:
        yield f"{place} is {quote(got, 120)}, expected {quote(expected)}"


def includes(got: Json, expected: Json) -> bool:
    return next(differences(expected, got), None) is None


def same(one: Json, other: Json) -> bool:
    return includes(one, other) and includes(other, one)
