"""Runs the user's code in other processes, where nothing that it does can touch the gate."""

from evalgate.workers.pool import Extras, Raised, Session, WorkerLost, Workers, timed_out
from evalgate.workers.process import Log, Process, cannot_start, child_environment, describe_exit, find_program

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
