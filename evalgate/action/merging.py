"""Gathers the shards of a workflow run, and gives their one verdict."""

import glob
from pathlib import Path

from evalgate.action.job import Job
from evalgate.common.errors import RunError
from evalgate.github.label import find_acceptances, granted
from evalgate.github.names import parse_name
from evalgate.github.shards import fetch_shards, latest_shards
from evalgate.pipeline.merge import merge_runs
from evalgate.pipeline.options import Finished, Outputs
from evalgate.record.folder import RunFolder
from evalgate.suite.config import find_config, load_config
from evalgate.suite.trees import Disk


def merge(job: Job, scratch: Path) -> Finished:
    inputs, event = job.inputs, job.event
    # With no checkout there is no config, and every shard is taken to be of the one suite.
    if inputs.config or find_config(None, Disk()):
        job.suite = load_config(inputs.config).name
    folders = _find_shards(job, scratch)
    first = folders[0].read_run()
    job.suite = first.suite
    since = first.baseline.commit if first.baseline and first.policy.base else None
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
