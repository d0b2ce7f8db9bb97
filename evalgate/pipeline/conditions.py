"""A new run's record: what is being run, on which commit, under which rules."""

import os
import subprocess
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from evalgate import __version__
from evalgate.common.files import display
from evalgate.common.text import printable
from evalgate.github.event import Event
from evalgate.pipeline.sources import digest_of_changes, digest_of_folder
from evalgate.record.limits import MEASURES, Limit, Measure
from evalgate.record.run import Conditions, Policy, Run, Threshold
from evalgate.suite.config import Config
from evalgate.suite.limits import read_limit
from evalgate.suite.loader import Suite


def new_id(started: datetime) -> str:
    """Ids sort by time."""
    return f"{started:%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


def new_run(suite: Suite, environ: Mapping[str, str]) -> Run:
    config, started = suite.config, datetime.now(UTC)
    conditions = _on_github(environ, config.path) if on_github(environ) else _on_disk(config.root)
    conditions.agent = config.agent.describe()
    conditions.config = display(config.path)
    conditions.config_digest, conditions.suite_digest = config.digest, suite.digest
    conditions.version = __version__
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
        limits=_limits(config),
        max_cost_usd=config.max_cost_usd,
    )
    return Run(id=new_id(started), suite=config.name, started=started, conditions=conditions, policy=policy)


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
        subject=event.subject,
        author=event.author,
        repository=f"{server}/{event.repository}" if (server := environ.get("GITHUB_SERVER_URL")) else None,
        directory=directory_on_github(environ, config),
    )


def _on_disk(project: Path) -> Conditions:
    flags = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all"]
    try:
        status = subprocess.run(
            ["git", "--no-optional-locks", "status", *flags], capture_output=True, check=True
        ).stdout
    except (OSError, subprocess.CalledProcessError):
        return Conditions(sources_digest=digest_of_folder(project))
    lines = os.fsdecode(status).split("\0")
    head = dict(line.removeprefix("# branch.").split(" ", 1) for line in lines if line.startswith("# branch."))
    edited = [line.split(" ", 8 if line[0] == "1" else 10)[-1] for line in lines if line.startswith(("1 ", "u "))]
    untracked = (line[2:] for line in lines if line.startswith("? "))
    root = next((folder for folder in (Path.cwd(), *Path.cwd().parents) if (folder / ".git").exists()), Path.cwd())
    return Conditions(
        commit=None if head["oid"] == "(initial)" else head["oid"],
        branch=None if head["head"] == "(detached)" else printable(head["head"]),
        edited=bool(edited),
        sources_digest=digest_of_changes(root, edited, untracked),
    )
