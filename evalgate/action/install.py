"""Installs what a suite needs and the action lacks: the project's dependencies, and evalgate's own extras."""

import asyncio
import os
import re
import shlex
import sys
import sysconfig
import tempfile
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from importlib import invalidate_caches
from pathlib import Path
from typing import Any, NamedTuple

from evalgate.action.job import in_container
from evalgate.agents.command import CommandAgent
from evalgate.agents.http import HttpAgent
from evalgate.agents.python import PythonAgent
from evalgate.checks.base import Check
from evalgate.checks.custom import PythonCheck
from evalgate.checks.judged import SimilarTo
from evalgate.common.errors import Location, UsageError
from evalgate.common.files import display, read_text
from evalgate.common.masking import Masker
from evalgate.pipeline.execution import run_interruptibly
from evalgate.providers.settings import OwnDriver
from evalgate.reports.console import Console
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.loader import load_suite
from evalgate.workers import Log, Process, describe_exit, find_program

EXTRAS = {"bedrock": "anthropic[bedrock]", "vertex": "anthropic[vertex]", "embeddings": "fastembed>=0.10"}
_CONTAINER_ADVICE = (
    "\nThe Docker action has Python, pip and uv, but no git, compiler or other language. Give the `install` input a "
    "command that works there, or prepare the job yourself and use `your-org/evalgate-action/host@v1`."
)


class _Plan(NamedTuple):
    folder: Path
    command: list[str]  # empty if there is nothing to install
    name: str = ""  # for messages


def install_extras(config: Config, environ: Mapping[str, str], *, asks_the_provider: bool = True) -> None:
    """Install the extras that the config needs. They are large and rarely used, so they are not preinstalled."""
    for extra in needed_extras(config):
        if extra == config.judge.provider and not asks_the_provider:
            continue
        Console().print(f"Installing evalgate's `{extra}` extra")
        command = [sys.executable, "-I", "-m", "uv", "pip", "install", "--no-cache", "--python", sys.executable]
        _run(_Plan(Path(sys.prefix), [*command, EXTRAS[extra]], f"the install of `{EXTRAS[extra]}`"), environ)
        invalidate_caches()


def needed_extras(config: Config) -> list[str]:
    extras: list[str] = [extra for extra in EXTRAS if extra == config.judge.provider]
    embeds_here = not (config.embeddings and config.embeddings.base_url)
    if embeds_here and any(_uses(case, SimilarTo) for case in load_suite(config.path).cases):
        extras.append("embeddings")
    return extras


def install_project(config: Config, install: str | None, environ: Mapping[str, str]) -> dict[str, str]:
    """Fill a new virtual environment outside the workspace. Returns the variables that put the run inside it."""
    root = config.root.resolve()
    if install:
        plan = _Plan(root, ["bash", "-e", "-o", "pipefail", "-c", install], "the `install` input")
    elif _needs_python(config):
        plan = _nearest_plan(root, Path(environ.get("GITHUB_WORKSPACE", ".")).resolve())
    else:
        return {}
    variables = _new_environment(environ)
    inside = {**environ, **variables}
    # uv takes the Python that the project asks for. One that the job chose is not in the container.
    job_python = "" if in_container(environ) else environ.get("UV_PYTHON", "")
    create = ["uv", "venv", variables["VIRTUAL_ENV"], *(["--seed"] if install else [])]
    _run(_Plan(plan.folder, create, "`uv venv`"), {**inside, "UV_PYTHON": job_python})
    if plan.command:
        Console().print(f"Installing the project's dependencies with {plan.name}")
        _run(plan, inside)
    return variables


def _needs_python(config: Config) -> bool:
    """Whether any of the project's code can run. A command may well be a Python program."""
    agent = config.agent
    if isinstance(agent, PythonAgent | CommandAgent) or (isinstance(agent, HttpAgent) and agent.launch):
        return True
    if config.fixture or isinstance(config.judge.provider, OwnDriver):
        return True
    cases = load_suite(config.path).cases
    return any(case.fixture or (case.user and case.user.python) or _uses(case, PythonCheck) for case in cases)


def _uses(case: Case, kind: type[Check]) -> bool:
    return any(isinstance(part, kind) for part in case.parts())


def _nearest_plan(root: Path, workspace: Path) -> _Plan:
    """The install plan of the first folder, from the config's up to the workspace, that lists dependencies."""
    folders = [root, *(parent for parent in root.parents if parent.is_relative_to(workspace))]
    for index, folder in enumerate(folders):
        if (folder / "uv.lock").is_file() or _is_workspace_member(folder, folders[index + 1 :]):
            command = ["uv", "sync", "--frozen"]
        elif requirements := _requirements(folder):
            command = ["uv", "pip", "install", *requirements]
        else:
            continue
        return _Plan(folder, command, f"`{shlex.join(command)}`")
    return _Plan(root, [])


def _is_workspace_member(folder: Path, above: list[Path]) -> bool:
    """A member of a uv workspace has its lock file further up."""
    name = _toml_value(folder / "pyproject.toml", "project.name")
    return isinstance(name, str) and any(
        re.sub(r"[-_.]+", "-", name).lower() in (_toml_value(parent / "uv.lock", "manifest.members") or ())
        for parent in above
    )


def _requirements(folder: Path) -> list[str]:
    """Arguments for `uv pip install`. A pyproject.toml that only holds the settings of tools gives none."""
    pyproject = folder / "pyproject.toml"
    listed = ["-r", "requirements.txt"] if (folder / "requirements.txt").is_file() else []
    never_built = any(_toml_value(pyproject, key) is False for key in ("tool.uv.package", "tool.poetry.package-mode"))
    if _toml_value(pyproject, "build-system") and not never_built:
        return [*listed, "-e", "."]
    return [*listed, "-r", pyproject.name] if _toml_value(pyproject, "project") else listed


def _toml_value(path: Path, dotted_key: str) -> Any:
    """None if there is no such file or key."""
    try:
        value: Any = tomllib.loads(read_text(path)) if path.is_file() else None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"expected TOML: {error}", Location(display(path))) from None
    for key in dotted_key.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _new_environment(environ: Mapping[str, str]) -> dict[str, str]:
    """The variables of a virtual environment that is yet to be made. They override what earlier steps exported."""
    # A container keeps out of the runner's folders, where what root writes could not be cleared away.
    scratch = _new_folder((not in_container(environ) and environ.get("RUNNER_TEMP")) or tempfile.gettempdir())
    venv = str(scratch / "venv")
    scripts = sysconfig.get_path("scripts", "venv", {"base": venv})
    python = str(Path(scripts, "python.exe" if os.name == "nt" else "python"))
    variables = {
        "EVALGATE_PYTHON": python,
        "VIRTUAL_ENV": venv,
        "UV_PROJECT_ENVIRONMENT": venv,
        "UV_PYTHON": python,
        "UV_SYSTEM_PYTHON": "0",
        "PYTHONHOME": "",
        "PATH": os.pathsep.join([scripts, environ["PATH"], sysconfig.get_path("scripts")]),  # ours last, for its uv
    }
    if in_container(environ):
        variables |= {name: str(scratch / name) for name in ("UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "PIP_CACHE_DIR")}
    return variables


def _new_folder(parent: str) -> Path:
    """The same path in every job, or a tool's result that holds a dependency's traceback would never be replayed."""
    number = 1
    while True:
        with suppress(FileExistsError):  # an earlier step of this job has it
            (folder := Path(parent, f"evalgate-env-{number}").absolute()).mkdir(0o700)
            return folder
        number += 1


def _run(plan: _Plan, environ: Mapping[str, str]) -> None:
    """Run the install. Its output includes that of build scripts, so it is shown only on failure, and masked."""
    program, *arguments = plan.command
    argv, log = [find_program(program, plan.folder, environ), *arguments], Log()
    if code := run_interruptibly(_exit_code(argv, plan.folder, environ, log)):
        printed = Log(Masker.from_environment(environ).text(str(log))).ending()
        raise UsageError(
            f"cannot install the dependencies: in `{display(plan.folder)}`, {plan.name} "
            f"{describe_exit(code)}{printed}{_CONTAINER_ADVICE if in_container(environ) else ''}"
        )


async def _exit_code(argv: list[str], folder: Path, environ: Mapping[str, str], log: Log) -> int:
    """Run the command. All that it started is ended, even on cancellation."""
    process = Process(log.write)
    await process.start(argv, folder, environ)
    try:
        process.close_stdin()
        return await asyncio.shield(process.ended)
    finally:
        await process.end()
