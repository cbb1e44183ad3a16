"""Where in the user's model a value came from."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath


@dataclass(frozen=True, slots=True)
class ValueOrigin:
    """Where a value came from in an ONNX, PyTorch or `nn` model.

    Attributes:
        name: The ONNX node's name, or the module's path. The outermost module goes by its class.
        operator: The framework's name for the operator, such as `"Resize"` or `"aten.addmm"`.
        file: The source file that called the operator, or None for ONNX.
        line: The number of the line in that file.
        code: The text of that line.
        modules: The paths of the modules around it, outermost first.
    """

    name: str
    operator: str
    file: str | None = None
    line: int | None = None
    code: str | None = None
    modules: tuple[str, ...] = ()

    @property
    def position(self) -> str | None:
        """As in `net.py:15`. A Windows path takes both kinds of slash."""
        return self.file and f"{PureWindowsPath(self.file).name}:{self.line}"

    def __str__(self) -> str:
        return f"`{self.name}` ({', '.join(filter(None, (self.operator, self.position)))})"


Origins = tuple[ValueOrigin, ...]
# For each function, the origins of each binding in `bindings_of` order. A fused binding has several.
OriginTable = Mapping[str, Sequence[Origins]]


@dataclass(frozen=True, slots=True)
class BindingOrigins:
    """The origins of the binding at `position` in its function, in `bindings_of` order."""

    function: str
    position: int
    origins: tuple[ValueOrigin, ...]


def shared_modules(origins: Iterable[ValueOrigin]) -> tuple[str, ...]:
    """The modules that hold them all."""
    levels = zip(*(each.modules for each in origins), strict=False)
    return tuple(level[0] for level in itertools.takewhile(lambda level: len(set(level)) == 1, levels))


def as_rows(table: OriginTable) -> tuple[BindingOrigins, ...]:
    return tuple(
        BindingOrigins(name, position, origins)
        for name, bindings in sorted(table.items())
        for position, origins in enumerate(bindings)
        if origins
    )
