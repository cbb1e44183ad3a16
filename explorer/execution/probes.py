"""Shows the value of every binding, by adding a call after each one to a copy of the module."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tvm import relax

from explorer.analysis.cache import AnalysisCache
from explorer.compiler.compat import release
from explorer.execution.devices.device import Device, flatten
from explorer.execution.tensors import tensors_in
from explorer.model import ir
from explorer.model.annotation import FunctionType, TopType, TupleType
from explorer.model.trace import Module
from explorer.model.values import Place

PROBE = "explorer.probe"

# It is given a value's key and its arrays. If it returns arrays, the run goes on with those instead.
Capture = Callable[[Any, list[NDArray[Any]]], list[NDArray[Any]] | None]


def probe(places: list[Place], device: Device, capture: Capture) -> Callable[[Any, Any], None]:
    """Return the function that the probes call."""

    def report(number: Any, value: Any) -> None:
        arrays, tensors = flatten(value, device.download), list(tensors_in([value]))
        replacements = capture(places[number[0]], arrays)
        if replacements and len(tensors) == len(arrays):
            for tensor, old, new in zip(tensors, arrays, replacements, strict=True):
                if new is not old and new.size == old.size:
                    device.overwrite(tensor, np.ascontiguousarray(new, old.dtype).reshape(old.shape))

    return report


def with_probes(
    mod: Any, analyses: AnalysisCache, module: Module, parameters: bool
) -> tuple[Any, list[Place]]:
    """Return `mod`, which `module` describes, with a probe after each value, and the place of each probe.

    Without `parameters`, they and their fields are left out: a driver passes its weights to every call.
    """
    places: list[Place] = []
    probed = mod.clone()
    for name in analyses.tables(module):
        function = mod[name]
        if not {"Primitive", "Codegen"} & {str(key) for key in function.attrs.keys()}:  # noqa: SIM118
            probed[name] = _Prober(analyses, module, name, places).function(function, parameters)
    return probed, places


class _Prober:
    def __init__(self, analyses: AnalysisCache, module: Module, name: str, places: list[Place]) -> None:
        self._flow = analyses.flow(module, name)
        self._name, self._places = name, places
        self._nodes: dict[int, Any] = {}
        self._left_out: set[int] = set()

    def function(self, node: Any, parameters: bool) -> Any:
        plain = self._flow.table.function
        self._nodes = {param.id: each for param, each in zip(plain.params, node.params, strict=True)}
        if not parameters:
            fields = {
                key
                for key, value in self._flow.table.values.items()
                if isinstance(value, ir.Item) and getattr(value.source, "id", None) in self._nodes
            }
            self._left_out = {*self._nodes, *fields}
        first = [probe for param in plain.params for probe in self._probe(param)]
        body = self._body(node.body, plain.body, first)
        return release.with_body(node, body).with_attr("relax.force_pure", True)

    def _body(self, node: Any, plain: ir.Body, bindings: list[Any]) -> Any:
        """One ordinary block, since a dataflow block may drop or move a call whose result is unused."""
        for block, plain_block in zip(node.blocks, plain.blocks, strict=True):
            for binding, described in zip(block.bindings, plain_block.bindings, strict=True):
                key, value = described.variable.id, described.value
                if isinstance(value, ir.If):
                    old = binding.value
                    branches = (
                        self._body(old.true_branch, value.then, []),
                        self._body(old.false_branch, value.otherwise, []),
                    )
                    binding = relax.VarBinding(binding.var, relax.If(old.cond, *branches))
                bindings.append(binding)
                self._nodes[key] = binding.var
                if key not in self._flow.roles:
                    for shown in self._flow.outputs.get(key, [key]):
                        bindings += self._probe(self._flow.table.variables[shown])
        return relax.SeqExpr([relax.BindingBlock(bindings)], node.body)

    def _probe(self, variable: ir.Variable) -> list[Any]:
        annotation = variable.annotation
        if (
            isinstance(annotation, FunctionType | TopType)
            or annotation == TupleType(())
            or variable.id not in self._nodes
            or variable.id in self._left_out
        ):
            return []
        self._places.append((self._name, self._flow.table.order[variable.id]))
        number = relax.ShapeExpr([len(self._places) - 1])
        return [release.extern_call(PROBE, [number, self._nodes[variable.id]])]
