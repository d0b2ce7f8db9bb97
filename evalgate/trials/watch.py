"""What the agent depends on, and digests of it. Two runs whose digests are equal had the same agent.

They are read from the disk and not from git, which the Docker action lacks. So a file that git ignores counts too,
and a build's output or a local prompt cannot change unseen.
"""

import ast
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import accumulate, takewhile
from pathlib import Path
from urllib.parse import parse_qsl

from pydantic_core import to_jsonable_python

from evalgate import __version__
from evalgate.agents.command import CommandAgent
from evalgate.agents.http import HttpAgent
from evalgate.agents.model import ModelAgent
from evalgate.agents.python import PythonAgent
from evalgate.agents.recorded import RecordedAgent
from evalgate.common.errors import UsageError
from evalgate.common.files import display, read_bytes
from evalgate.common.project import file_digest, folders_up_to_the_top, is_ignored, module_files, module_folders
from evalgate.common.secrets import suggests_a_credential
from evalgate.providers.settings import VARIABLE, OwnDriver
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.source import digest
from evalgate.suite.trees import Disk
from evalgate.weakening.keys import guarded_functions

_LEADING_DOTS = re.compile(r"(\.\.?(/|$))*")
_LITERAL_FOLDERS = re.compile(r"([^*?\[\\/]+/)*(?=.)")


class Matcher:
    """Patterns are relative to `root`, as in a .gitignore there, and may begin with `../`."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files_under = cache(lambda folder: list(walk(folder)))

    def files(self, pattern: str) -> set[Path]:
        """The files that the pattern selects. Raises `ValueError` if it is invalid."""
        from pathspec import GitIgnoreSpec

        rest = _LEADING_DOTS.sub("", pattern, count=1)
        base = Path(os.path.normpath(self._root / pattern.removesuffix(rest)))
        if rest != pattern:
            rest = f"/{rest or '**'}"
        spec = GitIgnoreSpec.from_lines([rest])
        folders = _LITERAL_FOLDERS.match(rest.lstrip("/"))
        candidates = self._files_under(base / (folders[0] if folders else ""))
        return {file for file in candidates if spec.match_file(file.relative_to(base))}


def walk(top: Path) -> Iterator[Path]:
    """Links are followed, since the agent follows them."""
    for folder, folders, names in os.walk(top, followlinks=True):
        path = Path(folder)
        if _is_generated(names) or (path.is_symlink() and _leads_back(path)):
            folders.clear()
            continue
        folders[:] = [name for name in folders if not is_ignored(name, "watch")]
        yield from (path / name for name in names if not is_ignored(name, "watch") and (path / name).is_file())


def _is_generated(names: list[str]) -> bool:
    """A virtual environment, or a run folder."""
    return "pyvenv.cfg" in names or ("trials.jsonl" in names and "run.json" in names)


def _leads_back(link: Path) -> bool:
    return any(parent.resolve().is_relative_to(link.resolve()) for parent in link.parents)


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


def taken_out(config: Config) -> set[Path]:
    """The files of the `!` patterns."""
    matcher = Matcher(config.root)
    return {file for pattern in config.watch or () if pattern.startswith("!") for file in matcher.files(pattern[1:])}


def named_variables(config: Config) -> list[str]:
    return list(filter(None, map(_variable, config.watch or ())))


def url_variables(config: Config) -> list[str]:
    url = config.agent.http if isinstance(config.agent, HttpAgent) else ""
    keys = [value for name, value in parse_qsl(url.partition("?")[2]) if suggests_a_credential(name)]
    return [name for name in VARIABLE.findall(url) if f"${{{name}}}" not in keys]  # a key says nothing of the server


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


def with_imports(files: Iterable[Path], root: Path) -> set[Path]:
    """The files, and the project's modules that their `import` statements name, however deep."""
    found, waiting, folders = set[Path](), list(files), module_folders(root)
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            waiting += _imported_by(file, folders) if file.suffix == ".py" else ()
    return found


def _imported_by(file: Path, folders: list[Path]) -> Iterator[Path]:
    try:
        with warnings.catch_warnings(action="ignore"):  # the user's code may have invalid escapes
            nodes = list(ast.walk(ast.parse(read_bytes(file))))
    except (SyntaxError, ValueError, RecursionError):  # it may be written for a later Python than this one
        return
    # A module's packages run before it does.
    yield from takewhile(Disk().exists, (folder / "__init__.py" for folder in file.parents))
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            module, level = (node.module, node.level) if isinstance(node, ast.ImportFrom) else (None, 0)
            places = file.parents[level - 1 : level] if level else [file.parent, *folders]
            for alias in node.names:
                for name in accumulate(f"{module or ''}.{alias.name}".strip(".").split("."), "{}.{}".format):
                    yield from module_files(name, places, Disk().exists)


def lock_files(folders: list[Path]) -> list[Path]:
    return [file for folder in folders for pattern in _LOCK_FILES for file in Disk().glob(folder, pattern)]


_ACTION_VERSION = re.compile(rb"(uses:[^@\n]*)@.*")  # left out of the digest: Dependabot's bumps don't change the agent
_NOT_THE_AGENTS = frozenset(
    {"name", "description", "tags", "dataset", "trials", "serial", "manual", "quarantine"}
    | {"expect", "except_", "gate", "min_score"}
    | {"run", "turns"}  # already covered by the case's fingerprint
)


def agent_digests(config: Config, environ: Mapping[str, str]) -> dict[str, str]:
    """A digest of each thing that the agent depends on, keyed by the words that a report uses for it."""
    if not config.watch:
        return {}
    folders = folders_up_to_the_top(config.root)
    own, named = set(own_files(config)), watched_files(config)
    imported = with_imports(own, config.root).difference(own, taken_out(config), *named.values())
    files = {
        "the config": [config.path],
        "the agent's own code": own,
        "the modules that the agent imports": imported,
        "the lock files": lock_files(folders),
        **{f"`{pattern}`": selected for pattern, selected in named.items()},
    }
    return {
        **{name: _files_digest(paths, config.root) for name, paths in files.items()},
        **{f"`${name}`": digest(environ.get(name)) for name in named_variables(config)},
        **{f"`${name}` in the agent's URL": digest(environ.get(name)) for name in url_variables(config)},
        "the workflow": _workflows_digest(folders[-1]),
        "evalgate's version or platform": digest([__version__, sys.platform]),
    }


def is_named_in_watch(part: str) -> bool:
    """Whether a key of `agent_digests` is one of the user's own entries, and not what is always watched."""
    return part.startswith("`") and part.endswith("`")


class SetupDigests:
    """Digests of what a case gives the agent besides its input. Every key counts unless it is in `_NOT_THE_AGENTS`."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._taken_out = taken_out(config)
        self._code_of = cache(self._code_digest)

    def _code_digest(self, function: str) -> str:
        root = self._config.root
        own = files_of_module(function, root)
        return _files_digest([*own, *with_imports(own, root) - self._taken_out], root)

    def of(self, case: Case) -> str:
        keys = {key: value for key, value in case if value is not None and key not in _NOT_THE_AGENTS}
        fixture = case.fixture or self._config.fixture
        code = [self._code_of(function) for function in dict.fromkeys([fixture, *guarded_functions(case)]) if function]
        # A fixture may well choose its data by the case's name, and a recorded run is looked up by it.
        name = case.name if fixture or isinstance(self._config.agent, RecordedAgent) else None
        if case.has_model_as_user:
            keys["user_model"] = self._config.user_identity
        return digest([to_jsonable_python(keys), code, name])


def _files_digest(paths: Iterable[Path], root: Path) -> str:
    """A digest of the files' names and contents."""
    return digest(sorted((Path(os.path.relpath(path, root)).as_posix(), _hex_digest(path)) for path in set(paths)))


def _hex_digest(path: Path) -> str:
    try:
        return file_digest(path).hex()
    except OSError as error:
        raise UsageError(f"cannot read {display(path)}, which the agent depends on: {error.strerror}") from None


def _workflows_digest(top: Path) -> str:
    """A digest of the workflows that run evalgate, since they install the agent and set its variables."""
    texts = map(read_bytes, sorted(top.glob(".github/workflows/*.y*ml")))
    return digest([_ACTION_VERSION.sub(rb"\1", text).hex() for text in texts if b"evalgate" in text])
