"""What the step knows: its inputs, its event, and how to reach GitHub."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from evalgate.action.inputs import Inputs
from evalgate.common.errors import UsageError
from evalgate.github.client import GitHub
from evalgate.github.event import Event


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
