"""The file or text that a module comes from, and the errors of loading one."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer import tracefile
from explorer.frontends.importing import AS_IT_IS, Importing
from explorer.model.errors import InputError
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable

LARGEST_SCRIPT = 16 * 2**20
# The name of the binding on which a partial import ends.
NOT_IMPORTED = "not_imported"


@dataclass(frozen=True, slots=True)
class SourceFile:
    """A file's `path`, or else its `data`. `choice` picks one of several modules in it.

    `stamp` is the file's size and time when it was named.
    """

    name: str
    data: bytes = b""
    path: str | None = None
    choice: str | None = None
    first_passes: tuple[str, ...] = ()
    stamp: tuple[int, int] | None = None
    importing: Importing = AS_IT_IS

    @property
    def is_unchanged(self) -> bool:
        return self.path is None or (Path(self.path).exists() and self.stamp == stamp_of(Path(self.path)))

    @property
    def is_folder(self) -> bool:
        return self.path is not None and Path(self.path).is_dir()

    @property
    def is_trace_file(self) -> bool:
        """True if it is named or starts like a trace. Such a source is never run, whatever it holds."""
        return is_named_as_trace(self.name) or (not self.is_folder and self.head(2) == tracefile.MAGIC)

    def head(self, size: int) -> bytes:
        return self.data[:size] if self.path is None else self._read(size)

    def content(self) -> bytes:
        return self.data if self.path is None else self._read(-1)

    @property
    def size(self) -> int:
        return len(self.data) if self.path is None else Path(self.path).stat().st_size

    def _read(self, size: int) -> bytes:
        try:
            with Path(str(self.path)).open("rb") as stream:
                return stream.read(size)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from None


class SeveralModules(InputError):
    def __init__(self, name: str, choices: tuple[str, ...]) -> None:
        super().__init__(
            f"{name} holds several modules: {', '.join(choices)}. Choose one with "
            f'`--module {choices[0]}`, or with `explorer.load(source, module="{choices[0]}")`.'
        )
        self.name, self.choices = name, choices

    def __reduce__(self) -> tuple[type[SeveralModules], tuple[str, tuple[str, ...]]]:  # type: ignore[override]
        return type(self), (self.name, self.choices)


class ImportFailure(InputError):
    """TVM's importer refuses a valid model. It raises at `raised`, for a fault in `origin`.

    `converter` is the code of one to fill in for that node. With `sizes` fixed, the model can be imported.
    """

    def __init__(
        self,
        message: str,
        origin: ValueOrigin | None = None,
        raised: ValueOrigin | None = None,
        converter: str | None = None,
        sizes: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.origin, self.raised, self.converter, self.sizes = origin, raised, converter, sizes

    def __reduce__(self) -> Any:
        return type(self), (str(self), self.origin, self.raised, self.converter, self.sizes)


def is_named_as_trace(name: str) -> bool:
    return name.lower().endswith(tracefile.SUFFIX)


def file_title(path: Path) -> str:
    return printable(os.fsencode(path.name or path.resolve().name).decode(errors="replace"))


def stamp_of(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns
