"""A run together with its folder."""

from dataclasses import dataclass
from typing import Self

from evalgate.record.folder import RunFolder
from evalgate.record.run import Run


@dataclass
class StoredRun:
    """The record is in memory. The large files stay in the folder, and are read on demand."""

    run: Run
    folder: RunFolder

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        return cls(folder.read_run(), folder)
