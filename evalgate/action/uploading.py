"""Gets the run folder into an artifact."""

from contextlib import suppress

from evalgate.action.job import Job, in_container
from evalgate.action.outputs import StepOutputs
from evalgate.common.files import display
from evalgate.github.artifacts import entries_of
from evalgate.github.names import Name, can_be_baseline, name_for
from evalgate.github.transport import GitHubError
from evalgate.github.upload import Uploader, can_upload, is_enterprise_server
from evalgate.pipeline.options import Finished
from evalgate.pipeline.publish import turn_red
from evalgate.record.run import Notice
from evalgate.reports.markdown import Links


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
