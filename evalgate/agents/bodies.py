"""What a command printed or a server sent, on its way to being a reply."""

from collections.abc import Iterable

from evalgate.common.errors import CallError
from evalgate.common.json_text import load_json
from evalgate.common.text import quote
from evalgate.record.reply import MAX_REPLY_BYTES, Json

TOO_LARGE = f"more than the limit of {MAX_REPLY_BYTES >> 20} MiB for one reply"


def parse_json(text: str) -> Json:
    """One JSON value, or JSON Lines as a list."""
    try:
        return load_json(text)
    except (ValueError, RecursionError):
        return parse_lines(text.split("\n")) or None


def parse_lines(lines: Iterable[str]) -> list[Json]:
    return [_parse_line(line, number) for number, line in enumerate(lines, start=1) if line.strip()]


def _parse_line(line: str, number: int) -> Json:
    try:
        return load_json(line)
    except RecursionError:
        raise CallError("the reply's JSON is nested too deep") from None
    except ValueError:
        raise CallError(f"expected JSON or JSON Lines, got on line {number}: {quote(line)}") from None
