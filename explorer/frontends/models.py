"""A framework's model beside what TVM made of it, node by node."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
from tvm import relax

from explorer.compiler.compat import release
from explorer.frontends.files import NOT_IMPORTED, ImportFailure
from explorer.frontends.importing import Importing
from explorer.model.errors import RunError, describe
from explorer.model.origins import ValueOrigin
from explorer.numerics.comparison import ValueStore, first_wrong
from explorer.numerics.tolerance import Array

MOST_NAMED = 3


@dataclass(frozen=True)
class Declared:
    """A tensor's type, with None for what is left open."""

    dtype: str | None
    shape: tuple[int | None, ...] | None

    def contradiction(self, made: "Declared") -> tuple[str, str] | None:
        """What `made` says and what this says, where both cannot hold."""
        if self.dtype and made.dtype and self.dtype != made.dtype:
            return made.dtype, self.dtype
        if self.shape is None or made.shape is None:
            return None
        pairs = zip(self.shape, made.shape, strict=False)
        if len(self.shape) != len(made.shape) or any(None not in pair and len({*pair}) > 1 for pair in pairs):
            return _shape_text(made.shape), _shape_text(self.shape)
        return None


@dataclass(frozen=True)
class ModelNode:
    """It `reads` and `writes` values by their names in the framework."""

    origin: ValueOrigin
    reads: tuple[str, ...]
    writes: tuple[str, ...]


class FrameworkModel(abc.ABC):
    """Making one imports it. `made` has TVM's expression for each value, as far as the importer got.

    `built` is the function that those belong to, whose bindings are in the same order as those of `main`.
    `declared` has the types that the model states, and `inferred` also those that follow from them.
    """

    reference: str
    framework: str
    importer: str
    converters_head: str

    def __init__(self, name: str, importing: Importing) -> None:
        self.name, self.importing = name, importing
        self.notices: tuple[str, ...] = ()
        self.mod: Any = None
        self.built: Any = None
        self.nodes: list[ModelNode] = []
        self.outputs: list[str] = []
        self.made: dict[str, Any] = {}
        self.declared: dict[str, Declared] = {}
        self.random: ValueOrigin | None = None

    def run(
        self, inputs: Sequence[Any], /, *, capture: Callable[[str, list[Array]], Any] | None = None
    ) -> list[Array]:
        """Return the framework's results. Raises RunError if it cannot run."""
        if self.random:
            raise RunError(f"{self.random} draws random numbers.")
        values = self.evaluate(inputs, capture is not None)
        if not all(isinstance(values.get(name), np.ndarray) for name in self.outputs):
            raise RunError("Not all of its results are tensors.")
        outputs = [values[name] for name in self.outputs]
        while capture and values:
            name, value = values.popitem()
            if isinstance(value, np.ndarray):
                capture(name, [value])
        return outputs

    @abc.abstractmethod
    def evaluate(self, inputs: Sequence[Any], everything: bool) -> dict[str, Any]:
        """Return the framework's arrays for the outputs, or for `everything`, by their names."""

    def run_node(
        self, node: ModelNode, inputs: Sequence[Any], values: ValueStore, change: Callable[[Array], Array]
    ) -> dict[str, Array]:
        """Evaluate one node by itself, on what `change` makes of its operands, in their dtype."""
        raise RunError(f"{self.framework} cannot run a single node.")

    def converter_for(self, origin: ValueOrigin, node: ModelNode | None = None) -> str | None:
        """Return a file with the user's converters so far, and one more to fill in for a node."""
        given, node = (
            self.importing.converters,
            node or next((n for n in self.nodes if n.origin == origin), None),
        )
        try:
            code = self._converter_code(node) if node else None
        except Exception:  # It is only an offer, and must not hide the fault that it is for.
            return None
        return code and (given.code.rstrip() + "\n" if given and given.code else self.converters_head) + code

    def _converter_code(self, node: ModelNode) -> str | None:
        return None

    def use_other_reference(self) -> bool:
        """Turn to another implementation of the model's operators. Return False if there is none."""
        return False

    def release(self) -> None:  # noqa: B027
        """Free whatever only `run` needs. It is not called again."""

    def inferred(self) -> Mapping[str, Declared]:
        return self.declared

    def type_made(self, value: str) -> Declared | None:
        expr = self.made.get(value)
        annotation = release.annotation_of(expr) if hasattr(expr, "span") else None
        if release.annotation_kind(annotation) != "tensor":
            return None
        assert annotation is not None
        dims = getattr(annotation.shape, "values", None)
        shape = None if dims is None else tuple(getattr(each, "value", None) for each in dims)
        fixed = shape and tuple(each if isinstance(each, int) else None for each in shape)
        return Declared(release.dtype_name(annotation.dtype), fixed)

    def first_wrong(self, start: Iterable[str], verdicts: Mapping[str, bool]) -> tuple[ModelNode, str] | None:
        """The earliest wrong value from which no right one lies on the way to those in `start`.

        `verdicts` says which values are wrong, and leaves out those that could not be judged.
        """
        name = first_wrong([(node.reads, node.writes) for node in self.nodes], start, verdicts)
        return None if name is None else (next(node for node in self.nodes if name in node.writes), name)

    def unsupported(self, nodes: Sequence[ValueOrigin]) -> ImportFailure:
        uses: dict[str, dict[str, None]] = {}
        for origin in nodes:
            uses.setdefault(origin.operator, {})[
                " at ".join(filter(None, (f"`{origin.name}`", origin.position)))
            ] = None
        lines = [
            f"  {operator}, in {', '.join([*places][:MOST_NAMED])}"
            + f" and {len(places) - MOST_NAMED} more" * (len(places) > MOST_NAMED)
            for operator, places in uses.items()
        ]
        count = "one operator" if len(uses) == 1 else f"{len(uses)} operators"
        heading = f"TVM's {self.importer} importer cannot convert {self.name}. It lacks {count}:"
        return ImportFailure("\n".join([heading, *lines]), nodes[0], nodes[0], self.converter_for(nodes[0]))

    def failure(self, error: BaseException, node: ModelNode | None) -> ImportFailure:
        """The node that raises is often only the first to notice a type that an earlier one got wrong."""
        lead = f"TVM's {self.importer} importer cannot convert {self.name}."
        if node is None:
            return ImportFailure(f"{lead} {describe(error)}")
        differences = {
            name: declared.contradiction(made)
            for name, declared in self.inferred().items()
            if (made := self.type_made(name))
        }
        cause = self.first_wrong(node.reads, {name: bool(each) for name, each in differences.items()})
        because = ""
        if cause and (difference := differences[cause[1]]):
            made_as, declared_as = difference
            because = f" Before that, it made {cause[0].origin} {made_as}, where the model has {declared_as}."
        shapeless = {name: made.shape is None for name in self.made if (made := self.type_made(name))}
        if lost := self.first_wrong(node.reads, shapeless):
            because += f" The shape of its operand was lost at {lost[0].origin}."
        message, guilty = (
            f"{lead} It raises at {node.origin}.{because}\n{describe(error)}",
            cause[0] if cause else node,
        )
        return ImportFailure(message, guilty.origin, node.origin, self.converter_for(guilty.origin, guilty))


def not_imported(builder: Any, origin: ValueOrigin, operands: Iterable[Any]) -> Any:
    """Emit a call that stands for a node which could not be converted, and on which a partial module ends."""
    args = [
        relax.ExternFunc(f"{origin.operator} (not imported)"),
        *(e for e in operands if isinstance(e, relax.Expr)),
    ]
    unknown = release.annotation_class("Top")()
    return builder.emit(
        relax.Call(tvm.ir.Op.get("relax.call_pure_packed"), args, None, [unknown]), NOT_IMPORTED
    )


def refusing(*_: Any) -> Any:
    raise NotImplementedError


def _shape_text(shape: tuple[int | None, ...]) -> str:
    return f"[{', '.join('?' if each is None else str(each) for each in shape)}]"
