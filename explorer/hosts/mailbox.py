"""Hands work from the dispatchers' threads to the kernel's own.

Colab is reported to drop what other threads send to a widget. So a viewer polls while it waits, and
each poll delivers whatever is ready, for every viewer in the kernel.
"""

import contextlib
import queue
import threading
from collections.abc import Callable

from explorer.hosts.dispatch import THREAD_NAME

WAIT_SECONDS = 0.1

_ready: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()


def post(delivery: Callable[[], object]) -> None:
    if threading.current_thread().name == THREAD_NAME:
        _ready.put(delivery)
    else:
        delivery()


def deliver() -> None:
    with contextlib.suppress(queue.Empty):
        _ready.get(timeout=WAIT_SECONDS)()
        while True:
            _ready.get_nowait()()
