"""Finds, for each value of a reference, the value of the candidate that stands for it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

from explorer.analysis.lineage import BindingRef
from explorer.analysis.origins import own_origin
from explorer.analysis.relax.conversions import operator_of
from explorer.analysis.relax.table import leaves
from explorer.compiler.compat import release
from explorer.compiler.extraction.printing import bindings_in
from explorer.diagnose.import_check import value_places
from explorer.execution.build import Build
from explorer.frontends.models import FrameworkModel
from explorer.model import ir
from explorer.model.annotation import Id
from explorer.model.values import Place
from explorer.numerics.tolerance import Array

# What onnxruntime's quantizer appends to the name of a tensor.
SUFFIXES = ("", "_QuantizeLinear_Input", "_quantized", "_QuantizeLinear_Output")


@dataclass(frozen=True)
class Partner:
    """The candidate's value at `place` is kept in `dtype`, perhaps only after the `casts` of it.

    If that is an integer, `place` has it dequantized by `scale` and `zero` along `axis`.
    """

    place: Place
    dtype: str
    casts: tuple[Place, ...] = ()
    scale: Array | None = None
    zero: Array | None = None
    axis: int = -1


def by_names(builds: tuple[Build, Build], models: list[FrameworkModel | None]) -> dict[Place, Place]:
    """Pair two files of one model: by ONNX's names of values, by modules, or else by the bindings' names."""
    first, second = models
    if first and second and first.importer == second.importer == "ONNX":
        old, new = (value_places(model, build) for model, build in zip((first, second), builds, strict=True))
        found = (
            (at, next((new[name + s] for s in SUFFIXES if name + s in new), None)) for name, at in old.items()
        )
        return {at: other for at, other in found if other}
    before, after = (_by_label(each, bool(first and second)) for each in builds)
    alike = (label for label in before if len(before[label]) == len(after.get(label, ())))
    return {old: new for label in alike for old, new in zip(before[label], after[label], strict=True)}


def _by_label(build: Build, by_origin: bool) -> dict[object, list[Place]]:
    table, found = build.table, defaultdict[object, list[Place]](list)
    for key, value in table.values.items():
        origin = by_origin and own_origin(build.sites.lineages, BindingRef(0, build.function, key))
        label = (origin.name, origin.operator, operator_of(value)) if origin else table.name(key)
        found[label].append((build.function, table.order[key]))
    return found


def partners_in(build: Build, places: list[Place]) -> dict[Place, Partner]:
    """Say how the candidate keeps each of these values. A quantized one is read after dequantizing."""
    table, users = build.table, defaultdict[Id, list[Id]](list)
    for key, value in table.values.items():
        for each in leaves(value):
            if isinstance(each, ir.Variable):
                users[each.id].append(key)
    described = [each.variable.id for each in ir.bindings_of(table.function.body)]
    nodes = dict(zip(described, bindings_in(build.module[build.function].body), strict=False))
    readers = Counter({key: len(each) for key, each in users.items()})

    def used_by(key: Id, operator: str) -> list[Id]:
        return [each for each in users[key] if operator_of(table.values[each]) == operator]

    def dtype(key: Id) -> str:
        return getattr(table.variables[key].annotation, "dtype", None) or ""

    def place(key: Id) -> Place:
        return build.function, table.order[key]

    def partner(key: Id) -> Partner:
        if (
            readers[key] == 1
            and (quantized := used_by(key, "quantize"))
            and used_by(quantized[0], "dequantize")
        ):
            key = quantized[0]
        if "int" in dtype(key) and (restored := used_by(key, "dequantize")):
            call = nodes[restored[0]].value
            scale, zero = map(_constant, call.args[1:])
            return Partner(place(restored[0]), dtype(key), (), scale, zero, int(call.attrs.axis))
        casts = [each for each in used_by(key, "astype") if dtype(each) in ("float16", "bfloat16")]
        return Partner(place(key), dtype(casts[0] if casts else key), tuple(map(place, casts)))

    return {at: partner(table.keys[at[1]]) for at in places}


def _constant(value: Any) -> Array | None:
    return release.constant_value(value).numpy() if type(value).__name__ in release.CONSTANT_CLASSES else None
