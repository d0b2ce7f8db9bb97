"""Fetches the shards that this workflow run has uploaded."""

from pathlib import Path

from evalgate.folder import RunFolder, file_name
from evalgate.github.artifacts import entries_of, fetch_folder, usable
from evalgate.github.client import GitHub


def fetch_shards(github: GitHub, workflow_run: int, suite: str, into: Path) -> list[RunFolder]:
    """Each shard's newest attempt. One that ran twice in that attempt is there twice, for `merge` to refuse."""
    stored = usable(entries_of(github, workflow_run))
    shards = [artifact for artifact in stored if artifact.name.is_shard and artifact.name.suite == file_name(suite)]
    newest = {name.kind: name for name in sorted(shard.name for shard in shards)}
    return [fetch_folder(github, shard, into / str(shard.id))[1] for shard in shards if shard.name in newest.values()]
