"""After a label, the finished run that is decided again in place of a new one. Any doubt means a new one."""

import hashlib
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from evalgate.action.job import Job
from evalgate.common.errors import RunError, UsageError
from evalgate.common.secrets import suggests_a_credential
from evalgate.github.artifacts import DownloadedRun, name_for
from evalgate.github.earlier_runs import Earlier, earlier_artifacts, is_the_same_merge
from evalgate.pipeline.conditions import variable_digests
from evalgate.pipeline.deciding_again import decide_again
from evalgate.pipeline.options import Finished, RunOptions
from evalgate.pipeline.prepare import prepare
from evalgate.record.folder import StoredRun
from evalgate.record.run import Notice, Run

_MOST_DOWNLOADS = 20
_OF_THE_STEP = ("GITHUB_WORKFLOW_REF", "GITHUB_JOB", "GITHUB_ACTION", "RUNNER_OS", "RUNNER_ARCH", "PATH")
# A runner gives each job its own.
_OF_ONE_JOB = re.compile(
    r"(ACTIONS|INPUT|MEMORY_PRESSURE|XPC)_.*|HOSTNAME|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|SECURITYSESSIONID"
    r"|COMPUTERNAME|LOGONSERVER|USERDOMAIN.*"
)


def step_digest(job: Job) -> str | None:
    """Of all that the workflow gives the step. None if no label may decide its run: an outsider's lacks secrets."""
    if job.event.outsider or not (job.event.head and job.connected):
        return None
    variables = sorted(each for each in job.environ.items() if not _OF_ONE_JOB.fullmatch(each[0]))
    keys = [name for name, value in variables if suggests_a_credential(name) and value.strip()]
    # The inputs' `repr` leaves out the key and the token.
    parts = job.inputs, [job.environ.get(name) for name in _OF_THE_STEP], variable_digests(variables), keys
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def after_a_label(job: Job, options: RunOptions, scratch: Path) -> Finished | None:
    """None if the suite has to run. Whoever re-runs the job asks for that."""
    if not (job.event.is_about_a_label and job.event.attempt == 1 and options.step):
        return None
    try:
        now = prepare(options, job.environ).run
        earlier, stored = _latest_of_this_step(job, now, scratch)
        if why := _why_not(job, earlier, stored.run, now):
            raise RunError(why)
        if not sum(1 for _ in stored.folder.trials()) and stored.run.cases:
            raise RunError("the earlier run has lost its trials")
    except UsageError:  # the run reports it, unless `install` mends it
        return None
    except RunError as error:
        options.notices.append(Notice(message=f"The suite was run afresh for this label: {error}."))
        return None
    message = (
        f"These are the results of workflow run {earlier.artifact.workflow_run}, decided again after a change of "
        "labels. Nothing was called or paid for. To run the suite afresh, re-run all jobs."
    )
    return decide_again(stored, now, Notice(message=message), options.outputs)


def _latest_of_this_step(job: Job, now: Run, scratch: Path) -> tuple[Earlier, StoredRun]:
    """An older one is never taken in its place, since the label answers what the pull request last showed."""
    assert now.step
    candidates = earlier_artifacts(job.github, job.event, name_for(now, attempt=1))
    ours: list[tuple[Earlier, StoredRun]] = []
    for each in islice(candidates, _MOST_DOWNLOADS):
        if not ours or each.artifact.workflow_run == ours[0][0].artifact.workflow_run:
            stored = DownloadedRun(job.github, each.artifact, scratch)
            if stored.run.step and stored.run.step.digest == now.step.digest:
                ours.append((each, stored))
    if not ours:
        raise RunError("this commit has no stored run with the same inputs, variables and keys")
    if len(ours) > ours[0][0].attempts:
        raise RunError("several stored runs claim to be this step's")
    return ours[0]


def _why_not(job: Job, earlier: Earlier, then: Run, now: Run) -> str | None:
    if earlier.was_cut_short or then.interrupted or then.verdict == "error":
        return "the earlier run was cancelled or ended in an error"
    if not is_the_same_merge(job.github, then.conditions.commit or "", job.event.sha):
        return "the base branch has moved"
    if _subject(then) != _subject(now):
        return "the suite, what it watches or evalgate's version has changed"
    return "the baseline has changed" if then.baseline != now.baseline else None


def _subject(run: Run) -> object:
    """What was run, without what only the trials show."""
    conditions = replace(run.conditions, commit=None, variables={}, imported=None, agent_model=None, agent="")
    return run.suite, run.kind, run.selection, conditions
