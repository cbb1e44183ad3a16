"""What the schedule rules ask about a kernel's blocks, and the steps that several of them take."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir, tirx

from explorer.compiler.passes.cpu.machine import fixed, lanes_of

# Waking the other threads costs about as much as this many operations.
WORTH_THREADS = 2**13
# A block with more loads than this is not copied into a reader that uses it several times.
FEW_LOADS = 2
ScheduleError = s_tir.schedule.ScheduleError


class Declined(Exception):
    """The kernel is not of the kind that a rule is for."""


def nodes_in(root: Any) -> list[Any]:
    found: list[Any] = []
    if hasattr(tirx, "stmt_functor"):
        tirx.stmt_functor.post_order_visit(root, found.append)
    else:
        tvm_ffi.structural_walk(root, (object, lambda node: found.append(node)))
    return found


def _prover() -> Any:
    return (tvm.sym if hasattr(tvm, "sym") else tvm.arith).Analyzer()


def same_sizes(first: Sequence[Any], second: Sequence[Any]) -> bool:
    pairs = zip(first, second, strict=False)
    return len(first) == len(second) and all(_prover().can_prove_equal(a, b) for a, b in pairs)


def points(sizes: Iterable[Any]) -> Any:
    return math.prod((size.astype("int64") for size in sizes), start=tirx.const(1, "int64"))


def _buffer(access: Any) -> Any:
    return access.buffer if hasattr(access, "buffer") else access.source


def _uses(expression: Any, variable: Any) -> bool:
    return any(variable.same_as(node) for node in nodes_in(expression))


class Block:
    """One statement of a kernel with its loops, as it is in the schedule now."""

    def __init__(self, sch: Any, handle: Any) -> None:
        self.sch, self.handle = sch, handle

    @property
    def node(self) -> Any:
        return self.sch.get(self.handle)

    @property
    def result(self) -> Any:
        return _buffer(self.node.writes[0])

    @property
    def dtype(self) -> str:
        dtype = getattr(self.result, "dtype", None) or self.result.ty.dtype
        return str(getattr(dtype, "dtype", dtype))

    @property
    def spatial(self) -> list[Any]:
        return [each for each in self.node.iter_vars if each.iter_type == tirx.IterVar.DataPar]

    @property
    def summed(self) -> list[Any]:
        return [each for each in self.node.iter_vars if each.iter_type == tirx.IterVar.CommReduce]

    @property
    def shape(self) -> list[Any]:
        return [each.dom.extent for each in self.spatial]

    @property
    def points(self) -> Any:
        return points(each.dom.extent for each in self.node.iter_vars)

    @property
    def loads(self) -> list[Any]:
        """What the block reads, without the totals that it adds to."""
        own = [_buffer(each) for each in self.node.writes]
        found = (node for node in nodes_in(self.node.body) if type(node).__name__.endswith("Load"))
        return [each for each in found if not any(_buffer(each).same_as(buffer) for buffer in own)]

    def loads_of(self, producer: "Block") -> list[Any]:
        made = [_buffer(each) for each in producer.node.writes]
        return [each for each in self.loads if any(_buffer(each).same_as(buffer) for buffer in made)]

    def read_index(self, load: Any) -> int:
        return next(at for at, each in enumerate(self.node.reads) if _buffer(each).same_as(_buffer(load)))

    @property
    def is_output(self) -> bool:
        root = self.sch.mod["main"].body.block
        return not any(self.result.same_as(each) for each in root.alloc_buffers)

    def loops(self) -> list[Any]:
        """Return the block's own loops, one for each of its axes."""
        count = len(self.node.iter_vars)
        return list(self.sch.get_loops(self.handle))[-count:] if count else []


def moves_with(load: Any, axis: Any) -> bool:
    return any(_uses(index, axis.var) for index in load.indices)


def runs_along(load: Any, axis: Any) -> bool:
    """Return True if neighbours along an axis are read from the same row of memory."""
    sizes = (getattr(_buffer(load), "shape", None) or _buffer(load).ty.shape) if load.indices else ()
    indices = [index for index, size in zip(load.indices, sizes, strict=True) if fixed(size) != 1]
    return bool(indices) and _uses(indices[-1], axis.var)


def blocks_of(sch: Any) -> list[Block]:
    """Return the blocks of a kernel in which each has a nest of plain loops to itself, as TE writes them."""
    body: Any = getattr(getattr(sch.mod["main"].body, "block", None), "body", None)
    for nest in body.seq if isinstance(body, tirx.SeqStmt) else [body]:
        variables = []
        while isinstance(nest, tirx.For) and nest.kind == tirx.ForKind.SERIAL:
            variables.append(nest.loop_var)
            nest = nest.body
        if not hasattr(nest, "iter_values") or not nest.block.writes:
            raise Declined
        block, bound = nest.block, list(nest.iter_values)
        is_lone = not variables and all(fixed(each) == 0 for each in bound)
        is_plain = len(bound) == len(variables) and all(map(tvm_ffi.Object.same_as, bound, variables))
        kinds = [int(each.iter_type) for each in block.iter_vars]
        has_inner = any(isinstance(node, tirx.For | type(block)) for node in nodes_in(block.body))
        if not (is_lone or is_plain) or has_inner or kinds != sorted(kinds) or max(kinds, default=0) > 2:
            raise Declined
    return [Block(sch, each) for each in sch.get_child_blocks(sch.get_sblock("root"))]


def inline_cheap(blocks: list[Block]) -> list[Block]:
    """Fold each elementwise block into its one reader, where nothing is then computed more often."""
    left = list(blocks)
    for block in blocks:
        readers = [each for each in left if each is not block and each.loads_of(block)]
        if block.summed or block.is_output or len(readers) != 1:
            continue
        is_small = len(readers[0].loads_of(block)) == 1 or len(block.loads) <= FEW_LOADS
        if is_small and _prover().can_prove(readers[0].points <= block.points) and inline(block):
            left.remove(block)
    return left


def inline(block: Block) -> bool:
    try:
        block.sch.compute_inline(block.handle)
    except ScheduleError:
        return False
    return True


def extent(sch: Any, loop: Any) -> int | None:
    return fixed(sch.get(loop).extent)


def use_threads(sch: Any, loops: Sequence[Any], work: Any) -> Any:
    """Share the iterations of nested loops among threads, and return the innermost loop that is left."""
    busy = [each for each in loops if extent(sch, each) != 1]
    if not busy or (fixed(work) or WORTH_THREADS) < WORTH_THREADS:
        return loops[-1] if loops else None
    if len(busy) > 1:
        with contextlib.suppress(RuntimeError):  # TVM cannot simplify some products of symbolic sizes.
            loops = busy = [sch.fuse(*loops)]
    sch.parallel(busy[-1])
    return loops[-1]


def vectorize(block: Block, loop: Any, target: Any) -> list[Any]:
    """Give a loop's iterations to the lanes of a vector, and return the loops that it has become.

    A loop that would end on a partial vector is left to LLVM, since TVM would run all of it lane by lane.
    """
    sch, size, lanes = block.sch, extent(block.sch, loop), lanes_of(block.dtype, target)
    if size in (None, 1) or block.dtype == "bool" or ((size or 0) > lanes and (size or 0) % lanes):
        return [loop]
    loops = sch.split(loop, [None, lanes]) if size != min(size or 0, lanes) else [loop]
    sch.vectorize(loops[-1])
    return list(loops)
