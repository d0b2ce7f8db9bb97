"""The real command, forked from a process that has done the imports. For tests that make many runs."""

import multiprocessing
import os
import sys

from evalgate.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["evalgate.cli.run", "evalgate.cli.merge"])


def evalgate(project, *args):
    """Returns the exit code. What it printed is in the file `printed`, beside the project."""
    process = _CONTEXT.Process(target=_main, args=(project.path, project.env, [*map(str, args)]))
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
