"""Run as a script, it forks a real worker for each socket that it is sent: `python zygote.py FD WORKER_FOLDER`."""

import gc
import json
import os
import signal
import socket
import sys
from importlib import import_module


def serve(control, worker_folder):
    sys.modules["_evalgate"] = package = type(sys)("_evalgate")
    package.__path__ = [worker_folder]
    for name in ("http.client", "encodings.idna", "gzip", "pathlib", "inspect", "_evalgate.traffic"):
        import_module(name)
    import_module("_evalgate.transports")
    dispatch = import_module("_evalgate.dispatch")
    sys.dont_write_bytecode = True  # it could outlive an edit that is made within the same second
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        message, channels, *_ = socket.recv_fds(control, 2**16, 1)
        if not message:
            return
        if os.fork() == 0:
            try:
                control.close()
                become_a_worker(channels[0], *json.loads(message))
                dispatch.serve()
            finally:
                os._exit(1)
        os.close(channels[0])


def become_a_worker(channel, folder, environment):
    os.setsid()  # a worker ends by killing its process group
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream in range(3):
        os.dup2(channel, stream)
    sys.modules["_evalgate.forks"]._WORKER = os.getpid()  # or it would take itself for a fork of the agent's
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
