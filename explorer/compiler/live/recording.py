"""Records the user's own code: a `with` block in this process, or a whole script in a worker."""

import io
import os
import runpy
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from explorer.compiler.history import FIRST_BRANCH, History, link_recorded
from explorer.compiler.live.engine import LocalEngine, input_step, origin, recorded_action
from explorer.compiler.live.hooks import listening
from explorer.compiler.live.journal import Journal
from explorer.compiler.live.recorder import PassEvent, Recorder
from explorer.model.errors import describe
from explorer.model.trace import Branch, Contents
from explorer.worker import Monitor


class Recording:
    """With `deliver`, each pass is written out as it runs; without, nothing is extracted until asked."""

    def __init__(self, title: str, deliver: Callable[[bytes], object] | None = None) -> None:
        self.engine = LocalEngine()
        self.origin = origin(title)
        self.journal = deliver and Journal(self.engine, deliver, self.origin)
        self.recorder = Recorder(self._observe if self.journal else None, all_threads=True)
        self._process = os.getpid()

    def history(self) -> History:
        steps = self.engine.settle(list(self.recorder.roots))
        steps = [
            replace(step, action=recorded_action(step.name)) if step.depth == 0 else step for step in steps
        ]
        linked = link_recorded([input_step(steps[0].before), *steps]) if steps else ()
        return History(
            Contents(self.origin, self.engine.archive, (Branch(FIRST_BRANCH, linked),), FIRST_BRANCH),
            self.engine,
        )

    def _observe(self, event: PassEvent) -> None:
        if self.journal and os.getpid() == self._process:  # A forked child must not write to our stream.
            self.journal.observe(event)


def run_script(monitor: Monitor, path: str, args: list[str]) -> str | None:
    """A worker's job. Returns how the script failed, if it did."""
    recording = Recording(Path(path).name, monitor.deliver)
    os.environ["PYTHONUNBUFFERED"] = "1"  # What it printed must not be lost in a crash.
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    sys.argv = [path, *args]
    sys.path.insert(0, str(Path(path).resolve().parent))
    ours = set(threading.enumerate())
    with listening(recording.recorder):
        try:
            runpy.run_path(path, run_name="__main__")
        except SystemExit as stop:
            return f"The script exited with {stop.code!r}." if stop.code else None
        except BaseException as error:
            traceback.print_exc()
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            return f"Line {frames[-1].lineno} raised {describe(error)}" if frames else describe(error)
        finally:
            for thread in set(threading.enumerate()) - ours:
                if not thread.daemon:
                    thread.join()
            sys.stdout.flush()
    return None
