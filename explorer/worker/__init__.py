"""The one way to run a job in a process that may crash or hang in place of its caller."""

from explorer.worker.caller import Jobs, Worker, WorkerLost
from explorer.worker.monitor import Monitor

__all__ = ["Jobs", "Monitor", "Worker", "WorkerLost"]
