"""`evalgate pull`: fill the local history from the repository's artifacts."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from evalgate.cli.options import examples
from evalgate.common.errors import RunError, UsageError
from evalgate.common.files import state_dir
from evalgate.common.text import count, printable, quote
from evalgate.github.artifacts import MAX_PAGES, Artifact, fetch_folder, stored_runs
from evalgate.github.client import PAGE_SIZE, GitHub, GitHubError, token_in
from evalgate.history.store import remember
from evalgate.record.folder import RUNS_DIR, RunFolder
from evalgate.suite.config import load_config

_RECEIPT = ".artifact-"  # an empty file in the run's folder, so that the artifact is not downloaded twice


@click.command(epilog=examples("GH_TOKEN=$(gh auth token) evalgate pull --repo acme/shop"))
@click.option("--repo", metavar="OWNER/NAME", help="By default, GITHUB_REPOSITORY or the git remote `origin`.")
def command(repo: str | None) -> None:
    """Fetch the repository's runs from GitHub into the local history.

    The token is read from GITHUB_TOKEN or GH_TOKEN. Shards and the runs of forks are left out.
    """
    github = GitHub.at(os.environ, _repository(repo), _token())
    listed, whole = stored_runs(github, _suite_here())
    if not whole:
        click.echo(
            f"Only the first {MAX_PAGES * PAGE_SIZE:,} artifacts were listed. Beyond those, runs were looked up by "
            "name, for the suites among them and the suite in this folder.",
            err=True,
        )
    wanted = [artifact for artifact in listed if not artifact.from_fork and not artifact.name.is_shard]
    receipts = {file.name for file in RUNS_DIR.glob(f"*/{_RECEIPT}*")}
    missing = [artifact for artifact in wanted if f"{_RECEIPT}{artifact.id}" not in receipts]
    failed = 0
    for artifact in missing:
        try:
            click.echo(printable(_pull(github, artifact)))
        except RunError as error:
            if isinstance(error, GitHubError) and error.status not in (404, 410):
                raise
            failed += 1
            click.echo(printable(f"skipped: {error}"), err=True)
    known = len(wanted) - len(missing)
    click.echo(f"Pulled {count(len(missing) - failed, 'run')} from {github.repository}; {known:,} already here.")
    if failed:
        raise RunError(f"{count(failed, 'artifact')} could not be read")


def _pull(github: GitHub, artifact: Artifact) -> str:
    with TemporaryDirectory(dir=state_dir()) as scratch:
        run, unpacked = fetch_folder(github, artifact, Path(scratch, "run"))
        if not re.fullmatch(r"\w[\w.-]{0,99}", run.id, re.ASCII):
            raise RunError(f"{artifact} has the run id {quote(run.id, 60)}, which cannot name a folder")
        folder = RunFolder(RUNS_DIR / run.id)
        if not folder.path.exists():
            RUNS_DIR.mkdir(exist_ok=True)
            unpacked.path.rename(folder.path)
    remember(folder.read_run(), folder)
    (folder.path / f"{_RECEIPT}{artifact.id}").touch()
    return f"{run.id}  {run.verdict:<5}  {run.suite}  {artifact.branch}"


def _suite_here() -> list[str]:
    with suppress(UsageError):  # pulling needs no config
        return [load_config(None).name]
    return []


def _token() -> str:
    if token := token_in(os.environ):
        return token
    raise UsageError("expected a token in GITHUB_TOKEN or GH_TOKEN, got none; try GH_TOKEN=$(gh auth token)")


def _repository(given: str | None) -> str:
    named = given or os.environ.get("GITHUB_REPOSITORY") or _origin()
    if not named:
        raise UsageError("there is no git remote `origin` here; name the repository with --repo OWNER/NAME")
    if match := re.fullmatch(r"(?:.*[:/])?([\w-]+/[\w.-]+?)(?:\.git)?/?", named, re.ASCII):
        return match[1]
    raise UsageError("expected the repository as OWNER/NAME or as its URL, such as --repo acme/shop")


def _origin() -> str | None:
    with suppress(OSError):
        return subprocess.run(["git", "remote", "get-url", "origin"], capture_output=True, text=True).stdout.strip()
    return None
