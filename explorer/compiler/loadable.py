"""What the compiler starts from: something that gives a module when asked, perhaps in a worker."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from explorer.compiler.invocations import Invocation
from explorer.model.origins import BindingOrigins
from explorer.model.trace import ModuleId
from explorer.worker import child


class Loadable(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def first_passes(self) -> tuple[str, ...]:
        """What has to run before a build, if the user names no passes."""

    def load(self) -> tuple[Any, tuple[str, ...]]:
        """The IRModule, and notices about anything that had to be adapted."""


@dataclass(frozen=True)
class InMemory:
    mod: Any
    name: str = "module"
    first_passes: tuple[str, ...] = ()

    def load(self) -> tuple[Any, tuple[str, ...]]:
        return self.mod, ()


@dataclass(frozen=True)
class Serialised:
    """A module as TVM's JSON, which a process without TVM can hold and pass on."""

    json: str
    name: str = "module"
    first_passes: tuple[str, ...] = ()
    origins: tuple[BindingOrigins, ...] = ()

    @classmethod
    def of(cls, mod: Any) -> "Serialised":
        import tvm

        from explorer.compiler.extraction import origins

        return cls(tvm.ir.save_json(mod), origins=origins.rows_of(mod))

    def load(self) -> tuple[Any, tuple[str, ...]]:
        import tvm

        from explorer.compiler.extraction import origins

        mod = tvm.ir.load_json(self.json)
        origins.restore(mod, self.origins)
        return mod, ()


def portable(source: Loadable) -> Loadable:
    """The same module, in a form that can be sent to a worker."""
    is_here = isinstance(source, InMemory)
    return replace(Serialised.of(source.load()[0]), name=source.name) if is_here else source


@dataclass(frozen=True)
class HeldModule:
    """A module that an engine's worker has, and that other jobs in that worker can load without a copy.

    `in_worker` is its identity in the process that the token `maker` names. Any other process makes it
    again, by applying `invocations` to `start`, or else to the trace's source.
    """

    in_caller: ModuleId
    in_worker: int | None = field(compare=False)
    maker: int = field(compare=False)
    start: Loadable | None = field(compare=False)
    invocations: Sequence[Invocation] = field(compare=False)
    name: str = "module"
    first_passes: tuple[str, ...] = ()

    def load(self) -> tuple[Any, tuple[str, ...]]:
        return child.held["EngineHost"].snapshot(self), ()
