"""The simulator against TVM's CPU build, on random kernels and schedules, and on DLight's own."""

import contextlib

import numpy as np
import pytest
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st
from tvm.s_tir.dlight import gpu

from tests.kit import RELEASE, tensor
from tests.simulator import kit

ROWS, COLUMNS = 5, 7
COMMON = ["({} + {})", "({} - {})", "({} * {})", "T.min({}, {})", "T.max({}, {})"]
COMMON += ["T.Select({0} < {1}, {1}, {0})", "T.if_then_else(i % 2 == 0 and j > 2, {}, {})"]
INTEGER = ["({} & {})", "({} | {})", "({} ^ {})", "({} >> ({} & T.{t}(3)))", "({} << ({} & T.{t}(3)))"]
DIVISOR = "(({} & T.{t}(7)) + T.{t}(2))"
INTEGER += [f"T.{name}({{}}, {DIVISOR})" for name in ("floordiv", "floormod", "truncdiv", "truncmod")]
FLOATING = [f"(T.{name}({{}}) + {{}})" for name in ("tanh", "sin", "erf", "sigmoid", "abs")]
FLOATING += ["(T.sqrt(T.abs({})) + {})", "({} / (T.abs({}) + T.{t}(1)))"]
LEAVES = ["a[i, j]", "b[j]", f"a[{ROWS - 1} - i, (j * 3 + i) % {COLUMNS}]", "T.Cast('{t}', i * 3 + j // 2)"]


def expressions(dtype):
    forms = [form.replace("{t}", dtype) for form in COMMON + (FLOATING if "float" in dtype else INTEGER)]
    leaves = st.sampled_from([leaf.replace("{t}", dtype) for leaf in LEAVES])
    return st.recursive(
        leaves, lambda inner: st.builds(str.format, st.sampled_from(forms), inner, inner), max_leaves=6
    )


# Wider signed integers are left out: their overflow is undefined in LLVM.
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint8", "uint32"])
@settings(max_examples=4)
@given(data=st.data())
def test_random_expressions_give_what_the_cpu_gives(dtype, data):
    random, values = np.random.default_rng(0), data.draw(st.lists(expressions(dtype), min_size=8, max_size=8))
    make = random.standard_normal if "float" in dtype else lambda shape: random.integers(0, 2**32, shape)
    a, b, out = (make(shape).astype(dtype) for shape in ((ROWS, COLUMNS), COLUMNS, (8, ROWS, COLUMNS)))
    body = "".join(f"\n    out[{at}, i, j] = {each}" for at, each in enumerate(values))
    kernel = kit.parsed(kit.kernel_text(f"for i, j in T.grid({ROWS}, {COLUMNS}):{body}", a=a, b=b, out=out))
    expected = kit.on_cpu(kernel, a, b, out)[-1]
    for target in (None, "llvm"):
        found = np.zeros_like(out)
        assert not kit.simulate(kernel, a, b, found, target=target).hazards
        np.testing.assert_allclose(found, expected, *((1e-4, 1e-5) if "float" in dtype else (0, 0)))


sizes, factors = st.integers(2, 21), st.sampled_from([2, 3, 4, 8])


@settings(max_examples=20)
@given(st.tuples(sizes, sizes, sizes), st.tuples(factors, factors, factors), st.booleans(), st.randoms())
def test_random_schedules_give_what_the_cpu_gives_before_and_after_lowering(shape, tiles, on_gpu, random):
    rows, columns, depth = shape
    text = kit.kernel_text(kit.PRODUCT.format(*shape), x=(rows, depth), w=(depth, columns), y=(rows, columns))
    plain = kit.parsed(text)
    schedule = tvm.s_tir.Schedule(plain)
    block = schedule.get_sblock("product")
    (i0, i1), (j0, j1), (k0, k1) = (
        schedule.split(loop, [None, tile])
        for loop, tile in zip(schedule.get_loops(block), tiles, strict=True)
    )
    if on_gpu:
        schedule.reorder(i0, j0, i1, j1, k0, k1)
        inner = random.choice(["threadIdx.y", "vthread.x"])
        for loop, tag in {i0: "blockIdx.y", j0: "blockIdx.x", i1: inner, j1: "threadIdx.x"}.items():
            schedule.bind(loop, tag)
        for operand in random.sample([0, 1], random.randrange(3)):
            schedule.compute_at(copy := schedule.cache_read(block, operand, "shared"), k0)
            fused = schedule.fuse(*schedule.get_loops(copy)[5:] or [schedule.add_unit_loop(copy)])
            schedule.bind(schedule.split(fused, [None, tiles[1]])[1], "threadIdx.x")
    else:
        schedule.reorder(*random.sample([i0, j0, k0, i1, k1], 5), j1)
        for mark, loop in random.sample(
            [(schedule.vectorize, j1), (schedule.unroll, k1)], random.randrange(3)
        ):
            mark(loop)
    if random.random() < 0.5:
        with contextlib.suppress(tvm.s_tir.ScheduleError):
            schedule.decompose_reduction(block, k0)
    assert_agrees(plain, schedule.mod["main"], kit.CUDA if on_gpu else "llvm")


def assert_agrees(plain, kernel, target, tolerance=1e-4):
    kernel, arrays = kernel.with_attr("global_symbol", "kernel"), kit.arrays_for(plain)
    expected = kit.on_cpu(plain, *arrays)[-1].astype("f")
    for stage in (None, target):
        copies = [each.copy() for each in arrays]
        assert kit.simulate(kernel, *copies, target=stage, implied_barriers=not stage).hazards == ()
        np.testing.assert_allclose(copies[-1].astype("f"), expected, tolerance, tolerance)


half = {"dtype": "float16"}
STOCK = {
    "wmma": (f"x: {tensor(1, 130, 128, **half)}, w: {tensor(128, 136, **half)}", "R.matmul(x, w, 'float32')"),
    "column sums": (f"x: {tensor(70, 37)}", "R.sum(x, 0)"),
    "layer norm": (f"x: {tensor(3, 300)}, g: {tensor(300)}", "R.nn.layer_norm(x, g, g, -1)"),
    "argmax": (f"x: {tensor(3, 300)}", "R.argmax(x, 1)"),
    "transpose": (f"x: {tensor(37, 150)}", "R.permute_dims(x)"),
    "bfloat16": (f"x: {tensor(37, dtype='bfloat16')}", "R.multiply(x, x)"),
}


# TVM takes ten seconds to import its `wmma` intrinsics, so that is done on one release.
@pytest.mark.parametrize("name", [name for name in STOCK if name != "wmma" or RELEASE == "0.27"])
@pytest.mark.releases
def test_dlights_kernels_give_what_the_cpu_gives(name):
    params, call = STOCK[name]
    plain = kit.legalized(params, f"y = {call}")
    rules = gpu.Matmul(), gpu.GEMV(), gpu.Reduction(), gpu.GeneralReduction(), gpu.Fallback()
    kernel = kit.scheduled(plain, *[gpu.Transpose()] * (name == "transpose"), *rules)
    assert name != "wmma" or "tvm_mma_sync" in kernel.script()
    assert_agrees(plain, kernel, kit.CUDA, 1e-2 if name in ("wmma", "bfloat16") else 1e-4)


@pytest.mark.parametrize(("dtype", "stuck_at"), [("float16", 2048), ("bfloat16", 256)])
def test_a_sum_of_ones_stops_growing_where_its_dtype_does(dtype, stuck_at):
    total = np.zeros(1, dtype)
    body = f"for i in range(2100):\n    y[0] = y[0] + T.{dtype}(1)"
    kit.simulate(kit.parsed(kit.kernel_text(body, y=total)), total)
    assert total[0] == stuck_at
