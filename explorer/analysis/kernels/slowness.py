"""What keeps a kernel slow on a CPU, as far as its loops show it."""

import math
from collections.abc import Iterator

from explorer.model import tir

UNSCHEDULED, NOT_VECTORIZED, ONE_THREAD, STRIDED = (
    "unscheduled",
    "not vectorized",
    "one thread",
    "strided inner loop",
)
SYMBOLIC_EXTENT = 64

Nest = tuple[tir.Store, tuple[tir.Loop, ...], dict[str, tir.PrimExpr]]


def causes_of(kernel: tir.PrimFunc, threads: int) -> tuple[str, ...]:
    """Judge the statement that runs most often. `unscheduled` stands for having no vectors and no threads.

    LLVM may still vectorize a plain loop over neighbouring results, so only a sum or a strided loop is called
    `not vectorized`.
    """
    nests = list(_nests(kernel, (), {}))
    store, loops, axes = max(nests, key=lambda each: math.prod(map(_extent, each[1])), default=(None, (), {}))
    loops = tuple(each for each in loops if _extent(each) > 1)
    if store is None or not loops:
        return ()
    shapes = {each.name: each.shape for each in _buffers(kernel)}
    accesses: list[tir.Load | tir.Store] = [store]
    accesses += [each for each in tir.expressions_in(store.value) if isinstance(each, tir.Load)]
    is_strided = any(_is_strided(each, shapes.get(each.buffer, ()), loops[-1], axes) for each in accesses)
    is_plain = all(loop.kind == "serial" for _, around, _ in nests for loop in around)
    found = {UNSCHEDULED: is_plain and not kernel.attributes.get("tirx.is_scheduled")}
    if not found[UNSCHEDULED]:
        is_sum = not any(_moves(index, loops[-1], axes) for index in store.indices)
        found[NOT_VECTORIZED] = loops[-1].kind != "vectorized" and (is_sum or is_strided)
        found[ONE_THREAD] = threads > 1 and all(each.kind != "parallel" for each in loops)
    return tuple(name for name, holds in (found | {STRIDED: is_strided}).items() if holds)


def _nests(statement: tir.Stmt, loops: tuple[tir.Loop, ...], axes: dict[str, tir.PrimExpr]) -> Iterator[Nest]:
    """Yield each store with the loops around it, and what the blocks' axes stand for there."""
    loops, axes = (*loops, statement) if isinstance(statement, tir.Loop) else loops, dict(axes)
    for each in tir.children(statement):
        if isinstance(each, tir.Axis):
            axes[each.name] = tir.substitute(each.value, axes)
        elif isinstance(each, tir.Store):
            yield each, loops, axes
        elif not isinstance(each, tir.Init):
            yield from _nests(each, loops, axes)


def _buffers(kernel: tir.PrimFunc) -> Iterator[tir.Buffer]:
    yield from (each for each in kernel.params if isinstance(each, tir.Buffer))
    held = (each for each in tir.statements_in(kernel) if isinstance(each, tir.Allocate | tir.MatchBuffer))
    yield from (each.buffer for each in held)


def _extent(loop: tir.Loop) -> int:
    return (
        loop.stop.value
        if isinstance(loop.stop, tir.Imm) and isinstance(loop.stop.value, int)
        else SYMBOLIC_EXTENT
    )


def _moves(index: tir.PrimExpr, loop: tir.Loop, axes: dict[str, tir.PrimExpr]) -> bool:
    return tir.Var(loop.name) in tir.expressions_in(tir.substitute(index, axes))


def _is_strided(
    access: tir.Load | tir.Store,
    shape: tuple[tir.PrimExpr, ...],
    loop: tir.Loop,
    axes: dict[str, tir.PrimExpr],
) -> bool:
    """Return True if the loop walks across a buffer's rows, and not along one."""
    pairs = zip(access.indices, shape, strict=False)
    moving = [_moves(index, loop, axes) for index, size in pairs if getattr(size, "value", None) != 1]
    return any(moving) and not moving[-1]
