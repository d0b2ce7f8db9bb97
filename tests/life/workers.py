"""evalgate's own workers, forked from an interpreter that has started already. A new one would be most of a run."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

from evalgate.workers import worker
from evalgate.workers.process import child_environment


@contextmanager
def forked_workers():
    ours, theirs = socket.socketpair()
    script, folder = Path(__file__).with_name("zygote.py"), Path(worker.__file__).with_name("child")
    argv = [sys.executable, "-I", script, str(theirs.fileno()), folder]
    with theirs, subprocess.Popen(argv, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL), ours:
        theirs.close()
        with patch.object(worker, "Process", partial(ForkedProcess, ours)):
            yield


class ForkedProcess(asyncio.Protocol):
    """Stands in for `Process`. The worker ends by itself when its channel closes."""

    def __init__(self, zygote, on_log, on_stdout):
        self._zygote, self.data_received = zygote, on_stdout
        self.ended = asyncio.get_running_loop().create_future()

    async def start(self, argv, cwd, environ):
        ours, theirs = socket.socketpair()
        with theirs:
            job = json.dumps([str(cwd.resolve()), child_environment(environ)])
            socket.send_fds(self._zygote, [job.encode()], [theirs.fileno()])
        self._transport, _ = await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=ours)

    def write(self, data):
        if not self._transport.is_closing():
            self._transport.write(data)

    def kill(self):
        self._transport.abort()

    async def end(self, patience=0, *, childless=False):
        self.kill()
        await self.ended

    def connection_lost(self, exc):
        self.ended.set_result(0)
