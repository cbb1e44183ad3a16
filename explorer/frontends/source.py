"""Names a module without loading it, so that it can be sent to a worker."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from explorer import examples, tracefile
from explorer.compiler.loadable import InMemory, Loadable
from explorer.frontends import objects
from explorer.model.errors import InputError, describe
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable
from explorer.model.trace import Action

EXAMPLE_PREFIX = "example:"
LARGEST_SCRIPT = 16 * 2**20


@dataclass(frozen=True, slots=True)
class Source:
    """A file's `path`, or else its `data`. `choice` picks one of several modules in it.

    `stamp` is the file's size and time when it was named.
    """

    name: str
    data: bytes = b""
    path: str | None = None
    choice: str | None = None
    first_passes: tuple[str, ...] = ()
    stamp: tuple[int, int] | None = None

    @property
    def is_unchanged(self) -> bool:
        return self.path is None or (Path(self.path).exists() and self.stamp == _stamp(Path(self.path)))

    @property
    def is_folder(self) -> bool:
        return self.path is not None and Path(self.path).is_dir()

    @property
    def is_trace_file(self) -> bool:
        """True if it is named or starts like a trace. Such a source is never run, whatever it holds."""
        return is_named_as_trace(self.name) or (not self.is_folder and self.head(2) == tracefile.MAGIC)

    def load(self) -> tuple[Any, tuple[str, ...]]:
        from explorer.frontends.live import loading

        return loading.load(self)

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
    """TVM's importer refuses a valid model. It raises at `raised`, for a fault in `origin`."""

    def __init__(
        self, message: str, origin: ValueOrigin | None = None, raised: ValueOrigin | None = None
    ) -> None:
        super().__init__(message)
        self.origin, self.raised = origin, raised

    def __reduce__(self) -> Any:
        return type(self), (str(self), self.origin, self.raised)


def as_source(given: Any, choice: str | None = None) -> Loadable:
    """For a path, text, or anything in memory that is or makes a module."""
    if isinstance(given, Source):
        return given
    if isinstance(given, str | os.PathLike):
        return name_source(given, choice)
    if name := objects.NAMES.get(type(given).__name__):
        return objects.ModelInMemory(given, name)
    from explorer.frontends.live import loading

    return InMemory(loading.as_module(given))


def with_model_as_file(source: Loadable) -> tuple[Loadable, str]:
    """A framework's model in the form in which a worker can have it, or else as it is, with the reason."""
    if not isinstance(source, objects.ModelInMemory):
        return source, ""
    try:
        return Source(source.name, source.saved()), ""
    except Exception as error:
        reason = describe(error).splitlines()[0]
        return (
            source,
            f"The import was not compared with its framework, which cannot save the model ({reason}).",
        )


def with_primitives(given: Any, passes: Any, builds: bool) -> tuple[Loadable, Any]:
    """A source and its passes. For a Schedule, that is its first module, and its primitives come first."""
    if not hasattr(given, "get_sblock"):
        return as_source(given), passes
    from explorer.compiler.live import schedules

    start = schedules.start_of(given)
    code = schedules.readable_code(start, given.trace)
    if builds and len(start.functions) == 1:  # TVM cannot build a private kernel by itself.
        (name, kernel), start = next(iter(start.functions.items())), start.clone()
        start[name] = (
            kernel if kernel.attrs.get("global_symbol") else kernel.with_attr("global_symbol", name.name_hint)
        )
    rest = passes if isinstance(passes, list | tuple) else [passes] * (passes is not None)
    return InMemory(start, "schedule"), [*[Action("schedule", "", python=code)] * bool(code), *rest]


def name_source(given: str | os.PathLike[str], choice: str | None = None) -> Source:
    """A string is text if it has more than one line or is JSON, and otherwise a path."""
    if isinstance(given, str):
        if given.startswith(EXAMPLE_PREFIX):
            name = given.removeprefix(EXAMPLE_PREFIX)
            return Source(
                name, examples.text(name).encode(), None, choice, tuple(examples.FIRST_PASSES.get(name, ()))
            )
        if "\n" in given or not given.strip() or given.lstrip().startswith("{"):
            return Source("the text", given.encode(), choice=choice)
    path = Path(given).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises for a name that is too long)
        raise InputError(f"There is no file named {str(given)[:200]}. Give a path, or TVMScript as text.")
    name = file_title(path)
    if not path.is_file() and not path.is_dir():
        return Source(name, path.read_bytes(), choice=choice)  # A pipe can be read only once.
    # Links stay as they are, since an ONNX model's weights are looked for beside the name that was given.
    return Source(name, path=str(path.absolute()), choice=choice, stamp=_stamp(path))


def is_named_as_trace(name: str) -> bool:
    return name.lower().endswith(tracefile.SUFFIX)


def file_title(path: Path) -> str:
    return printable(os.fsencode(path.name or path.resolve().name).decode(errors="replace"))


def _stamp(path: Path) -> tuple[int, int]:
    found = path.stat()
    return found.st_size, found.st_mtime_ns
