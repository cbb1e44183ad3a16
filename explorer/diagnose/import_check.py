"""Holds an imported model against its framework, and finds the node whose own error is large."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from explorer.analysis.relax.notation import array_text
from explorer.compiler.compat import release
from explorer.diagnose.node_errors import NodeErrors
from explorer.diagnose.verdict import Fact
from explorer.execution.build import Build
from explorer.execution.reference import disturbed_runs, roundings_of
from explorer.execution.runner import Arguments, VmRunner, values_of
from explorer.frontends.attribution import BindingIndex
from explorer.frontends.models import Declared, FrameworkModel
from explorer.model import ir
from explorer.model.errors import RunError
from explorer.model.origins import ValueOrigin
from explorer.model.values import Place
from explorer.numerics.comparison import ValueStore
from explorer.numerics.tolerance import Array, Bound, Spread, Tolerance


@dataclass(frozen=True)
class ImportFinding:
    """`origin` is set if the import is wrong, and `position` if that value is one of the bindings of `main`.

    `reference` is what ran the model, if anything did. With `is_rounding`, it took evidence to agree.
    """

    reference: str | None = None
    framework: str = ""
    max_error: float = 0.0
    is_rounding: bool = False
    facts: tuple[Fact, ...] = ()
    origin: ValueOrigin | None = None
    position: int | None = None
    converter: str | None = None


def value_places(model: FrameworkModel, build: Build) -> dict[str, Place]:
    """Return where each value that a node writes is bound in the module, in the order of the nodes."""
    index, table = BindingIndex(model.built), build.table
    places = [(build.function, table.order[each.variable.id]) for each in ir.bindings_of(table.function.body)]
    written = (name for node in model.nodes for name in node.writes)
    return {name: places[at[0]] for name in written if (at := index.positions(model.made.get(name)))}


class ImportCheck:
    """The results decide whether the import is wrong, and the values before them say why and where.

    An importer may rightly give an inner value another form, such as a shape in the place of a tensor.
    """

    def __init__(self, model: FrameworkModel, runner: VmRunner, rtol: float | None) -> None:
        self._model, self._runner, self._tolerance = model, runner, Tolerance(rtol)
        self._index = BindingIndex(model.built)
        self._bound = {
            name: at[0] for name, each in model.made.items() if (at := self._index.positions(each))
        }
        self._places = {at: name for name, at in reversed(value_places(model, runner.build).items())}

    def expected(self, arguments: Arguments) -> list[Array]:
        assert isinstance(arguments, dict)
        self._runner.build.monitor.progress(f"Running the model with {self._model.framework}")
        return self._model.run(list(arguments.values()))

    def judge_types(self) -> ImportFinding:
        suspects = [name for name, fact in self._contradictions(self._model.declared).items() if fact]
        known = self._contradictions(self._model.inferred()) | self._contradictions(self._model.declared)
        return (suspects and self._blame(suspects, known, None)) or ImportFinding()

    def judge(self, arguments: Arguments, run: Callable[[], list[Array]]) -> ImportFinding:
        """`run` gives the results of the least build. Raises RunError if they cannot be compared."""
        assert isinstance(arguments, dict)
        model, expected, actual = self._model, self.expected(arguments), run()
        if len(actual) != len(expected):
            raise RunError("Not all of its results are tensors.")
        error = self._tolerance.compare(expected, actual).max_error
        results = {
            n: self._difference(*pair) for n, *pair in zip(model.outputs, expected, actual, strict=True)
        }
        wrong = [name for name, fact in results.items() if fact]
        suspects = [name for name, fact in self._contradictions(model.declared).items() if fact]
        if not wrong and not suspects:
            return ImportFinding(model.reference, model.framework, error)
        values = ValueStore()
        with contextlib.suppress(RunError):  # Without them, the types and the results still say something.
            values = values_of(model, list(arguments.values()))
        # If the framework's own value is what TVM says, then it is the declaration that is wrong.
        suspects = [name for name in suspects if not self._has_type_of(name, values.get(name))]
        if not wrong and not suspects:
            return ImportFinding(model.reference, model.framework, error)
        nodes = NodeErrors(model, list(arguments.values()), values, self._tolerance, self._difference)
        reasons = self._contradictions(model.inferred()) | self._folded(nodes)
        alone = nodes.run(self._runner, arguments, self._places)
        reasons |= nodes.reasons
        is_numeric = all(fact is None or fact.topic == "numbers-differ" for fact in results.values())
        is_explained = alone is not None and any(map(nodes.is_wrong, model.outputs, alone))
        if is_numeric and self._tolerance.rtol is None and not suspects and not is_explained:
            # No operator is wrong by itself, but a later one may magnify an error in a small element.
            if alone is not None and not nodes.doubts:
                return ImportFinding(model.reference, model.framework, error, True)
            bounds = self.bounds(arguments, expected)
            wrong = [
                n
                for n, bound, got in zip(model.outputs, bounds, actual, strict=True)
                if bound.difference(got)
            ]
            culprit = nodes.least_accurate() if wrong else None
            if not wrong or (alone is not None and culprit is None):
                return ImportFinding(model.reference, model.framework, error, True)
            if culprit:
                wrong, reasons = [culprit[0]], {culprit[0]: culprit[1]}
        reasons |= {
            name: fact for name, fact in results.items() if fact and name in wrong and not reasons.get(name)
        }
        found = self._blame([*wrong, *suspects], reasons, error)
        if found or not wrong:  # A result that is an input or a weight comes from no node.
            return found or ImportFinding(model.reference, model.framework, error)
        facts = Fact("import-result-wrong", name=wrong[0]), *filter(None, [results[wrong[0]]])
        return ImportFinding(
            model.reference, model.framework, error, False, facts, ValueOrigin(wrong[0], "output")
        )

    def bounds(self, arguments: Arguments, expected: list[Array]) -> list[Bound]:
        """Return what the results have to be, if each of the framework's nodes rounds and nothing else
        does.
        """
        roundings = roundings_of(self._runner.build)
        own = {place: each for place, each in roundings.items() if place in self._places}
        clean, disturbed, is_exact = disturbed_runs(self._runner, arguments, own)
        tolerance = (
            self._tolerance
            if is_exact
            else self._tolerance.loosened(dtype for dtype, _ in roundings.values())
        )
        return [
            tolerance.bound(each, Spread.of(each, [(clean[at], run[at]) for run in disturbed]))
            for at, each in enumerate(expected)
        ]

    def script_bounds(self, arguments: Arguments) -> list[Bound]:
        """Return bounds for a script, which sees only the results: the widest that still show the fault."""
        expected, actual = self.expected(arguments), self._runner.run(arguments)
        tight = [self._tolerance.bound(each) for each in expected]
        wide = tight if self._tolerance.rtol is not None else self.bounds(arguments, expected)
        return wide if any(bound.difference(got) for bound, got in zip(wide, actual, strict=False)) else tight

    def _contradictions(self, types: Mapping[str, Declared]) -> dict[str, Fact | None]:
        """For each bound value that has a type, say how TVM's differs, if it does."""
        found: dict[str, Fact | None] = {}
        for name in self._bound.keys() & types.keys():
            if made := self._model.type_made(name):
                sides = types[name].contradiction(made)
                found[name] = sides and Fact("type-contradicts", made=sides[0], declared=sides[1])
        return found

    def _has_type_of(self, name: str, arrays: list[Array]) -> bool:
        made = self._model.type_made(name)
        return bool(
            made and arrays and not made.contradiction(Declared(arrays[0].dtype.name, arrays[0].shape))
        )

    def _folded(self, nodes: NodeErrors) -> dict[str, Fact | None]:
        """Judge the values that the importer worked out by itself."""
        written = (name for node in self._model.nodes for name in node.writes if name not in self._bound)
        for name in written:
            if type(made := self._model.made.get(name)).__name__ in release.CONSTANT_CLASSES:
                nodes.judge(name, release.constant_value(made).numpy())
        return nodes.reasons

    def _difference(self, want: Array, got: Any) -> Fact | None:
        framework, types = self._model.framework, [array_text(e.dtype.name, np.shape(e)) for e in (got, want)]
        if types[0] != types[1]:
            return Fact("type-differs", made=types[0], framework=framework, expected=types[1])
        difference = self._tolerance.compare([want], [got])
        return Fact("numbers-differ", difference=difference, framework=framework) if difference else None

    def _blame(
        self, wrong: list[str], reasons: Mapping[str, Fact | None], error: float | None
    ) -> ImportFinding | None:
        """With no `error`, the framework did not run."""
        model = self._model
        found = model.first_wrong(wrong, {name: bool(reason) for name, reason in reasons.items()})
        if found is None:
            return None
        (node, name), position = found, self._bound.get(found[1])
        lead = Fact(
            "import-wrong",
            framework=None if error is None else model.framework,
            origin=node.origin,
            result=name if len(node.writes) > 1 else None,
            binding=None if position is None else release.variable_name(self._index.bindings[position].var),
        )
        facts = lead, *filter(None, [reasons[name]]), Fact("source-line", origin=node.origin)
        reference = None if error is None else model.reference
        converter = model.converter_for(node.origin, node)
        return ImportFinding(
            reference, model.framework, error or 0.0, False, facts, node.origin, position, converter
        )
