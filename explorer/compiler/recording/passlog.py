"""What a pass of the user's own prints, and where it raises."""

import contextlib
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tvm
import tvm_ffi

LONGEST = 10_000
NOT_THE_USERS = tuple(
    str(folder)
    for folder in (Path(__file__).parents[2], Path(tvm.__file__).parent, Path(tvm_ffi.__file__).parent)
)


class PassLog:
    """It stands in for standard output. Everything is passed on, and its own thread's text is kept too."""

    def __init__(self) -> None:
        self._kept = ""
        self._stream, self._thread = sys.stdout, threading.get_ident()

    @property
    def text(self) -> str | None:
        return self._kept.rstrip() or None

    @contextlib.contextmanager
    def capturing(self) -> Iterator[None]:
        try:
            with contextlib.redirect_stdout(self):
                yield
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            own = [
                f
                for f in frames
                if f.line and not f.filename.startswith(NOT_THE_USERS) and f.filename != contextlib.__file__
            ]
            if own:
                self._kept += f"Traceback (most recent call last):\n{''.join(traceback.format_list(own))}"
            raise

    def write(self, text: str) -> int:
        if threading.get_ident() == self._thread:
            self._kept += text
            if len(self._kept) > LONGEST:
                self._kept = f"…{self._kept[-LONGEST:]}"
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
