"""Takes evalgate's requests. One thread reads them, the main thread imports, and each session has a thread."""

from __future__ import annotations

import atexit
import faulthandler
import json
import os
import signal
import sys
import threading
from queue import SimpleQueue
from typing import Any

from .channel import Channel
from .faults import explain, stack_of_thread
from .functions import Function, use_project_folder
from .sessions import Sessions

_EXIT_SECONDS = 1.0


def serve() -> None:
    channel = Channel()
    faulthandler.enable(2, all_threads=False)
    use_project_folder()
    hello = json.loads(channel.requests.readline())
    functions: dict[str, Function] = {}
    imports: SimpleQueue[dict[str, Any]] = SimpleQueue()
    sessions = Sessions(channel, functions, hello["max_bytes"])
    threading.Thread(target=_read, args=(channel, sessions, imports), daemon=True).start()
    channel.send({"id": hello["id"], "value": None})
    while True:  # on the main thread, where modules expect to be imported
        job = imports.get()
        try:
            functions[job["target"]] = Function(job["target"])
            channel.send({"id": job["id"], "value": None})
        except BaseException as error:
            channel.send({"id": job["id"], "error": explain(error, "its import ")})


def _read(channel: Channel, sessions: Sessions, imports: SimpleQueue[dict[str, Any]]) -> None:
    try:
        for line in channel.requests:
            job = json.loads(line.decode())
            if job["op"] == "load":
                imports.put(job)
            elif job["session"] is None:
                channel.send({"id": job["id"], "stuck": stack_of_thread(threading.main_thread())})
            else:
                sessions.handle(job)
    except Exception as error:
        print(explain(error, "the worker "), file=sys.stderr)
    finally:
        _shut_down()


def _shut_down() -> None:
    """evalgate is done, or gone. Run the exit handlers, but wait for no thread that a call left behind."""
    threading.Timer(_EXIT_SECONDS, _die).start()
    atexit._run_exitfuncs()
    _die()


def _die() -> None:
    if sys.platform == "win32":
        os.system(f"taskkill /T /F /PID {os.getpid()}")
    else:
        os.killpg(0, signal.SIGKILL)
