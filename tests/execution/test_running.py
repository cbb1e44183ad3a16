import numpy as np
import pytest
import tvm

import explorer
from explorer.protocol.runs import GetEntryPoints, RunStep
from explorer.views.session import Run
from tests import kit
from tests.kit import CASES, script, tensor


def mlp(x, w1, b1, w2, b2):
    return np.maximum(x @ w1 + b1, 0) @ w2 + b2


@pytest.mark.releases
def test_a_run_says_where_it_ran_and_gives_outputs_times_and_a_profile():
    result = explorer.run(
        "example:mlp", device="cpu", dims={"batch": 3}, roofline=True, sweep={"batch": [1, 64]}
    )
    np.testing.assert_allclose(result.outputs[0], mlp(**result.inputs), rtol=1e-4, atol=1e-5)
    assert "ran on cpu" in repr(result) and result.median_us > 0
    matmul = next(each for each in result.kernels if each["name"] == "matmul")
    assert (matmul["calls"], matmul["flops"], matmul["operators"]) == (1, 2 * 3 * 32 * 64, ("matmul",))
    assert matmul["bytes"] == 4 * (3 * 32 + 32 * 64 + 3 * 64)
    assert [point["size"] for point in result.sweep] == [1, 64] and min(result.ceilings.values()) > 0


@pytest.mark.parametrize(
    "name", ["FuseOps", "ApplyDefaultSchedule", "KillAfterLastUse", "VMShapeLower", "tirx.LowerIntrin"]
)
def test_any_step_of_a_cuda_trace_runs_on_the_cpu(name):
    result = explorer.run(
        explorer.trace("example:mlp", target="cuda")[name], device="cpu", profile=False, values=True
    )
    np.testing.assert_allclose(result.outputs[0], mlp(**result.inputs), rtol=1e-4, atol=1e-5)
    assert ("unscheduled" in repr(result)) == (name != "FuseOps")
    assert result.values[-1]["maximum"] == result.outputs[0].max()


def test_a_run_from_a_step_keeps_the_passes_that_the_user_disabled():
    trace = explorer.trace("example:mlp", target="cuda", options={"disabled_pass": "FuseOps"})
    result = explorer.run(trace["LegalizeOps"], device="webgpu", compare=False)
    assert sorted(len(each["operators"]) for each in result.kernels) == [1] * 5


@pytest.mark.releases
def test_inputs_may_be_arrays_dlpack_tensors_or_an_npz(tmp_path):
    source, x = script(f"x: {tensor('n')}", "y = R.add(x, x)"), np.arange(3, dtype=np.float32)
    np.savez(tmp_path / "in.npz", x=x)
    for inputs in ([tvm.runtime.tensor(x)], tmp_path / "in.npz"):
        assert explorer.run(source, inputs, profile=False).outputs[0].tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        (
            {"inputs": {"x": np.zeros((2, 5), np.float32)}},
            r"`x` must be f32\[batch, 32\], but it is f32\[2, 5\]",
        ),
        ({"inputs": {"x": np.zeros((2, 32))}}, r"`x` must be .* but it is f64"),
        ({"inputs": {"y": np.zeros(1)}}, "no parameter named y"),
        ({"dims": {"seq": 4}}, "dimensions are: batch"),
        ({"dims": {"batch": 10**12}}, r"needs about .* GiB"),
        ({"device": "metal"}, "no Metal runtime"),
        ({"device": "tpu"}, "no device named tpu"),
    ],
)
def test_a_run_that_cannot_work_is_refused_with_the_reason(settings, reason):
    with pytest.raises(explorer.InputError, match=reason):
        explorer.run("example:mlp", **settings)


def test_generated_inputs_are_safe_indices_and_divisors():
    params = f"table: {tensor(3, 2)}, at: {tensor(500, dtype='int32')}, by: {tensor(500, dtype='int32')}"
    inputs = explorer.run(
        script(params, "a = R.take(table, at, axis=0); b = R.floor_divide(at, by); c = (a, b)"), profile=False
    ).inputs
    assert set(inputs["at"]) <= {0, 1, 2} and inputs["by"].min() > 0


@pytest.mark.releases
def test_a_branch_and_a_local_function_run():
    x = np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)
    chosen, energy = explorer.run("example:branches", [x, np.array(False)], profile=False).outputs
    np.testing.assert_allclose([chosen, energy], [np.maximum(x[:, :4], 0), x[:, 4:] ** 2])


@pytest.mark.releases
def test_one_primfunc_runs_by_itself():
    result = explorer.run("example:kernel", function="row_sums", dims={"n": 5})
    np.testing.assert_allclose(result.outputs[0], result.inputs["table"].sum(1), atol=1e-5)


@pytest.mark.releases
def test_values_show_where_nan_starts():
    source = script(f"x: {tensor('n')}", "a = R.negative(x); b = R.log(a); c = R.add(b, a)", dataflow=True)
    result = explorer.run(source, [[-1.0, 2.0, 0.0]], values=True, profile=False)
    b = next(each for each in result.values if each["binding"] == "b")
    assert (result.first_nan, b["annotation"], b["actual"], b["nans"], b["infinities"]) == (
        "b",
        "f32[n]",
        "f32[3]",
        1,
        1,
    )


@pytest.mark.releases
def test_heat_reaches_any_step_and_adds_up(attention):
    data = explorer.run(attention[0], device="cpu")._data
    run, line = Run(attention._branch, 0, data), attention._branch
    for name, count in (("input", 14), ("FuseTIR", 10), ("VMShapeLower", 10)):
        step = attention[name]
        marks = line.reading(step.index, "main", "time", run.measured).marks
        assert len(marks) == count
        assert sum(float(mark.text.split()[-1][:-1]) for mark in marks) == pytest.approx(100, abs=1)


def test_a_crashing_or_endless_kernel_leaves_the_caller_alive_and_no_worker():
    before = kit.workers()
    with pytest.raises(explorer.RunError, match="SIGFPE"):
        explorer.run(CASES / "faults/run_divide_by_zero.py", [[1, 2, 3], [1, 0, 1]], "cpu")
    endless = (
        '@T.prim_func(s_tir=True)\ndef spin(a: T.Buffer((1,), "float32")):\n    for i in '
        "range(T.int64(10**15)):\n        a[0] = T.sin(a[0])\n"
    )
    with pytest.raises(explorer.RunError, match="time limit"):
        explorer.run(endless, device="cpu", timeout=2)
    assert kit.workers() <= before


def test_running_needs_only_tvm_and_numpy(tmp_path):
    absent = "anywidget", "graphviz", "ipywidgets", "panel", "rapidfuzz", "tqdm", "IPython", "msgspec"
    for name in absent:
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    done = kit.python(
        "import sys; sys.path.insert(0, sys.argv[1]); import explorer; "
        "print(explorer.run('example:mlp', values=True))",
        tmp_path,
    )
    assert "matmul1" in done.stdout, done.stderr


def test_the_command_applies_passes_first_and_writes_a_timeline(tmp_path):
    reply = kit.command_json("run", "example:mlp", "--passes", "zero", "--timeline", tmp_path / "t.json")
    (table,) = reply["functions"]
    assert {each["name"] for each in table["kernels"]} == {"fused_matmul1_add1", "fused_matmul_add_relu"}
    assert "fused_matmul_add_relu" in (tmp_path / "t.json").read_text()


def test_the_run_tab_takes_a_symbol_that_only_a_match_cast_defines():
    body = "k = T.int64(); y = R.match_cast(x, R.Tensor((k, 2), 'float32')); z = R.exp(y)"
    ask, branch = kit.session(explorer.trace(script("x: R.Tensor(dtype='float32', ndim=2)", body), []))
    assert ask(GetEntryPoints(branch, 0)).dims == ["k"]
    report = ask(RunStep(branch, 0, "cpu", "main", {"k": "5"}, None, False, False, False, False))
    assert report.outputs[0].type == "f32[5, 2]"


@pytest.mark.releases
def test_a_step_with_cuda_graphs_runs_on_the_cpu():
    options = {"relax.backend.use_cuda_graph": True}
    trace = explorer.trace(CASES / "kernel_faults/graph_weights.py", "default", options=options)
    result = explorer.run(trace["VMShapeLower"], device="cpu", values=True)
    np.testing.assert_allclose(result.outputs[0], np.linalg.multi_dot([*result.inputs.values()]), atol=1e-4)
    assert [(each["name"], each["calls"]) for each in result.kernels] == [("matmul", 4)]


MASKED = kit.script(
    f"x: {kit.tensor(4, 8)}, mask: {kit.tensor(4, 8, dtype='int64')}",
    'off = R.const(1, "float32") - R.astype(mask, "float32");'
    ' y = R.nn.softmax(x + off * R.const(-3e38, "float32"))',
    True,
)


def test_a_generated_mask_does_not_turn_a_sound_models_result_into_nan():
    for passes in ([], "LegalizeOps"):
        result = explorer.run(explorer.trace(MASKED, passes)[-1].after, device="cpu")
        assert result.outputs[0].sum(1) == pytest.approx(1) and "so this run used ones" in str(result)
    given = explorer.run(MASKED, {"mask": np.full((4, 8), 4)}, device="cpu")
    assert np.isnan(given.outputs[0]).all()
    fast = explorer.optimize(MASKED)
    assert fast.outputs[0].sum(1) == pytest.approx(1) and set(fast.inputs["mask"].flat) == {0, 1}
