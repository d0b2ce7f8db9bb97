"""The UUIDs that the user's code has drawn, which no service can have known before. One from a database looks alike."""

from __future__ import annotations

import re
from functools import wraps
from typing import Any

from .imports import when_imported
from .threads import current_session

_DRAWN: dict[str, bool] = {}  # whether a trial drew it, rather than the import
_AFTER_THE_FIRST_GROUP = re.compile(r"(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def watch_draws() -> None:
    when_imported("uuid", _watch)


def drawn_in(text: str) -> dict[str, bool]:
    text = text.lower()
    found = (text[each.start() - 8 : each.end()] for each in _AFTER_THE_FIRST_GROUP.finditer(text))
    return {each: _DRAWN[each] for each in found if each in _DRAWN}


def _watch(uuid: Any) -> None:
    for name in {"uuid1", "uuid4", "uuid6", "uuid7"} & vars(uuid).keys():
        setattr(uuid, name, _noted(getattr(uuid, name)))


def _noted(draw: Any) -> Any:
    @wraps(draw)
    def draw_and_note(*args: Any, **kwargs: Any) -> Any:
        drawn = draw(*args, **kwargs)
        _DRAWN[str(drawn)] = current_session() is not None
        return drawn

    return draw_and_note
