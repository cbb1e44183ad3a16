"""Prints what each stage of a check has established, as it ends."""

import sys
import time
from collections.abc import Callable, Sequence

from explorer.api.progress import in_kernel
from explorer.diagnose.verdict import Fact
from explorer.model.text import printable
from explorer.views.verdicts import sentences


def stage_reporter(delay: float) -> Callable[[Sequence[Fact]], None]:
    """Return a function that takes a stage's facts. Nothing is printed until `delay` seconds have passed."""
    started, waiting = time.monotonic(), list[str]()

    def report(facts: Sequence[Fact]) -> None:
        waiting.extend(f"[{time.monotonic() - started:.0f} s] {text}" for text in [sentences(facts)] if text)
        while waiting and time.monotonic() - started >= delay:
            from tqdm import tqdm

            tqdm.write(printable(waiting.pop(0)), sys.stdout if in_kernel() else sys.stderr)

    return report
