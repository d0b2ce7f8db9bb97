"""Runs the user's code in other processes, where nothing that it does can touch the gate."""

from evalgate.workers.environment import cannot_start, child_environment, find_program
from evalgate.workers.log import Log
from evalgate.workers.pool import Workers
from evalgate.workers.process import Process, describe_exit
from evalgate.workers.session import Extras, Raised, Session, WorkerLost, timed_out

__all__ = [
    "Extras",
    "Log",
    "Process",
    "Raised",
    "Session",
    "WorkerLost",
    "Workers",
    "cannot_start",
    "child_environment",
    "describe_exit",
    "find_program",
    "timed_out",
]
