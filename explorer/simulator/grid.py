"""A launch: its blocks and threads as lanes, and the barriers that order them."""

import math
from collections.abc import Iterable

import numpy as np

from explorer.model.architectures import MOST_THREADS, WARP
from explorer.simulator.frames import Frame
from explorer.simulator.lanes import Array, Memo, index_of, spread

BLOCK_TAGS = ("blockIdx.x", "blockIdx.y", "blockIdx.z")
THREAD_TAGS = ("threadIdx.x", "threadIdx.y", "threadIdx.z")
# Variables that every lane of a launch has. The first is `block * MOST_THREADS + thread`, over the
# whole grid. The others count within the blocks that run together.
THREAD, LANE, LOCAL_WARP, LOCAL_BLOCK = "%thread", "%lane", "%warp", "%block"


class Grid:
    """Any other tag is a virtual thread's, whose lanes lie next to each other."""

    def __init__(self, extents: dict[str, int]) -> None:
        # TVM's runtime launches an extent of 0 as 1.
        self.extents = {tag: max(extent, 1) for tag, extent in extents.items()}
        self.virtual_tags = [tag for tag in extents if tag not in BLOCK_TAGS + THREAD_TAGS]
        self.blocks, self.threads, self.virtual = map(
            self.count, (BLOCK_TAGS, THREAD_TAGS, self.virtual_tags)
        )
        self.per_block = self.threads * self.virtual
        self.copies: dict[str, int] = {}
        self.now = 1
        self._block_synced = np.zeros(self.blocks, np.int64)
        self._warp_synced: Array | None = None

    def count(self, tags: Iterable[str]) -> int:
        return math.prod(self.extents.get(tag, 1) for tag in tags)

    def frame(self, host: Frame, blocks: Array) -> Frame:
        """It also starts a new set of `copies` of the memory that belongs to blocks, warps and lanes."""
        frame = host.repeated(blocks.size * self.per_block, Memo())
        lane, warps = np.arange(frame.size), -(-self.threads // WARP)
        block, thread = lane // self.per_block, lane // self.virtual % self.threads
        values = {
            THREAD: blocks[block] * MOST_THREADS + thread,
            LANE: lane,
            LOCAL_WARP: block * warps + thread // WARP,
            LOCAL_BLOCK: block,
        }
        for tags, number in ((BLOCK_TAGS, blocks[block]), (THREAD_TAGS, thread), (self.virtual_tags, lane)):
            values |= self.coordinates(tags, number)
        frame.update((name, index_of(value, frame.memo)) for name, value in values.items())
        self.copies = {LANE: frame.size, LOCAL_WARP: blocks.size * warps, LOCAL_BLOCK: blocks.size}
        return frame

    def coordinates(self, tags: Iterable[str], number: Array) -> dict[str, Array]:
        found = {}
        for tag in tags:
            if tag in self.extents:
                number, found[tag] = np.divmod(number, self.extents[tag])
        return found

    def peers(self, frame: Frame, tags: Iterable[str]) -> tuple[Array, Array]:
        """For threads that differ only along `tags`: how far each is from the first, and every distance."""
        distance, distances, stride = np.zeros(frame.size, np.int64), np.zeros(1, np.int64), 1
        for tag in THREAD_TAGS:
            extent = self.extents.get(tag, 1)
            if tag in tags:
                distance = distance + spread(frame[tag], frame.size) * stride
                distances = (distances + np.arange(extent)[:, None] * stride).ravel()
            stride *= extent
        return distance, distances

    def synchronise(self, threads: Array, whole_block: bool) -> None:
        self.now += 1
        if whole_block:
            self._block_synced[threads // MOST_THREADS] = self.now
            return
        if self._warp_synced is None:
            self._warp_synced = np.zeros(self.blocks * MOST_THREADS // WARP, np.int64)
        self._warp_synced[threads // WARP] = self.now

    def orders(self, earlier: Array, time: Array, later: Array) -> Array:
        """Whether what thread `earlier` did at `time` is sure to come before what `later` does now."""
        block = later // MOST_THREADS
        ordered = (earlier == later) | (
            (earlier // MOST_THREADS == block) & (time < self._block_synced[block])
        )
        if self._warp_synced is not None:
            ordered |= (earlier // WARP == later // WARP) & (time < self._warp_synced[later // WARP])
        return ordered

    def describe(self, thread: int) -> str:
        block, within = np.divmod(thread, MOST_THREADS)
        return f"thread {self._place(THREAD_TAGS, within)} of block {self._place(BLOCK_TAGS, block)}"

    def _place(self, tags: tuple[str, ...], number: Array) -> str:
        found = self.coordinates(tags, number)
        used = max((at + 1 for at, tag in enumerate(tags) if self.extents.get(tag, 1) > 1), default=1)
        text = ", ".join(str(found.get(tag, 0)) for tag in tags[:used])
        return f"({text})" if used > 1 else text
