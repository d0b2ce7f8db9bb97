"""The dates in a text, read so that their spellings compare equal."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from evalgate.checks.grounding.facts import Fact, find_facts

# With or without its dashes, and also within a name such as `backup_20270103`.
_ISO = re.compile(r"(?<!\d)(20\d\d)([-_]?)(0[1-9]|1[0-2])\2([0-3]\d)(?!\d)")
_EPOCH = re.compile(r"(?<![\w.+-])([12]\d{9})(?:\d{3})?(?:\.\d+)?(?![\w-])")
_EPOCH_DAYS = 800  # from today; a number further off is more likely an id


def dates_in(text: str) -> list[Fact]:
    """Weekdays and months count, and times of day do not."""
    facts = find_facts(_EPOCH.sub(_as_a_day, _ISO.sub(r" \1-\3-\4 ", text)))
    return [fact for fact in facts if fact.kind == "when" and ":" not in fact.readings[0]]


def _as_a_day(seconds: re.Match[str]) -> str:
    time = datetime.fromtimestamp(int(seconds[1]), UTC)
    return str(time.date()) if abs((time - datetime.now(UTC)).days) <= _EPOCH_DAYS else seconds[0]


def is_one_of(date: Fact, others: Iterable[Fact]) -> bool:
    """A day that was given with no year stands for that day in any."""
    readings = {each.split()[0] if each.startswith("yearless") else each for each in date.readings}
    return any(not readings.isdisjoint((*other.readings, *other.implies)) for other in others)


def around_today(days: int) -> list[Fact]:
    todays = {datetime.now(UTC).date(), datetime.now(UTC).astimezone().date()}
    return dates_in(" ".join(str(today + timedelta(shift)) for today in todays for shift in range(-days, days + 1)))
