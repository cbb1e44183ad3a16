from pathlib import Path

import numpy as np
import onnx
import pytest
import tvm
from tvm.relax.frontend import nn
from tvm.relax.frontend.onnx import from_onnx, onnx_frontend

import explorer
from explorer.compiler.compat import release
from tests import kit
from tests.frontends.onnx_kit import layers, model

releases = pytest.mark.releases


def origins_of_calls(step):
    calls = (b for b in step.after["main"].body.blocks[0].bindings if isinstance(b.value, tvm.relax.Call))
    return [step.lineage(release.variable_name(each.var)).origin for each in calls]


@releases
@pytest.mark.parametrize("way", ["object", "file", "loaded", "isolated", "recorded", "saved"])
def test_a_fused_kernel_knows_its_onnx_nodes_however_the_model_came(way, tmp_path):
    onnx.save(layers(), path := tmp_path / "model.onnx")
    if way == "recorded":
        plain = onnx_frontend.ONNXGraphImporter.from_onnx
        with explorer.record() as trace:
            tvm.relax.get_pipeline("zero")(from_onnx(layers()))
        assert onnx_frontend.ONNXGraphImporter.from_onnx is plain
    else:
        source = {"file": path, "loaded": explorer.load(path)}.get(way, layers())
        trace = explorer.trace(source, "zero", isolate=way in ("isolated", "loaded"))
    if way == "saved":
        trace.save(tmp_path / "t.rxtrace")
        trace = explorer.open_trace(tmp_path / "t.rxtrace")
    fused = trace["FuseTIR"].lineage("fused_add_relu")
    assert [(each.origin.name, each.origin.operator) for each in fused.sources] == [
        ("/up/lin/Add", "Add"),
        ("/up/Relu", "Relu"),
    ]
    assert (fused.origin.name, fused.origin.file, fused.origin.line) == ("/up/Relu", None, None)
    assert trace[0].lineage("gv").origin.name == "y" and trace[0].lineage("x").origin is None


def test_a_value_that_a_pass_changed_out_of_sight_has_no_origin():
    fused = tvm.relax.get_pipeline("zero")(explorer.load(layers()))
    assert set(origins_of_calls(explorer.trace(fused, [])[0])) == {None}
    assert explorer.trace("example:mlp", [])[0].lineage("hidden").origin is None


class Block(nn.Module):
    def __init__(self):
        self.mix = nn.Linear(4, 4)

    def forward(self, x):
        return nn.op.relu(self.mix(x))


class Net(nn.Module):
    def __init__(self):
        self.blocks = nn.ModuleList([Block(), Block()])

    def main(self, x):
        for block in self.blocks:
            x = block(x)
        return x + x


@releases
def test_an_nn_export_is_a_source_and_knows_its_modules_and_lines():
    exported = Net().export_tvm({"main": {"x": nn.spec.Tensor([2, 4], "float32")}})
    found = origins_of_calls(explorer.trace(exported, [])[0])
    assert [(each.name, each.operator) for each in found[-4:]] == [
        ("blocks.1.mix", "matmul"),
        ("blocks.1.mix", "add"),
        ("blocks.1", "relu"),
        ("Net", "add"),
    ]
    line = Path(__file__).read_text().splitlines()[found[0].line - 1].strip()
    assert found[0].file == __file__ and found[0].code == line == "return nn.op.relu(self.mix(x))"
    with pytest.raises(explorer.InputError, match="export_tvm"):
        explorer.load(Net())


@pytest.mark.parametrize("is_fused", [False, True])
def test_time_adds_up_by_module_and_a_fused_kernel_is_not_split(is_fused):
    result = explorer.run(explorer.trace(layers(), "zero")["FuseTIR"] if is_fused else layers())
    modules = {each["name"]: each for each in result.modules}
    inside = [k for k in result.kernels if k["origins"][0].name.startswith("/up/")]
    assert len(inside) == 2 - is_fused == modules["/up"]["calls"] and ("/up/lin" in modules) != is_fused
    assert modules["/up"]["total_us"] == pytest.approx(sum(each["total_us"] for each in inside))
    assert "  /down/Softmax" in repr(result) and "module " in repr(result)


def test_a_chosen_value_comes_whole_by_its_binding_or_its_node():
    result = explorer.run(layers(), values=["/up/Relu", "lv", "/down"], profile=False)
    added = result.inputs["x"] + np.float32([1, 2, 3, 4])
    np.testing.assert_array_equal(result.arrays["lv"], added)
    np.testing.assert_array_equal(result.arrays["/up/Relu"], np.maximum(added, 0))
    np.testing.assert_array_equal(result.arrays["/down"], -result.outputs[0])
    split = model("g (float[4] x) => (float[2] y) { a, b = Split(x)  y = Sub(a, b) }")
    assert [each.tolist() for each in explorer.run(split, [[1, 2, 3, 4]], values="a").arrays["a"]] == [
        [1, 2],
        [3, 4],
    ]
    with pytest.raises(explorer.InputError, match="Did you mean /up/Relu"):
        explorer.run(layers(), values="/up/relu")


def test_a_finding_and_a_hazard_name_the_node():
    sized = model("g (float[n,4] x) => (float[n,4] y) { a = Softmax(x)  y = Softmax(a) }", "/one", "/two")
    found = [each for step in explorer.trace(sized, target="llvm") for each in step.findings if each.origin]
    assert found and all(f"It belongs to `{each.origin.name}`" in each.message for each in found)
    gather = model("g (float[4] x, int64[2] at) => (float[2] y) { y = GatherElements(x, at) }", "/pick")
    inputs = {"at": np.array([1, 9])}
    assert "from `/pick` (GatherElements)" in explorer.run(gather, inputs, "simulator").hazards[0]["message"]
    result = explorer.check(gather, inputs=inputs)
    assert (result.verdict, result.origin.name) == ("hazard", "/pick")


@pytest.mark.download
def test_every_call_and_kernel_of_minilm_has_an_origin_and_its_layers_fold(minilm):
    assert all(origins_of_calls(minilm[0]))
    step = minilm["FuseTIR"]
    kernels = {each.name_hint for each in step.after.get_global_vars()} - {"main"}
    assert all(step.lineage(name).origin for name in kernels)
    for index in (0, step.index, minilm["KillAfterLastUse"].index):
        folds = [each.labels for each in kit.graph_plan(minilm, index).sections if each.are_modules]
        assert [name for labels in folds for name in labels if "layer" in name] == [
            f"/encoder/layer.{number}" for number in range(6)
        ]
        assert max(map(len, folds)) >= 4
