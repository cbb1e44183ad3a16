"""Compiles statements into closures."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from explorer.model import tir
from explorer.simulator import buffers, declarations, lanes, loops
from explorer.simulator.arithmetic import split_dtype
from explorer.simulator.buffers import Closure
from explorer.simulator.expressions import SOME_INTEGER, Scope, binder, converted, part_names
from explorer.simulator.frames import Frame, Selection
from explorer.simulator.grid import LANE, THREAD, THREAD_TAGS
from explorer.simulator.lanes import index_of, spread
from explorer.simulator.machine import Machine, Reach
from explorer.simulator.results import KernelFailure, Unsupported
from explorer.simulator.threads import grid_of

# In a reduction across threads: how far the lanes that share a result are from this one.
PEERS = "%peers"


class Returned(Exception):
    def __init__(self, value: Any) -> None:
        self.value = value


def compile_body(scope: Scope, body: Sequence[tir.Stmt]) -> Closure:
    return _sequence([compiled for each in body if (compiled := _guarded(scope, each))])


def _sequence(steps: Sequence[Closure]) -> Closure:
    def run(machine: Machine, frame: Frame) -> None:
        for step in steps:
            step(machine, frame)

    return steps[0] if len(steps) == 1 else run


def _guarded(scope: Scope, statement: tir.Stmt) -> Closure | None:
    """What the simulator does not know is an error only if it is reached."""
    scope.line, state = statement.line, (scope.in_launch, scope.depth)
    try:
        return _statement(scope, statement)
    except Unsupported as error:
        scope.in_launch, scope.depth = state
        message = f"{error}, at line {statement.line + 1} of {scope.function.name}"

        def refuse(machine: Machine, frame: Frame) -> None:
            raise Unsupported(message)

        return refuse


def _statement(scope: Scope, statement: tir.Stmt) -> Closure | None:
    match statement:
        case tir.Store(name, indices, value):
            return _store(scope, name, indices, value)
        case tir.Let(name, None, value) if value and name in scope.views:
            return _store(scope, name, (tir.Imm(0, "int32"),), value)
        case tir.Let(name, dtype, value):
            return _let(scope, name, dtype, value)
        case tir.Axis(name, value=value):
            return _let(scope, name, None, value)
        case tir.Loop():
            return loops.compile_loop(scope, statement, compile_body)
        case tir.While():
            return loops.compile_while(scope, statement, compile_body)
        case tir.IfElse(condition, otherwise):
            test = _test(scope, condition)
            return _branch(test, compile_body(scope, statement.body), compile_body(scope, otherwise))
        case tir.SBlock():
            return _block(scope, statement)
        case tir.Attr(node, key):
            scope.reducer = node if key == "reduce_scope" else scope.reducer
            return compile_body(scope, statement.body)
        case tir.Evaluate(value):
            return _sequence([binder("%ignored", part) for part in scope.compile(value).parts])
        case tir.Allocate(buffer):
            return declarations.allocate(scope, buffer)
        case tir.Declare(buffer):
            return declarations.declare(scope, buffer)
        case tir.Reshape():
            declarations.reshape(scope, statement)
            return None
        case tir.MatchBuffer(buffer, tir.Var(parameter)):
            return declarations.match_tensor(scope, buffer, parameter)
        case tir.MatchBuffer(buffer, tir.Load() as region):
            return declarations.match_region(scope, buffer, region)
        case tir.Assert(condition):
            site = scope.site()
            return _branch(_test(scope, condition), _sequence([]), lambda *_: _fail(site.statement))
        case tir.Return(value) if not scope.in_launch:
            result = scope.scalar(value)
            return lambda machine, frame: _leave(result(machine, frame))
    raise Unsupported(f"`{scope.function.lines[statement.line].strip()[:60]}`")


def _fail(assertion: str) -> None:
    raise KernelFailure(f"the assertion {assertion} fails")


def _leave(value: Any) -> None:
    raise Returned(value)


def _let(scope: Scope, name: str, dtype: str | None, value: tir.PrimExpr | None) -> Closure | None:
    if value is None:
        scope.define(name, *split_dtype(dtype or SOME_INTEGER))
        return None
    code = scope.compile(value)
    scope.define(name, split_dtype(dtype)[0] if dtype else code.dtype, len(code.parts), value)
    return _sequence(list(map(binder, part_names(name, len(code.parts)), code.parts)))


def _store(scope: Scope, name: str, indices: Sequence[tir.PrimExpr], value: tir.PrimExpr) -> Closure:
    site = scope.site(name, "writes")
    parts, reaches = (
        converted(scope.compile(value), scope.view(name).dtype).parts,
        scope.reaches(site, indices),
    )
    if len(parts) != len(reaches):
        raise Unsupported(f"a store of {len(parts)} values into {len(reaches)} elements")
    shares = scope.reduces_across_threads

    def run(machine: Machine, frame: Frame) -> None:
        values = [(part(machine, frame), frame.take_taint()) for part in parts]
        for reach, (result, taint) in zip(reaches, values, strict=True):
            found = reach(machine, frame)
            buffers.store(machine, frame, site, found, result, taint)
            if shares and found and found.frame is frame and found.allocation.owner == LANE:
                copies = _peers_of(frame)
                picked = copies.selection
                assert picked is not None
                again = Reach(copies, found.allocation, picked.of(found.element), found.dtype)
                machine.store(site, again, picked.of(result), picked.of(taint))

    return run


def _peers_of(frame: Frame) -> Frame:
    distances = np.array(frame[PEERS])
    copies = frame.repeated(distances.size)
    copies[LANE] = index_of((spread(frame[LANE], frame.size)[:, None] + distances).ravel())
    return copies


def _test(scope: Scope, condition: tir.PrimExpr) -> Closure:
    holds, site = scope.scalar(condition), scope.site()

    def test(machine: Machine, frame: Frame) -> tuple[Frame | None, Frame | None]:
        value = holds(machine, frame)
        if frame.taint is not None:
            machine.settle(frame, site, "decides")
        return frame.split(value)

    return test


def _branch(test: Closure, then: Closure, otherwise: Closure) -> Closure:
    def run(machine: Machine, frame: Frame) -> None:
        taken, other = test(machine, frame)
        if taken is not None:
            then(machine, taken)
        if other is not None:
            otherwise(machine, other)

    return run


def _block(scope: Scope, block: tir.SBlock) -> Closure:
    test = _test(scope, block.predicate) if block.predicate else None
    reducing = [each for each in block.body if isinstance(each, tir.Axis) and each.reduces]
    has_init = any(isinstance(each, tir.Init) for each in block.body)
    tags = scope.tags_of(*(axis.value for axis in reducing if has_init)) & set(THREAD_TAGS)
    first: tir.PrimExpr = tir.Imm(True, "bool")
    for axis in reducing:
        start = axis.start or scope.starts.get(getattr(axis.value, "name", ""), tir.Imm(0, "int32"))
        first = tir.Op("and", (first, tir.Op("==", (tir.Var(axis.name), start))))
    outer = scope.reduces_across_threads
    scope.reduces_across_threads = outer or bool(tags)
    body = compile_body(
        scope,
        [tir.IfElse(first, body=s.body, line=s.line) if isinstance(s, tir.Init) else s for s in block.body],
    )
    scope.reduces_across_threads = outer
    body = _in_turn(tags, body) if tags else body
    return _branch(test, body, _sequence([])) if test else body


def _in_turn(tags: frozenset[str], body: Closure) -> Closure:
    """A reduction across threads, before it is lowered: they take turns, and all get the result."""

    def run(machine: Machine, frame: Frame) -> None:
        grid = grid_of(machine, "a reduction across threads")
        distance, distances = grid.peers(frame, tags)
        for each in np.unique(distance).tolist():
            turn = frame.select(Selection(np.flatnonzero(distance == each)))
            turn[THREAD] = lanes.add(turn[THREAD], -each)
            turn[PEERS] = tuple((distances - each) * grid.virtual)
            body(machine, turn)

    return run
