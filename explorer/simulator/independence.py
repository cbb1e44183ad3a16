"""Proves that no iteration of a loop touches what another one writes, so that they can run as lanes.

What a block or a loop says of itself is not used: a wrong schedule says the same as a right one.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from explorer.model import tir
from explorer.simulator.buffers import BufferView

# An index as a sum: the factor of each term, and under None the constant.
Terms = Counter[tir.PrimExpr | None]


class _Dependent(Exception):
    pass


@dataclass(frozen=True)
class _Use:
    view: BufferView
    indices: tuple[tir.PrimExpr, ...]


class LoopBody:
    """The accesses inside a loop to memory from outside it. `views` are the buffers known where it starts."""

    def __init__(self, loop: tir.Loop, views: Mapping[str, BufferView]) -> None:
        self.loop, self._views = loop, dict(views)
        self.written: set[str] = set()
        self._uses: dict[str, list[_Use]] = defaultdict(list)
        self._inner: dict[str, tir.Loop] = {}
        self._private: set[str] = set()
        try:
            self._visit(loop.body, {})
            self._is_plain = loop.step is None
        except _Dependent:
            self._is_plain = False

    def is_independent(self, value_of: Callable[[str], int | None]) -> bool:
        """`value_of` gives the variables that are the same whenever the loop is reached."""
        return self._is_plain and all(self._separates(self._uses[root], value_of) for root in self.written)

    def _visit(self, body: Iterable[tir.Stmt], values: dict[str, tir.PrimExpr]) -> None:
        for statement in body:
            operands = [tir.substitute(each, values) for each in tir.operands(statement)]
            for each in tir.expressions_in(*operands):
                if isinstance(each, tir.Load):
                    self._note(each.buffer, each.indices)
                elif isinstance(each, tir.Var) and each.name in self._views:
                    self._note(each.name, ())
                elif isinstance(each, tir.Op) and each.name in (
                    "address_of",
                    ".data",
                    "tvm_access_ptr",
                    "call",
                ):
                    raise _Dependent
            match statement:
                case tir.Store(name):
                    self._note(name, tuple(operands[:-1]), writes=True)
                case tir.Let(name, None) if name in self._views and operands:
                    self._note(name, (), writes=True)
                case tir.Let(name) | tir.Axis(name):
                    values |= {name: operands[0]} if operands and name not in self._private else {}
                case tir.Allocate(buffer):
                    self._private.add(buffer.name)
                    self._views.pop(buffer.name, None)
                case tir.Loop(name, step=None) if not statement.is_thread:
                    unique = values[name] = tir.Var(f"{name}@{statement.line}")
                    self._inner[unique.name] = tir.Loop(name, *operands)  # type: ignore[arg-type]
                case (
                    tir.Evaluate(tir.Imm())
                    | tir.SBlock()
                    | tir.Init()
                    | tir.IfElse()
                    | tir.While()
                    | tir.Attr()
                ):
                    pass
                case _:
                    raise _Dependent
            self._visit(tir.children(statement), dict(values))

    def _note(self, name: str, indices: tuple[tir.PrimExpr, ...], writes: bool = False) -> None:
        if view := self._views.get(name):
            self._uses[view.root].append(_Use(view, indices))
            self.written |= {view.root} if writes else set()
        elif name not in self._private:
            raise _Dependent

    def _separates(self, uses: list[_Use], value_of: Callable[[str], int | None]) -> bool:
        """Along some axis, each iteration has a range of indices to itself."""
        views, first = {use.view for use in uses}, uses[0].view
        flat = all(
            (len(v.shape), v.dtype, v.width, v.strides, v.offset) == (1, first.dtype, first.width, (), None)
            for v in views
        )
        rank = min(len(use.indices) for use in uses)
        return (len(views) == 1 or flat) and any(
            self._along({use.indices[axis] for use in uses}, value_of) for axis in range(rank)
        )

    def _along(self, indices: set[tir.PrimExpr], value_of: Callable[[str], int | None]) -> bool:
        try:
            sums = [self._terms(each, value_of) for each in indices]
            extent = self._extent(self.loop, value_of) if self._inner else None
        except _Dependent:
            return False
        own = tir.Var(self.loop.name)
        fixed = [{t: f for t, f in terms.items() if t and f and not self._is_inner(t)} for terms in sums]
        stride = abs(fixed[0].get(own, 0))
        if not stride or any(each != fixed[0] for each in fixed):
            return False
        # An inner loop either moves within one stride, or leaps over all that this loop covers.
        lows, highs, leaps = [], [], []
        for terms in sums:
            low = high = terms[None]
            for term, factor in terms.items():
                if not (factor and isinstance(term, tir.Var) and self._is_inner(term)):
                    continue
                if extent is not None and abs(factor) >= stride * extent:
                    leaps.append(factor)
                elif (count := self._extent(self._inner[term.name], value_of)) is None:
                    return False
                else:
                    low, high = low + min(factor * (count - 1), 0), high + max(factor * (count - 1), 0)
            lows.append(low)
            highs.append(high)
        reach = max(highs) - min(lows)
        return reach < stride and (not leaps or stride * ((extent or 0) - 1) + reach < math.gcd(*leaps))

    def _extent(self, loop: tir.Loop, value_of: Callable[[str], int | None]) -> int | None:
        """Of a loop that starts at 0."""
        try:
            start, stop = (self._terms(each, value_of) for each in (loop.start, loop.stop))
        except _Dependent:
            return None
        return stop[None] if not any(start.values()) and _is_constant(stop) else None

    def _is_inner(self, term: tir.PrimExpr) -> bool:
        return isinstance(term, tir.Var) and term.name in self._inner

    def _terms(self, index: tir.PrimExpr, value_of: Callable[[str], int | None]) -> Terms:
        match index:
            case tir.Imm(int(value)):
                return Counter({None: value})
            case tir.Var(name) if name not in self._private and name not in self._views:
                known = None if name == self.loop.name or name in self._inner else value_of(name)
                return Counter({index: 1} if known is None else {None: known})
            case tir.Op("Cast", (tir.Imm("int32" | "int64"), inner)):
                return self._terms(inner, value_of)
            case tir.Op("Ramp", (base, tir.Imm(int(step)), count)):
                return self._vector(base, step, count, value_of)
            case tir.Op("slice", (base, tir.Op("+", (_, count)))):
                return self._vector(base, 1, count, value_of)
            case tir.Op("+" | "-" | "*" as sign, (left, right)):
                first, second = self._terms(left, value_of), self._terms(right, value_of)
                if sign != "*":
                    (first.update if sign == "+" else first.subtract)(second)
                    return first
                for factor, other in ((first, second), (second, first)):
                    if _is_constant(factor):
                        return Counter({term: each * factor[None] for term, each in other.items()})
        if any(map(self._changes, tir.expressions_in(index))):
            raise _Dependent
        return Counter({index: 1})

    def _vector(
        self, base: tir.PrimExpr, step: int, count: tir.PrimExpr, value_of: Callable[[str], int | None]
    ) -> Terms:
        """Its parts are the iterations of one more inner loop."""
        name = f"@{count}"
        self._inner[name] = tir.Loop(name, tir.Imm(0), count)
        terms = self._terms(base, value_of)
        terms[tir.Var(name)] += step
        return terms

    def _changes(self, part: tir.PrimExpr) -> bool:
        if not isinstance(part, tir.Var | tir.Load):
            return False
        name = part.name if isinstance(part, tir.Var) else part.buffer
        if name in self._views:
            return self._views[name].root in self.written
        return name == self.loop.name or name in self._inner or name in self._private


def _is_constant(terms: Terms) -> bool:
    return not any(factor for term, factor in terms.items() if term is not None)
