"""Loops: launched as a grid, run as lanes where their iterations are independent, or else one by one."""

import functools
import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from explorer.analysis.kernels.effects import owners, uses
from explorer.model import tir
from explorer.simulator import lanes
from explorer.simulator.buffers import Closure
from explorer.simulator.expressions import SOME_INTEGER, Scope
from explorer.simulator.frames import Address, Frame, Selection
from explorer.simulator.grid import Grid
from explorer.simulator.independence import LoopBody
from explorer.simulator.lanes import Memo, index_of
from explorer.simulator.launch_limits import launch_test
from explorer.simulator.machine import LANES_PER_STEP, Machine
from explorer.simulator.memory import Allocation
from explorer.simulator.results import Unsupported

# Enough for NumPy's work to outweigh Python's, and few enough to stay in the processor's cache.
MOST_THREADS_AT_ONCE, MOST_ITERATIONS_AT_ONCE = 8192, 32768
FEWEST_AS_LANES, FEWEST_AT_ONCE = 3, 256

CompileBody = Callable[[Scope, Sequence[tir.Stmt]], Closure]


def compile_loop(scope: Scope, loop: tir.Loop, compile_body: CompileBody) -> Closure:
    if loop.is_thread and not scope.in_launch:
        return _launch(scope, loop, compile_body)
    if loop.is_thread:
        return _bound(scope, loop, compile_body)
    nest = [loop]
    while not scope.in_launch and (inner := _only_loop(nest)):
        nest.append(inner)
    bodies = [] if scope.in_launch else [LoopBody(each, scope.views) for each in nest]
    ranges = [_range(scope, each) for each in nest]
    varying, scope.depth = frozenset(scope.varying), scope.depth + 1
    for each in nest:
        _define(scope, each)
    footprint = _Footprint(loop, scope)
    body = compile_body(scope, nest[-1].body)
    scope.depth -= 1
    return _Nest(nest, ranges, bodies, varying, body, footprint).run


class _Footprint:
    """What a loop may write. Few loops are asked, so it is worked out on demand."""

    def __init__(self, loop: tir.Loop, scope: Scope) -> None:
        self._loop, self._views = loop, dict(scope.views)

    @functools.cached_property
    def _roots(self) -> set[str]:
        owner, used = (
            owners(self._loop),
            (use for each in tir.statements_in(self._loop) for use in uses(each)),
        )
        written = {owner.get(name, name) for verb, name in used if verb != "reads"}
        return {self._views[name].root if name in self._views else name for name in written}

    def written(self, frame: Frame) -> list[Allocation]:
        return _allocations(frame, self._roots)


def _accesses(body: Iterable[tir.Stmt]) -> int:
    """About how many loads and stores one lane makes. An extent that is not a number counts as 1."""
    total = 0
    for each in body:
        is_serial = isinstance(each, tir.Loop) and not each.is_thread
        extent = getattr(getattr(each, "stop", None), "value", 1) if is_serial else 1
        total += len([*uses(each)]) + extent * _accesses(tir.children(each))
    return total


def _lanes_at_once(machine: Machine, accesses: int, most: int) -> int:
    """Few enough that one group of them stays near the allowance."""
    affordable = machine.conditions.allowance / max(accesses, 1) * LANES_PER_STEP
    return int(min(max(affordable, FEWEST_AT_ONCE), most))


def _only_loop(nest: list[tir.Loop]) -> tir.Loop | None:
    """The loop that is all of the innermost one's body, if its range is the same in every iteration."""
    match nest[-1].body:
        case (tir.Loop(start=tir.Imm(), step=None) as inner,) if not inner.is_thread:
            outer = {tir.Var(each.name) for each in nest}
            parts = tir.expressions_in(inner.stop)
            return None if any(isinstance(each, tir.Load) or each in outer for each in parts) else inner
    return None


def _define(scope: Scope, loop: tir.Loop) -> None:
    scope.define(loop.name, SOME_INTEGER)
    scope.starts[loop.name] = loop.start


def _range(scope: Scope, loop: tir.Loop) -> Closure:
    """It gives the first value, the number of iterations and the step."""
    scope.line = loop.line
    parts, site = (
        [scope.scalar(each) for each in (loop.start, loop.stop, loop.step or tir.Imm(1, "int32"))],
        scope.site(),
    )

    def evaluate(machine: Machine, frame: Frame) -> tuple[lanes.Index, ...]:
        start, stop, step = (index_of(each(machine, frame)) for each in parts)
        machine.settle(frame, site, "bounds the loop")
        count = lanes.subtract(stop, start)
        return (
            start,
            count if step == 1 else lanes.floor_divide(lanes.add(count, lanes.add(step, -1)), step),
            step,
        )

    return evaluate


class _Nest:
    """Perfectly nested loops. `bodies` is empty inside a launch, where the lanes are its threads."""

    def __init__(
        self,
        nest: list[tir.Loop],
        ranges: list[Closure],
        bodies: list[LoopBody],
        varying: frozenset[str],
        body: Closure,
        footprint: _Footprint,
    ) -> None:
        self._names, self._ranges, self._bodies = [each.name for each in nest], ranges, bodies
        self._varying, self._body, self._footprint = varying, body, footprint
        self._accesses = functools.cache(lambda level: _accesses(nest[level].body))

    def run(self, machine: Machine, frame: Frame, level: int = 0) -> None:
        if level == len(self._names):
            self._body(machine, frame)
            return
        start, count, step = self._ranges[level](machine, frame)
        if self._bodies and (run := self._independent(machine, frame, level)):
            self._as_lanes(machine, frame, level, run)
            return
        for iteration in machine.iterations(lanes.bounds(count)[1], lambda: self._footprint.written(frame)):
            active = frame if type(count) is int else frame.split(lanes.compare(np.less, iteration, count))[0]
            assert active is not None
            active[self._names[level]] = lanes.add(start, lanes.multiply(step, iteration))
            self.run(machine, active, level + 1)

    def _independent(self, machine: Machine, frame: Frame, first: int) -> list[tuple[lanes.Index, int]]:
        """The start and count of each loop from `first` on that can run as lanes."""

        def value_of(name: str) -> int | None:
            value = frame[name] if name not in self._varying and frame.knows(name) else None
            return value if type(value) is int and name not in self._names else None

        found = []
        for body, evaluate in zip(self._bodies[first:], self._ranges[first:], strict=True):
            if body not in machine.known:
                machine.known[body] = not machine.aliased and body.is_independent(value_of)
            start, count, _ = evaluate(machine, frame)
            if type(count) is not int or count < 1 or not (machine.known[body] or count == 1):
                break
            found.append((start, count))
        total = math.prod(count for _, count in found)
        return found if total >= FEWEST_AS_LANES and frame.size * 2 <= MOST_ITERATIONS_AT_ONCE else []

    def _as_lanes(
        self, machine: Machine, frame: Frame, first: int, run: list[tuple[lanes.Index, int]]
    ) -> None:
        counts = [count for _, count in run]
        written = _allocations(
            frame, self._bodies[first].written or self._bodies[first + len(run) - 1].written
        )
        most = _lanes_at_once(machine, self._accesses(first + len(run) - 1), MOST_ITERATIONS_AT_ONCE)
        for part in machine.parts(math.prod(counts), max(most // frame.size, 2), written):
            inner = frame.repeated(part.size, Memo())
            assert inner.selection is not None
            for name, (start, _), values in zip(
                self._names[first:], run, np.unravel_index(part, counts), strict=False
            ):
                inner[name] = lanes.add(
                    inner.selection.of(start), index_of(np.tile(values, frame.size), inner.memo)
                )
            self.run(machine, inner, first + len(run))


def _allocations(frame: Frame, roots: Iterable[str]) -> list[Allocation]:
    return [found.allocation for root in roots if frame.knows(root) and type(found := frame[root]) is Address]


def _tag(loop: tir.Loop) -> str:
    """Loops with one tag are the same thread, but for the virtual threads that have no axis."""
    return loop.kind if "." in loop.kind else f"{loop.kind}:{loop.name}"


def _launch(scope: Scope, loop: tir.Loop, compile_body: CompileBody) -> Closure:
    values: dict[str, tir.PrimExpr] = {}
    extents: list[tuple[str, Closure]] = []
    footprint, accesses = _Footprint(loop, scope), _accesses([loop])
    for each in tir.statements_in(loop):
        if isinstance(each, tir.Let) and each.value:
            values[each.name] = tir.substitute(each.value, values)
        elif isinstance(each, tir.Loop) and each.is_thread:
            extents.append(
                (_tag(each), scope.scalar(tir.substitute(tir.Op("-", (each.stop, each.start)), values)))
            )
    can_run = launch_test(scope.site())
    scope.in_launch = True
    body = _bound(scope, loop, compile_body)
    scope.in_launch = False

    def launch(machine: Machine, frame: Frame) -> None:
        sizes = dict(machine.launch_extents)
        for tag, extent in extents:
            if tag not in machine.launch_extents:
                if type(size := index_of(extent(machine, frame))) is not int:
                    raise Unsupported(f"an extent of {tag} that differs between lanes")
                sizes[tag] = max(sizes.get(tag, 0), size)
        if not can_run(machine, sizes):
            return
        grid = machine.grid = Grid(sizes)
        machine.written = {each for each in footprint.written(frame) if each.scope == "global"}
        most = _lanes_at_once(machine, accesses, MOST_THREADS_AT_ONCE)
        for blocks in machine.parts(grid.blocks, max(most // grid.per_block, 1), machine.written):
            body(machine, grid.frame(frame, blocks))
        machine.grid, machine.written, machine.detectors = None, set(), {}

    return launch


def _bound(scope: Scope, loop: tir.Loop, compile_body: CompileBody) -> Closure:
    tag, limits = _tag(loop), _range(scope, loop)
    scope.depth += 1
    _define(scope, loop)
    scope.tags[loop.name] = frozenset([tag])
    body = compile_body(scope, loop.body)
    scope.depth -= 1

    def bind(machine: Machine, frame: Frame) -> None:
        active: Frame | None = frame
        start = 0
        if tag not in machine.launch_extents:
            start, count, _ = limits(machine, frame)
            active = frame.split(lanes.compare(np.less, frame[tag], count))[0] if count != 0 else frame
        if active is not None:
            active[loop.name] = lanes.add(start, active[tag])
            body(machine, active)

    return bind


def compile_while(scope: Scope, loop: tir.While, compile_body: CompileBody) -> Closure:
    condition, site = scope.scalar(loop.condition), scope.site()
    scope.depth += 1
    body = compile_body(scope, loop.body)
    scope.depth -= 1

    def run(machine: Machine, frame: Frame) -> None:
        active = frame
        while True:
            holds = condition(machine, active)
            machine.settle(active, site, "decides the loop")
            if (remaining := active.split(holds)[0]) is None:
                return
            if remaining is not active and active is not frame and active.selection and remaining.selection:
                remaining = frame.select(Selection(active.selection.lanes[remaining.selection.lanes]))
            machine.spend(remaining.size)
            body(machine, active := remaining)

    return run
