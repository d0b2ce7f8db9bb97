"""The files of a first suite: a config, cases, a sample agent and the workflow that fits the project."""

import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from string import Template
from textwrap import indent

import yaml

from evalgate.common.errors import RunError
from evalgate.common.files import display
from evalgate.scaffold.survey import Survey

PLACEHOLDER_OWNER = "your-org"
_SAMPLE_AGENTS = {
    "sample_agent.py": "evals.sample_agent:answer",
    "sample_agent.mjs": "{command: [node, evals/sample_agent.mjs], format: json}",
}


class _Template(Template):
    delimiter = "%"  # workflows are full of `$`


def first_files(project: Survey, action: str) -> dict[Path, str]:
    """What each file should hold. A project that has a config gets the workflow alone."""
    place = "-".join(re.findall(r"[a-z0-9_]+", _from_top(project, project.folder).lower()))
    job = f"evalgate-{place}" if place else "evalgate"
    existing = next((path for name in ("yaml", "yml") if (path := project.folder / f"evalgate.{name}").exists()), None)
    config = existing or project.folder / "evalgate.yaml"
    steps = indent("\n".join(_steps(project, action, config)), " " * 6)
    workflow = _fill("workflow.yml", job=job, branch=_scalar(project.branch), steps=steps)
    suite = {} if existing else _sample_suite(project, config, place or "evals")
    return {**suite, project.top / ".github" / "workflows" / f"{job}.yml": workflow}


def create(path: Path, text: str) -> bool:
    """Write a file, unless there is one already."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() or path.is_symlink():
            return False
        path.write_bytes(text.encode())
    except OSError as error:
        raise RunError(f"cannot write {display(path)}: {error.strerror}") from None
    return True


def _sample_suite(project: Survey, config: Path, name: str) -> dict[Path, str]:
    agent = "sample_agent.mjs" if project.language == "node" else "sample_agent.py"
    return {
        config: _fill("evalgate.yaml", name=_scalar(name), agent=_SAMPLE_AGENTS[agent]),
        project.folder / "evals" / "cases.yaml": _fill("cases.yaml"),
        project.folder / "evals" / agent: _fill(agent),
    }


def _steps(project: Survey, action: str, config: Path) -> Iterator[str]:
    """The lines of the steps after the checkout."""
    in_container = project.language == "python"
    if project.language == "other":
        yield "# Set up your language and build your agent here."
    if project.language == "node" and project.install:
        yield from ("- uses: actions/setup-node@v6", "  with:", "    node-version: 24")
        yield f"- run: {project.install.command}"
        if project.install.folder != project.top:
            yield f"  working-directory: {_scalar(_from_top(project, project.install.folder))}"
    yield f"- uses: {action if in_container else action.replace('@', '/host@', 1)}"
    yield "  with:"
    if project.folder != project.top:
        yield f"    config: {_scalar(_from_top(project, config))}"
    if in_container and project.install:
        yield f"    install: {project.install.command}"
    yield "    anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }} # needed once a case asks the judge"
    if project.key_variables:
        yield "  env:"
        yield from (f"    {name}: ${{{{ secrets.{name} }}}}" for name in project.key_variables)


def _from_top(project: Survey, path: Path) -> str:
    return path.relative_to(project.top).as_posix()


def _scalar(text: str) -> str:
    """Text as YAML, in quotes only if it needs them."""
    return yaml.safe_dump([text], default_flow_style=True, allow_unicode=True, width=float("inf")).strip()[1:-1]


def _fill(template: str, **values: str) -> str:
    return _Template((files("evalgate.scaffold") / "templates" / template).read_text("utf-8")).substitute(values)
