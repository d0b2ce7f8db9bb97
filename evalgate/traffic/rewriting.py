"""Puts today's ids and times into a recorded response, even where a stream sent one in pieces."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from typing import Any

from evalgate.record.reply import Json
from evalgate.traffic.volatile import spliced

Replacements = Callable[[str], list[tuple[int, int, str]]]
_Place = tuple[Any, str | int]  # a list or a mapping, and the key of a text in it

_DATA = re.compile(r"^(data: ?)(\{.*?)(?=\r?$)", re.MULTILINE)
_GROWING = {"text", "content", "refusal", "arguments", "partial_json", "delta", "thinking", "reasoning_content"}
_WHICH_PART = ("index", "output_index", "content_index", "summary_index")


def rewritten(body: str, replacements: Replacements) -> str:
    with suppress(ValueError):
        whole = json.loads(body)
        is_a_stream = isinstance(whole, list) and all("candidates" in each for each in whole if isinstance(each, dict))
        _rewrite(whole if is_a_stream else [whole], replacements, in_pieces=is_a_stream)  # Gemini can stream an array
        return json.dumps(whole)
    with suppress(ValueError):
        if events := [json.loads(line[2]) for line in _DATA.finditer(body)]:
            _rewrite(events, replacements, in_pieces=True)
            events.reverse()
            return _DATA.sub(lambda line: line[1] + json.dumps(events.pop()), body)
    return spliced(body, replacements(body))


def _rewrite(events: list[Json], replacements: Replacements, *, in_pieces: bool) -> None:
    texts: dict[object, list[_Place]] = defaultdict(list)
    for event in events:
        for path, place in _places([event], (str(event.get("type")) if isinstance(event, dict) else "",)):
            texts[path if in_pieces and place[1] in _GROWING else len(texts)].append(place)
    for places in texts.values():
        pieces = [holder[key] for holder, key in places]
        if found := replacements(whole := "".join(pieces)):
            # The pieces are cut where they were, in proportion, so that none is left empty.
            text = spliced(whole, found)
            ends = [0, *(end * len(text) // len(whole) for end in accumulate(map(len, pieces)))]
            for (holder, key), (start, end) in zip(places, pairwise(ends), strict=True):
                holder[key] = text[start:end]


def _places(holder: Json, path: tuple[object, ...]) -> Iterator[tuple[object, _Place]]:
    """Each text, with a path that is the same for all the pieces of one."""
    if isinstance(holder, dict):
        path = (*path, *(str(holder.get(key)) for key in _WHICH_PART))
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        step = (*path, key) if isinstance(key, str) else path
        if isinstance(value, str):
            yield step, (holder, key)
        elif isinstance(value, dict | list):
            yield from _places(value, step)
