"""Operators, casts and math functions, with each dtype's rounding and wrapping."""

import functools
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16 and the 8-bit floats)
import numpy as np

from explorer.simulator import lanes
from explorer.simulator.lanes import Lanes, plain
from explorer.simulator.results import KernelFailure, Unsupported

Binary = Callable[[Any, Any], Any]
# Beyond this, a product of two patterns could overflow the 64 bits that they are kept in.
LARGEST_EXACT = 2**31
RELATIONS: dict[str, Binary] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "==": operator.eq,
    "!=": operator.ne,
}  # fmt: skip
DIVISIONS = ("/", "//", "%", "truncmod")


def _truncated(a: Any, b: Any) -> Any:
    return a // b + ((a % b != 0) & ((a < 0) != (b < 0)))


def _remainder(a: Any, b: Any) -> Any:
    return a - _truncated(a, b) * b


def _either(first: Any, a: Any, b: Any) -> Any:
    return np.asarray(np.where(first, a, b))[()]


INTEGER: dict[str, Binary] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod,
    "/": _truncated, "truncmod": _remainder, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<<": np.left_shift, ">>": np.right_shift, "min": np.minimum, "max": np.maximum,
}  # fmt: skip
ON_PATTERNS: dict[str, Binary] = {
    "+": lanes.add, "-": lanes.subtract, "*": lanes.multiply, "//": lanes.floor_divide,
    "%": lanes.floor_modulo,
}  # fmt: skip
FLOATING: dict[str, Binary] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "truncmod": np.fmod,
    "//": lambda a, b: np.floor(a / b), "%": lambda a, b: a - np.floor(a / b) * b,
    "min": lambda a, b: _either(a < b, a, b), "max": lambda a, b: _either(a > b, a, b),
}  # fmt: skip
_erf = np.frompyfunc(math.erf, 1, 1)
_NUMPYS = (
    "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan sinh cosh tanh floor ceil trunc rint fabs"
)
MATH: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in f"{_NUMPYS} hypot copysign nextafter fmod fmin fmax".split()},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    "round": np.rint,
    "nearbyint": np.rint,
    "roundeven": np.rint,
    "round_away": lambda x: np.copysign(np.floor(np.abs(np.float64(1) * x) + 0.5), x),
    "abs": np.abs,
    "pow": np.power,
    "exp10": lambda x: np.power(10, x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "inverseSqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": lambda x: np.asarray(_erf(x), np.float64),
    "ldexp": lambda x, n: x * np.exp2(n),
    "fma": lambda a, b, c: np.multiply(a, b, dtype=np.float64) + c,
}
MATH["fmuladd"] = MATH["fma"]
PREDICATES = {"isnan": np.isnan, "isinf": np.isinf, "isfinite": np.isfinite}
BIT_COUNTS: dict[str, Callable[[int, int], int]] = {
    **dict.fromkeys(("popcount", "popc", "popcll", "ctpop"), lambda value, _: value.bit_count()),
    **dict.fromkeys(("clz", "clzll", "ctlz"), lambda value, bits: bits - value.bit_length()),
}


def split_dtype(dtype: str) -> tuple[str, int]:
    """The scalar dtype, and how many of it a value has."""
    found = re.fullmatch(r"(.*?)x(\d+)", dtype)
    return (found[1], int(found[2])) if found else (dtype, 1)


@functools.cache
def numpy_type(dtype: str) -> np.dtype[Any]:
    if re.match(r"u?int[124]$|float[46]_|handle|custom", dtype):
        raise Unsupported(f"values of the dtype {dtype}")
    return np.dtype(dtype)


def is_float(dtype: str) -> bool:
    return "float" in dtype


def typed(value: Any, dtype: np.dtype[Any]) -> Any:
    """As an array or a NumPy scalar of that dtype."""
    if type(value) is int:
        value = np.uint64(value % 2**64).astype(np.int64) if abs(value) >= 2**63 else np.int64(value)
    return np.asarray(plain(value)).astype(dtype, copy=False)[()]


def untyped(value: Any) -> Any:
    """An integer that is the same in every lane is one of Python's."""
    return int(value) if isinstance(value, np.integer | np.bool_) else value


def cast(source: str, target: str) -> Callable[[Any], Any]:
    if source == target or "handle" in (source, target):
        return lambda value: value
    wanted = numpy_type(target)
    if is_float(target):
        return lambda value: typed(value, wanted)
    if target == "bool":
        return lambda value: untyped(plain(value) != 0)
    if is_float(source):
        wide = np.uint64 if target == "uint64" else np.int64
        return lambda value: untyped(typed(np.asarray(value, np.float64).astype(wide), wanted))
    least, most = int(np.iinfo(wanted).min), int(np.iinfo(wanted).max)

    def wrap(value: Any) -> Any:
        if type(value) is int:
            return value if least <= value <= most else (value - least) % (most - least + 1) + least
        if type(value) is Lanes and least <= value.low <= most - value.pattern.span:
            return value
        return untyped(typed(value, wanted))

    return wrap


def reinterpret(value: Any, source: str, target: str) -> Any:
    return untyped(np.asarray(typed(value, numpy_type(source))).view(numpy_type(target))[()])


def _is_exact(value: Any) -> bool:
    if type(value) is Lanes:
        return -LARGEST_EXACT < value.low < LARGEST_EXACT - value.pattern.span
    return type(value) is int and -LARGEST_EXACT < value < LARGEST_EXACT


@functools.cache
def binary(sign: str, dtype: str) -> Binary:
    if dtype == "handle" and sign in ("==", "!="):
        return lambda a, b: int(RELATIONS[sign](a, b))
    kind = numpy_type(dtype)
    if relation := RELATIONS.get(sign):
        return lambda a, b: (
            lanes.compare(relation, a, b)
            if _is_exact(a) and _is_exact(b)
            else untyped(relation(typed(a, kind), typed(b, kind)))
        )
    if sign not in (FLOATING if is_float(dtype) else INTEGER):
        raise Unsupported(f"`{sign}` on {dtype}")
    if is_float(dtype):
        return FLOATING[sign]
    function, wrap, divides = INTEGER[sign], cast("int", dtype), sign in DIVISIONS
    exact = ON_PATTERNS.get(sign) or _specialised(sign, function)
    kind = np.dtype("uint8") if dtype == "bool" else kind

    def apply(a: Any, b: Any) -> Any:
        if divides and not (b if type(b) is int else np.all(plain(b))):
            raise KernelFailure("it divides an integer by zero")
        if _is_exact(a) and _is_exact(b) and (sign != "<<" or (type(b) is int and 0 <= b < 31)):
            return wrap(exact(a, b))
        return wrap(untyped(function(typed(a, kind), typed(b, kind))))

    return apply


def _specialised(sign: str, function: Binary) -> Binary:
    """Lowering turns the floor division and remainder of an index into these."""

    def apply(a: Any, b: Any) -> Any:
        if type(b) is int and b > 0:
            if sign == ">>" and b < 31:
                return lanes.floor_divide(a, 1 << b)
            if (sign == "&" and not b & (b + 1)) or (sign == "truncmod" and lanes.bounds(a)[0] >= 0):
                return lanes.floor_modulo(a, b + (sign == "&"))
            if sign == "/" and lanes.bounds(a)[0] >= 0:
                return lanes.floor_divide(a, b)
        return lanes.combine(function, a, b)

    return apply


def math_function(name: str, dtype: str) -> tuple[Callable[..., Any], str] | None:
    """With the dtype of its result. `dtype` is its first argument's."""
    kind = numpy_type(dtype)
    if name in BIT_COUNTS:
        bits = kind.itemsize * 8
        count = np.frompyfunc(lambda value: BIT_COUNTS[name](int(value) % 2**bits, bits), 1, 1)
        return lambda value, *_: untyped(np.asarray(count(plain(value)), kind)[()]), dtype
    wide = np.dtype("float32") if kind.itemsize < 4 and is_float(dtype) else kind
    if name in PREDICATES:
        return lambda value: untyped(PREDICATES[name](typed(value, wide))), "bool"
    if name not in MATH:
        return None
    function = MATH[name]
    return lambda *args: untyped(typed(function(*(typed(each, wide) for each in args)), kind)), dtype


def library_name(name: str, gpu: str | None) -> str:
    """The intrinsic that LLVM, C or CUDA knows by `name`. All but WGSL round halves away from zero."""
    bare = name.removeprefix("llvm.").removeprefix("__")
    spellings = bare, bare.removesuffix("f"), bare.removeprefix("h")
    found = next(
        (each for each in spellings if each in MATH or each in BIT_COUNTS or each in PREDICATES), name
    )
    return "round_away" if found == "round" and gpu != "webgpu" else found
