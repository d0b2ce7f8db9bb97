"""Runs the user's code in other processes, where nothing that it does can touch the gate."""

from evalgate.workers.environment import child_environment
from evalgate.workers.pool import Workers
from evalgate.workers.session import Session, WorkerLost

__all__ = ["Session", "WorkerLost", "Workers", "child_environment"]
