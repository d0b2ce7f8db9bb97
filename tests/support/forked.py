"""The real command, forked from a process that has done the imports. For tests that make many runs."""

import multiprocessing
import os
import sys

from evalgate.cli import main
from support.project import Project, Result

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["evalgate.cli.run", "evalgate.cli.merge", "evalgate.cli.doctor"])


class ForkedProject(Project):
    """Its results have both streams in `stdout`."""

    def evalgate(self, *args, env=None, folder=None):
        code = evalgate(self, *args, env=env)
        return Result(code, (self.path.parent / "printed").read_text(), "", folder or self.path)


def evalgate(project, *args, env=None):
    """Returns the exit code. What it printed is in the file `printed`, beside the project."""
    process = _CONTEXT.Process(target=_main, args=(project.path, project.env | (env or {}), [*map(str, args)]))
    process.start()
    process.join(180)
    return process.exitcode


def _main(folder, environment, args):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    printed = os.open("../printed", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.dup2(printed, 1)
    os.dup2(printed, 2)
    sys.argv = ["evalgate", *args]
    main()
