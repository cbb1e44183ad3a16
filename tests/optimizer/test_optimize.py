"""`optimize`: what it accepts, what it takes back, and what it writes."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tvm

import explorer
import explorer.views.replies
from explorer.examples import llm
from explorer.protocol.optimizing import GetTuning, GetTuningTrial, OpenTuning
from explorer.views.session import Session
from tests import kit
from tests.kit import CASES, script, tensor

NET = """<ir_version: 8, opset_import: ["" : 17]>
net (float[n, 3, side, 9] x) => (float[n, 5] y) {
  c = Conv <pads = [1, 1, 1, 1]> (x, w)
  t = Tanh (c)
  p = GlobalAveragePool (t)
  f = Flatten (p)
  y = MatMul (f, v)
}"""
# The kernel says that its elements are independent, though each reads the one before.
LYING = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def running_sum(x: T.Buffer((64,), "float32"), y: T.Buffer((64,), "float32")):
        for i in range(64):
            with T.sblock("sum"):
                v = T.axis.spatial(64, i)
                T.reads(x[v])
                T.writes(y[v])
                y[v] = x[v] + T.Select(v > 0, y[v - 1], T.float32(0))

    @R.function
    def main(x: R.Tensor((64,), "float32")):
        a = R.nn.relu(x)
        b = R.call_tir(Module.running_sum, (a,), out_ty=R.Tensor((64,), "float32"))
        c = R.multiply(b, b)
        return c
"""
LOAD_ALONE = """
import sys, numpy as np, tvm
vm = tvm.relax.VirtualMachine(tvm.runtime.load_module(sys.argv[1]), tvm.cpu())
print(vm["main"](tvm.runtime.tensor(np.ones((2, 3, 6, 9), "float32"))).numpy().tolist())
assert "explorer" not in sys.modules
"""


@pytest.fixture(scope="module")
def net():
    model, random = onnx.parser.parse_model(NET), np.random.default_rng(0)
    for name, shape in {"w": (20, 3, 3, 3), "v": (20, 5)}.items():
        weight = random.standard_normal(shape, "float32") / 4
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


@pytest.fixture(scope="module")
def fast(net):
    return explorer.optimize(net, dims={"side": 6})


def result_of(executable, array):
    return tvm.relax.VirtualMachine(executable, tvm.cpu())["main"](tvm.runtime.tensor(array)).numpy()


def by_framework(net, array):
    return explorer.run(net, [array], profile=False).outputs[0]


@pytest.mark.releases
def test_it_fixes_the_named_sizes_and_agrees_with_the_framework_at_several_of_the_others(fast, net):
    # TVM 0.25's StmtSimplify gets this convolution's indices wrong, so there its schedule is taken back.
    taken_back = ["the schedule of fused_packed_conv_tir_tanh"] * (kit.RELEASE == "0.25")
    assert {each["name"] for each in fast.rejected} <= {*taken_back}
    assert fast.reference == "onnxruntime" and 0 < fast.max_error < 1e-5
    assert min(fast.median_us, fast.before_us, fast.reference_us) > 0
    assert "n = 8" in repr(fast) and "n = 37" in repr(fast)
    assert {"ConvertLayout", "PackWeights", "FastMath", "ScheduleForCpu"} <= {
        step.name for step in fast.trace
    }
    rules = {each["name"]: each["rule"] for each in fast.kernels}
    assert {rule for name, rule in rules.items() if "packed" in name} == {
        "Product",
        *[None] * len(fast.rejected),
    }
    array = np.random.default_rng(1).random((5, 3, 6, 9), "float32")
    built = tvm.compile(fast.module, fast.target)
    np.testing.assert_allclose(result_of(built, array), by_framework(net, array), atol=1e-5)


def test_a_kernels_schedule_can_be_stepped_and_it_keeps_its_origins(fast):
    kernel = next(each for each in fast.kernels if "packed_conv" in each["name"])
    assert [each.operator for each in kernel["origins"]] == ["Conv", "Tanh"]
    steps = [step.name for step in fast.trace["ScheduleForCpu"].schedule(kernel["name"])]
    assert {"split", "vectorize", "parallel", "decompose_reduction"} <= set(steps)


def test_its_python_rebuilds_it_with_tvm_alone(fast, net):
    code, names = fast.trace.to_python(), {"mod": explorer.load(net)}
    assert "explorer" not in code
    exec(code, names)
    tvm.ir.assert_structural_equal(names["mod"], fast.module)


def test_the_library_holds_its_weights_and_replaces_only_another_library(fast, net, tmp_path):
    (other := tmp_path / "notes.so").write_text("mine")
    with pytest.raises(explorer.InputError, match="is not a library"):
        fast.export(other)
    fast.export(path := tmp_path / "net.so")
    printed = subprocess.run([sys.executable, "-c", LOAD_ALONE, path], capture_output=True, check=True).stdout
    np.testing.assert_allclose(
        json.loads(printed), by_framework(net, np.ones((2, 3, 6, 9), "float32")), atol=1e-5
    )


def test_fast_math_is_left_out_where_it_changes_the_result():
    """TOPI's exp stops growing at 88.4, a little before float32 does."""
    mod = script(f"x: {tensor(16)}", "a = R.exp(x); b = R.multiply(a, R.const(1e-38, 'float32'))", True)
    found = explorer.optimize(mod, inputs=[np.full(16, 88.7, "float32")])
    assert [each["name"] for each in found.rejected] == ["FastMath"] and "FastMath" not in found.trace
    np.testing.assert_allclose(found.outputs[0], np.exp(88.7) * 1e-38, rtol=1e-4)


def test_a_schedule_that_spoils_one_kernel_is_taken_back_and_the_others_stay():
    found = explorer.optimize(LYING)
    assert [each["name"] for each in found.rejected] == ["the schedule of running_sum"]
    rules = {each["name"]: each["rule"] for each in found.kernels}
    assert rules == {"relu": "Elementwise", "running_sum": None, "multiply": "Elementwise"}
    assert "No rule scheduled" in repr(found)
    np.testing.assert_allclose(found.outputs[0], np.cumsum(found.inputs["x"].clip(0)) ** 2, rtol=1e-4)


def test_a_model_that_is_imported_wrongly_is_refused():
    with pytest.raises(explorer.RunError, match=r"imports `y` \(Softplus\) wrongly"):
        explorer.optimize(CASES / "verdicts/softplus_tail.onnxtxt", inputs=[np.zeros((4, 8), "float32")])


def test_nothing_is_accepted_on_a_result_that_is_all_nan():
    with pytest.raises(explorer.RunError, match="only NaN"):
        explorer.optimize(script(f"x: {tensor(4)}", "a = R.log(x)"), inputs=[-np.ones(4, "float32")])


def test_a_driver_gets_the_same_tokens_from_matrix_vector_kernels():
    mod, shapes = llm.export(llm.LlamaSizes(num_hidden_layers=1))
    weights = llm.random_weights(shapes)
    found = explorer.optimize(
        mod, driver=lambda vm, device: llm.generate(vm, device, weights, [3, 10, 17], 3)
    )
    assert {each["rule"] for each in found.kernels if "NT_matmul" in each["name"]} == {"Rows", "Product"}
    assert found.rejected == [] and found.reference_us is None and found.outputs[0].shape == (3,)


def test_on_a_gpu_it_has_dlights_schedules_and_the_remedy_for_powers():
    found = explorer.optimize(CASES / "verdicts/square_of_negative.onnxtxt", "webgpu")
    assert "PowerAsProducts" in found.trace and {each["rule"] for each in found.kernels} == {"DLight"}
    assert np.isfinite(found.outputs[0]).all()


def test_tuning_keeps_its_database_and_a_later_call_and_the_viewer_read_it(tmp_path):
    source, folder = tmp_path / "product.py", tmp_path / "records"
    source.write_text(script(f"x: {tensor(48, 64)}, w: {tensor(64, 32)}", "y = R.matmul(x, w)", True))
    done = kit.command("optimize", source, "--tune", 3, "--database", folder, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["kernels"][0]["rule"] in ("Product", "MetaSchedule")
    kept = len((folder / "database_tuning_record.json").read_text().splitlines())
    again = explorer.optimize(source, database=folder)
    assert len(again.trials) == kept > 1 and again.max_error < 1e-4

    session = Session(again.trace._workspace)
    with pytest.raises(explorer.InputError, match="not a folder of MetaSchedule's"):
        session.answer(OpenTuning(str(tmp_path)))
    session.answer(OpenTuning(str(folder)))
    (kernel,) = session.answer(GetTuning())
    assert kernel.name == "1. matmul [48×32]" and len(kernel.times) == kept
    slowest, best = kernel.times.index(max(kernel.times)), kernel.best
    sides = session.answer(GetTuningTrial(kernel.name, slowest, best))
    assert any(line.differs for line in (*sides.own, *sides.best))
    assert not any(line.differs for line in session.answer(GetTuningTrial(kernel.name, best, best)).own)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tune": -1}, "number of seconds"),
        ({"device": "simulator"}, "has to time"),
        ({"dims": {"m": 2}}, "named m"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(explorer.InputError, match=message):
        explorer.optimize("example:mlp", **options)
