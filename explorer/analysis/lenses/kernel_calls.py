"""What a call of a kernel means, and whether it still fits the kernel."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from explorer.analysis.lenses.vocabulary import (
    Fact,
    Lens,
    LensContext,
    LensFinding,
    Mark,
    Offer,
    Reading,
    finding,
)
from explorer.analysis.relax.dims import (
    canonical,
    evaluate,
    substitute,
    substitute_dim,
    symbols_in,
    symbols_in_dim,
)
from explorer.analysis.relax.notation import (
    KERNEL_CALLS,
    Names,
    annotation_text,
    callee_of,
    dim_text,
    distinct_names,
    operator_name,
    value_text,
)
from explorer.analysis.relax.subtyping import equivalent
from explorer.analysis.relax.table import BindingTable
from explorer.model import ir, known_passes
from explorer.model.annotation import (
    Annotation,
    Dim,
    Formula,
    FunctionType,
    Id,
    Number,
    ScalarType,
    Symbol,
    TensorType,
    TupleType,
)
from explorer.model.trace import Entry


class Argument(NamedTuple):
    """`role` is in, out, in place or scalar."""

    text: str
    annotation: Annotation | None
    role: str


class KernelCall(NamedTuple):
    callee: str
    arguments: tuple[Argument, ...]
    tuple_variable: ir.Variable | None


def understand(value: ir.Expr, table: BindingTable) -> KernelCall | None:
    if not isinstance(value, ir.Call) or not isinstance(callee := callee_of(value), ir.Global | ir.Extern):
        return None
    wrapper, held, names = operator_name(value), None, table.names
    if wrapper is None:
        return (
            KernelCall(callee.name, tuple(_argument(each, names) for each in value.args), None)
            if isinstance(callee, ir.Global)
            else None
        )
    if wrapper not in KERNEL_CALLS or len(value.args) < 2:
        return None
    packed = value.args[1]
    if isinstance(packed, ir.Variable):
        held, packed = packed, table.values.get(packed.id, packed)
    if isinstance(packed, ir.Tuple):
        arguments = [_argument(each, names) for each in packed.fields]
    else:
        fields = getattr(getattr(held, "annotation", None), "fields", ())
        arguments = [Argument(f"{value_text(packed)}[{n}]", each, "in") for n, each in enumerate(fields)]
    last = packed.fields[-1] if isinstance(packed, ir.Tuple) and packed.fields else None
    if wrapper == "vm.call_tir_dyn" and last:  # The VM spreads a final shape out as scalars.
        count = len(last.dims) if isinstance(last, ir.Shape) else getattr(arguments[-1].annotation, "ndim", 0)
        arguments[-1:] = [
            Argument(f"{value_text(last, names)}[{n}]", None, "scalar") for n in range(count or 0)
        ]
    results = [
        each for out in value.annotations for each in (out.fields if isinstance(out, TupleType) else (out,))
    ]
    in_place = ir.literal_attribute(value, "inplace_indices") or [-1] * len(results)
    for index, result in zip(in_place, results if wrapper != "vm.call_tir_dyn" else (), strict=False):
        if 0 <= index < len(arguments):
            arguments[index] = Argument(arguments[index].text, arguments[index].annotation, "in place")
        else:
            arguments.append(Argument("allocated by the caller", result, "out"))
    for extra in value.args[2:]:  # TVM 0.25 passes scalars last, as a shape.
        arguments += [Argument(dim_text(dim, names), None, "scalar") for dim in getattr(extra, "dims", ())]
    return KernelCall(callee.name, tuple(arguments), held)


def _argument(value: ir.Expr, names: Names) -> Argument:
    annotation = getattr(value, "annotation", None)
    scalar = isinstance(value, ir.Scalar) or isinstance(annotation, ScalarType)
    return Argument(value_text(value, names), annotation, "scalar" if scalar else "in")


def misfit(call: KernelCall, kernel: ir.Kernel, names: Names | None = None) -> str | None:
    """Only what is certain: a symbol against a number may well be right at run time.

    `names` are those of the caller's symbols.
    """
    if len(call.arguments) != len(kernel.params):
        return f"it passes {len(call.arguments)} values to {len(kernel.params)} parameters"
    bound: dict[Id, Dim] = {}
    facing = []
    for argument, param in zip(call.arguments, kernel.params, strict=True):
        given, wanted = argument.annotation, param.annotation
        if not isinstance(given, TensorType) or not isinstance(wanted, TensorType):
            continue
        stored_alike = {given.dtype, wanted.dtype} == {"bool", "int8"}
        if (given.dtype not in (None, wanted.dtype) and not stored_alike) or given.ndim not in (
            None,
            wanted.ndim,
        ):
            return _complaint(argument, names, param, kernel)
        for ours, theirs in zip(given.dims or (), wanted.dims or (), strict=False):
            facing.append((ours, theirs, argument, param))
            if isinstance(theirs, Symbol):
                bound.setdefault(theirs.id, ours)
    for ours, theirs, argument, param in facing:
        if ours is not theirs and all(symbol.id in bound for symbol in symbols_in_dim(theirs)):
            gap = canonical(Formula("-", (ours, substitute_dim(theirs, bound))))
            if isinstance(gap, int) and gap:
                own = _own_names(implied(kernel))
                return _complaint(argument, names, param, kernel) + "".join(
                    f" with {dim_text(s, own)} = {dim_text(bound[s.id], names)}"
                    for s in symbols_in_dim(theirs)
                )
    return None


def _complaint(argument: Argument, names: Names | None, param: ir.Variable, kernel: ir.Kernel) -> str:
    what = "its output" if argument.role == "out" else f"`{argument.text}`"
    given = annotation_text(argument.annotation, names) if argument.annotation else "a scalar"
    wanted = annotation_text(param.annotation, _own_names(implied(kernel)))
    return f"{what} is {given}, and the buffer {param.name} is {wanted}"


def _own_names(signature: Annotation) -> Names:
    return distinct_names(symbols_in(signature))


def _signature_text(signature: Annotation) -> str:
    return annotation_text(signature, _own_names(signature))


def implied(kernel: ir.Kernel) -> FunctionType:
    own = kernel.annotation
    result, pure = (own.result, own.pure) if isinstance(own, FunctionType) else (TupleType(()), False)
    return FunctionType(tuple(param.annotation for param in kernel.params), result, pure)


def is_stale(annotation: Annotation, kernel: ir.Kernel) -> bool:
    if not isinstance(annotation, FunctionType) or annotation.params is None:
        return False
    if len(annotation.params) != len(kernel.params):
        return True
    buffers = [
        (a, p.annotation)
        for a, p in zip(annotation.params, kernel.params, strict=True)
        if isinstance(p.annotation, TensorType)
    ]
    said, true = (_numbered(TupleType(tuple(pair[side] for pair in buffers))) for side in (0, 1))
    return not equivalent(said, true)


def _numbered(annotation: Annotation) -> Annotation:
    """Symbols by order of appearance, since a signature's own symbols are its to name."""
    return substitute(annotation, {s.id: Symbol(Id(-n), "") for n, s in enumerate(symbols_in(annotation), 1)})


def _calls(context: LensContext, name: str) -> list[tuple[Id, KernelCall]]:
    table = context.tables[name]
    return [(key, call) for key, value in table.values.items() if (call := understand(value, table))]


def _stale(entry: Entry, kernel: ir.Kernel) -> Iterator[LensFinding]:
    for owner, annotation, fix in (
        ("own annotation", kernel.annotation, "Build the PrimFunc anew, so that TVM derives it again."),
        (
            "GlobalVar",
            entry.declared,
            "Register the function through BlockBuilder.update_func, or under a new name.",
        ),
    ):
        if is_stale(annotation, kernel):
            message = (
                f"The {owner} of {entry.name} is stale: it says "
                f"{_signature_text(annotation)}, but the buffers "
                f"imply {_signature_text(implied(kernel))}. {fix}"
            )
            yield LensFinding(entry.name, None, None, f"a PrimFunc's {owner} is stale", message)


def findings(context: LensContext) -> Iterator[LensFinding]:
    analyses, entries = context.analyses, context.analyses.entries(context.module)
    kernels = {name: analyses.kernel(entry) for name, entry in entries.items()}
    for entry in entries.values():
        if kernel := kernels[entry.name]:
            key = ("stale", entry.function, id(entry.declared))
            yield from analyses.once(key, partial(list, _stale(entry, kernel)))
    verdicts: dict[tuple[object, ...], str | None] = {}
    for name, table in context.tables.items():
        for variable, value in table.values.items():
            if type(value) is not ir.Call or not isinstance(
                callee := callee_of(value), ir.Global | ir.Extern
            ):
                continue
            packed = value.args[1] if operator_name(value) in KERNEL_CALLS and len(value.args) > 1 else None
            if isinstance(packed, ir.Variable):
                message = (
                    f"`{table.name(variable)}` takes its arguments from the tuple variable `{packed.name}`. "
                    f"{operator_name(value)} needs them as an inline tuple; apply "
                    "Normalize, or fix the pass that bound it."
                )
                yield finding(
                    table,
                    name,
                    variable,
                    "arguments are held in a tuple variable",
                    message,
                    Offer(known_passes.NORMALIZE, known_passes.NORMALIZE),
                )
            kernel = kernels.get(callee.name) if isinstance(callee, ir.Global) else None
            if kernel is None:
                continue
            # Every layer makes the same call, so one verdict on the annotations serves them all.
            args = packed.fields if isinstance(packed, ir.Tuple) else value.args
            shape = (
                callee.name,
                *(id(getattr(each, "annotation", each)) for each in args),
                *map(id, value.annotations),
            )
            if verdicts.get(shape, "unknown") is not None:
                call = understand(value, table)
                verdicts[shape] = reason = misfit(call, kernel, table.names) if call else None
                if reason:
                    message = (
                        f"The call `{table.name(variable)}` does not fit {callee.name}: {reason}. "
                        "Give this call a kernel of its own, or keep the kernel's shapes symbolic."
                    )
                    yield finding(table, name, variable, f"a call does not fit {callee.name}", message)


def read(context: LensContext, function: str) -> Reading:
    calls = _calls(context, function)
    entries = context.analyses.entries(context.module)
    calls = [
        (key, call) for key, call in calls if getattr(entries.get(call.callee), "kind", "tir") != "relax"
    ]
    reading = Reading(
        f"{len(calls)} kernel call{'s' * (len(calls) != 1)}."
        if calls
        else "No kernel is called yet. LegalizeOps makes them."
    )
    flow, described = context.flow(function), set()
    kernels = {
        name: context.analyses.kernel(entries.get(name)) for name in {call.callee for _, call in calls}
    }
    verdicts: dict[tuple[object, ...], tuple[str | None, Offer | None]] = {}
    for key, call in calls:
        entry, kernel = entries.get(call.callee), kernels[call.callee]
        names = [param.name for param in kernel.params] if kernel else []
        wires = list(
            zip(
                call.arguments,
                names + [f"argument {n}" for n in range(len(names), len(call.arguments))],
                strict=False,
            )
        )
        written = {flow.table.name(each) for each in flow.outputs.get(key, ())}
        read_too = {value_text(operand) for operand, _ in flow.inputs.get(key, ())}
        outputs = [
            name for argument, name in wires if argument.role == "out" or argument.text in written - read_too
        ]
        shared = [
            name
            for argument, name in wires
            if argument.role == "in place" or argument.text in written & read_too
        ]
        parts = [f"caller allocates {', '.join(outputs)}"] * bool(outputs) + [
            f"overwrites {', '.join(shared)}"
        ] * bool(shared)
        inputs = () if call.tuple_variable else tuple(name for _, name in wires if name not in outputs)
        reading.marks.append(Mark(key, "; ".join(parts) or "writes nothing", "plain", inputs))
        # Every layer makes the same call, so one verdict on the annotations serves them all.
        likeness = (call.callee, *(id(argument.annotation) for argument in call.arguments))
        if likeness not in verdicts:
            verdicts[likeness] = (
                (misfit(call, kernel, flow.table.names), _specialization(call, kernel))
                if kernel
                else (None, None)
            )
        reason, offer = verdicts[likeness]
        if reason:
            reading.marks.append(Mark(key, "does not fit its kernel", "bad"))
        if call.tuple_variable:
            reading.marks.append(Mark(key, f"arguments held in {call.tuple_variable.name}", "bad"))
        if (call.callee, offer, bool(reason)) not in described:
            described.add((call.callee, offer, bool(reason)))
            lines = [
                f"{name} ← {argument.text}"
                + f" ({argument.role})" * (argument.role in ("in place", "scalar"))
                for argument, name in wires
            ]
            if kernel and entry:
                lines += [
                    f"Buffers imply {_signature_text(implied(kernel))}",
                    f"Its annotation is {_signature_text(kernel.annotation)}",
                ]
                lines += [f"Its GlobalVar is stale: {_signature_text(entry.declared)}"] * is_stale(
                    entry.declared, kernel
                )
            reading.facts.append(Fact(f"{flow.holder(key).name} = {call.callee}", tuple(lines), key, offer))
    return reading


def _specialization(call: KernelCall, kernel: ir.Kernel) -> Offer | None:
    """To this call's own shapes, or to ones that the user types where those are symbolic."""
    shapes, settled = {}, True
    for argument, param in zip(call.arguments, kernel.params, strict=False):
        dims = getattr(argument.annotation, "dims", None)
        if dims is not None and any(
            not isinstance(dim, Number) for dim in getattr(param.annotation, "dims", ())
        ):
            sizes = [evaluate(dim, {symbol.id: 16 for symbol in symbols_in_dim(dim)}) for dim in dims]
            settled &= all(isinstance(dim, Number) for dim in dims)
            shapes[param.name] = sizes
    if not shapes:
        return None
    if settled:
        return Offer(
            "Specialize this PrimFunc to this call",
            f"{known_passes.SPECIALIZE_KERNEL}({call.callee!r}, {shapes!r})",
        )
    return Offer(
        "Specialize this PrimFunc to",
        f"{known_passes.SPECIALIZE_KERNEL}({call.callee!r}, {{}})",
        repr(shapes),
    )


LENS = Lens("kernel-calls", "Each argument's buffer, and whether the call fits the kernel", read, findings)
