"""Finds the steps of a repository's workflows that run a suite."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, read_text
from evalgate.suite.config import DEFAULT_FILES


def as_mapping(value: Any) -> dict[str, Any]:
    """A workflow may give a mapping with no values as a list of its keys, or as its one key."""
    return value if isinstance(value, dict) else dict.fromkeys(map(str, as_list(value)), "")


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


@dataclass(frozen=True)
class GateStep:
    """A step that uses one of the actions, with the YAML around it. Every scalar is text."""

    file: str
    workflow: dict[str, Any]
    job: dict[str, Any]
    step: dict[str, Any]

    @property
    def action(self) -> str:
        return str(self.step.get("uses", ""))

    @property
    def inputs(self) -> dict[str, str]:
        return {name.lower(): str(value) for name, value in as_mapping(self.step.get("with")).items()}

    @property
    def events(self) -> dict[str, dict[str, Any]]:
        return {name: as_mapping(filters) for name, filters in as_mapping(self.workflow.get("on")).items()}

    @property
    def variables(self) -> set[str]:
        """Those that the workflow gives it."""
        given = {name for scope in (self.workflow, self.job, self.step) for name in as_mapping(scope.get("env"))}
        return given | ({"ANTHROPIC_API_KEY"} if self.inputs.get("anthropic-api-key") else set())

    @property
    def merges(self) -> bool:
        return self.inputs.get("merge", "false").lower() != "false"

    def runs(self, config: Path, top: Path) -> bool:
        """A config that an expression names, as in a matrix, may be any."""
        named = self.inputs.get("config", "")
        return "${{" in named or config in ((top / path).resolve() for path in ([named] if named else DEFAULT_FILES))


def gate_steps(top: Path) -> Iterator[GateStep]:
    for path in sorted(top.glob(".github/workflows/*.y*ml")):
        if "evalgate" not in (text := read_text(path)).lower():
            continue
        try:
            workflow = as_mapping(yaml.load(text, yaml.BaseLoader))
        except yaml.YAMLError as error:
            raise UsageError(f"expected YAML: {error}", Location(display(path))) from None
        for name, job in as_mapping(workflow.get("jobs")).items():
            for step in as_list(as_mapping(job).get("steps")):
                found = GateStep(display(path), workflow, job, as_mapping(step))
                # A team's copy of the action may have any name, but `init` names the job and gives this input.
                if "evalgate" in found.action.lower() or ("evalgate" in name and "anthropic-api-key" in found.inputs):
                    yield found
