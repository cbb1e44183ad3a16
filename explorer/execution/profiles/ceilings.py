"""A roofline's ceilings, measured with kernels that TVM compiles for the same device."""

from collections.abc import Container, Iterable
from typing import Any

import numpy as np
import tvm
from tvm import relax, te

from explorer.analysis.lenses.vocabulary import listed
from explorer.compiler.compat import release
from explorer.compiler.compat.targets import is_gpu
from explorer.compiler.loadable import InMemory
from explorer.execution.build import Build
from explorer.execution.devices.device import Device
from explorer.execution.results import Ceilings, KernelTime
from explorer.execution.runner import VmRunner, sample
from explorer.execution.spec import BuildSpec
from explorer.frontends.source import Source
from explorer.worker import Monitor

# Large enough to defeat caches, and to fit WebGPU's smallest limit on a buffer.
COPIED = 2**24
# Independent chains hide the latency of a multiply-add.
CHAINS, CHAIN_LENGTH = 12, 32
LANES, THREADS = 4, 256
# A device that is through the few in less than this was not kept busy, and gets the many.
FEW, MANY, SHORTEST_US = 2**17, 2**22, 1000
# Each warp keeps several tiles going, to hide their latency. The sizes are blocks and rounds, tried in turn.
TILE, TILES, WARPS, TENSOR_SIZES = 16, 4, 8, ((2, 4), (4096, 256))
TENSOR_KERNEL = """
@T.prim_func(s_tir=True)
def main(x: T.Buffer((256,), "float16"), y: T.Buffer(({blocks} * {warps} * {tiles} * 256,), "float32")):
    block = T.launch_thread("blockIdx.x", {blocks})
    warp = T.launch_thread("threadIdx.y", {warps})
    lane = T.launch_thread("threadIdx.x", 32)
    a = T.alloc_buffer((256,), "float16", scope="wmma.matrix_a")
    b = T.alloc_buffer((256,), "float16", scope="wmma.matrix_b")
    c = T.alloc_buffer(({tiles} * 256,), "float32", scope="wmma.accumulator")
    T.tvm_load_matrix_sync(a.data, 16, 16, 16, 0, x.access_ptr("r"), 16, "row_major")
    T.tvm_load_matrix_sync(b.data, 16, 16, 16, 0, x.access_ptr("r"), 16, "col_major")
    for tile in T.unroll({tiles}):
        T.tvm_fill_fragment(c.data, 16, 16, 16, tile, T.Cast("float32", tile))
    for round in range({rounds}):
        for tile in T.unroll({tiles}):
            T.tvm_mma_sync(c.data, tile, a.data, 0, b.data, 0, c.data, tile)
    for tile in T.unroll({tiles}):
        at = ((block * {warps} + warp) * {tiles} + tile) * 256
        T.tvm_store_matrix_sync(c.data, 16, 16, 16, tile, y.access_ptr("w", offset=at), 16, "row_major")
"""
STREAMING = (
    "Above the sloping roof: {}. That roof is for main memory, and counts every argument whole. A kernel "
    "beats it if its arguments stay in a cache between calls, or if it reads only part of one."
)
COMPUTING = (
    "Above the flat roof: {}. That roof is for the ceiling's own multiply-adds. A kernel beats it with "
    "narrower numbers or wider vectors, or if the compiler removes operations that TVM counted."
)


def measure_ceilings(device: Device, target: Any, monitor: Monitor) -> Ceilings:
    monitor.progress("Measuring the device's ceilings")
    computed = FEW
    compute = _fastest(device, target, monitor, computed, _multiply_adds)
    if compute < SHORTEST_US:
        computed = MANY
        compute = _fastest(device, target, monitor, computed, _multiply_adds)
    copy = _fastest(device, target, monitor, COPIED, lambda value: value + 1)
    tensor = _tensor_rate(device, target, monitor) if target.kind.name == "cuda" else None
    return Ceilings(computed * CHAINS * CHAIN_LENGTH * 2 / compute / 1e3, COPIED * 8 / copy / 1e3, tensor)


def uses_tensor_cores(build: Build) -> set[str]:
    return {
        name
        for name in build.sites.first
        if any(
            "mma_sync" in line or "ptx_mma" in line or "ptx.mma" in line for line in build.kernel(name).lines
        )
    }


def above_the_roof(
    kernels: Iterable[KernelTime], ceilings: Ceilings, on_tensor_cores: Container[str]
) -> list[str]:
    """Return a note for each ceiling that some kernels beat, with what can explain that."""
    streaming, computing = [], []
    for each in kernels:
        if not (each.flops and each.bytes and each.median_us):
            continue
        peak = (each.name in on_tensor_cores and ceilings.tensor_gigaflops) or ceilings.gigaflops
        if each.bytes / each.median_us / 1e3 > ceilings.gigabytes_per_second:
            streaming.append(each.name)
        if each.flops / each.median_us / 1e3 > peak:
            computing.append(each.name)
    return [
        text.format(listed(names, 4))
        for names, text in ((streaming, STREAMING), (computing, COMPUTING))
        if names
    ]


def _tensor_rate(device: Device, target: Any, monitor: Monitor) -> float:
    for blocks, rounds in TENSOR_SIZES:
        text = TENSOR_KERNEL.format(blocks=blocks, rounds=rounds, warps=WARPS, tiles=TILES)
        kernel = Source("ceiling.py", text.encode()).load()[0]["main"]
        shapes = ((TILE * TILE,), "float16"), ((blocks * WARPS * TILES * TILE * TILE,), "float32")
        if (time := _time(device, target, monitor, kernel, *shapes)) >= SHORTEST_US:
            break
    return blocks * WARPS * rounds * TILES * 2 * TILE**3 / time / 1e3


def _multiply_adds(value: Any) -> Any:
    chains = [value + float(number) for number in range(CHAINS)]
    for _ in range(CHAIN_LENGTH):
        chains = [chain * value + 0.5 for chain in chains]
    return sum(chains[1:], chains[0])


def _fastest(device: Device, target: Any, monitor: Monitor, size: int, body: Any) -> float:
    source = te.placeholder((size,), "float32")
    schedule = tvm.s_tir.Schedule(
        te.create_prim_func([source, te.compute((size,), lambda i: body(source[i]), "work")])
    )
    (loop,) = schedule.get_loops(schedule.get_sblock("work"))
    if is_gpu(target):
        for part, axis in zip(
            schedule.split(loop, [None, THREADS]), ("blockIdx.x", "threadIdx.x"), strict=True
        ):
            schedule.bind(part, axis)
    else:
        outer, _, inner = schedule.split(loop, [None, THREADS, LANES])
        schedule.parallel(outer)
        schedule.vectorize(inner)
    return _time(device, target, monitor, schedule.mod["main"], *[((size,), "float32")] * 2)


def _time(
    device: Device, target: Any, monitor: Monitor, kernel: Any, *tensors: tuple[tuple[int], str]
) -> float:
    """`tensors` are the shapes and dtypes of the kernel's operand and of its result."""
    operand, result = (release.annotation_class("Tensor")(*each) for each in tensors)
    builder, x = relax.BlockBuilder(), relax.Var("x", operand)
    added = builder.add_func(
        kernel.without_attr("global_symbol").with_attr("tirx.is_scheduled", True), "ceiling"
    )
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.call_tir(added, [x], result)))
    _, library = VmRunner(BuildSpec(InMemory(builder.get()), target=str(target)), device, monitor).load()
    args = [device.upload(np.full(shape, 0.5, dtype)) for shape, dtype in tensors]
    return min(
        sample(lambda number, repeat: device.time_kernel(library, "ceiling", args, number, repeat), 0.3)
    )
