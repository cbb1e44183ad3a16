"""Schedule rules that keep a tile of results in vector registers while they are summed."""

import math
from typing import Any

from tvm import s_tir, tirx
from tvm.s_tir import dlight

from explorer.compiler.passes.cpu.blocks import (
    Block,
    Declined,
    blocks_of,
    extent,
    inline,
    inline_cheap,
    moves_with,
    runs_along,
    same_sizes,
    use_threads,
    vectorize,
)
from explorer.compiler.passes.cpu.machine import fixed, lanes_of, tiles_for
from explorer.compiler.passes.cpu.packing import TILE, ravel

# How much of the rows' operand is worked on at once, so that it stays in the second-level cache.
ROW_BYTES = 2**18
# With this many products in a batch, each thread takes whole products.
ENOUGH_FOR_THREADS = 4
# In a tile, this many multiply-adds take as long as one operation of a plain loop.
PRODUCTS_PER_OPERATION = 16
# Merging blocks copies a value's formula into each use. An epilogue ends before there are more copies.
MOST_COPIES = 100


class Rule(dlight.ScheduleRule):
    """A DLight rule for CPUs. If it is `tunable`, each of its choices is left to MetaSchedule."""

    def apply(self, func: Any, target: Any, tunable: bool) -> Any:
        sch = s_tir.Schedule(func, error_render_level="none")
        return sch if target.kind.name == "llvm" and self.schedule(sch, target, tunable) else None

    def schedule(self, sch: Any, target: Any, tunable: bool) -> bool:
        self.target, self.tunable = target, tunable
        # Once a sum's start is a block of its own, TVM can no longer tell that threads may share its loops.
        self.sums: list[tuple[Block, Any]] = []
        try:
            self.arrange(sch, inline_cheap(blocks_of(sch)))
            for block, loop in self.sums:
                sch.decompose_reduction(block.handle, loop)
        except (Declined, RuntimeError):  # A primitive raises that if it does not apply.
            return False
        return True

    def arrange(self, sch: Any, blocks: list[Block]) -> None:
        raise NotImplementedError

    def choose(self, sch: Any, options: list[Any]) -> Any:
        """Return the first of the options, or else the one that is being tried."""
        options = list(dict.fromkeys(options))
        if not self.tunable or len(options) == 1:
            return options[0]
        chances = [1 / len(options)] * len(options)
        return options[int(sch.get(sch.sample_categorical(list(range(len(options))), chances)))]

    def by_itself(self, block: Block, shared: int | None = None) -> None:
        """Give a block's last axis to the lanes of a vector, and its other axes to the threads.

        If it lies in loops that threads already share, `shared` of its own axes belong to those.
        """
        sch, count = block.sch, len(block.spatial)
        loops = block.loops() if block.sch.get_loops(block.handle) else []
        last = max(
            (at for at in range(shared or 0, count) if loops and extent(sch, loops[at]) != 1), default=None
        )
        if last is None:
            return
        outer, axis = loops[: last + 1], block.spatial[last]
        if not block.summed:
            inner = vectorize(block, loops[last], self.target)[:-1]
            outer = loops[:last] if any(extent(sch, each) != 1 for each in loops[:last]) else inner
        elif all(runs_along(each, axis) for each in block.loads if moves_with(each, axis)):
            sch.reorder(*loops[last + 1 :], *vectorize(block, loops[last], self.target))
            self.sums.append((block, loops[count]))
            outer = loops[:last]
        if shared is None:
            use_threads(sch, outer, block.points)


def _one_sum(blocks: list[Block]) -> Block:
    sums = [each for each in blocks if each.summed]
    if len(sums) != 1 or not sums[0].spatial or len(sums[0].node.writes) > 1:
        raise Declined
    return sums[0]


def _epilogue(total: Block, blocks: list[Block], shape: list[Any]) -> tuple[Block, list[Block]]:
    """Merge what follows a sum into one block that writes its result out. Also return the blocks left."""
    copies, chain = {total: 1}, list[Block]()
    for block in (each for each in blocks if each is not total):
        count = sum(len(block.loads_of(each)) * times for each, times in copies.items())
        copies |= {block: count} if count else {}
    for end, last in enumerate(after := [*copies][1:], 1):
        merged = [total, *after[: end - 1]]
        if any(each.is_output for each in merged) or not same_sizes(last.shape, shape):
            break
        is_closed = not any(later.loads_of(each) for later in after[end:] for each in merged)
        chain = after[:end] if is_closed and copies[last] <= MOST_COPIES else chain
    for block in chain[:-1]:
        total.sch.compute_inline(block.handle)
    last = chain[-1] if chain else Block(total.sch, total.sch.cache_write(total.handle, 0, "global"))
    return last, [each for each in blocks if each is not total and each not in chain]


class _Tiled(Rule):
    def sum_in_tile(self, total: Block, tile: Any, most: int) -> None:
        """Compute a sum one tile at a time. A tile has at most `most` results."""
        sch = total.sch
        sch.compute_at(total.handle, tile, preserve_unit_loops=True)
        sizes = [extent(sch, each) for each in total.loops()[: len(total.spatial)]]
        if None in sizes or math.prod(filter(None, sizes)) > most:
            raise Declined
        loops, count = total.loops(), len(total.spatial)
        *spatial, lanes = [*loops[: count - 1], *vectorize(total, loops[count - 1], self.target)]
        summed, depth = loops[count:], extent(sch, loops[-1])
        steps = [each for each in (4, 2, 3, 7, 5, 1, 8) if (depth or 1) % each == 0]
        if (step := self.choose(sch, steps)) > 1:
            summed[-1:] = sch.split(summed[-1], [None, step]) if step != depth else summed[-1:]
            sch.unroll(summed[-1])
        sch.reorder(*summed, *spatial, lanes)
        for loop in spatial:
            if extent(sch, loop) != 1:
                sch.unroll(loop)
        self.sums.append((total, summed[0]))


class Product(_Tiled):
    """Matmuls, batched or not, and convolutions, with whatever was fused after them."""

    def arrange(self, sch: Any, blocks: list[Block]) -> None:
        total = _one_sum(blocks)
        if TILE in total.node.annotations:
            height, width = map(int, total.node.annotations[TILE])
            shape = next(each for each in blocks if each.loads_of(total)).shape
            epilogue, others = _epilogue(total, blocks, shape)
            if len(shape) > 2:
                as_matrix = tirx.IndexMap.from_func(
                    lambda *at: (ravel(at[:-1], shape[:-1]), at[-1]), len(shape)
                )
                sch.transform_block_layout(epilogue.handle, as_matrix)
            *rows, columns = epilogue.loops()
            self._tile(
                total, epilogue, [], rows[0] if rows else sch.add_unit_loop(columns), columns, height, width
            )
        else:
            others = self._unpacked(total, blocks)
        for block in others:
            self.by_itself(block)

    def _unpacked(self, total: Block, blocks: list[Block]) -> list[Block]:
        """Each panel of the second operand is copied just before it is used. Return the blocks left."""
        sch, axes, shape = total.sch, total.spatial, total.shape
        wide = [each for each in total.loads if moves_with(each, axes[-1])]
        narrow = [each for each in total.loads if not moves_with(each, axes[-1])]
        if len(wide) != 1 or len(narrow) != 1 or fixed(shape[-1]) == 1:
            raise Declined
        own = [at for at, axis in enumerate(axes) if moves_with(narrow[0], axis) > moves_with(wide[0], axis)]
        row = max((at for at in own if fixed(shape[at]) != 1), default=None)
        if row is None:
            raise Declined
        is_einsum = all(hasattr(i, "name") or fixed(i) == 0 for e in total.loads for i in e.indices)
        tiles = tiles_for(shape[row], shape[-1], total.dtype, self.target, not is_einsum, not is_einsum)
        height, width = self.choose(sch, tiles[:6])
        is_across, index = not runs_along(wide[0], axes[-1]), total.read_index(wide[0])
        is_short = [(fixed(shape[at]) or 1) % size > 0 for at, size in ((row, height), (-1, width))]
        if any(is_short):
            padding = [1] * len(total.node.iter_vars)
            padding[row], padding[len(axes) - 1] = height, width
            sch.pad_einsum(total.handle, padding)
        producers = [Block(sch, each) for each in sch.get_producers(total.handle)]
        made = {at: b for b in producers for at in map(total.read_index, total.loads_of(b))}
        panel = made[index] if is_short[1] else Block(sch, sch.cache_read(total.handle, index, "global"))
        padded_rows = made[1 - index] if is_short[0] else None
        others = [each for each in blocks if each is not total]
        if any(is_short):
            (unpadded,) = (Block(sch, each) for each in sch.get_consumers(total.handle))
            is_inlined = not unpadded.is_output and inline(unpadded)
            others = others if is_inlined else [unpadded, *others]
        if is_short[1]:  # A tile that is cut short would be written out lane by lane, so whole ones are.
            epilogue = Block(sch, sch.cache_write(total.handle, 0, "global"))
        else:
            epilogue, others = _epilogue(total, others, shape)
        if is_across and is_einsum:
            sch.transform_layout(total.handle, ("read", index), lambda *at: (*at[:-2], at[-1], at[-2]))
        loops = epilogue.loops()
        batch = [*loops[:row], *loops[row + 1 : -1]]
        product, panels = self._tile(total, epilogue, batch, loops[row], loops[-1], height, width, False)
        sch.compute_at(panel.handle, panels, preserve_unit_loops=True)
        if is_across and is_einsum:
            *_, across, along = panel.loops()
            sch.reorder(along, across)
            sch.vectorize(across)
        else:
            vectorize(panel, panel.loops()[-1], self.target)
        if padded_rows and product is not None:
            sch.compute_at(padded_rows.handle, product, preserve_unit_loops=True)
        if padded_rows:
            self.by_itself(padded_rows, None if product is None else 0)
        return others

    def _tile(
        self,
        total: Block,
        epilogue: Block,
        batch: list[Any],
        rows: Any,
        columns: Any,
        height: int,
        width: int,
        is_packed: bool = True,
    ) -> tuple[Any, Any]:
        """Return the loop over whole products, if threads share that, and the loop over panels."""
        sch, work = total.sch, total.points // PRODUCTS_PER_OPERATION
        down, in_tile = sch.split(rows, [None, height])
        panels, across = sch.split(columns, [None, width])
        count, depth = extent(sch, down), fixed(total.summed[-1].dom.extent)
        groups = []
        if is_packed and count and depth:
            size = math.ceil(count / math.ceil(count * height * depth * 4 / ROW_BYTES))
            sizes = (size, 1, size // 4, size // 2, size * 2, count)
            size = self.choose(sch, [min(max(each, 1), count) for each in sizes])
            if size < count:
                group, down = sch.split(down, [None, size])
                groups = [group]
        sch.reorder(*batch, *groups, panels, down, in_tile, across)
        vectorize(epilogue, across, self.target)
        self.sum_in_tile(total, down, height * width)
        if math.prod(extent(sch, each) or 1 for each in batch) >= ENOUGH_FOR_THREADS:
            return use_threads(sch, batch, work), panels
        return None, use_threads(sch, [*batch, *groups, panels], work)


class Window(_Tiled):
    """Pooling, depthwise convolution, and any other sum whose neighbouring results read neighbours."""

    def arrange(self, sch: Any, blocks: list[Block]) -> None:
        total = _one_sum(blocks)
        shape, lanes = total.shape, lanes_of(total.dtype, self.target)
        moving = [each for each in total.loads if moves_with(each, total.spatial[-1])]
        size = fixed(shape[-1])
        if not size or size == 1 or not moving or not all(runs_along(e, total.spatial[-1]) for e in moving):
            raise Declined
        epilogue, others = _epilogue(total, blocks, shape)
        widths = [each * lanes for each in (8, 6, 4, 5, 7, 3, 2, 1)] + list(range(lanes - 1, 0, -1))
        width = self.choose(sch, [each for each in widths if size % each == 0][:4])
        if width >= lanes:  # Testing for the border costs less than a padded copy.
            others = [each for each in others if not (total.loads_of(each) and _pads(each) and inline(each))]
        *leading, columns = epilogue.loops()
        tile, across = sch.split(columns, [None, width])
        vectorize(epilogue, across, self.target)
        work = total.points
        self.sum_in_tile(total, tile, width)
        outer = leading[:2] if any(extent(sch, each) != 1 for each in leading[:2]) else [*leading, tile]
        use_threads(sch, outer, work)
        for block in others:
            self.by_itself(block)


def _pads(block: Block) -> bool:
    return "pad" in str(block.node.name_hint).lower()
