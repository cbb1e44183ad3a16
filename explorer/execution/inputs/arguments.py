"""The user's inputs, checked against the annotations, and generated ones for the rest."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16 and the 8-bit floats)
import numpy as np

from explorer.analysis.relax.caches import caches_of
from explorer.analysis.relax.dims import evaluate, symbols_in, symbols_in_dim
from explorer.analysis.relax.memory import bytes_of
from explorer.analysis.relax.notation import annotation_text, array_text
from explorer.analysis.relax.table import BindingTable
from explorer.execution.inputs.arrays import SavedArrays
from explorer.execution.inputs.driver import ADVICE
from explorer.execution.inputs.integers import SMALL, KernelLookup, integer_range
from explorer.execution.spec import Inputs
from explorer.frontends.importing import FIXED_SIZES
from explorer.model import ir
from explorer.model.annotation import (
    Annotation,
    Dim,
    Id,
    ScalarType,
    ShapeType,
    Symbol,
    TensorType,
    TupleType,
)
from explorer.model.errors import InputError

DEFAULT_DIM = 8
SEED = 0
WIDE_FACTOR, WIDE_INTEGERS = 8, 40
# How each style changes the normal numbers that are generated for an input. Weights stay as they are.
STYLES: dict[str, Callable[[Any], Any]] = {
    "usual": lambda values: values,
    "binary": lambda values: values,
    "ones": lambda values: values,
    "wide": lambda values: values * WIDE_FACTOR,
    "large": lambda values: 0.5 + np.abs(values) * WIDE_FACTOR,
    "positive": lambda values: 0.5 + 0.4 * np.tanh(values),
    "above one": lambda values: 2 + 0.9 * np.tanh(values),
    "small": lambda values: 0.01 * np.abs(values),
}
NARROWED = {"float64": ("float32", "float16", "bfloat16"), "float32": ("bfloat16",)}


class ShapeValue(tuple[int, ...]):
    """An argument that is a shape, as opposed to a tuple of values."""


@dataclass
class ResolvedInputs:
    """Inputs that have been checked.

    The symbols are resolved first, so that sizes can be judged before anything is allocated.
    """

    table: BindingTable
    given: dict[str, Any]
    kernels: KernelLookup
    symbols: dict[Id, int] = field(default_factory=dict)
    annotations: dict[Id, Annotation] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    style: str = "usual"
    unstyled: tuple[str, ...] = ()

    @property
    def dims(self) -> dict[str, int]:
        return {
            self.table.symbols[key].name: size
            for key, size in self.symbols.items()
            if key in self.table.symbols
        }

    @property
    def generated(self) -> list[str]:
        return [param.name for param in self.table.function.params if param.name not in self.given]

    @property
    def has_free_integers(self) -> bool:
        """Whether some integer input may have any value, as opposed to indexing or dividing something."""
        dtypes = {
            key: getattr(each, "dtype", None) or ""
            for key, each in self.annotations.items()
            if isinstance(each, TensorType)
        }
        integers = (key for key, dtype in dtypes.items() if dtype.startswith(("int", "uint")))
        return any(
            integer_range(self.table, key, dtypes[key], self.symbols, self.kernels)[2] for key in integers
        )

    def size_of(self, annotation: Annotation) -> int:
        """In bytes, or zero where the shape is not known."""
        if isinstance(annotation, TupleType):
            return sum(map(self.size_of, annotation.fields))
        return bytes_of(annotation, self.symbols) or 0

    def make(self) -> dict[str, Any]:
        random = np.random.default_rng(SEED)
        first_weight = int(ir.attribute(self.table.function, "num_input") or len(self.table.function.params))
        return {
            param.name: self.given[param.name]
            if param.name in self.given
            else self._generate(param, self.annotations[param.id], random, position >= first_weight)
            for position, param in enumerate(self.table.function.params)
        }

    def _generate(
        self, param: ir.Variable, annotation: Annotation, random: np.random.Generator, weight: bool
    ) -> Any:
        match annotation:
            case TupleType(fields):
                return [self._generate(param, each, random, weight) for each in fields]
            case ScalarType(dtype, value):
                number = self.symbols.get(param.id, 1) if value is None else evaluate(value, self.symbols)
                return np.dtype(dtype).type(number).item()
            case ShapeType(ndim=int()):
                return ShapeValue(self._shape(annotation))
            case TensorType(dtype=str(dtype), ndim=int()):
                shape = self._shape(annotation)
                if dtype == "bool":
                    return np.asarray(random.random(shape) < 0.5)
                if dtype.startswith(("int", "uint")):
                    low, high, is_free = integer_range(
                        self.table, param.id, dtype, self.symbols, self.kernels
                    )
                    if self.style == "ones" and (low, high) == SMALL:
                        high = low + 1
                    elif is_free and self.style not in ("usual", "wide", "large"):  # It may be a mask.
                        return np.asarray(random.random(shape) < 0.8).astype(dtype)
                    if is_free and self.style == "wide":
                        signs = random.choice([-1, 1] if dtype.startswith("int") else [1], shape)
                        return np.asarray(signs * random.integers(1, WIDE_INTEGERS, shape)).astype(dtype)
                    return np.asarray(
                        random.integers(low, high, shape, np.dtype(dtype) if high > 2**62 else np.int64)
                    ).astype(dtype)
                if weight and len(shape) < 2:  # Gains and variances have to be positive.
                    return np.asarray(random.uniform(0.5, 1.5, shape)).astype(dtype)
                fan = math.prod(shape[1:]) if len(shape) > 2 else max(shape, default=1)
                values = random.standard_normal(shape, dtype=np.float32)
                return np.asarray(
                    values / math.sqrt(max(fan, 1))
                    if weight
                    else STYLES["usual" if param.name in self.unstyled else self.style](values)
                ).astype(dtype, copy=False)
        if param.id in caches_of(self.table):
            raise InputError(f"`{param.name}` is a cache, which has to be made and filled first. {ADVICE}")
        raise InputError(
            f"Cannot make up a value for `{param.name}`, which is {annotation_text(annotation)}. Give one."
        )

    def _shape(self, annotation: TensorType | ShapeType) -> tuple[int, ...]:
        if annotation.dims is None:
            return (DEFAULT_DIM,) * (annotation.ndim or 0)
        sizes = tuple(evaluate(dim, self.symbols) for dim in annotation.dims)
        if any(size is None or size < 0 for size in sizes):
            raise InputError(
                f"{annotation_text(annotation)} has no valid size with {self.dims}. Set other dimensions."
            )
        return tuple(size or 0 for size in sizes)


def input_annotations(table: BindingTable) -> dict[Id, Annotation]:
    """A parameter that says too little goes by the first `match_cast` of it."""
    casts = {
        v.source.id: v.annotation
        for v in reversed(table.values.values())
        if isinstance(v, ir.MatchCast) and isinstance(v.source, ir.Variable)
    }
    return {
        param.id: casts.get(param.id, param.annotation)
        if getattr(param.annotation, "dims", ()) is None
        or not isinstance(param.annotation, TensorType | ShapeType | ScalarType | TupleType)
        else param.annotation
        for param in table.function.params
    }


def free_symbols(table: BindingTable) -> dict[Id, Symbol]:
    """The dimensions that a caller chooses."""
    free: dict[Id, Symbol] = {}
    for param, annotation in zip(table.function.params, input_annotations(table).values(), strict=True):
        free |= {symbol.id: symbol for symbol in symbols_in(annotation)}
        if (
            isinstance(annotation, ScalarType)
            and annotation.value is None
            and annotation.dtype.startswith("int")
        ):
            free[param.id] = Symbol(param.id, param.name)
    return free


def resolve(table: BindingTable, wanted: Inputs, kernels: KernelLookup) -> ResolvedInputs:
    params, free, given, dims = table.function.params, free_symbols(table), wanted.given, wanted.dims
    inputs = ResolvedInputs(
        table,
        _by_name(params, given),
        kernels,
        {},
        input_annotations(table),
        [],
        wanted.style,
        wanted.unstyled,
    )
    bounds = ir.literal_attribute(table.function, "tir_var_upper_bound") or {}
    for name, size in dims.items():
        named = [key for key, symbol in free.items() if symbol.name == name]
        if not named and (ir.literal_attribute(table.function, FIXED_SIZES) or {}).get(name) != size:
            known = ", ".join(dict.fromkeys(symbol.name for symbol in free.values())) or "none"
            raise InputError(f"There is no dimension named {name}. The function's dimensions are: {known}.")
        if not isinstance(size, int) or size < 0:
            raise InputError(
                f"The dimension {name} must be a whole number that is not negative, and {size!r} is not."
            )
        inputs.symbols |= dict.fromkeys(named, size)
    checks: list[tuple[ir.Variable, Dim, int, str]] = []
    for param in params:
        if param.name in inputs.given:
            if isinstance(given, SavedArrays):
                _fit_saved(inputs, param)
            inputs.given[param.name] = _convert(
                param, inputs.annotations[param.id], inputs.given[param.name], checks
            )
    for _, dim, size, _ in checks:
        if isinstance(dim, Symbol):
            inputs.symbols.setdefault(dim.id, size)
    for param, dim, size, actual in checks:
        if (
            all(symbol.id in inputs.symbols for symbol in symbols_in_dim(dim))
            and evaluate(dim, inputs.symbols) != size
        ):
            where = "".join(f", with {s.name} = {inputs.symbols[s.id]}" for s in symbols_in_dim(dim))
            raise InputError(
                f"`{param.name}` must be "
                f"{annotation_text(inputs.annotations[param.id])}{where}, but it is {actual}."
            )
    for key, symbol in free.items():
        size = inputs.symbols.setdefault(key, min(DEFAULT_DIM, bounds.get(symbol.name, DEFAULT_DIM)))
        if size > bounds.get(symbol.name, size):
            raise InputError(
                f"{symbol.name} is {size}, but memory is planned for at most "
                f"{bounds[symbol.name]} (tir_var_upper_bound)."
            )
    return inputs


def _by_name(params: tuple[ir.Variable, ...], given: Any) -> dict[str, Any]:
    names = [param.name for param in params]
    listed = ", ".join(names[:12]) + (", …" if len(names) > 12 else "")
    if given is None:
        return {}
    if not isinstance(given, dict):
        if len(given) > len(names):
            raise InputError(f"There are {len(given)} inputs for {len(names)} parameters: {listed}.")
        return dict(zip(names, given, strict=False))
    found: dict[str, Any] = {}
    for key, value in given.items():
        name = next((each for each in _readings(str(key), names) if each in names), None)
        if name is None:
            raise InputError(
                f"There is no parameter named {key}. Name inputs after the parameters: {listed}."
            )
        if name in found:
            raise InputError(f"Two inputs, one of them {key}, are for the parameter {name}. Give it once.")
        found[name] = value
    return found


def _readings(key: str, names: list[str]) -> list[str]:
    """A parameter's name, a name that the ONNX importer respells, or a position as `numpy.savez` gives it."""
    position = re.fullmatch(r"arr_(\d{1,9})", key)
    respelled = key.replace(".", "_")
    return [
        key,
        respelled if re.match(r"[^\W\d]", key) else f"input_{respelled}",
        *(names[int(position[1]) :][:1] if position else ()),
    ]


def _fit_saved(inputs: ResolvedInputs, param: ir.Variable) -> None:
    """NumPy makes float64 unless told otherwise, and saves the 8-bit floats as raw bytes."""
    array, wanted = inputs.given[param.name], inputs.annotations[param.id]
    dtype = wanted.dtype if isinstance(wanted, TensorType) else None
    if dtype and dtype.startswith("float8") and array.dtype == "V1":
        inputs.given[param.name] = array.view(dtype)
    elif dtype in NARROWED.get(array.dtype.name, ()):
        with np.errstate(over="ignore"):
            inputs.given[param.name] = rounded = array.astype(dtype)
        if np.isinf(rounded).sum() > np.isinf(array).sum():
            raise InputError(
                f"`{param.name}` must be {dtype}, and some of its numbers are too large for that."
            )
        inputs.notes.append(
            f"`{param.name}` was saved as {array.dtype.name}, and has been rounded to {dtype}."
        )


def _convert(
    param: ir.Variable, annotation: Annotation, value: Any, checks: list[tuple[ir.Variable, Dim, int, str]]
) -> Any:
    def refuse(actual: str) -> InputError:
        return InputError(f"`{param.name}` must be {annotation_text(annotation)}, but it is {actual}.")

    if isinstance(annotation, TupleType):
        if not isinstance(value, list | tuple) or len(value) != len(annotation.fields):
            raise refuse("not a list of that length")
        return [
            _convert(param, each, part, checks) for each, part in zip(annotation.fields, value, strict=True)
        ]
    dtype = getattr(annotation, "dtype", None)
    try:
        array = value if isinstance(value, np.ndarray) else np.asarray(value, dtype=dtype)
    except (ValueError, TypeError, OverflowError):
        raise refuse(repr(value)[:80]) from None
    actual = array_text(array.dtype.name, array.shape)
    if isinstance(annotation, ScalarType):
        if array.ndim:
            raise refuse(actual)
        number = array.astype(dtype).item()
        checks.append((param, annotation.value or Symbol(param.id, param.name), number, str(number)))
        return number
    shape = array.shape
    if isinstance(annotation, ShapeType):
        shape = ShapeValue(int(size) for size in array.ravel())
        actual = f"shape{tuple(shape)}"
    if isinstance(annotation, TensorType | ShapeType):
        if annotation.ndim not in (None, len(shape)) or dtype not in (None, array.dtype.name):
            raise refuse(actual)
        checks += [
            (param, dim, size, actual) for dim, size in zip(annotation.dims or (), shape, strict=False)
        ]
    return (
        shape
        if isinstance(annotation, ShapeType)
        else np.asarray(array, array.dtype.newbyteorder("="), order="C")
    )
