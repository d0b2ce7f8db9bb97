"""When the pull request's comment is written, and with what. Failing to post it is only a warning."""

from collections.abc import Iterator
from contextlib import contextmanager

from evalgate.action.job import Job
from evalgate.common.files import display
from evalgate.common.signals import interruptible
from evalgate.github.comment import Comment
from evalgate.github.transport import GitHubError
from evalgate.pipeline.failures import explain
from evalgate.record.run import Notice, Run
from evalgate.reports.console import Console
from evalgate.reports.markdown import COMMENT_BYTES, Links, render, render_problems
from evalgate.suite.config import DEFAULT_FILES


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
        read_only = event.outsider and error.status == 403
        cause = f"a pull request from {event.outsider} has a read-only token" if read_only else error
        return f"The comment was not posted: {cause}."
    return None


def _config(job: Job) -> str:
    return display(job.inputs.config or DEFAULT_FILES[0])
