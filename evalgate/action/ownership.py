"""The container runs as root, and later steps could not change or delete what it leaves in the workspace."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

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
