"""Tells the caller which kernel is running, so that a crash or a time-out can name it."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Any

from explorer.execution.observers.observer import Observer
from explorer.worker import Monitor


@dataclass
class KernelMarks(Observer):
    """The mark is ("kernel", name) while one runs. A GPU is waited for, so that a fault shows in time."""

    kernels: Container[str]
    monitor: Monitor
    synchronise: Callable[[], None]

    def before(self, name: str, args: Sequence[Any]) -> None:
        if name in self.kernels:
            self.monitor.mark(("kernel", name))

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name in self.kernels:
            self.synchronise()
            self.monitor.mark(("run",))
