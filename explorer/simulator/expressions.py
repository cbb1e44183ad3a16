"""Compiles expressions into closures. A vector is compiled as its parts, each by itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from explorer.model import tir
from explorer.simulator import arithmetic, buffers, departures, lanes
from explorer.simulator.arithmetic import binary, numpy_type, split_dtype
from explorer.simulator.buffers import BufferView, Closure
from explorer.simulator.frames import Frame, Tainted
from explorer.simulator.lanes import index_of
from explorer.simulator.machine import WIDEST_ALIGNMENT, Machine, Reach
from explorer.simulator.reports import AccessSite
from explorer.simulator.results import Unsupported

# The text does not give a symbol's type. It takes that of what it is combined with.
SOME_INTEGER = "int"


class Code(NamedTuple):
    dtype: str
    parts: tuple[Closure, ...]


Rule = Callable[["Scope", Sequence[tir.PrimExpr]], Code]
RULES: dict[str, Rule] = {}


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


@dataclass
class Scope:
    """What is known while one function is compiled, in the order of its text.

    `tags` has the threads that a variable depends on, and `varying` the variables that a loop binds.
    """

    function: tir.PrimFunc
    line: int = 0
    types: dict[str, tuple[str, int]] = field(default_factory=dict)
    views: dict[str, BufferView] = field(default_factory=dict)
    tags: dict[str, frozenset[str]] = field(default_factory=dict)
    starts: dict[str, tir.PrimExpr] = field(default_factory=dict)
    varying: set[str] = field(default_factory=set)
    reducer: tir.PrimExpr | None = None
    in_launch: bool = False
    reduces_across_threads: bool = False
    depth: int = 0

    def site(self, buffer: str = "", verb: str = "reads") -> AccessSite:
        return AccessSite(self.function, self.line, buffer, verb)

    def define(self, name: str, dtype: str, width: int = 1, *inputs: tir.PrimExpr) -> None:
        self.types[name], self.tags[name] = (dtype, width), self.tags_of(*inputs)
        self.views.pop(name, None)
        (self.varying.add if self.depth else self.varying.discard)(name)

    def tags_of(self, *expressions: tir.PrimExpr) -> frozenset[str]:
        names = (each.name for each in tir.expressions_in(*expressions) if isinstance(each, tir.Var))
        return frozenset[str]().union(*(self.tags.get(name, ()) for name in names))

    def view(self, name: str) -> BufferView:
        if name not in self.views:
            raise Unsupported(f"the buffer `{name}`, which the function does not declare")
        return self.views[name]

    def scalar(self, expression: tir.PrimExpr) -> Closure:
        return self.compile(expression).parts[0]

    def pointer(self, expression: tir.PrimExpr) -> Closure:
        if isinstance(expression, tir.Var) and expression.name in self.views:
            return variable(self.views[expression.name].root)
        return self.scalar(expression)

    def compile(self, expression: tir.PrimExpr) -> Code:
        match expression:
            case tir.Op(name, (_, _) as args) if name in arithmetic.INTEGER or name in arithmetic.RELATIONS:
                return self._binary(name, *map(self.compile, args))
            case tir.Var(name) if name in self.views:
                return self.compile(tir.Load(name, (tir.Imm(0, "int32"),) * len(self.views[name].shape)))
            case tir.Var(name):
                dtype, width = self.types.get(name, (SOME_INTEGER, 1))
                return Code(dtype, tuple(map(variable, part_names(name, width))))
            case tir.Imm(value, dtype):
                return constant(value, dtype)
            case tir.Load(name, indices):
                view, site = self.view(name), self.site(name)
                return Code(
                    view.dtype, tuple(_loader(site, view, each) for each in self.reaches(site, indices))
                )
            case tir.Op(name, args):
                return RULES[name](self, args) if name in RULES else self.math(name, args)
        raise Unsupported(f"`{expression.text[:60]}`")

    def math(self, name: str, args: Sequence[tir.PrimExpr]) -> Code:
        known = name in arithmetic.MATH or name in arithmetic.PREDICATES or name in arithmetic.BIT_COUNTS
        codes = [self.compile(each) for each in args] if known else []
        found = arithmetic.math_function(name, concrete(codes[0].dtype)) if codes else None
        if found is None:
            raise Unsupported(f"`{name}`")
        return self.on_target(departures.of_operation(name, found[1]), *found, *codes)

    def reaches(self, site: AccessSite, indices: Sequence[tir.PrimExpr]) -> list[Closure]:
        """For each part of the value that the indices select."""
        view, codes = self.view(site.buffer), [self.compile(each) for each in indices]
        outer, last = [each.parts[0] for each in codes[:-1]], codes[-1].parts if codes else (None,)
        run = len(last) if indices and _is_run(indices[-1]) else 1
        return [
            _reacher(site, view, [*outer, each] if each else [], part, run, (at % run, part) == (0, 0))
            for at, each in enumerate(last)
            for part in range(view.width)
        ]

    def _binary(self, sign: str, left: Code, right: Code) -> Code:
        dtype = _common(left.dtype, right.dtype)
        function, (left, right) = binary(sign, dtype), (converted(each, dtype) for each in (left, right))
        result = "bool" if sign in arithmetic.RELATIONS else dtype
        return self.on_target(departures.of_operation(sign, dtype), function, result, left, right)

    def on_target(
        self, departure: departures.Departure | None, function: Callable[..., Any], dtype: str, *codes: Code
    ) -> Code:
        """Like `mapped`, for a function that a GPU may work out in its own way."""
        if departure is None or not self.in_launch:
            return mapped(function, dtype, *codes)
        site = self.site(departure.name, "computes")

        def apply(*parts: Closure) -> Closure:
            def evaluate(machine: Machine, frame: Frame) -> Any:
                operands = [each(machine, frame) for each in parts]
                return departure.follow(machine, frame, site, function(*operands), operands)

            return evaluate

        return Code(dtype, tuple(apply(*parts) for parts in aligned(*codes)))


def concrete(dtype: str) -> str:
    return "int64" if dtype == SOME_INTEGER else dtype


def _common(first: str, second: str) -> str:
    if SOME_INTEGER in (first, second) or first == second:
        return concrete(second if first == SOME_INTEGER else first)
    if "handle" in (first, second):
        return "handle"
    return max(first, second, key=lambda each: (arithmetic.is_float(each), numpy_type(each).itemsize))


def converted(code: Code, dtype: str) -> Code:
    """Where the text leaves a conversion out. An integer of one type is good for any other."""
    if code.dtype == dtype or not arithmetic.is_float(dtype):
        return code
    return mapped(arithmetic.cast(code.dtype, dtype), dtype, code)


def part_names(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}#{part}" for part in range(width)]


def constant(value: Any, dtype: str | None) -> Code:
    scalar, width = split_dtype(dtype or "handle")
    if dtype is not None:
        value = numpy_type(scalar).type(value) if arithmetic.is_float(scalar) else int(value)
    return Code(scalar, (lambda machine, frame: value,) * width)


def variable(name: str) -> Closure:
    def read(machine: Machine, frame: Frame) -> Any:
        value = frame[name]
        if type(value) is Tainted:
            frame.stain(value.taint)
            return value.value
        return value

    return read


def binder(name: str, value: Closure) -> Closure:
    def bind(machine: Machine, frame: Frame) -> None:
        outer = frame.take_taint()
        result = value(machine, frame)
        frame[name] = result if frame.taint is None else Tainted(result, frame.taint)
        frame.taint = outer

    return bind


def mapped(function: Callable[..., Any], dtype: str, *codes: Code) -> Code:
    """A scalar goes with every part of a vector."""

    def apply(*parts: Closure) -> Closure:
        if len(parts) == 2:
            left, right = parts
            return lambda machine, frame: function(left(machine, frame), right(machine, frame))
        return lambda machine, frame: function(*[each(machine, frame) for each in parts])

    return Code(dtype, tuple(apply(*parts) for parts in aligned(*codes)))


def aligned(*codes: Code) -> list[tuple[Closure, ...]]:
    width = max(len(each.parts) for each in codes)
    return [tuple(each.parts[at % len(each.parts)] for each in codes) for at in range(width)]


def _is_run(index: tir.PrimExpr) -> bool:
    match index:
        case tir.Op("slice", (_, _)) | tir.Op("Ramp", (_, tir.Imm(1), _)):
            return True
    return False


def _reacher(
    site: AccessSite, view: BufferView, indices: list[Closure], part: int, run: int, leads: bool
) -> Closure:
    """The first part of a vector `leads`: the request for all of them is looked at there."""
    width = numpy_type(view.dtype).itemsize * view.width * run
    alignment = min(width, WIDEST_ALIGNMENT) if width.bit_count() == 1 else 1

    def reach(machine: Machine, frame: Frame) -> Reach | None:
        outer, frame.taint = frame.taint, None
        at = [index_of(each(machine, frame)) for each in indices]
        if frame.taint is not None:
            machine.settle(frame, site, "is an index in")
        frame.taint = outer
        found = view.reach(machine, frame, site, at, part)
        if leads and found and machine.grid and (run * view.width > 1 or machine.conditions.patterns):
            # CUDA's code generator loads a run of elements one by one unless its index is aligned.
            whole = run == 1 or site.verb != "reads" or lanes.floor_modulo(at[-1], run) == 0
            checked = whole and machine.conditions.gpu == "cuda"
            machine.inspect_request(site, found, width, alignment if checked else 1)
        return found

    return reach


def _loader(site: AccessSite, view: BufferView, reach: Closure) -> Closure:
    dtype: np.dtype[Any] = numpy_type(view.dtype)
    return lambda machine, frame: buffers.load(machine, frame, site, reach(machine, frame), dtype)
