"""The real command in a process of its own, forked from one that has done the imports, which are most of a short run.

The tests of signals, of the docs' commands and of the action start it from nothing.
"""

import multiprocessing
import os
import sys
from functools import cache
from multiprocessing import forkserver
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from evalgate.cli import main
from support.project import Project, Result

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["support.preloaded"])


@cache
def _start_server():
    """It is a new interpreter, which has to find this package before it can preload from it."""
    with patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[1]), PYTHONUTF8="1"):
        forkserver.ensure_running()


class ForkedProject(Project):
    def evalgate(self, *args, env=None, folder=None):
        _start_server()
        with TemporaryDirectory() as scratch:
            streams = [Path(scratch, name) for name in ("stdout", "stderr")]
            job = (self.path, self.env | (env or {}), [*map(str, args)], streams)
            process = _CONTEXT.Process(target=_main, args=job)
            process.start()
            process.join(180)
            if process.exitcode is None:
                process.kill()
                raise TimeoutError(args)
            printed = (stream.read_text(encoding="utf-8") for stream in streams)
            return Result(process.exitcode, *printed, folder or self.path)


def _main(folder, environment, args, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, stream in enumerate(streams, start=1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    sys.argv = ["evalgate", *args]
    main()
