"""The kinds of change that someone can let through. It stands apart so that the CLI can start without the record."""

from typing import Literal, TypeAlias

Acceptable: TypeAlias = Literal["regression", "weakening"]
