"""GPU-scheduled kernels, really executed: on Mesa's software adapter where there is no GPU."""

import numpy as np
import pytest

import explorer
from tests import kit
from tests.kit import script, tensor


def test_a_decoder_agrees_with_the_cpu_at_each_size_of_a_sweep():
    result = explorer.run(kit.tiny_decoder(), device="webgpu", dims={"seq": 5}, sweep={"seq": [40]})
    assert "agrees with the CPU at every size" in repr(result)
    assert result.mismatch is None and result.max_error < 1e-4
    assert result.outputs[0].shape == (1, 5, 50) and result.outputs[0].std() > 0.1
    assert min(each["median_us"] for each in result.kernels) > 0


@pytest.mark.parametrize(("operator", "args"), [("cumsum", "a, axis=1"), ("power", "a, R.const(3.0)")])
def test_a_silently_wrong_kernel_is_caught_and_named(tmp_path, operator, args):
    if operator == "cumsum" and kit.RELEASE < "0.27":
        pytest.skip("TVM cannot compile cumsum for WebGPU before 0.27")
    (tmp_path / "m.py").write_text(
        script(f"x: {tensor(4, 300)}", f"a = R.sin(x); b = R.{operator}({args}); c = R.nn.softmax(b)", True)
    )
    reply = kit.command_json("run", tmp_path / "m.py", "--device", "webgpu", status=1)
    assert f"`b` ({operator})" in reply["mismatch"] and "softmax" not in reply["mismatch"]
    assert ("PowerAsProducts" in reply["mismatch"]) == (operator == "power")


@pytest.mark.releases
def test_a_sweep_is_compared_at_a_size_that_is_wrong_after_one_that_is_right():
    source = script(f"x: {tensor('n')}", "a = R.sin(x); b = R.power(a, R.const(3.0))", True)
    result = explorer.run(source, [[1.0]], "webgpu", sweep={"n": [64]}, profile=False)
    assert "on webgpu at n = 64 differs" in result.mismatch and "`b` (power)" in result.mismatch


@pytest.mark.parametrize(
    ("body", "dims", "reason"),
    [
        ("y = R.argmax(x, axis=1)", {}, "no int64 tensors, and `y`"),
        ("y = R.exp(x)", {"n": 2**21 + 1}, "binds at most .* `y`"),
    ],
)
def test_what_webgpu_cannot_do_is_refused_up_front(body, dims, reason):
    with pytest.raises(explorer.InputError, match=reason):
        explorer.run(script(f"x: {tensor('n', 1024)}", body), device="webgpu", dims=dims)


def test_a_grid_over_65535_blocks_covers_every_element():
    result = explorer.run(
        script(f"x: {tensor(70_000, 256)}", "y = R.add(x, x)"), device="webgpu", profile=False
    )
    assert result.max_error == 0


def test_weights_stay_on_the_device_between_runs():
    done = kit.python(
        """
        import explorer, numpy as np
        from tests import kit
        from explorer.execution.devices.webgpu import WebGpu
        device = WebGpu()
        vm, _ = kit.runner(explorer.load("example:mlp"), device).load()
        args = [device.upload(np.ones(shape, "float32")) for shape in [(2, 32), (32, 64), 64, (64, 10), 10]]
        print([device.download(vm["main"](*args))[0, 0].item() for _ in range(3)], device.mirror.uploads)
        """
    )
    assert done.stdout == "[2113.0, 2113.0, 2113.0] 5\n", done.stderr


def test_a_software_adapter_is_labelled_and_never_chosen():
    reply = kit.command_json("devices")
    webgpu = next(each for each in reply["devices"] if each["name"] == "webgpu")
    assert webgpu["works"] and ("software" in webgpu["detail"]) != webgpu["real_gpu"]
    assert webgpu["real_gpu"] or reply["auto"] != "webgpu"


def test_values_that_webgpu_has_no_type_for_come_from_the_cpu():
    body = "a = R.negative(x); m = R.greater(x, a); y = R.where(m, x, a)"
    result = explorer.run(script(f"x: {tensor(8)}", body, True), device="webgpu", values=True, profile=False)
    assert result.max_error == 0 and "values are the CPU's" in repr(result)
    assert {each["binding"]: each["actual"] for each in result.values}["m"] == "bool[8]"


@pytest.mark.releases
def test_a_dimension_may_have_a_name_that_wgsl_reserves():
    source = script(f"filter: {tensor('target', 'loop')}", "y = R.sum(filter, axis=1)")
    assert explorer.run(source, device="webgpu", profile=False).max_error < 1e-5


def test_a_grid_too_tall_for_webgpu_names_its_binding():
    with pytest.raises(explorer.InputError, match=r"65535 blocks along y, and `y` \(tall\) needs 70000"):
        explorer.run(kit.CASES / "tall_grid.py", device="webgpu")


def test_timestamps_are_scaled_by_the_length_of_a_tick():
    done = kit.python(
        """
        import explorer, numpy as np, sys
        from tests import kit
        from explorer.execution.devices.webgpu import WebGpu
        device = WebGpu()
        _, library = kit.runner(explorer.load(sys.argv[1]), device).load()
        args = [device.upload(np.ones(4, "float32")) for _ in range(2)]
        print(device.tick_nanoseconds() > 0)
        device.tick_nanoseconds = lambda: -1.0
        print(device.time_kernel(library, "tir_exp", args, 1, 1)[0] < 0)
        """,
        script(f"x: {tensor(4)}", "y = R.exp(x)"),
    )
    assert done.stdout == "True\nTrue\n", done.stderr


def test_the_devices_own_tests_pass_and_print_a_table():
    done = kit.command("devices", "--test", "--device", "webgpu")
    assert done.returncode == 0 and "| webgpu | example attention | passed |" in done.stdout, done.stdout
    assert done.stdout.count("| webgpu |") == 9 and "apache-tvm 0." in done.stdout
    for args, said in ((["--device", "cpu"], "need --test"), (["--test", "--only", "nope"], "No test has")):
        assert said in kit.command("devices", *args).stderr


def test_a_cuda_trace_runs_from_a_late_step_with_new_schedules_only_where_it_needs_them(attention):
    result = explorer.run(attention["VMShapeLower"], device="webgpu", profile=False)
    (note,) = (each for each in result.notes if "another kind of GPU" in each)
    assert result.mismatch is None and result.max_error < 1e-4
    assert "matmul" in note and "softmax" not in note


IN_PLACE = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def add_to(y: T.Buffer((300,), "float32"), x: T.Buffer((300,), "float32")):
        T.func_attr({"tirx.is_scheduled": True})
        for at in T.thread_binding(300, thread="blockIdx.x"):
            for _ in T.thread_binding(1, thread="threadIdx.x"):
                y[at] = y[at] + x[at]

    @R.function
    def main(x: R.Tensor((300,), "float32")):
        a = R.exp(x)
        b = R.call_tir_inplace(Module.add_to, (a, a), inplace_indices=[0], out_ty=R.Tensor((300,), "float32"))
        return b
"""


def test_a_buffer_that_a_kernel_both_reads_and_writes_is_bound_once_for_each():
    result = explorer.run(IN_PLACE, device="webgpu", profile=False)
    np.testing.assert_allclose(result.outputs[0], 2 * np.exp(result.inputs["x"]), rtol=1e-5)


def test_the_cpu_still_allocates_for_itself_after_a_webgpu_device_has_gone():
    done = kit.python(
        """
        import gc, numpy as np, explorer, tvm
        from tests import kit
        from explorer.execution.devices import registry
        mod = explorer.load(kit.script(f"x: {kit.tensor(600, 8)}", "y = R.nn.softmax(x)"))
        registry.open_device("webgpu")
        gc.collect()
        vm = tvm.relax.VirtualMachine(tvm.compile(mod, "llvm"), tvm.cpu())
        print(vm["main"](tvm.runtime.tensor(np.zeros((600, 8), "float32"))).numpy().sum())
        """
    )
    assert done.stdout.strip() == "600.0", done.stderr
