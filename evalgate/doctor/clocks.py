"""Finds today's date in compact digits. Replay does not take it for the clock, and a second try may not show it."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from evalgate.record.reply import Json
from evalgate.record.traffic import Difference
from evalgate.traffic.tape import Tape
from evalgate.traffic.volatile import Volatile, leaves

_COMPACT = re.compile(r"(?<!\d)(20\d{6})(?:[-_T]?\d{2,}){0,3}")
_HOURS_EAST = (-12, 0, 14)  # the agent may tell the time of any zone


def compact_clock(tape: Tape, volatile: Volatile) -> Difference | None:
    """How the tape's requests would differ at another time."""
    moments = [moment + 3600 * hours for span in tape.clock.spans for moment in span for hours in _HOURS_EAST]
    days = {f"{datetime.fromtimestamp(moment, UTC):%Y%m%d}" for moment in moments}
    requests = [exchange.request for exchange in tape.exchanges]
    settings = {part for request in requests for part in request.fields.values()}
    messages = {part for request in requests for part in (*request.system, *request.thread)}
    said = [*map(tape.part, messages), *(call.request for call in tape.services)]
    # Tools and settings are matched exactly, so no pattern helps there.
    exact = sorted(set(_uncovered(list(map(tape.part, settings)), days, Volatile())))
    if not (found := exact or sorted(set(_uncovered(said, days, volatile)))):
        return None
    summary = (
        f'A request holds "{found[0]}", which looks like today\'s date or time, in a form that replay does not know.'
    )
    patterns = () if exact else tuple(sorted(set(map(_pattern, found))))
    return Difference(kind="setting" if exact else "message", summary=summary, volatile=patterns)


def _uncovered(value: Json, days: set[str], volatile: Volatile) -> Iterator[str]:
    for text in (leaf for leaf in leaves(value) if isinstance(leaf, str)):
        for match in (each for each in _COMPACT.finditer(text) if each[1] in days):
            if not any(start <= match.start() and match.end() <= end for start, end, _ in volatile.ids(text)):
                yield match[0]


def _pattern(value: str) -> str:
    """It has no `\\b`, which would not match in `log_20270103`."""
    digits = re.sub(r"\d+", lambda run: rf"\d{{{len(run[0])}}}", value[2:])
    return rf"(?<!\d)20{digits}(?!\d)"
