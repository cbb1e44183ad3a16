"""Holds a launch against what its target allows."""

import math
from collections.abc import Callable

from explorer.analysis.kernels.launches import shared_bytes
from explorer.model import architectures, tir
from explorer.model.architectures import LARGEST_GRID, MOST_REGISTERS, MOST_THREADS, WARP
from explorer.simulator.grid import BLOCK_TAGS, THREAD_TAGS
from explorer.simulator.machine import Machine
from explorer.simulator.reports import AccessSite

# A block of this size has room for any number of registers.
ALWAYS_FITS = architectures.warps_with_room(MOST_REGISTERS) * WARP


def launch_test(site: AccessSite) -> Callable[[Machine, dict[str, int]], bool]:
    """Return a function that reports a launch that would be refused, and says whether it can be simulated.

    Shared memory has its final size only in a function that has been split off for the device.
    """
    function = site.function
    target = function.attributes.get("target")
    is_final = "tirx.kernel_launch_params" in function.attributes and isinstance(target, dict)
    kind, arch = (target.get("kind"), str(target.get("arch"))) if isinstance(target, dict) else (None, "")
    loops = (each for each in tir.statements_in(function) if isinstance(each, tir.Loop))
    # The compiler keeps within the registers of a block whose size it is told.
    is_unbounded = any(each.kind in THREAD_TAGS and not isinstance(each.stop, tir.Imm) for each in loops)
    static = shared_bytes(function, "shared") or 0 if is_final else 0

    def test(machine: Machine, sizes: dict[str, int]) -> bool:
        grid, block = ([max(sizes.get(tag, 1), 1) for tag in tags] for tags in (BLOCK_TAGS, THREAD_TAGS))
        threads, reason = math.prod(block), None
        if is_final and kind == "cuda":
            count = machine.conditions.registers
            registers = count(function.name) if count and is_unbounded and threads > ALWAYS_FITS else 0
            reason = architectures.refusal(arch, grid, block, static, machine.dynamic_shared, registers)
        elif threads > MOST_THREADS:
            reason = f"it has {threads:,} threads in a block, and no GPU allows over {MOST_THREADS:,}"
        elif is_final and kind == "webgpu" and grid[1] > LARGEST_GRID[1]:
            reason = f"it has {grid[1]:,} blocks along y, and WebGPU allows {LARGEST_GRID[1]:,}"
        if reason:
            text = f"the launch would be refused: {reason}."
            machine.reports.add(machine.reports.make("launch", site, None, text))
        return threads <= MOST_THREADS

    return test
