"""What the agent depends on: what `watch` names, and what is always watched."""

import os
from collections.abc import Iterator
from pathlib import Path

from evalgate.agents.command import CommandAgent
from evalgate.agents.http import HttpAgent
from evalgate.agents.model import ModelAgent
from evalgate.agents.python import PythonAgent
from evalgate.agents.recorded import RecordedAgent
from evalgate.common.errors import UsageError
from evalgate.common.files import display
from evalgate.common.project import folders_up_to_the_top, module_files, module_folders
from evalgate.providers.settings import VARIABLE, OwnDriver
from evalgate.suite.config import Config
from evalgate.suite.trees import Disk
from evalgate.watch.patterns import Matcher

# Manifests are included, for projects that keep no lock file.
_LOCK_FILES = (
    *("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "*.lock.json", "npm-shrinkwrap.json"),
    *("*requirements*.txt", "requirements/*.txt", "constraints*.txt", "pylock*.toml", "environment.y*ml"),
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "package.json", "go.mod", "go.sum", "Cargo.toml"),
    *("pom.xml", "build.gradle*", "*.csproj", ".python-version", ".nvmrc", ".tool-versions"),
)


def watched_files(config: Config) -> dict[str, set[Path]]:
    """The files of each pattern, but for those that a later `!pattern` takes out."""
    matcher, selected = Matcher(config.root), dict[str, set[Path]]()
    for index, pattern in enumerate(config.watch or ()):
        if _variable(pattern):
            continue
        try:
            files = matcher.files(pattern.removeprefix("!"))
        except ValueError as error:
            raise UsageError(f"expected gitignore's syntax: {error}", config.where("watch", index)) from None
        if pattern.startswith("!"):
            selected = {earlier: kept - files for earlier, kept in selected.items()}
        else:
            selected[pattern] = files
    for index, pattern in enumerate(config.watch or ()):
        if pattern in selected and not selected[pattern]:
            raise UsageError(
                f"the pattern `{pattern}` selects no file, so it could never show a change; patterns are in "
                f"gitignore's syntax, relative to the folder of {display(config.path)}",
                config.where("watch", index),
            )
    return selected


def named_variables(config: Config) -> list[str]:
    return list(filter(None, map(_variable, config.watch or ())))


def url_variables(config: Config) -> list[str]:
    return VARIABLE.findall(config.agent.http) if isinstance(config.agent, HttpAgent) else []


def _variable(entry: str) -> str | None:
    name = entry.removeprefix("$").strip("{}")
    return name if entry.startswith("$") and name.isidentifier() else None


def own_files(config: Config) -> Iterator[Path]:
    """The agent's module, program or prompt, as far as the config names it."""
    names: list[str | None] = []
    match config.agent:
        case PythonAgent(python=function):
            names = [function]
        case CommandAgent(command=words) | HttpAgent(launch=list(words)):
            names = [*words]
        case ModelAgent(system=system, schema_file=schema):
            driver = config.judge.provider
            names = [system, schema, driver.python if isinstance(driver, OwnDriver) else None]
        case RecordedAgent(transcripts=file):
            names = [file]
    for name in filter(None, [*names, ".env", ".env.local"]):
        # An installed program, such as /usr/bin/node, differs from one machine to the next.
        if Disk().exists(path := config.root / name) and not _is_installed(name, config.root):
            yield path
        yield from files_of_module(name, config.root)


def _is_installed(name: str, root: Path) -> bool:
    path = root / name
    outside = Path(name).is_absolute() and not path.is_relative_to(folders_up_to_the_top(root)[-1])
    return os.access(path, os.X_OK) and (outside or (path.parent.parent / "pyvenv.cfg").exists())


def files_of_module(function: str, root: Path) -> list[Path]:
    """Every file of the project that `module:function` or `python -m module` may stand for."""
    module = function.partition(":")[0]
    if not all(map(str.isidentifier, module.split("."))):
        return []
    folders = module_folders(root)
    return [file for name in (module, f"{module}.__main__") for file in module_files(name, folders, Disk().exists)]


def lock_files(folders: list[Path]) -> list[Path]:
    return [file for folder in folders for pattern in _LOCK_FILES for file in Disk().glob(folder, pattern)]
