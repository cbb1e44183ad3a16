"""A trace on disk that is readable after every pass, so that it survives its process."""

import contextlib
import gzip
import os
import shutil
from pathlib import Path
from typing import Self

from explorer.model.errors import InputError
from explorer.tracefile.container import begin
from explorer.tracefile.file_kinds import TRACE
from explorer.tracefile.outputs import cannot_write, draft_of, remove_drafts, require_writable


class GrowingFile:
    """An old file is set aside at the first delivery, and comes back if a write fails.

    That failure is raised on leaving the `with` block. Raised in `deliver`, it would fail a pass.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        require_writable(path, TRACE)
        self._path, self._target = path, Path(path).resolve()
        self._old = draft_of(self._target)
        self._open = contextlib.ExitStack()
        self._packed: gzip.GzipFile | None = None
        self._created = False
        self._failure: InputError | None = None
        self._written: tuple[int, int] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._let_go_if_overwritten()
            self._open.close()
        except OSError as error:
            self._failure = self._failure or cannot_write(self._path, error)
        if self._failure is None:
            remove_drafts(self._target)
            return
        if self._created:
            self._target.unlink()
        if self._old.exists() and not self._target.exists():
            self._old.replace(self._target)
        raise self._failure

    def deliver(self, frames: bytes) -> None:
        self._let_go_if_overwritten()
        if self._failure:
            return
        try:
            self._packed = self._packed or self._create()
            self._packed.write(frames)
            self._packed.flush()
            self._written = self._identity()
        except InputError as error:
            self._failure = error
        except OSError as error:
            self._failure = cannot_write(self._path, error)

    def _create(self) -> gzip.GzipFile:
        require_writable(self._path, TRACE)
        if self._target.exists():
            self._target.rename(self._old)
        self._stream = self._open.enter_context(self._target.open("xb"))
        self._created = True
        if self._old.exists():
            shutil.copymode(self._old, self._target)
        return self._open.enter_context(begin(self._stream))

    def _identity(self) -> tuple[int, int] | None:
        with contextlib.suppress(OSError):
            found = self._target.stat()
            return found.st_ino, found.st_size
        return None

    def _let_go_if_overwritten(self) -> None:
        """Stop writing if the recorded code has put a file of its own at this path."""
        if self._written and not self._failure and self._identity() not in (self._written, None):
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
            self._created = False
            self._failure = InputError(
                f"The recorded code wrote {self._path} too, and its file was kept. "
                "Give the trace another name."
            )
