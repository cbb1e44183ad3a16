"""Every difference between TVM 0.25, 0.26 and 0.27, each chosen by testing for the feature."""

import ctypes
import inspect
import itertools
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import tvm
import tvm_ffi
from tvm import relax, script, tirx
from tvm.script.parser.core import entry  # noqa: F401 (it has to be loaded to be read)

from explorer.compiler.compat import patches

VERSION: str = tvm.__version__
FFI_VERSION: str = tvm_ffi.__version__
HAS_STRUCT_INFO = hasattr(relax, "StructInfo")
TERM = "StructInfo" if HAS_STRUCT_INFO else "Type"
TOP_NAME = "Object" if HAS_STRUCT_INFO else "Any"

# TVMScript's parser calls `inspect.stack()`, which searches every module for each frame of an import.
# DLight's rule for float16 imports 249 kernels, and would spend most of a minute on that.
for _frozen in ("importlib._bootstrap", "importlib._bootstrap_external", "runpy"):
    inspect.modulesbyfile.setdefault(f"<frozen {_frozen}>", _frozen)

Getter = Callable[[Any], Any]
annotation_of: Getter = operator.attrgetter("struct_info_" if HAS_STRUCT_INFO else "ty")
cast_annotation: Getter = operator.attrgetter("struct_info" if HAS_STRUCT_INFO else "ty")
result_annotation: Getter = operator.attrgetter("ret_struct_info" if HAS_STRUCT_INFO else "ret_ty")
call_annotations: Getter = operator.attrgetter("sinfo_args" if HAS_STRUCT_INFO else "ty_args")
variable_name: Getter = operator.attrgetter("vid.name_hint" if HAS_STRUCT_INFO else "name")
base_check: Callable[[Any, Any], Any] = getattr(
    relax.analysis, "struct_info_base_check" if HAS_STRUCT_INFO else "type_base_check"
)

# Class names, which are the same wherever a release keeps the class, by what they stand for.
_ANNOTATION_KINDS = {
    f"{name}{TERM}": name.lower() for name in ("Tensor", "Shape", "Prim", "Tuple", "Func", TOP_NAME)
}
CONSTANT_CLASSES = ("Constant", "GenericConst", "DataTypeImm")


def annotation_kind(annotation: Any) -> str | None:
    """One of tensor, shape, prim, tuple, func and top, or None."""
    kind = _ANNOTATION_KINDS.get(type(annotation).__name__)
    if kind == "func" and not hasattr(annotation, "purity"):
        return None
    return "top" if kind == TOP_NAME.lower() else kind


def annotation_class(name: str) -> Any:
    """The class for "Tensor", "Shape", "Prim", "Tuple", "Func" or "Top"."""
    full = f"{TOP_NAME if name == 'Top' else name}{TERM}"
    return getattr(relax, full, None) or getattr(tvm.ir, full)


def dtype_name(dtype: Any) -> str | None:
    """0.25 has a dtype, empty when unknown; later releases have a PrimType or None."""
    name = "" if dtype is None else str(getattr(dtype, "dtype", dtype))
    return None if name in ("", "void") else name


def scalar_value(annotation: Any) -> Any:
    """Only 0.25 lets a scalar's annotation carry its value."""
    return annotation.value if HAS_STRUCT_INFO else None


def constant_value(constant: Any) -> Any:
    """The tensor or dtype inside one of CONSTANT_CLASSES."""
    return constant.data if type(constant).__name__ == "Constant" else constant.value


def is_scalar_expression(expr: Any) -> bool:
    """0.25 wraps scalars in PrimValue; later releases use arithmetic nodes as Relax expressions."""
    return not HAS_STRUCT_INFO and type(expr.ty).__name__ == "PrimType"


def kernel_params(kernel: Any) -> list[tuple[Any, str, str | None, Any]]:
    """Each parameter with its name, its dtype, and its shape if it is a buffer."""
    found = []
    for param in kernel.params:
        if hasattr(kernel, "buffer_map"):
            buffer = kernel.buffer_map.get(param)
            described = param if buffer is None else buffer
            name = described.name
        else:
            described, name = param.ty, param.name
        dtype = dtype_name(getattr(described, "dtype", "handle"))
        found.append((param, str(name), dtype, getattr(described, "shape", None)))
    return found


def buffer_expression(kernel: Any, code: str, position: int) -> str:
    """Python for what has a parameter's shape, given Python for the kernel."""
    param = f"{code}.params[{position}]"
    return f"{code}.buffer_map[{param}]" if hasattr(kernel, "buffer_map") else f"{param}.ty"


def is_kernel(function: Any) -> bool:
    return isinstance(function, tirx.PrimFunc)


def script_globals() -> dict[str, Any]:
    """What TVMScript may use without importing it."""
    usual = {"tvm": tvm, "I": script.ir, "T": script.tirx, "R": script.relax}
    return usual | (patches.SCRIPT_NAMES.read() or dict)()


@dataclass(frozen=True, slots=True)
class Spelling:
    """What the installed TVM's parser accepts."""

    struct_info: bool
    tir_vars: bool
    type_vars: bool
    size_vars: bool


def _spelling() -> Spelling:
    keywords = inspect.signature(relax.call_tir).parameters
    names = script_globals()
    return Spelling(
        struct_info=HAS_STRUCT_INFO,
        tir_vars="tir_vars" in keywords,
        type_vars="TypeVar" in names,
        size_vars="is_size_var" in inspect.signature(names["T"].int64).parameters,
    )


SPELLING = _spelling()


def extern_call(name: str, args: list[Any]) -> Any:
    """A binding of a call to a packed function, whose result is thrown away."""
    top = annotation_class("Top")()
    return relax.VarBinding(relax.Var("_", top), relax.Call(relax.ExternFunc(name), args, None, [top]))


def with_body(function: Any, body: Any, params: Any = None, keep_result: bool = True) -> Any:
    result = result_annotation(function) if keep_result else None
    params = function.params if params is None else params
    return relax.Function(params, body, result, function.is_pure, function.attrs)


def specialize_kernel(kernel: Any, args: list[Any]) -> Any:
    """`args` has a shape for each buffer parameter, and a number for each scalar."""
    replacements = {}
    for (param, name, dtype, shape), arg in zip(kernel_params(kernel), args, strict=True):
        if shape is None:
            replacements[param] = tirx.const(arg, dtype)
        elif any(type(dim).__name__ != "IntImm" for dim in shape):
            old = kernel.buffer_map[param] if hasattr(kernel, "buffer_map") else param.ty
            dims = [tirx.const(size, scalar_dtype(dim)) for size, dim in zip(arg, shape, strict=True)]
            replacements[param] = tirx.decl_buffer(dims, dtype, name, elem_offset=old.elem_offset)
    return kernel.specialize(replacements) if replacements else kernel


def scalar_dtype(expr: Any) -> str:
    return str(expr.dtype if HAS_STRUCT_INFO else expr.ty.dtype)


def scalar_parameter(symbol: Any, name: str, annotation: Any) -> Any:
    """A Relax parameter that defines `symbol`."""
    if not HAS_STRUCT_INFO:
        return symbol
    return relax.Var(name, relax.PrimStructInfo(value=symbol) if symbol.dtype == "int64" else annotation)


def data_address(tensor: Any) -> int:
    """The ffi of TVM 0.25 has no `data_ptr`. In its C ABI, the pointer follows a 24-byte header."""
    if hasattr(tensor, "data_ptr"):
        return int(tensor.data_ptr())
    return ctypes.c_void_p.from_address(tensor.__chandle__() + 24).value or 0


def items(array: Any) -> Iterator[Any]:
    """The elements of one of TVM's arrays, without the checks that iterating repeats for each."""
    size = len(array)
    return map(_ARRAY_ITEM, itertools.repeat(array, size), range(size))


_ARRAY_ITEM = tvm_ffi.get_global_func("ffi.ArrayGetItem")
