"""One thing that the doctor found."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """A `problem` would fail a run or leave a pull request ungated; a `warning` would cost something less."""

    level: Literal["ok", "note", "warning", "problem"]
    message: str
    advice: str = ""
