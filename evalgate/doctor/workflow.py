"""Whether the workflow will gate pull requests: its triggers, permissions, inputs and keys."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from evalgate.action.job import INPUT_NAMES, Inputs
from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, read_text
from evalgate.common.text import listing, suggest
from evalgate.doctor.finding import Finding
from evalgate.scaffold.init import PLACEHOLDER_OWNER, survey
from evalgate.suite.config import DEFAULT_FILES, Config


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


_ACCESS = ["none", "read", "write"]
_DEFAULT_TYPES = ["opened", "synchronize", "reopened"]


def examine_workflows(config: Config, needed_variables: Collection[str]) -> list[Finding]:
    project = survey(config.root.resolve())
    try:
        steps = [step for step in gate_steps(project.top) if step.runs(config.path.resolve(), project.top)]
    except UsageError as error:
        return [Finding("problem", str(error), "Mend the file: GitHub will not run it either.")]
    if not steps:
        return [Finding("warning", f"No workflow runs {display(config.path)}.", "`evalgate init` writes one.")]
    findings = list(_missing_runs(steps, project.branch))
    for step in steps:
        found = [*_triggers(step), *_permissions(step), *_job(step), *_inputs(step), *_keys(step, needed_variables)]
        findings += [each._replace(message=f"{step.file}: {each.message}") for each in found]
    files = listing(sorted({step.file for step in steps}))
    return list(dict.fromkeys(findings)) or [Finding("ok", f"{files}: the triggers, permissions and inputs are sound.")]


def _missing_runs(steps: list[GateStep], branch: str) -> Iterator[Finding]:
    """Findings for the triggers that no workflow has."""
    if any("workflow_call" in step.events for step in steps):
        return  # its callers have the triggers
    if not any(_fires(step, "pull_request", branch) for step in steps):
        advice = "Add `pull_request` under `on`."
        yield Finding("problem", f"No workflow runs the suite on a pull request into `{branch}`.", advice)
    if not any(_fires(step, "push", branch) and step.inputs.get("upload") != "false" for step in steps):
        advice = f"Add `push: {{branches: [{branch}]}}` under `on`, and leave the input `upload` on."
        yield Finding("problem", f"No push to `{branch}` stores a baseline, so no regression would be seen.", advice)
    if any("shard" in step.inputs for step in steps) and not any(step.merges for step in steps):
        advice = "Add a job that needs them, with `if: always()` and the input `merge: true`."
        yield Finding("problem", "Shards decide nothing, and no job merges them.", advice)


def _fires(step: GateStep, event: str, branch: str) -> bool:
    if (filters := step.events.get(event)) is None:
        return False
    if "branches-ignore" in filters:
        return not _selects(filters["branches-ignore"], branch)
    return _selects(filters["branches"], branch) if "branches" in filters else "tags" not in filters


def _selects(patterns: Any, branch: str) -> bool:
    """The last pattern that matches decides."""
    matching = [each for each in map(str, as_list(patterns)) if fnmatchcase(branch, each.removeprefix("!"))]
    return bool(matching) and not matching[-1].startswith("!")


def _triggers(step: GateStep) -> Iterator[Finding]:
    events = step.events
    if "pull_request_target" in events:
        yield Finding("problem", "the action refuses `pull_request_target`.", "Use `pull_request`.")
    if (filters := events.get("pull_request")) is None:
        return
    types = as_list(filters.get("types")) or _DEFAULT_TYPES
    if missing := [kind for kind in _DEFAULT_TYPES if kind not in types]:
        yield Finding("problem", "some commits of a pull request start no run.", f"Add {listing(missing)} to `types`.")
    if "edited" not in types:
        message = "a pull request that is moved to another base keeps the verdict that it had on the old one."
        yield Finding("warning", message, "Add `edited` to `types`, under `pull_request`.")
    if not {"labeled", "unlabeled"} <= set(map(str, types)):
        advice = f"Under `pull_request`, write `types: [{listing(_DEFAULT_TYPES)}, edited, labeled, unlabeled]`."
        yield Finding("warning", "adding or removing an accept label starts no run.", advice)
    elif _labels_cancel_runs(step):
        advice = "Add `${{ github.event.action }} ${{ github.event.label.name }}` to the concurrency group."
        yield Finding("warning", "a label cancels its commit's run, which branch protection may then read.", advice)
    if filters.keys() & {"paths", "paths-ignore"}:
        advice = "Remove the filter. The config's `watch` makes an unrelated pull request free."
        yield Finding("warning", "a required check that a path filter skips blocks the merge for ever.", advice)
    if "merge_group" not in events:
        yield Finding("warning", "a merge queue would wait for ever for this check.", "Add `merge_group` under `on`.")
    if "schedule" in events:
        message = "after 60 idle days GitHub switches off a public repository's scheduled workflow, gate and all."
        yield Finding("warning", message, "Move the `schedule` to a workflow of its own.")


def _labels_cancel_runs(step: GateStep) -> bool:
    concurrency = as_mapping(step.job.get("concurrency") or step.workflow.get("concurrency"))
    return bool(concurrency.get("cancel-in-progress", "false") != "false" and "label" not in str(concurrency))


def _permissions(step: GateStep) -> Iterator[Finding]:
    granted = step.job.get("permissions", step.workflow.get("permissions"))
    if granted is None:
        if "workflow_call" not in step.events:
            advice = "Give the job `permissions: {contents: read, actions: read, pull-requests: write}`."
            yield Finding("warning", "the job has the repository's default permissions, which may be too few.", advice)
        return

    def lacks(scope: str, access: str) -> bool:
        has = granted.get(scope) if isinstance(granted, dict) else str(granted).removesuffix("-all")
        return has not in _ACCESS[_ACCESS.index(access) :]

    for scope, purpose in {"contents": "the base revision", "actions": "the baseline"}.items():
        if lacks(scope, "read"):
            yield Finding("problem", f"the job cannot read {purpose}.", f"Give it the permission `{scope}: read`.")
    comments = "pull_request" in step.events and step.inputs.get("comment") != "false" and "shard" not in step.inputs
    if comments and lacks("pull-requests", "write"):
        yield Finding("warning", "the job cannot comment.", "Give it the permission `pull-requests: write`.")


def _job(step: GateStep) -> Iterator[Finding]:
    if step.action.startswith(f"{PLACEHOLDER_OWNER}/"):
        advice = "Name the owner of your copy of the action."
        yield Finding("problem", f"`{PLACEHOLDER_OWNER}` in `{step.action}` is a placeholder.", advice)
    earlier = as_list(step.job["steps"])
    if not step.merges and not any("checkout" in str(each) for each in earlier[: earlier.index(step.step)]):
        yield Finding("problem", "nothing checks the repository out.", "Use `actions/checkout` before the gate.")
    condition = str(step.job.get("if", "")).strip("${} ")
    skippable = condition != "always()" and (condition or "needs" in step.job)
    if skippable and "pull_request" in step.events and "shard" not in step.inputs:
        advice = "Remove its `if`, or write `if: always()` where it `needs` another job."
        yield Finding("warning", "the job can be skipped, and GitHub counts a skipped job as passed.", advice)


def _inputs(step: GateStep) -> Iterator[Finding]:
    """Check the step's inputs, since GitHub only warns of an unknown one."""
    for name, value in step.inputs.items():
        if name not in INPUT_NAMES:
            yield Finding("problem", f"the action has no input `{name}`; {suggest(name, INPUT_NAMES)}")
        elif "${{" not in value:
            for problem in Inputs.read({f"INPUT_{name}": value}).problems:
                yield Finding("problem", problem.message)


def _keys(step: GateStep, needed: Collection[str]) -> Iterator[Finding]:
    """Warn of keys that the step is not given. It is no problem yet, as an earlier step or the runner may set them."""
    for variable in [] if step.merges else sorted(set(needed) - step.variables):
        advice = f"Under its `env`, write `{variable}: ${{{{ secrets.{variable} }}}}`, and add that secret."
        yield Finding("warning", f"the step is not given {variable}.", advice)
