"""What a GPU's own documents say of its arithmetic and its launches, and a CPU does otherwise."""

import numpy as np
import pytest

import explorer
from tests import kit
from tests.kit import script, tensor
from tests.simulator.kit import kernel_text

NAN = np.nan
T4 = {"kind": "cuda", "arch": "sm_75"}


def simulate(body, x, **settings):
    source = script(f"x: {tensor(len(x))}", body, True)
    return explorer.run(source, [np.float32(x)], "simulator", **settings)


@pytest.mark.parametrize(
    ("body", "x", "expected", "said"),
    [
        ("y = R.power(x, R.const(2.0))", [2, -3], [4, NAN], "pow(-3, 2)"),
        ("y = R.power(R.const(0.0), x)", [2, 0], [0, NAN], "pow(0, 0)"),
        ('y = R.astype(x, "int32")', [-7.9, 3e9, -3e9, NAN], [-7, 2**31 - 1, -(2**31), 0], "clamps"),
        ('y = R.astype(x, "uint8")', [300, -1], [44, 0], "uint8(-1)"),
        ("y = R.maximum(R.const(1.0), x)", [2, NAN], [2, 1], "pass over a NaN"),
    ],
)
def test_cudas_arithmetic_is_followed_and_named(body, x, expected, said):
    result = simulate(body, x)
    np.testing.assert_array_equal(result.outputs[0], expected)
    (hazard,) = result.hazards
    assert hazard["kind"] == "arithmetic" and said in hazard["message"]


@pytest.mark.parametrize(
    "body",
    [
        "y = R.power(R.abs(x), R.const(2.0))",
        "y = R.power(x, R.const(0.5))",
        'y = R.power(R.astype(x, "float64"), R.const(2.0, "float64"))',
        "y = R.where(R.greater(x, R.const(0.0)), R.power(x, R.const(2.0)), x)",
        'y = R.astype(x, "int8")',
        "y = R.nn.relu(R.log(x))",
    ],
)
def test_what_comes_out_as_on_a_cpu_raises_no_alarm(body):
    result = simulate(body, [2.5, -3])
    assert result.hazards == [] and result.mismatch is None


def test_check_counts_an_overflowing_cast_only_for_the_users_own_inputs():
    source = script(f"x: {tensor(8)}", 'a = R.astype(x, "uint8"); y = R.add(a, a)', True)
    assert explorer.check(source, target="cuda").verdict == "ok"
    result = explorer.check(source, target="cuda", inputs=[np.full(8, -2, "float32")])
    assert (result.verdict, result.pass_name, result.binding) == ("hazard", None, "a"), result


@pytest.mark.releases
@pytest.mark.parametrize("first", ["", "LegalizeOps,"])
def test_a_power_is_blamed_within_its_kernel_and_the_remedy_works(first):
    body = "a = R.power(x, R.const(3.0)); b = R.power(a, R.const(-2.0)); y = R.tanh(b)"
    source = script(f"x: {tensor(4, 8)}", body, True)
    assert explorer.check(source, f"{first}PowerAsProducts", "cuda").verdict == "ok"
    if not first:
        result = explorer.check(source, target="cuda")
        assert (result.verdict, result.pass_name, result.binding) == ("hazard", None, "a"), result


def test_the_remedy_leaves_other_powers_alone_and_is_exported():
    body = "a = R.power(x, R.const(2.5)); b = R.power(x, x); c = R.power(x, R.const([[2.0]])); y = (a, b, c)"
    assert not explorer.trace(script(f"x: {tensor(4)}", body), "PowerAsProducts")[1].changed
    trace = explorer.trace(script(f"x: {tensor(4)}", "y = R.power(x, R.const(2.0))"), "PowerAsProducts")
    start = f"import explorer\nmod = explorer.load({trace[0].after.script()!r})\n"
    done = kit.python(f"{start}{trace.to_python()}\nprint(mod.script())")
    assert "R.multiply(x, x)" in done.stdout and "R.power" not in done.stdout, done.stderr


def launch(threads, shared=1, scope="shared"):
    loops = "".join(
        f'{"    " * at}for t{at} in T.thread_binding({size}, thread="threadIdx.{"xyz"[at]}"):\n'
        for at, size in enumerate(threads)
    )
    lines = [
        f's = T.alloc_buffer(({shared},), "float32", scope="{scope}")',
        f"for i in range({shared} // {threads[0]} + 1):",
        f"    if t1 + t2 == 0 and i * {threads[0]} + t0 < {shared}:",
        f"        s[i * {threads[0]} + t0] = x[0]",
        f"y[t0, t1, t2] = s[T.Cast('int32', T.abs(x[0])) % {shared}]",
    ]
    return kernel_text(loops + "\n".join(" " * 12 + line for line in lines), x=1, y=threads)


@pytest.mark.parametrize(
    ("kernel", "target", "said"),
    [
        (launch((64, 32, 1)), "cuda", "2,048 threads in a block"),
        (launch((1, 1, 65)), "cuda", "65 threads along z"),
        (launch((512, 1, 1), 12289), "cuda", "declares 49,156 bytes"),
        (launch((512, 1, 1), 16385, "shared.dyn"), T4, "sm_75 gives a block 65,536"),
        (launch((512, 1, 2), 16384, "shared.dyn"), T4, None),
        (launch((512, 1, 1), 12288), "cuda", None),
    ],
    ids=["threads", "depth", "static", "dynamic", "at the limits", "at the static limit"],
)
def test_a_launch_is_held_against_its_architecture(kernel, target, said):
    result = explorer.check(kernel, target=target)
    assert (result.verdict, result.pass_name) == ("hazard" if said else "ok", None), result
    assert (said or "") in result.message


def test_dlights_float16_matmul_is_blamed_on_a_t4():
    operands = ", ".join(f"{name}: {tensor(128, 128, dtype='float16')}" for name in "xw")
    result = explorer.check(script(operands, "y = R.matmul(x, w)"), target=T4)
    assert (result.verdict, result.pass_name) == ("hazard", "ApplyDefaultSchedule"), result
    assert "73,728 bytes" in result.message


@pytest.mark.parametrize("stride", [16, 12])
def test_the_rows_of_a_wmma_tile_lie_a_multiple_of_16_bytes_apart(stride):
    from explorer.execution.profiles.ceilings import TENSOR_KERNEL

    text = TENSOR_KERNEL.format(blocks=1, rounds=1, warps=1, tiles=1)
    text = text.replace('16, "col_major"', f'{stride}, "col_major"')
    hazards = explorer.run(text, device="simulator", compare=False).hazards
    assert ["24 bytes apart" in each["message"] for each in hazards] == [True] * (stride == 12)


def test_a_cast_that_overflows_is_simulated_as_webgpu_runs_it():
    source, x = script(f"x: {tensor(3)}", 'y = R.astype(x, "int32")'), [np.float32([3e9, -3e9, -7.9])]
    simulated = explorer.run(source, x, "simulator", target="webgpu")
    real = explorer.run(source, x, "webgpu", compare=False, profile=False)
    assert simulated.outputs[0].tolist() == real.outputs[0].tolist() == [2**31 - 128, -(2**31), -7]
