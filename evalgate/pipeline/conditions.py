"""A new run's record: what is being run, on which commit and sources, under which rules."""

import hashlib
import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from evalgate import __version__
from evalgate.common.errors import UsageError
from evalgate.common.files import MAX_FILE_BYTES, display
from evalgate.common.project import file_digest, is_ignored
from evalgate.common.secrets import find_env_files, read_env_files, suggests_a_credential
from evalgate.common.text import printable
from evalgate.github.event import Event
from evalgate.record.folder import FILES, RUN_FILE, RunFolder
from evalgate.record.limits import MEASURES, Limit, Measure
from evalgate.record.run import Conditions, Policy, Run, Threshold
from evalgate.suite.config import Config, read_limit
from evalgate.suite.loader import Suite
from evalgate.trials.watch import own_files, watched_files, with_imports

# Of the files that git does not track, only these count: an agent may well keep logs and state beside its code.
SOURCE = re.compile(
    r"\.(py|[cm]?[jt]sx?|rb|go|rs|java|kt|cs|php|sh|md|jinja2?|j2)$|prompt|instruction|system", re.IGNORECASE
)
_OF_THE_SHELL = re.compile(r"_|(OLD)?PWD|PATH|SHLVL|COLUMNS|LINES|(TERM|SSH_|EVALGATE_|GITHUB_|RUNNER_).*")
_MOST_FOLDERS, _MOST_FILES = 500, 5000


def digest_of_changes(root: Path, edited: Iterable[str], untracked: Iterable[str]) -> str:
    """For a repository at `root`, from the paths that git lists."""
    sources = (name for name in untracked if _is_source(name))
    return _digest(root, [*edited, *islice(sources, _MOST_FILES)])


def digest_of_folder(root: Path) -> str:
    """For a project that is not in git."""
    return _digest(root, islice(filter(_is_source, _files_below(root)), _MOST_FILES))


def _is_source(name: str) -> bool:
    return bool(SOURCE.search(name)) and not any(is_ignored(folder, "sources") for folder in name.split("/")[:-1])


def _files_below(root: Path) -> Iterator[str]:
    for folder, folders, files in islice(os.walk(root), _MOST_FOLDERS):
        folders[:] = sorted(name for name in folders if not is_ignored(name, "sources"))
        prefix = Path(folder).relative_to(root).as_posix()
        yield from (name if prefix == "." else f"{prefix}/{name}" for name in sorted(files))


def _digest(root: Path, names: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(name for name in names if not is_a_runs_file(root / name)):
        digest.update(os.fsencode(name) + b"\0")
        with suppress(OSError):  # one that is gone counts by its name alone
            if (root / name).is_file():
                digest.update(_version_of(root / name))
    return digest.hexdigest()[:16]


def _version_of(path: Path) -> bytes:
    """A huge file would take too long to read, so any write to it counts as a change."""
    if (status := path.stat()).st_size > MAX_FILE_BYTES:
        return f"{status.st_size} {status.st_mtime_ns}".encode()
    return file_digest(path)


def is_a_runs_file(path: Path) -> bool:
    if path.name == "junit.xml":  # `--junit` writes it outside the run's folder too
        return True
    with suppress(OSError):
        if path.name in FILES:
            return _holds_a_run(path.parent)
        if RUN_FILE.fullmatch(f"{path.parent.name}/{path.name}") and _holds_a_run(path.parent.parent):
            # With `--out .`, the project's own cases share that folder.
            return not path.is_file() or _is_a_cases_result(path)
    return False


def _holds_a_run(path: Path) -> bool:
    folder = RunFolder(path)
    return folder.trials_jsonl.is_file() and (folder.run_json.is_file() or folder.retired_json.is_file())


def _is_a_cases_result(path: Path) -> bool:
    with path.open("rb") as file:
        return b"".join(file.read(64).split()).startswith(b'{"result":{"name":')


def new_id(started: datetime) -> str:
    """Ids sort by time."""
    return f"{started:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def new_run(suite: Suite, environ: Mapping[str, str]) -> Run:
    config, started = suite.config, datetime.now(UTC)
    conditions = _on_github(environ, config.path) if on_github(environ) else _on_disk(suite)
    conditions.agent = config.agent.describe()
    conditions.config = display(config.path)
    conditions.config_digest, conditions.suite_digest = config.digest, suite.digest
    conditions.version = __version__
    in_files = read_env_files(find_env_files(config.root, config.agent.programs), environ)
    conditions.variables = variable_digests([*environ.items(), *in_files])
    thresholds = {}
    for metric, value in config.thresholds.items():
        where = config.where("thresholds", metric)
        thresholds[metric] = Threshold(value=value, file=where.file, line=where.line)
    policy = Policy(
        thresholds=thresholds,
        regression=config.regression,
        weakening=config.weakening,
        block_on=config.block_on,
        undecided=config.undecided,
        max_trials=config.max_trials,
        writes=config.writes or [],
        limits=_limits(config),
        max_cost_usd=config.max_cost_usd,
    )
    return Run(id=new_id(started), suite=config.name, started=started, conditions=conditions, policy=policy)


def variable_digests(variables: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Too short to give a value away. Keys are left out, since a new key makes no new agent."""
    digests: dict[str, str] = {}
    for name, value in variables:
        if not (_OF_THE_SHELL.fullmatch(name) or suggests_a_credential(name)):
            digests[printable(name)] = hashlib.sha256(os.fsencode(digests.get(name, "") + value)).hexdigest()[:4]
    return digests


def _limits(config: Config) -> dict[Measure, Limit]:
    limits = {}
    for measure in MEASURES:
        if (given := getattr(config.limits, measure)) is not None:
            (value, relative), where = read_limit(given), config.where("limits", measure)
            limits[measure] = Limit(value=value, relative=relative, file=where.file, line=where.line)
    return limits


def on_github(environ: Mapping[str, str]) -> bool:
    return environ.get("GITHUB_ACTIONS") == "true"


def checkout_root(file: Path, workspace: Path) -> Path:
    """The workspace, unless the repository that holds the file was checked out into a folder of it."""
    folders = (folder for folder in file.resolve().parents if folder.is_relative_to(workspace))
    return next((folder for folder in folders if (folder / ".git").is_dir()), workspace)


def directory_on_github(environ: Mapping[str, str], file: Path) -> str:
    """The working directory, from the root of the repository that holds the file."""
    root = checkout_root(file, Path(environ.get("GITHUB_WORKSPACE") or ".").resolve())
    return Path(os.path.relpath(Path.cwd(), root)).as_posix()


def _on_github(environ: Mapping[str, str], config: Path) -> Conditions:

    event = Event.read(environ)
    return Conditions(
        commit=event.sha or None,
        branch=environ.get("GITHUB_HEAD_REF") or environ.get("GITHUB_REF_NAME") or event.branch,
        pull_request=event.pull_request,
        head=event.head,
        previous=event.previous,
        subject=event.subject,
        author=event.author,
        repository=f"{server}/{event.repository}" if (server := environ.get("GITHUB_SERVER_URL")) else None,
        directory=directory_on_github(environ, config),
    )


def _on_disk(suite: Suite) -> Conditions:
    flags = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all"]
    try:
        status = subprocess.run(
            ["git", "--no-optional-locks", "status", *flags], capture_output=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return Conditions(sources_digest=digest_of_folder(suite.config.root))
    lines = os.fsdecode(status).split("\0")
    head = dict(line.removeprefix("# branch.").split(" ", 1) for line in lines if line.startswith("# branch."))
    edited = [line.split(" ", 8 if line[0] == "1" else 10)[-1] for line in lines if line.startswith(("1 ", "u "))]
    untracked = [line[2:] for line in lines if line.startswith("? ")]
    root = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), Path.cwd())
    commit = None if head["oid"] == "(initial)" else head["oid"]
    return Conditions(
        commit=commit,
        branch=None if head["head"] == "(detached)" else printable(head["head"]),
        edited=bool(edited or (commit and untracked and _steer_the_run(untracked, root, suite))),
        sources_digest=digest_of_changes(root, edited, untracked),
    )


def _steer_the_run(untracked: list[str], root: Path, suite: Suite) -> bool:
    """Whether one is a part of the suite or the agent. Unless `watch` says what the agent reads, any source may be."""
    config = suite.config
    sources = {root / name for name in untracked if _is_source(name)}
    named = {config.path, *map(Path, {case.where.file for case in suite.cases})}
    if config.watch:
        with suppress(UsageError):  # a run that relies on `watch` reports that itself
            named = named.union(*watched_files(config).values())
            sources &= {file.resolve() for file in with_imports(own_files(config), config.root)}
    read = {file.resolve() for file in named}.intersection(root / name for name in untracked)
    return not all(map(is_a_runs_file, sources | read))
