"""The config's `watch` list."""

from typing import Annotated

from pydantic import AfterValidator

from evalgate.parsing.shapes import OneOrMore, Text


def _names_something(entries: list[str]) -> list[str]:
    if all(entry.startswith("!") for entry in entries):
        raise ValueError("expected at least one pattern that selects files, such as `support/**`")
    return entries


def sees_less(old: list[str] | None, new: list[str] | None) -> bool:
    """Without `watch`, every change is seen. With it, no pattern may go or have more taken out of it."""
    if old is None or new is None:
        return new is not None
    before, now = _exceptions(old), _exceptions(new)
    return any(pattern not in now or not now[pattern] <= before[pattern] for pattern in before)


def _exceptions(entries: list[str]) -> dict[str, set[str]]:
    """For each pattern, the `!patterns` that follow it."""
    return {
        entry: {later for later in entries[index:] if later.startswith("!")}
        for index, entry in enumerate(entries)
        if not entry.startswith("!")
    }


WatchList = Annotated[OneOrMore[Text], AfterValidator(_names_something)]
