"""Chooses the function to run, wrapping a PrimFunc so that it can be run by itself."""

import operator
from typing import Any

import tvm
from tvm import relax

from explorer.analysis.kernels.effects import effects_of, uses_threads
from explorer.analysis.kernels.reading import read_kernel
from explorer.analysis.relax.table import RETURN, BindingTable
from explorer.compiler.compat import release
from explorer.model import ir
from explorer.model.errors import InputError

WRAPPER = "run_kernel"
ARITHMETIC = {
    "Add": operator.add, "Sub": operator.sub, "Mul": operator.mul, "FloorDiv": operator.floordiv,
    "FloorMod": operator.mod,
}  # fmt: skip


def choose_entry(mod: Any, wanted: str | None) -> tuple[Any, str]:
    functions = {str(name.name_hint): each for name, each in mod.functions.items()}
    public = [
        name
        for name, each in functions.items()
        if isinstance(each, relax.Function) and "global_symbol" in each.attrs
    ]
    choices = public or list(functions)
    name = wanted or ("main" if "main" in choices else choices[0] if len(choices) == 1 else None)
    if name not in functions:
        problem = f"There is no function named {wanted}" if wanted else "There is no function named main"
        raise InputError(
            f"{problem}. Choose one with `function`: {', '.join(choices[:12]) or 'the module is empty'}."
            + " To call several in turn, give a `driver`." * (len(public) > 1 and not wanted)
        )
    if release.is_kernel(functions[name]):
        return _wrap(name, functions[name]), WRAPPER
    if name not in public:
        mod = mod.clone()
        mod[name] = functions[name].with_attr("global_symbol", name)
    return mod, str(mod[name].attrs["global_symbol"])


def written_only(kernel: Any, inputs: dict[str, Any], outputs: list[Any]) -> list[Any]:
    """A buffer whose address the kernel only passes on is a result if the run changed it."""
    sure, given = effects_of(read_kernel(kernel.script())).written, list(inputs.values())
    changed = [
        output
        for index, output in zip(returned_by(kernel), outputs, strict=True)
        if index in sure or output.tobytes() != given[index].tobytes()
    ]
    return changed or outputs


def returned_by(kernel: Any) -> list[int]:
    found = effects_of(read_kernel(kernel.script()))
    return sorted(found.written | found.passed)


def _wrap(name: str, kernel: Any) -> Any:
    """A Relax function with the kernel's parameters, which returns the buffers that it may write."""
    tensor, scalar = release.annotation_class("Tensor"), release.annotation_class("Prim")
    described = release.kernel_params(tvm.s_tir.renew_defs(kernel))
    if any(shape is None and dtype == "handle" for _, _, dtype, shape in described):
        raise InputError(f"{name} has been lowered to raw pointers. Run it from a step before MakePackedAPI.")
    if not returned_by(kernel):
        raise InputError(f"{name} writes none of its parameters, so by itself it has no result.")
    symbols: dict[int, Any] = {}
    labels = [label for _, label, _, _ in described]  # In `matmul(x, x)`, two parameters have one name.
    described = [
        (param, f"{label}_{at}" if label in labels[:at] else label, dtype, shape)
        for at, (param, label, dtype, shape) in enumerate(described)
    ]
    params = [
        release.scalar_parameter(param, label, scalar(dtype))
        if shape is None
        else relax.Var(label, tensor([_widened(dim, symbols) for dim in shape], dtype))
        for param, label, dtype, shape in described
    ]
    builder = relax.BlockBuilder()
    if uses_threads(read_kernel(kernel.script())):  # By itself, TVM would build it as it is.
        kernel = kernel.with_attr("tirx.is_scheduled", True)
    callee = builder.add_func(kernel.without_attr("global_symbol"), name)
    with builder.function(WRAPPER, params, pure=False):
        builder.emit(relax.Call(callee, params))
        builder.emit_func_output(relax.Tuple([params[index] for index in returned_by(kernel)]))
    return builder.get()


def _widened(dim: Any, symbols: dict[int, Any]) -> Any:
    """Relax's dimensions are int64, and the cast of a narrower symbol would not define it."""
    kind = type(dim).__name__
    if kind == "Cast":
        return _widened(dim.value, symbols)
    if kind in ARITHMETIC:
        return ARITHMETIC[kind](_widened(dim.a, symbols), _widened(dim.b, symbols))
    if hasattr(dim, "name") and release.scalar_dtype(dim) != "int64":
        return symbols.setdefault(dim.__chandle__(), tvm.tirx.Var(dim.name, "int64"))
    return dim.astype("int64")


def result_names(table: BindingTable) -> list[str]:
    """Return the names of the variables that a function returns, with tuples taken apart."""

    def names(value: ir.Expr) -> list[str]:
        if isinstance(value, ir.Tuple):
            return [name for each in value.fields for name in names(each)]
        source = table.values.get(value.id) if isinstance(value, ir.Variable) else None
        return names(source) if isinstance(source, ir.Tuple) else [getattr(value, "name", "")]

    return names(table.values[RETURN])
