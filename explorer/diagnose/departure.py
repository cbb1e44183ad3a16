"""A worker's job: holds an imported model against its framework, and finds the first node that differs."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from explorer.analysis.relax.notation import array_text
from explorer.compiler.live import release
from explorer.diagnose.harness import Harness
from explorer.diagnose.verdict import Case, ImportOutcome
from explorer.frontends.live import loading
from explorer.frontends.live.attribution import BindingIndex
from explorer.frontends.live.models import Declared, FrameworkModel
from explorer.frontends.source import Source
from explorer.model import ir
from explorer.model.errors import InputError, RunError
from explorer.model.origins import ValueOrigin
from explorer.running import inspection, tolerance
from explorer.tracefile.redaction import without_comments
from explorer.worker import Monitor

FRAMEWORKS = {"onnxruntime": "onnxruntime", "torch": "PyTorch"}


def examine_import(monitor: Monitor, case: Case) -> ImportOutcome:
    assert isinstance(case.source, Source)
    monitor.progress(f"Importing {case.source.name}")
    model = loading.import_file(case.source)
    assert model is not None
    return Departure(model, case, monitor).find()


class Departure:
    """The results decide whether the import is wrong, and the values before them only say where.

    An importer may rightly give an inner value another form, such as a shape in the place of a tensor.
    """

    def __init__(self, model: FrameworkModel, case: Case, monitor: Monitor) -> None:
        self.model, self.monitor, self.harness = model, monitor, Harness(case)
        self._framework, self._index = FRAMEWORKS[model.reference], BindingIndex(model.built)
        self._bound = {
            name: at[0] for name, each in model.made.items() if (at := self._index.positions(each))
        }

    def find(self) -> ImportOutcome:
        model, contradicted = self.model, self._contradictions(self.model.declared)
        suspects = [name for name, reason in contradicted.items() if reason]
        try:
            if model.random:
                raise RunError(f"{model.random} draws random numbers.")
            self.harness.make_inputs(model.mod)
            self.monitor.progress(f"Running the model with {self._framework}")
            expected = model.evaluate(list(self.harness.inputs.values()), bool(suspects))
            # If the framework's own value is what TVM says, then it is the declaration that is wrong.
            suspects = [name for name in suspects if not self._has_type_of(name, expected.get(name))]
            outputs, allowed = self._least_build()
            if len(outputs) != len(model.outputs) or not all(
                _is_array(expected.get(n)) for n in model.outputs
            ):
                raise RunError("Not all of its results are tensors.")
        except (InputError, RunError) as error:
            note = ImportOutcome(f"The import was not compared with {self._framework}. {error}")
            return self._by_declaration(suspects) or note
        results = {
            name: self._difference(expected[name], got, allowed)
            for name, got in zip(model.outputs, outputs, strict=True)
        }
        if wrong := [*(name for name, reason in results.items() if reason), *suspects]:
            found = self._blame(wrong, self._inner_differences(allowed) | results, (model.reference,))
            return found or self._by_declaration(suspects) or self._without_node(results)
        return ImportOutcome(f"The import agrees with {self._framework}.", (model.reference,))

    def _least_build(self) -> tuple[list[Any], float]:
        try:
            return self.harness.outputs(self.model.mod, 0, True, self.monitor)
        except RunError as error:
            raise RunError(f"The least build fails: {str(error).splitlines()[0]}") from None

    def _contradictions(self, types: Mapping[str, Any]) -> dict[str, str]:
        """For each bound value with a type, how TVM's differs, which is empty if it does not."""
        found = {}
        for name in self._bound.keys() & types.keys():
            if made := self.model.type_made(name):
                sides = types[name].contradiction(made)
                found[name] = f"TVM makes it {sides[0]}, where the model has {sides[1]}" if sides else ""
        return found

    def _has_type_of(self, name: str, array: Any) -> bool:
        made = self.model.type_made(name)
        return bool(
            made and _is_array(array) and not made.contradiction(Declared(array.dtype.name, array.shape))
        )

    def _by_declaration(self, suspects: list[str]) -> ImportOutcome | None:
        if not suspects:
            return None
        known = self._contradictions(self.model.inferred()) | self._contradictions(self.model.declared)
        return self._blame(suspects, known, ())

    def _inner_differences(self, allowed: float) -> dict[str, str]:
        """Probing is a refinement: if it fails, the types still say something, and the results the rest."""
        found = self._contradictions(self.model.inferred())
        with contextlib.suppress(RunError):
            self.monitor.progress("Comparing every value")
            expected = self.model.evaluate(list(self.harness.inputs.values()), True)
            program, function = self.harness.program(self.model.mod, 0, True, self.monitor, False)
            table = program.analyses.tables(program.given)[function]
            places = [(function, table.order[b.variable.id]) for b in ir.bindings_of(table.function.body)]
            values: dict[Any, list[Any]] = {}
            inspection.watch_given(program, function, self.harness.inputs, values.__setitem__)
            for name, want in expected.items():
                made = self.model.made.get(name)
                if name in self._bound:
                    got = values.get(places[self._bound[name]], [])
                else:
                    is_constant = type(made).__name__ in release.CONSTANT_CLASSES
                    got = [release.constant_value(made).numpy()] if is_constant else []
                if _is_array(want) and len(got) == 1:  # A lone number may have any rank.
                    shape = want.shape if want.size == got[0].size == 1 else got[0].shape
                    found[name] = self._difference(want, got[0].reshape(shape), allowed)
        return found

    def _difference(self, want: Any, got: Any, allowed: float) -> str:
        types = [array_text(each.dtype.name, each.shape) for each in (got, want)]
        if types[0] != types[1]:
            return f"TVM makes it {types[0]}, and {self._framework} {types[1]}"
        reason = tolerance.compare([want], [got], allowed).reason
        return f"{reason} as in {self._framework}" if reason else ""

    def _blame(
        self, wrong: list[str], reasons: Mapping[str, str], compared_with: tuple[str, ...]
    ) -> ImportOutcome | None:
        found = self.model.first_wrong(wrong, {name: bool(reason) for name, reason in reasons.items()})
        if found is None:
            return None
        (node, name), position = found, self._bound.get(found[1])
        variable = None if position is None else self._index.bindings[position].var
        binding = "folded into a constant" if variable is None else f"`{release.variable_name(variable)}`"
        against = self._framework if compared_with else "the model's own types"
        result = f", in its result `{name}`" * (len(node.writes) > 1)
        message = (
            f"The import is wrong. Before any pass, it departs from {against} at {node.origin}{result}, "
            f"which is {binding} in Relax: {reasons[name]}."
        )
        code = f"\n    {without_comments(node.origin.code)}" if node.origin.code else ""
        return ImportOutcome(message + code, compared_with, node.origin, position)

    def _without_node(self, results: Mapping[str, str]) -> ImportOutcome:
        """A result that is an input or a weight comes from no node."""
        name, reason = next(((name, reason) for name, reason in results.items() if reason), ("", ""))
        if not reason:
            return ImportOutcome(
                f"The import's results agree with {self._framework}.", (self.model.reference,)
            )
        message = f"The import is wrong. Before any pass, the result `{name}` differs: {reason}."
        return ImportOutcome(message, (self.model.reference,), ValueOrigin(name, "output"))


def _is_array(value: Any) -> bool:
    return isinstance(value, np.ndarray)
