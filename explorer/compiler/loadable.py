"""What the compiler starts from: something that gives a module when asked, perhaps in a worker."""

from dataclasses import dataclass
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

    @classmethod
    def of(cls, mod: Any) -> "Serialised":
        import tvm

        return cls(tvm.ir.save_json(mod))

    def load(self) -> tuple[Any, tuple[str, ...]]:
        import tvm

        return tvm.ir.load_json(self.json), ()


def portable(source: Loadable) -> Loadable:
    """The same module, in a form that can be sent to a worker."""
    return Serialised.of(source.mod) if isinstance(source, InMemory) else source
