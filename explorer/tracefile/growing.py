"""A trace on disk that is readable after every pass, so that it survives its process."""

import contextlib
import gzip
import os
import shutil
from pathlib import Path
from typing import Self

from explorer.tracefile.atomic import cannot_write, draft_of, remove_drafts, require_writable
from explorer.tracefile.container import begin


class GrowingFile:
    """An old file is set aside at the first delivery, and comes back if a write fails.

    That failure is raised on leaving the `with` block. Raised in `deliver`, it would fail a pass.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        require_writable(path)
        self._path, self._target = path, Path(path).resolve()
        self._old = draft_of(self._target)
        self._open = contextlib.ExitStack()
        self._packed: gzip.GzipFile | None = None
        self._created = False
        self._failure: OSError | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._open.close()
        except OSError as error:
            self._failure = self._failure or error
        if self._failure is None:
            remove_drafts(self._target)
            return
        if self._old.exists():
            self._old.replace(self._target)
        elif self._created:
            self._target.unlink()
        raise cannot_write(self._path, self._failure)

    def deliver(self, frames: bytes) -> None:
        if self._failure:
            return
        try:
            self._packed = self._packed or self._create()
            self._packed.write(frames)
            self._packed.flush()
        except OSError as error:
            self._failure = error

    def _create(self) -> gzip.GzipFile:
        if self._target.exists():
            self._target.rename(self._old)
        stream = self._open.enter_context(self._target.open("xb"))
        self._created = True
        if self._old.exists():
            shutil.copymode(self._old, self._target)
        return self._open.enter_context(begin(stream))
