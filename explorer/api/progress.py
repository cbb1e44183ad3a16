"""Progress on standard error, or in the notebook, once work has taken a second."""

import contextlib
import sys
from collections.abc import Iterator

from explorer.compiler.worker import Monitor


@contextlib.contextmanager
def monitoring(timeout: float | None = None) -> Iterator[Monitor]:
    try:
        from tqdm import tqdm
    except ImportError:  # A bare GPU server has only TVM and NumPy.
        yield Monitor(timeout=timeout)
        return
    in_notebook = "ipykernel" in sys.modules
    with tqdm(
        delay=1,
        mininterval=0,
        leave=False,
        disable=False if in_notebook else None,
        bar_format="[{elapsed}] {desc}",
    ) as bar:

        def show(text: str) -> None:
            bar.set_description_str(text, refresh=False)
            bar.update()

        yield Monitor(show, timeout)
