"""Progress in the terminal or the notebook, once work has taken a second."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterator

from explorer.model.text import printable
from explorer.worker import Monitor

DELAY_SECONDS = 1.0
REDRAW_SECONDS = 0.1


def in_kernel() -> bool:
    return "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


@contextlib.contextmanager
def monitoring(timeout: float | None = None) -> Iterator[Monitor]:
    if not in_kernel() and not sys.stderr.isatty():
        yield Monitor(timeout=timeout)
        return
    with _in_notebook() if in_kernel() else _in_terminal() as show:
        yield Monitor(show, timeout)


@contextlib.contextmanager
def _in_terminal() -> Iterator[Callable[[str], None]]:
    from tqdm import tqdm

    with tqdm(delay=DELAY_SECONDS, mininterval=0, leave=False, bar_format="[{elapsed}] {desc}") as bar:

        def show(text: str) -> None:
            bar.set_description_str(printable(text), refresh=False)
            bar.update()

        yield show


@contextlib.contextmanager
def _in_notebook() -> Iterator[Callable[[str], None]]:
    """A display that ends up empty. Standard error would stay in the cell as a red bar."""
    from IPython.display import display

    started = time.monotonic()
    due, handle = started + DELAY_SECONDS, None

    def show(text: str) -> None:
        nonlocal due, handle
        if (now := time.monotonic()) >= due:
            due, line = now + REDRAW_SECONDS, {"text/plain": f"[{now - started:.0f} s] {text}"}
            if handle:
                handle.update(line, raw=True)
            else:
                handle = display(line, raw=True, display_id=True)

    try:
        yield show
    finally:
        if handle:
            handle.update({"text/html": "", "text/plain": ""}, raw=True)


def say_written(path: str | os.PathLike[str], holds: str) -> None:
    """Tell the user what a new file holds. A notebook would show standard error as a red warning."""
    print(printable(f"Wrote {path}. {holds}"), file=sys.stdout if in_kernel() else sys.stderr)
