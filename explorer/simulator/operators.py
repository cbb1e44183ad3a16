"""The expressions that every target has: casts, choices, vectors, pointers and calls of math libraries."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.model import tir
from explorer.simulator import arithmetic, buffers, departures, lanes
from explorer.simulator.arithmetic import numpy_type, split_dtype
from explorer.simulator.buffers import BufferView, Closure
from explorer.simulator.expressions import (
    RULES,
    SOME_INTEGER,
    Code,
    Scope,
    aligned,
    binder,
    concrete,
    constant,
    converted,
    mapped,
    part_names,
    rule,
)
from explorer.simulator.frames import Address, Frame
from explorer.simulator.machine import Machine
from explorer.simulator.results import Unsupported

Args = Sequence[tir.PrimExpr]


def literal(expression: tir.PrimExpr) -> Any:
    match expression:
        case tir.Imm(value) | tir.Op("type_annotation", (tir.Imm(value),)):
            return value
    raise Unsupported("an argument that has to be a constant and is not")


@rule("Cast")
def _cast(scope: Scope, args: Args) -> Code:
    code, (target, _) = scope.compile(args[1]), split_dtype(literal(args[0]))
    source = concrete(code.dtype)
    return scope.on_target(departures.of_cast(source, target), arithmetic.cast(source, target), target, code)


@rule("reinterpret")
def _reinterpret(scope: Scope, args: Args) -> Code:
    code, (target, width) = scope.compile(args[1]), split_dtype(literal(args[0]) or "handle")
    source = concrete(code.dtype)
    if "handle" in (source, target):
        return Code(target, code.parts)
    if width == len(code.parts):
        return mapped(lambda value: arithmetic.reinterpret(value, source, target), target, code)

    def part(at: int) -> Closure:
        def evaluate(machine: Machine, frame: Frame) -> Any:
            values = (arithmetic.typed(each(machine, frame), numpy_type(source)) for each in code.parts)
            together = np.stack([lanes.spread(each, frame.size) for each in values], 1)
            return together.view(numpy_type(target))[:, at].copy()

        return evaluate

    return Code(target, tuple(map(part, range(width))))


@rule("if_then_else", "Select")
def _choose(scope: Scope, args: Args) -> Code:
    """Each side is evaluated only in the lanes that take it."""
    condition, yes, no = map(scope.compile, args)
    dtype = no.dtype if yes.dtype == SOME_INTEGER else yes.dtype

    def part(holds: Closure, first: Closure, second: Closure) -> Closure:
        def evaluate(machine: Machine, frame: Frame) -> Any:
            taken, other = frame.split(holds(machine, frame))
            if taken is None or other is None:
                return (second if taken is None else first)(machine, frame)
            sides = (taken, first(machine, taken)), (other, second(machine, other))
            return buffers.merged(frame, numpy_type(concrete(dtype)), *sides)

        return evaluate

    return Code(dtype, tuple(part(*parts) for parts in aligned(condition, yes, converted(no, dtype))))


def _logical(sign: str, bitwise: str) -> None:
    @rule(sign)
    def combine(scope: Scope, args: Args) -> Code:
        left, right = args
        guards = (isinstance(e, tir.Load) or _divides(e) for e in tir.expressions_in(right))
        if not any(guards):
            return mapped(arithmetic.binary(bitwise, "uint8"), "bool", *map(scope.compile, args))
        settled = tir.Imm(sign == "or", "bool")
        return _choose(scope, (left, right, settled) if sign == "and" else (left, settled, right))


def _divides(expression: tir.PrimExpr) -> bool:
    if not isinstance(expression, tir.Op):
        return False
    by_variable = expression.name in arithmetic.DIVISIONS and not isinstance(expression.args[1], tir.Imm)
    return by_variable or expression.name == "tvm_struct_get"


_logical("and", "&")
_logical("or", "|")


@rule("not")
def _not(scope: Scope, args: Args) -> Code:
    return mapped(arithmetic.binary("==", "uint8"), "bool", scope.compile(args[0]), constant(0, "uint8"))


@rule("~")
def _invert(scope: Scope, args: Args) -> Code:
    code = scope.compile(args[0])
    dtype = concrete(code.dtype)
    ones = constant(1 if dtype == "bool" else arithmetic.cast("int", dtype)(-1), dtype)
    return mapped(arithmetic.binary("^", dtype), dtype, code, ones)


@rule("neg")
def _negate(scope: Scope, args: Args) -> Code:
    return scope.compile(tir.Op("*", (args[0], tir.Imm(-1, "int32"))))


@rule("likely", "tvm_thread_invariant", "ignore_loop_partition")
def _hint(scope: Scope, args: Args) -> Code:
    return scope.compile(args[0])


@rule("assume", "prefetch")
def _nothing(scope: Scope, args: Args) -> Code:
    return constant(0, "int32")


@rule("Let")
def _let(scope: Scope, args: Args) -> Code:
    name = args[0]
    assert isinstance(name, tir.Var)
    value = scope.compile(args[1])
    scope.define(name.name, value.dtype, len(value.parts), args[1])
    binders = list(map(binder, part_names(name.name, len(value.parts)), value.parts))

    def part(body: Closure) -> Closure:
        def evaluate(machine: Machine, frame: Frame) -> Any:
            for bind in binders:
                bind(machine, frame)
            return body(machine, frame)

        return evaluate

    code = scope.compile(args[2])
    return Code(code.dtype, tuple(map(part, code.parts)))


@rule("Broadcast")
def _broadcast(scope: Scope, args: Args) -> Code:
    code = scope.compile(args[0])
    return Code(code.dtype, code.parts * literal(args[1]))


@rule("Ramp")
def _ramp(scope: Scope, args: Args) -> Code:
    base, stride = map(scope.compile, args[:2])
    dtype = concrete(stride.dtype if base.dtype == SOME_INTEGER else base.dtype)
    add, multiply = (arithmetic.binary(sign, dtype) for sign in "+*")
    steps = (
        constant(args[1].value * at, dtype)
        if isinstance(args[1], tir.Imm) and isinstance(args[1].value, int)
        else mapped(multiply, dtype, stride, constant(at, dtype))
        for at in range(1, literal(args[2]))
    )
    return Code(dtype, (*base.parts, *(mapped(add, dtype, base, step).parts[0] for step in steps)))


@rule("slice")
def _slice(scope: Scope, args: Args) -> Code:
    """The printer writes a store's ramp as `base:base + count`, and folds the sum if it can."""
    start, stop, step = (*args, tir.Imm(1, "int32"))[:3]
    match start, stop:
        case tir.Imm(int(first)), tir.Imm(int(last)):
            span = last - first
        case _, tir.Op("+", (base, tir.Imm(int(span)))) if base == start:
            pass
        case tir.Imm(0), _:
            span = literal(stop)
        case _:
            raise Unsupported("a vector whose length is not a constant")
    return _ramp(scope, (start, step, tir.Imm(span // literal(step))))


@rule("Shuffle")
def _shuffle(scope: Scope, args: Args) -> Code:
    vectors, picks = (each.args if isinstance(each, tir.Op) else () for each in args)
    codes = [scope.compile(each) for each in vectors]
    parts = [part for code in codes for part in code.parts]
    return Code(codes[0].dtype, tuple(parts[literal(each)] for each in picks))


@rule("dp4a")
def _dot_of_four(scope: Scope, args: Args) -> Code:
    first, second = (scope.compile(tir.Op("Cast", (tir.Imm("int32"), each))) for each in args[:2])
    total = scope.compile(args[2]) if len(args) > 2 else constant(0, "int32")
    for product in mapped(arithmetic.binary("*", "int32"), "int32", first, second).parts:
        total = mapped(arithmetic.binary("+", "int32"), "int32", total, Code("int32", (product,)))
    return total


@rule("call_pure_extern", "call_extern", "call_llvm_pure_intrin", "call_llvm_intrin")
def _extern(scope: Scope, args: Args) -> Code:
    name, target = str(literal(args[1])), scope.function.attributes.get("target")
    if name.removeprefix("__") in RULES or f"cuda.{name}" in RULES:
        return RULES.get(f"cuda.{name}", RULES.get(name.removeprefix("__"), _extern))(scope, args[2:])
    library = arithmetic.library_name(name, target.get("kind") if isinstance(target, dict) else None)
    if library == name and name not in arithmetic.MATH and name not in arithmetic.PREDICATES:
        return RULES["call"](scope, args[1:])
    return scope.math(library, args[2:])


def _buffer(scope: Scope, expression: tir.PrimExpr) -> BufferView:
    return scope.view(expression.name if isinstance(expression, tir.Var) else "")


@rule(".data")
def _data(scope: Scope, args: Args) -> Code:
    return Code("handle", (scope.pointer(args[0]),))


@rule(".elem_offset")
def _element_offset(scope: Scope, args: Args) -> Code:
    return Code(SOME_INTEGER, (_buffer(scope, args[0]).offset or constant(0, "int64").parts[0],))


@rule(".strides")
def _stride(scope: Scope, args: Args) -> Code:
    view, axis = _buffer(scope, args[0]), literal(args[1])
    return Code(SOME_INTEGER, (lambda machine, frame: view.strides_in(machine, frame)[axis],))


@rule(".shape")
def _extent(scope: Scope, args: Args) -> Code:
    return Code(SOME_INTEGER, (_buffer(scope, args[0]).shape[literal(args[1])],))


def _moved(pointer: Closure, elements: Closure, dtype: str, width: int) -> Code:
    size = numpy_type(dtype).itemsize * width

    def evaluate(machine: Machine, frame: Frame) -> Address:
        address, distance = pointer(machine, frame), lanes.index_of(elements(machine, frame))
        return Address(address.allocation, lanes.add(address.offset, lanes.multiply(distance, size)))

    return Code("handle", (evaluate,))


@rule("address_of")
def _address_of(scope: Scope, args: Args) -> Code:
    element = args[0] if isinstance(args[0], tir.Load) else tir.Load(_buffer(scope, args[0]).name, ())
    view, indices = scope.view(element.buffer), [scope.scalar(each) for each in element.indices]

    def flat(machine: Machine, frame: Frame) -> lanes.Index:
        return view.flatten(machine, frame, [lanes.index_of(each(machine, frame)) for each in indices])

    return _moved(scope.pointer(tir.Var(view.name)), flat, view.dtype, view.width)


@rule("tvm_access_ptr")
def _access_pointer(scope: Scope, args: Args) -> Code:
    return _moved(scope.pointer(args[1]), scope.scalar(args[2]), *split_dtype(literal(args[0])))


@rule("handle_add_byte_offset")
def _byte_offset(scope: Scope, args: Args) -> Code:
    return _moved(scope.pointer(args[0]), scope.scalar(args[1]), "uint8", 1)
