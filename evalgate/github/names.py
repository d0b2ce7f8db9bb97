"""What artifacts are called: `evalgate-<suite>.<kind>`, then `.2`, `.3` and so on where that name is taken.

Later versions find baselines and shards by these names, so they are a stored format.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from evalgate.record.folder import file_name
from evalgate.record.run import Run

_NAME = re.compile(r"evalgate-([^.]+)\.(run|base|shard-\d+-of-\d+)(?:\.attempt-(\d+))?(?:\.\d+)*")


class Name(NamedTuple):
    suite: str  # as `file_name` spells it
    kind: str
    attempt: int = 1  # of a shard, so that a re-run is told apart from a shard that ran twice

    def __str__(self) -> str:
        return f"evalgate-{self.suite}.{self.kind}" + (f".attempt-{self.attempt}" if self.attempt > 1 else "")

    @property
    def is_shard(self) -> bool:
        return self.kind.startswith("shard")

    def spellings(self) -> Iterator[str]:
        yield str(self)
        yield from (f"{self}.{number}" for number in count(2))


def name_for(run: Run, attempt: int) -> Name:
    if shard := run.selection.shard:
        return Name(file_name(run.suite), f"shard-{shard.index}-of-{shard.total}", attempt)
    return Name(file_name(run.suite), "base" if can_be_baseline(run) else "run")


def parse_name(text: str) -> Name | None:
    match = _NAME.fullmatch(text)
    return Name(match[1], match[2], int(match[3] or 1)) if match else None


def can_be_baseline(run: Run) -> bool:
    """A whole run of a base branch, red or green. One that was cut short may lack cases, and their history."""
    return run.policy.base and run.kind == "run" and not (run.selection.shard or run.interrupted or run.faults)
