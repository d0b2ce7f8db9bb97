"""Takes evalgate's requests. One thread reads them, and each session has a thread. The main one also imports."""

from __future__ import annotations

import atexit
import faulthandler
import json
import os
import signal
import sys
import threading
from types import ModuleType
from typing import TYPE_CHECKING, Any

from .channel import Channel
from .faults import explain
from .functions import use_project_folder
from .sessions import Lane, Sessions
from .threads import adapt_threads

if TYPE_CHECKING:
    from .traffic import CallHook

_EXIT_SECONDS = 1.0
_reported_modules: set[str] = set()


def serve() -> None:
    channel = Channel()
    faulthandler.enable(2, all_threads=False)
    use_project_folder()
    adapt_threads()
    [hello] = json.loads(channel.requests.readline())
    main = Lane(threading.main_thread())
    hook = _start_hook(channel, hello["traffic"]) if hello["traffic"] else None
    sessions = Sessions(channel, main, hello["max_bytes"], hook)
    threading.Thread(target=_read, args=(channel, sessions, hook), daemon=True).start()
    channel.send({"id": hello["id"], "value": None})
    main.serve()


def _start_hook(channel: Channel, settings: dict[str, Any]) -> CallHook:
    from .deadlines import watch_deadlines
    from .drawn import watch_draws
    from .traffic import CallHook
    from .transports import listen_to_libraries

    hook = CallHook(channel, settings)
    listen_to_libraries(hook)
    watch_deadlines(hook.note_deadline)
    if settings["has_services"]:
        watch_draws()
    return hook


def _read(channel: Channel, sessions: Sessions, hook: CallHook | None) -> None:
    try:
        for job in (job for line in channel.requests for job in json.loads(line.decode())):
            if hook and "traffic" in job:
                hook.decide(job)
            elif job["op"] == "has_children":
                channel.send({"id": job["id"], "value": _may_have_children()})
            elif job["op"] == "modules":
                channel.send({"modules": _new_module_files()})
            else:
                sessions.handle(job)
    except Exception as error:
        print(explain(error, "the worker "), file=sys.stderr)
    finally:
        _shut_down()


def _new_module_files() -> list[str]:
    """Those imported since it was last asked, but for the standard library's."""
    new = {name: module for name, module in sys.modules.copy().items() if name not in _reported_modules}
    _reported_modules.update(new)
    # A lazy module would load at any ordinary look at it.
    modules = (object.__getattribute__(each, "__dict__") for each in new.values() if issubclass(type(each), ModuleType))
    files, library = (each.get("__file__") for each in modules), os.__file__.removesuffix("os.py")
    return [file for file in files if isinstance(file, str) and not file.startswith(library)]


def _may_have_children() -> bool:
    if sys.platform == "linux":
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            return False
    return True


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
