"""What the step knows: its inputs, its event, and how to reach GitHub."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, get_args

from evalgate.common.errors import Problem, UsageError
from evalgate.common.text import nearest, quote
from evalgate.github.client import GitHub
from evalgate.github.event import Event
from evalgate.record.run import Acceptable, Shard
from evalgate.suite.selection import parse_shard


@dataclass(kw_only=True)
class Inputs:
    config: Path | None = None
    tags: list[str] = field(default_factory=list)
    shard: Shard | None = None
    merge: bool | str = False  # or the folder or glob of downloaded shards
    live: bool = False
    install: str | None = None
    anthropic_api_key: str = field(default="", repr=False)
    github_token: str = field(default="", repr=False)
    comment: bool = True
    report_only: bool = False
    accept: bool = False
    accept_only: list[Acceptable] = field(default_factory=list)
    base_branches: list[str] = field(default_factory=list)
    upload: Literal["true", "warn", "false"] = "true"
    retention_days: int | None = None

    # Collected, so that the valid inputs can be used to report them.
    problems: list[Problem] = field(default_factory=list)

    @classmethod
    def read(cls, environ: Mapping[str, str]) -> Self:
        inputs = cls()
        for variable, text in environ.items():
            if variable.startswith("INPUT_") and text.strip():
                inputs._set(variable.removeprefix("INPUT_").lower().replace("_", "-"), text.strip())
        if inputs.merge and inputs.shard:
            inputs.problems.append(Problem("expected the input `shard` or `merge`, got both; merge in a later job"))
        return inputs

    def _set(self, name: str, text: str) -> None:
        if name in _PARSERS:
            try:
                setattr(self, name.replace("-", "_"), _PARSERS[name](text))
            except UsageError as error:
                self.problems.append(Problem(f"input `{name}`: {error}"))
        elif meant := nearest(name, _PARSERS, cutoff=0.8):  # any other INPUT_ variable is the job's own
            self.problems.append(Problem(f"unknown input `{name}`; did you mean `{meant}`?"))


def _boolean(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise UsageError(f"expected true or false, got {quote(text, 60)}")
    return text.lower() == "true"


def _merge(text: str) -> bool | str:
    return _boolean(text) if text.lower() in ("true", "false") else text


def _upload(text: str) -> str:
    if text.lower() not in ("true", "warn", "false"):
        raise UsageError(f"expected true, warn or false, got {quote(text, 60)}")
    return text.lower()


def _names(text: str) -> list[str]:
    if names := [name.strip() for name in re.split(r"[,\n]", text) if name.strip()]:
        return names
    raise UsageError(f"expected names separated by commas, got {quote(text, 60)}")


def _kinds(text: str) -> list[str]:
    if set(kinds := _names(text.lower())) <= set(get_args(Acceptable)):
        return kinds
    raise UsageError(f"expected {' or '.join(get_args(Acceptable))}, got {quote(text, 60)}")


def _days(text: str) -> int | None:
    if not re.fullmatch(r"[0-9]{1,3}", text):
        raise UsageError(f"expected a whole number of days, got {quote(text, 60)}")
    return int(text) or None  # 0 is the repository's default, as for actions/upload-artifact


_PARSERS: dict[str, Callable[[str], Any]] = {
    "config": Path,
    "tags": _names,
    "shard": parse_shard,
    "merge": _merge,
    "live": _boolean,
    "install": str,
    "anthropic-api-key": str,
    "github-token": str,
    "comment": _boolean,
    "report-only": _boolean,
    "accept": _boolean,
    "accept-only": _kinds,
    "base-branches": _names,
    "upload": _upload,
    "retention-days": _days,
}
INPUT_NAMES = tuple(_PARSERS)


def in_container(environ: Mapping[str, str]) -> bool:
    return environ.get("EVALGATE_CONTAINER") == "1"


@dataclass
class Job:
    inputs: Inputs
    event: Event
    github: GitHub
    environ: dict[str, str]  # the run's
    suite: str | None = None  # once the config has loaded

    @classmethod
    def of(cls, inputs: Inputs, environ: Mapping[str, str]) -> Self:
        event = Event.read(environ)
        key = {"ANTHROPIC_API_KEY": inputs.anthropic_api_key} if inputs.anthropic_api_key else {}
        return cls(inputs, event, GitHub.at(environ, event.repository, inputs.github_token), {**environ, **key})

    @property
    def connected(self) -> bool:
        return bool(self.github.token and self.github.repository)

    def check(self) -> None:
        if self.inputs.problems:
            raise UsageError(self.inputs.problems)
        if not self.connected and (self.event.proposes_change or self.inputs.merge is True):
            needed = "the shards" if self.inputs.merge is True else "the base revision and the baseline"
            raise UsageError(f"input `github-token` is empty, so {needed} cannot be read; leave it at its default")
