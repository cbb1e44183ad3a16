"""Lessons 9 to 11."""

import math
from typing import Any

import numpy as np

import explorer
from graders import Wrong, answers, exercise, ir, require


@exercise("9.1", "In the viewer, find the loop that is bound to `threadIdx.x`. How long is it?")
def block_size(answer: Any, trace: Any) -> None:
    bound = ir.bound_loops(trace["ApplyDefaultSchedule"].after["softmax"])
    extents = {str(each.thread_binding.thread_tag): each.extent for each in bound}
    answers.expect_number(answer, math.prod(int(n) for tag, n in extents.items() if "threadIdx" in tag))


@exercise("9.2", "Each of the seq × 64 results takes 64 multiplications and 64 additions.")
def matmul_flops(answer: Any, result: Any) -> None:
    kernel = next(each for each in result.kernels if each["name"] == "matmul")
    flops = kernel["flops"]
    slips = {flops / 2: "The additions count too.", flops * kernel["calls"]: "That is for all its calls."}
    answers.expect_number(answer, flops, slips)


@exercise("10.1", "The block keeps a tile of `x` and a tile of `w`. A float32 takes 4 bytes.")
def shared_bytes(answer: Any, trace: Any) -> None:
    kernel = trace["CompactBufferAllocation"].after["main"]
    buffers = [each for block in ir.statements(kernel) for each in getattr(block, "alloc_buffers", ())]
    elements = sum(math.prod(map(int, each.shape)) for each in buffers if each.scope() == "shared")
    slips = {elements: "That counts elements, and not bytes.", 2 * elements: "That is only one of the tiles."}
    answers.expect_number(answer, 4 * elements, slips)


def _simulate(kernel: Any, expected: Any, *shapes: tuple[int, int]) -> list[dict[str, Any]]:
    """Require that a kernel is sound and gives what `expected` does, and return its accesses to memory."""
    random = np.random.default_rng(0)
    arrays = [random.random(shape, "float32") for shape in shapes]
    result = explorer.run(kernel, arrays, "simulator", compare=False)
    for hazard in result.hazards:
        raise Wrong(f"The simulator found a fault ({hazard['kind']}). {hazard['message']}")
    output, right = result.outputs[0], expected(*arrays)
    require(output.shape == right.shape and np.allclose(output, right, atol=1e-4), "Its result is wrong.")
    return [access for each in result.kernels for access in each["accesses"]]


@exercise("10.2", 'Use `cache_write(block, 0, "local")`, and `reverse_compute_at` the last thread loop.')
def local_sum(answer: Any, _: Any) -> None:
    require(hasattr(answer, "mod") or hasattr(answer, "functions"), "Give the schedule.")
    mod = getattr(answer, "mod", answer)
    blocks = ir.sum_blocks(mod["main"])
    kept_in = ir.scopes(region for block in blocks for region in block.writes)
    require(kept_in == {"local"}, f"The sum is kept in {' and '.join(sorted(kept_in))} memory.")
    read_from = ir.scopes(region for block in blocks for region in block.reads)
    require("shared" in read_from, "The shared tiles are gone. Start from `sch`.")
    in_threads = ir.statements(ir.bound_loops(mod["main"])[0])
    written = ir.scopes(region for each in in_threads for region in getattr(each, "writes", ()))
    require("global" in written, "`y` is written outside the threads, which alone have the local sums.")
    _simulate(answer, np.matmul, (64, 64), (64, 64))


@exercise("11.1", "Rows of 32 floats put a whole column of `tile` in one bank. Try longer rows.")
def no_conflict(answer: Any, _: Any) -> None:
    accesses = _simulate(answer, np.transpose, (32, 32))
    ways = [each["bank_ways"] for each in accesses if each["bank_ways"]]
    require(ways, "It no longer goes through shared memory.")
    require(max(ways) == 1, f"An access still has a {max(ways)}-way bank conflict.")
    sectors = {each["sectors"] for each in accesses if each["sectors"]}
    require(sectors == {4}, "Each warp should still load and store global memory a whole row at a time.")


@exercise("11.2", "One thread has to do all the adding for a column.")
def no_race(answer: Any, _: Any) -> None:
    _simulate(answer, lambda x: x.sum(0), (8, 32))
