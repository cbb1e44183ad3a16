"""A roofline's two ceilings, measured with kernels that TVM compiles for the same device."""

from typing import Any

import numpy as np
import tvm
from tvm import relax, te

from explorer.compiler.compat import release
from explorer.compiler.compat.targets import is_gpu
from explorer.compiler.loadable import InMemory
from explorer.execution.devices.device import Device
from explorer.execution.results import Ceilings
from explorer.execution.runner import VmRunner, sample
from explorer.execution.spec import BuildSpec
from explorer.worker import Monitor

# Large enough to defeat caches, and to fit WebGPU's smallest limit on a buffer.
COPIED = 2**24
# Independent chains hide the latency of a multiply-add.
CHAINS, CHAIN_LENGTH = 12, 32
LANES, THREADS = 4, 256
# A device that is through the few in less than this was not kept busy, and gets the many.
FEW, MANY, SHORTEST_US = 2**17, 2**22, 1000


def measure_ceilings(device: Device, target: Any, monitor: Monitor) -> Ceilings:
    monitor.progress("Measuring the device's ceilings")
    computed = FEW
    compute = _fastest(device, target, monitor, computed, _multiply_adds)
    if compute < SHORTEST_US:
        computed = MANY
        compute = _fastest(device, target, monitor, computed, _multiply_adds)
    copy = _fastest(device, target, monitor, COPIED, lambda value: value + 1)
    return Ceilings(computed * CHAINS * CHAIN_LENGTH * 2 / compute / 1e3, COPIED * 8 / copy / 1e3)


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
    annotation = release.annotation_class("Tensor")((size,), "float32")
    builder, x = relax.BlockBuilder(), relax.Var("x", annotation)
    kernel = builder.add_func(
        schedule.mod["main"].without_attr("global_symbol").with_attr("tirx.is_scheduled", True), "ceiling"
    )
    with builder.function("main", [x]):
        builder.emit_func_output(builder.emit(relax.call_tir(kernel, [x], annotation)))
    _, library = VmRunner(BuildSpec(InMemory(builder.get()), target=str(target)), device, monitor).load()
    args = [device.upload(np.full(size, 0.5, np.float32)) for _ in range(2)]
    return min(
        sample(lambda number, repeat: device.time_kernel(library, "ceiling", args, number, repeat), 0.3)
    )
