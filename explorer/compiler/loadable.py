"""What the compiler starts from: something that gives a module when asked, perhaps in a worker."""

from dataclasses import dataclass, replace
from typing import Any, Protocol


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
    origins: str | None = None

    @classmethod
    def of(cls, mod: Any) -> "Serialised":
        import tvm

        from explorer.compiler.live import origins

        return cls(tvm.ir.save_json(mod), origins=origins.packed(mod))

    def load(self) -> tuple[Any, tuple[str, ...]]:
        import tvm

        from explorer.compiler.live import origins

        mod = tvm.ir.load_json(self.json)
        origins.restore(mod, self.origins)
        return mod, ()


def portable(source: Loadable) -> Loadable:
    """The same module, in a form that can be sent to a worker."""
    is_here = isinstance(source, InMemory)
    return replace(Serialised.of(source.load()[0]), name=source.name) if is_here else source
