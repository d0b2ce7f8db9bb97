"""Turns the job into the run that `evalgate run` or `merge` would make, with what they need from GitHub."""

import glob
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from evalgate.action.install import install_extras, install_project
from evalgate.action.job import Job, in_container
from evalgate.action.relabelling import after_a_label, step_digest
from evalgate.common.errors import Problem, RunError, UsageError
from evalgate.github.artifacts import fetch_shards, latest_shards, parse_name
from evalgate.github.baseline import api_revision, base_commit, find_accepted_run, find_baseline
from evalgate.github.label import find_acceptances, granted, merged_with_a_label
from evalgate.pipeline.conditions import checkout_root
from evalgate.pipeline.merge import merge_runs
from evalgate.pipeline.options import Finished, Outputs, RunOptions
from evalgate.pipeline.prepare import Prepared
from evalgate.pipeline.run import run_suite
from evalgate.record.folder import RunFolder, StoredRun
from evalgate.record.run import Notice, Selection
from evalgate.regression.histories import of_every_case
from evalgate.regression.rule import adopt
from evalgate.suite.config import Config, find_config, load_config
from evalgate.suite.trees import Disk, Revision
from evalgate.weakening.former import former_config


def run(job: Job, scratch: Path) -> Finished:
    inputs = job.inputs
    config = load_config(inputs.config)
    job.suite = config.name
    options = RunOptions(
        config=inputs.config,
        selection=Selection(tags=inputs.tags, shard=inputs.shard),
        outputs=Outputs(report_only=inputs.report_only),
        accept=inputs.accept,
        accept_only=inputs.accept_only,
        live=inputs.live,
        no_cache=True,  # a pull request must not bring its own verdicts
        step=step_digest(job),
    )
    if job.connected:
        options = _with_base(options, job, config, scratch)
    else:
        options.notices.append(Notice(message="No baseline was looked for: there is no GitHub token.", level="warning"))
    if decided := after_a_label(job, options, scratch):
        return decided
    try:
        if config.watch:  # only the plan shows what is left to call
            finished = run_suite(options, job.environ, before_calls=partial(_install, job, config))
        else:
            _install(job, config)
            finished = run_suite(options, job.environ)
    except UsageError as error:
        raise UsageError([*error.problems, *_why_no_key(error, job, config)]) from None
    if job.event.outsider and any(case.status == "error" for case in finished.run.cases):
        finished.run.notices.append(Notice(message=f"The agent or the judge may lack a key: {_no_secrets(job)}."))
    return finished


def _install(job: Job, config: Config, prepared: Prepared | None = None) -> None:
    """Install what the run will use. Without `prepared` that is not known, so install everything."""
    install_extras(config, job.environ, asks_the_provider=not (prepared and prepared.replies.has_every_verdict))
    if (job.inputs.install or in_container(job.environ)) and (prepared is None or prepared.runs_project_code):
        job.environ |= install_project(config, job.inputs.install, job.environ)


def _with_base(options: RunOptions, job: Job, config: Config, scratch: Path) -> RunOptions:
    github, event = job.github, job.event
    branch = event.baseline_branch(job.inputs.base_branches) or "the default branch"
    try:
        commit = base_commit(github, event)
        against = _revision(job, config, commit) if event.proposes_change else None
    except RunError as error:
        raise RunError(f"cannot read the base revision, so weakening cannot be ruled out: {error}") from None
    try:
        found = _find_baseline(job, config, branch, commit, against, scratch)
    except RunError as error:
        raise RunError(f"the baseline could not be read, so a regression cannot be ruled out: {error}") from None
    baseline, since = found or (None, None)
    base = event.is_base_run(job.inputs.base_branches)
    acceptances = find_acceptances(github, event, since if base or event.is_queued else None)
    everything, kinds = granted(acceptances)
    notices = _baseline_notices(branch, commit, since)
    unsettled = found and event.proposes_change and _lacks_an_accepted_change(job, branch, commit, *found)
    if baseline and unsettled and (stand_in := _stand_in(job, branch, commit, baseline, scratch)):
        message = f"The baseline is the accepted run of the change merged as {commit[:7]}, which has no base run yet."
        baseline, notices = stand_in, [Notice(message=message)]
    return replace(
        options,
        baseline=baseline,
        base=base,
        against=against,
        accept=options.accept or everything,
        accept_only=[*options.accept_only, *kinds],
        notices=[*notices, *(acceptance.notice for acceptance in acceptances)],
    )


def _lacks_an_accepted_change(job: Job, branch: str, commit: str, baseline: StoredRun, since: str) -> bool:
    """Marks the baseline's histories if a label came after it. A base run that met errors has marked its own."""
    push = replace(job.event, name="push", sha=commit, branch=branch, head=None, pull_request=None)
    everything, kinds = granted(find_acceptances(job.github, push, since))
    histories = of_every_case(baseline.run)
    for history in histories:
        history.accepted |= everything or "regression" in kinds
    return any(history.accepted for history in histories)


def _stand_in(job: Job, branch: str, commit: str, baseline: StoredRun, scratch: Path) -> StoredRun | None:
    """Only a run of the base's very files can tell the accepted regressions from this change's own."""
    with suppress(RunError):  # without it the gate is only stricter
        for pull in (each for each in merged_with_a_label(job.github, branch) if each["merge_commit_sha"] == commit):
            head = pull["head"]["sha"]
            stored = find_accepted_run(job.github, like=baseline.run, head=head, commit=commit, scratch=scratch)
            if stored and adopt(stored.run):
                stored.run.conditions = replace(stored.run.conditions, commit=commit, branch=branch)
                return stored
    return None


def _revision(job: Job, config: Config, commit: str) -> Revision:
    return api_revision(job.github, commit, checkout_root(config.path, Path.cwd()))


def _find_baseline(
    job: Job, config: Config, branch: str, commit: str, against: Revision | None, scratch: Path
) -> tuple[StoredRun, str] | None:
    """A baseline is stored under the name and path that its suite had at the time, and a change may edit both."""
    find = partial(find_baseline, job.github, branch=branch, commit=commit, this_run=job.event.run_id, scratch=scratch)

    def of(suite: Config) -> tuple[StoredRun, str] | None:
        if found := find(suite=suite.name, config=suite.path):
            found[0].run.suite = config.name
        return found

    def under_former_name(revision: Revision) -> tuple[StoredRun, str] | None:
        former = former_config(config, Disk(), revision)
        return of(former) if former and (former.name, former.path) != (config.name, config.path) else None

    if against:
        return under_former_name(against) or of(config)
    if found := of(config):
        return found
    try:
        previous = _revision(job, config, commit)
    except RunError:  # a forced push can leave no way to read it
        return None
    return under_former_name(previous)


def _baseline_notices(branch: str, wanted: str, found: str | None) -> list[Notice]:
    if found is None:
        message = f"No baseline yet: a push to {branch} stores one. Until then, regressions are not checked."
    else:
        message = f"The baseline is from commit {found[:7]}: {branch} has no stored run at {wanted[:7]}."
    return [] if found == wanted else [Notice(message=message)]


def _why_no_key(error: UsageError, job: Job, config: Config) -> list[Problem]:
    variable = config.judge.key_variable
    if not variable or variable not in str(error) or job.environ.get(variable, "").strip():
        return []
    if job.event.outsider:
        return [Problem(_no_secrets(job))]
    how = "the input `anthropic-api-key`" if variable == "ANTHROPIC_API_KEY" else f"`env: {variable}`"
    return [Problem(f"in the workflow, give the step {how} from a secret")]


def _no_secrets(job: Job) -> str:
    return (
        f"this run is from {job.event.outsider}, so GitHub gives it none of the repository's secrets. "
        "For a safe way to run it, see docs/github.md#forks in evalgate's repository"
    )


def merge(job: Job, scratch: Path) -> Finished:
    inputs, event = job.inputs, job.event
    # With no checkout there is no config, and every shard is taken to be of the one suite.
    if inputs.config or find_config(None, Disk()):
        job.suite = load_config(inputs.config).name
    folders = _find_shards(job, scratch)
    first = folders[0].read_run()
    job.suite = first.suite
    since = first.baseline.commit if first.baseline and (first.policy.base or event.is_queued) else None
    acceptances = find_acceptances(job.github, event, since) if job.connected else []
    everything, kinds = granted(acceptances)
    return merge_runs(
        folders,
        Outputs(report_only=inputs.report_only),
        accept=inputs.accept or everything,
        accept_only=[*inputs.accept_only, *kinds],
        notices=[acceptance.notice for acceptance in acceptances],
    )


def _find_shards(job: Job, scratch: Path) -> list[RunFolder]:
    if isinstance(pattern := job.inputs.merge, str):
        folders, place = _downloaded(pattern, job.suite), f"under `{pattern}`"
    else:
        folders = fetch_shards(job.github, job.event.run_id, job.suite, scratch)
        place = "among this workflow run's artifacts"
    if not folders:
        of_suite = f" of the suite `{job.suite}`" if job.suite else ""
        raise RunError(f"expected shards{of_suite} {place}, found none; see why the jobs that run them failed")
    return folders


def _downloaded(pattern: str, suite: str | None) -> list[RunFolder]:
    """actions/download-artifact names each folder after its artifact; a folder with any other name is taken as is."""
    matches = map(Path, glob.glob(pattern, recursive=True, include_hidden=True))  # noqa: PTH207 - may be absolute
    files = {file for match in matches for file in (match.rglob("run.json") if match.is_dir() else [match])}
    folders = sorted(file.parent for file in files if file.name == "run.json")
    names = {folder: parse_name(folder.name) for folder in folders}
    latest = latest_shards(filter(None, names.values()), suite)
    return [RunFolder(folder) for folder, name in names.items() if name is None or name in latest]
