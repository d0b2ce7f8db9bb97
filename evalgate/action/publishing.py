"""What the step leaves behind: its outputs, the artifact, the comment, and files that later steps can change."""

import json
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import click

from evalgate.action.job import Job, in_container
from evalgate.common.files import STATE_DIR, display
from evalgate.common.signals import interruptible
from evalgate.github.artifacts import Name, can_be_baseline, entries_of, name_for
from evalgate.github.client import GitHubError
from evalgate.github.comment import Comment
from evalgate.github.event import FORK
from evalgate.github.upload import Uploader, can_upload, is_enterprise_server
from evalgate.pipeline.conditions import on_github
from evalgate.pipeline.execution import explain
from evalgate.pipeline.options import Finished
from evalgate.pipeline.publish import turn_red
from evalgate.record.run import Notice, Run
from evalgate.reports.console import Console
from evalgate.reports.markdown import COMMENT_BYTES, Links, render, render_problems
from evalgate.suite.config import DEFAULT_FILES


class StepOutputs:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._file = environ.get("GITHUB_OUTPUT")
        self._on_github = on_github(environ)
        # For a fault that leaves no run folder. A job can have several of these steps.
        self.fault_junit = STATE_DIR / f"junit-{secrets.token_hex(4)}.xml"

    def set_failing(self) -> None:
        self.set(verdict="error", junit=display(self.fault_junit), metrics="{}")

    def describe(self, finished: Finished) -> None:
        metrics = {
            name: {"score": metric.score, "threshold": metric.threshold}
            for name, metric in finished.run.metrics.items()
        }
        self.set(run_dir=display(finished.folder.path), metrics=json.dumps(metrics))

    def set_verdict(self, finished: Finished) -> None:
        self.set(junit=display(finished.folder.junit_xml), verdict=finished.run.verdict)

    def mask(self, *values: str) -> None:
        """The runner hides secrets in the log, but an input need not come from one."""
        if self._on_github:
            for word in " ".join(values).split():
                click.echo(f"::add-mask::{word.replace('%', '%25')}")

    def set(self, **values: str) -> None:
        """Each value is one line."""
        if self._file:
            with Path(self._file).open("a", encoding="utf-8") as file:
                file.writelines(f"{name.replace('_', '-')}={value}\n" for name, value in values.items())


def upload(job: Job, finished: Finished, outputs: StepOutputs) -> str | None:
    """Returns the artifact's link. On the host, a later step uploads it, under the name that this one outputs."""
    run, path, environ = finished.run, finished.folder.path, job.environ
    name = name_for(run, job.event.attempt)
    if job.inputs.upload == "false":
        if can_be_baseline(run):
            run.notices.append(Notice(message="This run is not stored as a baseline: the input `upload` is false."))
        return None
    if is_enterprise_server(environ) or (in_container(environ) and not can_upload(environ)):
        advice = f"to keep {display(path)}, upload the output `run-dir` in a later step"
        run.notices.append(Notice(message=f"This server has no artifact service; {advice}.", level="warning"))
        return None
    if not can_upload(environ):
        outputs.set(artifact_name=_free_spelling(job, name))
        return None
    try:
        artifact = Uploader(environ, job.github.transport).upload(path, name, job.inputs.retention_days)
    except (GitHubError, OSError) as error:
        message = f"The run could not be uploaded: {error}. Its files are still in {display(path)}."
        if job.inputs.upload == "warn":
            run.notices.append(Notice(message=message, level="warning"))
        else:
            turn_red(finished, f"{message} With the input `upload: warn`, this would not fail the step.")
        return None
    page = Links.on_github(environ).workflow_run
    url = page and f"{page}/artifacts/{artifact}"
    outputs.set(artifact_url=url or "")
    return url


def _free_spelling(job: Job, name: Name) -> str:
    taken = set()
    if job.connected:
        with suppress(GitHubError):  # the upload itself reports a clash
            taken = {entry["name"] for entry in entries_of(job.github, job.event.run_id)}
    return next(spelling for spelling in name.spellings() if spelling not in taken)


def comment_on_run(job: Job, run: Run, artifact_url: str | None) -> None:
    if warning := _post(job, render(run, Links.on_github(job.environ, artifact_url), COMMENT_BYTES)):
        run.notices.append(Notice(message=warning, level="warning"))


@contextmanager
def commenting_on_faults(job: Job) -> Iterator[None]:
    """Post any fault that stops the step, so that an earlier green comment does not stay up."""
    try:
        with interruptible():
            yield
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, KeyboardInterrupt):
            job.github.transport.hurry()
        problems = explain(error, job.environ)
        if warning := _post(job, render_problems(job.suite or _config(job), problems, Links.on_github(job.environ))):
            Console(stderr=True).print(("warning: ", "warning"), warning)
        raise


def _post(job: Job, text: str) -> str | None:
    """Returns a warning if that failed."""
    github, event = job.github, job.event
    if not (event.pull_request and event.head and job.inputs.comment and job.connected) or job.inputs.shard:
        return None
    try:
        # A slow run of an older commit must not write over the newest one's comment.
        if github.get(f"pulls/{event.pull_request}")["head"]["sha"] == event.head:
            Comment(github, event.pull_request, _config(job), job.suite).post(text)
    except GitHubError as error:
        read_only = event.outsider == FORK and error.status == 403  # `permissions` does raise Dependabot's
        cause = f"a pull request from {FORK} has a read-only token" if read_only else error
        return f"The comment was not posted: {cause}."
    return None


def _config(job: Job) -> str:
    return display(job.inputs.config or DEFAULT_FILES[0])


_CLOCK_SLACK = 2  # file times are coarser than the clock


@contextmanager
def handing_back(workspace: Path) -> Iterator[None]:
    """However the block ends, give what root made in it to the workspace's owner."""
    since = time.time() - _CLOCK_SLACK
    try:
        yield
    finally:
        owner = workspace.stat()
        if owner.st_uid != 0:
            for folder, folders, files in os.walk(workspace):
                for path in (Path(folder, name) for name in folders + files):
                    with suppress(OSError):
                        if (status := path.lstat()).st_uid == 0 and status.st_ctime >= since:
                            os.lchown(path, owner.st_uid, owner.st_gid)
