"""Fetches the shards that this workflow run has uploaded."""

from collections.abc import Iterable
from pathlib import Path

from evalgate.github.artifacts import entries_of, fetch_folder, usable
from evalgate.github.client import GitHub
from evalgate.github.names import Name
from evalgate.record.folder import RunFolder, file_name


def fetch_shards(github: GitHub, workflow_run: int, suite: str | None, into: Path) -> list[RunFolder]:
    """Download the newest attempt of each shard. One that ran twice in it is returned twice, for `merge` to refuse."""
    stored = usable(entries_of(github, workflow_run))
    latest = latest_shards((artifact.name for artifact in stored), suite)
    return [fetch_folder(github, shard, into / str(shard.id))[1] for shard in stored if shard.name in latest]


def latest_shards(names: Iterable[Name], suite: str | None) -> set[Name]:
    """The newest attempt of each shard of the suite, or of every suite."""
    shards = sorted(name for name in names if name.is_shard and (suite is None or name.suite == file_name(suite)))
    return set({(name.suite, name.kind): name for name in shards}.values())
