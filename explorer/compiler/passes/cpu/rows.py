"""Schedule rules for kernels that work row by row, and the pass that applies all the rules."""

from collections.abc import Sequence
from typing import Any

import tvm
from tvm import relax
from tvm.s_tir import dlight

from explorer.compiler.passes.cpu.blocks import (
    Block,
    Declined,
    moves_with,
    runs_along,
    same_sizes,
    use_threads,
)
from explorer.compiler.passes.cpu.machine import fixed, lanes_of
from explorer.compiler.passes.cpu.tiles import Product, Rule, Window

# A row this many vectors long is summed in several, so that one addition need not wait for the last.
LONG_ROW = 48


class Rows(Rule):
    """Softmax, norms, matrix-vector products and other sums along rows, with one row in cache at a time."""

    def arrange(self, sch: Any, blocks: list[Block]) -> None:
        sums, last = [each for each in blocks if each.summed], blocks[-1]
        if not sums:
            raise Declined
        depth, work = min(_shared_axes(each, last) for each in sums), sums[0].points
        inside = _row_by_row(blocks, depth) if depth and sch.get_loops(last.handle) else []
        # TVM can set up only one sum that ends on a partial vector, and only before it does any other.
        partial = {each: lanes for each in sums if (lanes := self._by_lanes(each, each is sums[-1]))}
        nests = [part for each in inside for part in (partial.get(each), each) if part]
        # `compute_at` would drop the test that keeps a partial vector inside its row. `merge` keeps it.
        try:
            if len(nests) > 1:
                sch.merge(*(sch.get_loops(each.handle)[depth - 1] for each in nests))
        except RuntimeError:  # Before TVM 0.27 it cannot merge all the nests of a kernel.
            inside = []
        for block in blocks:
            if block in partial:
                self._sum_lanes(partial[block], block not in inside)
            elif block not in inside or depth < len(block.spatial):
                self.by_itself(block, depth if block in inside else None)
        if inside:
            use_threads(sch, sch.get_loops(last.handle)[:depth], work)

    def _by_lanes(self, total: Block, may_end_short: bool) -> Block | None:
        """Return a new block that keeps one partial result in each lane, if the sum runs along memory."""
        sch, axis, lanes = total.sch, total.summed[-1], lanes_of(total.dtype, self.target)
        moving, size = [each for each in total.loads if moves_with(each, axis)], fixed(axis.dom.extent)
        if (size or 2 * lanes) < 2 * lanes or not all(runs_along(each, axis) for each in moving):
            return None
        if total.dtype == "bool" or len(total.node.writes) > 1:
            return None
        counts = (2, 1, 4, 0.5) if (size or 0) >= LONG_ROW * lanes else (1, 2, 4, 0.5)
        widths = [width for each in counts if (width := int(each * lanes)) > 1 and (size or 1) % width == 0]
        if not widths and not may_end_short:
            return None
        _, inner = sch.split(total.loops()[-1], [None, self.choose(sch, widths or [lanes])])
        return Block(sch, sch.rfactor(inner, -1))

    def _sum_lanes(self, block: Block, is_alone: bool) -> None:
        sch, loops, count = block.sch, block.loops(), len(block.spatial) - 1
        sch.vectorize(loops[-1])
        self.sums.insert(0, (block, loops[count]))
        if is_alone:
            use_threads(sch, loops[:count], block.points)


def _shared_axes(total: Block, last: Block) -> int:
    most = min(len(total.shape), len(last.shape))
    return max(at for at in range(most + 1) if same_sizes(total.shape[:at], last.shape[:at]))


def _row_by_row(blocks: list[Block], depth: int) -> list[Block]:
    """Return the last block, and those of which each of its rows needs just the same row."""
    *earlier, last = blocks
    inside = [last]
    for block in reversed(earlier):
        readers = [each for each in blocks if each is not block and each.loads_of(block)]
        if block.is_output or not set(readers) <= set(inside) or _shared_axes(block, last) < depth:
            continue
        if all(_same_row(each, load, depth) for each in readers for load in each.loads_of(block)):
            inside.insert(0, block)
    return inside


def _same_row(reader: Block, load: Any, depth: int) -> bool:
    pairs = zip(reader.spatial[:depth], load.indices, strict=False)
    return all(axis.var.same_as(index) or fixed(axis.dom.extent) == 1 for axis, index in pairs)


class Elementwise(Rule):
    """Any other kernel made of plain loop nests. Each nest gets vectors and threads by itself."""

    def arrange(self, sch: Any, blocks: list[Block]) -> None:
        for block in blocks:
            self.by_itself(block)

    def apply(self, func: Any, target: Any, tunable: bool) -> Any:
        # A build replaces a reshape with a view, as long as it can still recognise it.
        return None if relax.analysis.has_reshape_pattern(func) else super().apply(func, target, tunable)


def cpu_rules() -> list[Rule]:
    return [Product(), Window(), Rows(), Elementwise()]


def ScheduleForCpu(skip: Sequence[str] = ()) -> Any:
    """Give each kernel vectors, threads and tiles, with the first of the CPU's DLight rules that fits it.

    The rules are Product, Window, Rows and Elementwise. A kernel that none of them takes is left as it is,
    and so are those named in `skip`.
    """

    def schedule(mod: Any, context: Any) -> Any:
        chosen = {name: each for name, each in mod.functions.items() if name.name_hint not in skip}
        scheduled = dlight.ApplyDefaultSchedule(*cpu_rules()).transform_module(tvm.IRModule(chosen), context)
        mod = mod.clone()
        mod.update(scheduled)
        return mod

    return tvm.transform.module_pass(schedule, opt_level=0, name="ScheduleForCpu")
