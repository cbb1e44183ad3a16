"""What threads do together: barriers, shuffles, all-reduce and atomics."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from explorer.analysis.kernels.effects import pointee
from explorer.model import tir
from explorer.model.architectures import MOST_THREADS, WARP
from explorer.simulator import buffers
from explorer.simulator.arithmetic import numpy_type, typed
from explorer.simulator.expressions import Code, Scope, concrete, constant, rule
from explorer.simulator.frames import Frame
from explorer.simulator.grid import LANE, LOCAL_BLOCK, THREAD, Grid
from explorer.simulator.lanes import Array, Memo, spread
from explorer.simulator.machine import Machine
from explorer.simulator.operators import Args, literal
from explorer.simulator.reports import AccessSite
from explorer.simulator.results import Unsupported

# Each gives the thread of a warp whose value thread `own` gets. `first` starts its segment of `width`.
SHUFFLES: dict[str, Callable[[Array, Array, Array, Array], Array]] = {
    "": lambda own, given, first, width: first + given % width,
    "_up": lambda own, given, first, width: np.where(own - given >= first, own - given, own),
    "_down": lambda own, given, first, width: np.where(own + given < first + width, own + given, own),
    "_xor": lambda own, given, first, width: np.where(own ^ given < first + width, own ^ given, own),
}
ATOMICS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": np.add, "Sub": np.subtract, "Min": np.minimum, "Max": np.maximum, "And": np.bitwise_and,
    "Or": np.bitwise_or, "Xor": np.bitwise_xor, "Exch": lambda old, new: new,
}  # fmt: skip


def grid_of(machine: Machine, what: str) -> Grid:
    if machine.grid is None:
        raise Unsupported(f"{what} outside a launch")
    return machine.grid


def _barrier(site: AccessSite, whole_block: bool) -> Code:
    def wait(machine: Machine, frame: Frame) -> None:
        if (grid := machine.grid) is None:
            return
        threads = spread(frame[THREAD], frame.size)
        if whole_block and frame.size == grid.copies[LANE]:
            threads = threads[:: grid.per_block]
            for allocation, detector in machine.detectors.items():
                detector.pass_barrier(allocation.owner == LOCAL_BLOCK)
        elif whole_block:
            _check_arrivals(machine, grid, site, np.unique(threads))
        grid.synchronise(threads, whole_block)

    return Code("int32", (wait,))


def _check_arrivals(machine: Machine, grid: Grid, site: AccessSite, threads: Array) -> None:
    blocks, counts = np.unique(threads // MOST_THREADS, return_counts=True)
    if (short := counts < grid.threads).any():
        everyone = blocks[short][0] * MOST_THREADS + np.arange(grid.threads)
        arrived = np.isin(everyone, threads)
        places = [site.at(int(everyone[side][0])) for side in (arrived, ~arrived)]
        text = (
            f"only {counts[short][0]} of a block's {grid.threads} threads reach the barrier "
            f"{site.statement}: "
            f"{grid.describe(everyone[arrived][0])} does, and {grid.describe(everyone[~arrived][0])} "
            "does not."
        )
        machine.reports.add(machine.reports.make("divergent-barrier", site, None, text, *places))


@rule("tvm_storage_sync")
def _storage_sync(scope: Scope, args: Args) -> Code:
    if literal(args[0]) == "global":
        raise Unsupported("a barrier across blocks")
    return _barrier(scope.site(), literal(args[0]) != "warp")


rule("cuda.cta_sync", "cuda.__syncthreads")(lambda scope, _: _barrier(scope.site(), True))
rule("cuda.warp_sync", "cuda.__syncwarp")(lambda scope, _: _barrier(scope.site(), False))
rule("tvm_warp_activemask", "cuda.__activemask")(lambda *_: constant(2**WARP - 1, "uint32"))


def _shuffle(way: str, has_mask: bool, scope: Scope, args: Args) -> Code:
    operands = (*args[has_mask:], tir.Imm(WARP, "int32"))
    value, given, width = scope.compile(operands[0]), scope.scalar(operands[1]), scope.scalar(operands[2])
    dtype, site = numpy_type(concrete(value.dtype)), scope.site()

    def shuffle(part: buffers.Closure, machine: Machine, frame: Frame) -> Array:
        grid, outer = grid_of(machine, "a shuffle"), frame.take_taint()
        values, taint = spread(typed(part(machine, frame), dtype), frame.size), frame.take_taint()
        lane, thread, distance, segment = (
            spread(each, frame.size).astype(np.int64)
            for each in (frame[LANE], frame[THREAD], given(machine, frame), width(machine, frame))
        )
        own = thread % WARP
        moved = SHUFFLES[way](own, distance, own - own % segment, segment) - own
        source = np.minimum(np.searchsorted(lane, lane + moved * grid.virtual), frame.size - 1)
        frame.stain(outer)
        frame.stain(None if taint is None else taint[source])
        if (absent := thread[source] != thread + moved).any():
            who = machine.who(frame, int(absent.argmax()))
            text = f"{who} takes the value of a thread that has no part in the shuffle {site.statement}."
            place = machine.place(site, frame, int(absent.argmax()), None)
            mark = machine.origin(
                site, lambda: machine.reports.make("uninitialized", site, None, text, place)
            )
            frame.stain(absent * np.int32(mark))
        return values[source]

    return Code(value.dtype, tuple(functools.partial(shuffle, part) for part in value.parts))


for _way in SHUFFLES:
    rule(f"tvm_warp_shuffle{_way}", f"cuda.__shfl{_way}_sync")(functools.partial(_shuffle, _way, True))
    _wgsl = f"subgroupShuffle{_way[1:].title()}"
    rule(f"metal.simd_shuffle{_way}", f"webgpu.subgroup_shuffle{_way}", _wgsl)(
        functools.partial(_shuffle, _way, False)
    )


@rule("tvm_thread_allreduce")
def _allreduce(scope: Scope, args: Args) -> Code:
    """Its arguments are a count, that many values, a condition, as many places for results, and threads."""
    count = literal(args[0])
    values, condition = [scope.compile(each) for each in args[1 : count + 1]], scope.scalar(args[count + 1])
    places = [each for each in args[count + 2 : 2 * count + 2] if isinstance(each, tir.Load)]
    match scope.reducer:
        case tir.Op("comm_reducer", (tir.Op("lambda", (tir.Op(args=names), body)), tir.Op(args=identities))):
            pass
        case _:
            raise Unsupported("an all-reduce with no reducer around it")
    tags, dtypes = scope.tags_of(*args[2 * count + 2 :]), [numpy_type(each.dtype) for each in values]
    operands = [each.name for each in names if isinstance(each, tir.Var)]
    for name, value in zip(operands, values * 2, strict=True):
        scope.define(name, value.dtype)
    results = body.args if isinstance(body, tir.Op) and body.name == "list" else (body,)
    combiners, neutrals = (
        [scope.scalar(each) for each in results],
        [scope.scalar(each) for each in identities],
    )
    sites = [scope.site(each.buffer, "writes") for each in places]
    reaches = [scope.reaches(site, each.indices)[0] for site, each in zip(sites, places, strict=True)]

    def reduce(machine: Machine, frame: Frame) -> None:
        grid = grid_of(machine, "an all-reduce")
        distance, distances = grid.peers(frame, tags)
        _, group = np.unique(spread(frame[LANE], frame.size) - distance * grid.virtual, return_inverse=True)
        rank, takes_part = (
            np.searchsorted(distances, distance),
            spread(condition(machine, frame), frame.size) != 0,
        )
        shape, tables = (1 << (distances.size - 1).bit_length(), int(group.max()) + 1), []
        for value, neutral, dtype in zip(values, neutrals, dtypes, strict=True):
            tables.append(table := np.full(shape, typed(neutral(machine, frame), dtype)))
            given = spread(typed(value.parts[0](machine, frame), dtype), frame.size)
            table[rank[takes_part], group[takes_part]] = given[takes_part]
        if (taint := frame.take_taint()) is not None:
            np.maximum.at(worst := np.zeros(shape[1], np.int32), group, taint * takes_part)
            taint = worst[group]
        rows = [table.ravel() for table in tables]
        while rows[0].size > shape[1]:
            pairs = Frame(half := rows[0].size // 2, Memo())
            pairs.update(zip(operands, [r[:half] for r in rows] + [r[half:] for r in rows], strict=True))
            rows = [
                spread(typed(each(machine, pairs), d), half)
                for each, d in zip(combiners, dtypes, strict=True)
            ]
        for site, reach, row in zip(sites, reaches, rows, strict=True):
            buffers.store(machine, frame, site, reach(machine, frame), row[group], taint)

    return Code("int32", (reduce,))


def _atomic(combine: Callable[[Any, Any], Any], scope: Scope, args: Args) -> Code:
    pointer, value = scope.pointer(args[0]), scope.compile(args[1])
    name = pointee(args[0]) or ""
    site, dtype = scope.site(name, "updates"), scope.views[name].dtype if name in scope.views else value.dtype

    def update(machine: Machine, frame: Frame) -> Any:
        given, kind = value.parts[0](machine, frame), numpy_type(dtype)
        reach = buffers.reach_at(machine, frame, site, pointer(machine, frame), 0, kind)
        if reach is None or reach.frame is frame or reach.frame.selection is None:
            return machine.update(site, reach, combine, given) if reach else typed(0, kind)
        found = machine.update(site, reach, combine, reach.frame.selection.of(given))
        return buffers.merged(frame, kind, (reach.frame, found))

    return Code(dtype, (update,))


for _name, _combine in ATOMICS.items():
    _spellings = f"atomic{_name}", f"atomic_{_name.lower()}", f"cuda.atomic_{_name.lower()}"
    rule(*_spellings)(functools.partial(_atomic, _combine))
