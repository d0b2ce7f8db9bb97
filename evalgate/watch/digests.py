"""Digests of all that decides the agent's replies. Two runs whose digests are equal had the same agent."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from pydantic_core import to_jsonable_python

from evalgate import __version__
from evalgate.agents.recorded import RecordedAgent
from evalgate.baseline.keys import guarded_functions
from evalgate.common.errors import UsageError
from evalgate.common.files import display, read_bytes
from evalgate.common.project import file_digest, folders_up_to_the_top
from evalgate.suite.cases import Case
from evalgate.suite.config import Config
from evalgate.suite.source import digest
from evalgate.watch.sources import (
    files_of_module,
    lock_files,
    named_variables,
    own_files,
    url_variables,
    watched_files,
)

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
    files = {
        "the config": [config.path],
        "the agent's own code": own_files(config),
        "the lock files": lock_files(folders),
        **{f"`{pattern}`": selected for pattern, selected in watched_files(config).items()},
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
        self._code_of = cache(lambda function: _files_digest(files_of_module(function, config.root), config.root))

    def of(self, case: Case) -> str:
        keys = {key: value for key, value in case if value is not None and key not in _NOT_THE_AGENTS}
        fixture = case.fixture or self._config.fixture
        code = [self._code_of(function) for function in (fixture, *guarded_functions(case)) if function]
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
