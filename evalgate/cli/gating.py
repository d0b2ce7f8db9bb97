"""How `run`, `merge` and `grade` end."""

import os
from collections.abc import Callable, Iterable

from evalgate.folder import RunFolder
from evalgate.gate.verdict import exit_code
from evalgate.pipeline.announce import announce, guarded
from evalgate.pipeline.options import Finished, Outputs


def gate(make_run: Callable[[], Finished], outputs: Outputs, reads: Iterable[RunFolder | None]) -> int:
    """`reads` are the runs that the command takes as input, which `--out` may name too."""

    def work() -> int:
        run = make_run().run
        announce(run, os.environ, stderr=outputs.json)
        return exit_code(run)

    out = outputs.out
    if out and any(folder and folder.path.resolve() == out.resolve() for folder in reads):
        out = None
    return guarded(work, os.environ, outputs.junit, out=out, stderr=outputs.json)
