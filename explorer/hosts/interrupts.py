"""Lets Jupyter's stop button cancel what a viewer has started, though no cell is running."""

import signal
import threading
import weakref
from typing import Any

from IPython import get_ipython

from explorer.hosts.dispatch import Dispatcher

_dispatchers: weakref.WeakSet[Dispatcher] = weakref.WeakSet()


def _cancel_all(*_: Any) -> None:
    for dispatcher in list(_dispatchers):
        dispatcher.cancel()


def watch(dispatcher: Dispatcher) -> None:
    """Call it from a cell.

    An idle kernel ignores interrupts, with a handler that it restores after each cell.
    """
    _dispatchers.add(dispatcher)
    kernel = getattr(get_ipython(), "kernel", None)
    if kernel is not None and getattr(kernel, "saved_sigint_handler", None) == signal.SIG_IGN:
        kernel.saved_sigint_handler = _cancel_all


def receive(dispatcher: Dispatcher, text: str) -> None:
    """While the kernel handles a viewer's message, an interrupt cancels the work and loses no reply."""
    is_ours = threading.current_thread() is threading.main_thread() and hasattr(get_ipython(), "kernel")
    usual = signal.signal(signal.SIGINT, _cancel_all) if is_ours else None
    try:
        dispatcher.receive(text)
    finally:
        if is_ours:
            signal.signal(signal.SIGINT, usual)
