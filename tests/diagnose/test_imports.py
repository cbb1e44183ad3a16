import onnx
import pytest

import explorer
from explorer.protocol.runs import CheckBranch
from tests import kit
from tests.frontends.onnx_kit import IMPORTS, layers, model

FAULTS = {
    "scatter_small_indices": ("wrong-result", "s", ["`s` (Scatter", "in onnxruntime"], ["ScatterElements"]),
    "conv_transpose_output_shape": ("wrong-result", "wide", ["1, 7, 7]", "1, 6, 6]"], ["ConvTranspose"]),
    "onehot_dtype": ("error", "hot", ["raises at `y` (Mul)", "`hot` (OneHot) float64"], ["OneHot", "Mul"]),
}


def padded(name):
    """The case, with sound nodes before and after it."""
    parsed = onnx.parser.parse_model((IMPORTS / f"{name}.onnxtxt").read_text())
    graph, make = parsed.graph, onnx.helper.make_node
    nodes = [
        make("Sin", ["first"], ["sine"]),
        make("Exp", ["sine"], ["x"]),
        *graph.node,
        make("Abs", ["y"], ["z"]),
    ]
    graph.input[0].name, graph.output[0].name = "first", "z"
    parsed.graph.CopyFrom(onnx.helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return parsed


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_import_is_blamed_on_its_first_node(name, tmp_path):
    verdict, origin, words, _ = FAULTS[name]
    found = kit.command_json("check", IMPORTS / f"{name}.onnxtxt", "--html", tmp_path / "r.html", status=1)
    assert (found["verdict"], found["pass"], found["origin"]) == (verdict, "import", origin)
    assert all(each in found["message"] for each in words)
    if verdict != "error":
        assert found["compared_with"] == ["onnxruntime"] and f"`{found['binding']}`" in found["message"]


@pytest.mark.parametrize("name", FAULTS)
def test_reduce_keeps_only_the_nodes_that_show_the_fault(name, tmp_path):
    onnx.save(padded(name), path := tmp_path / "model.onnx")
    kit.command_json("reduce", path, "-o", small := tmp_path / "small.onnx")
    assert [node.op_type for node in onnx.load(small).graph.node] == FAULTS[name][3]
    assert kit.command_json("reduce", small, "-o", tmp_path / "r.py")["origin"] == FAULTS[name][1]
    done = kit.run_alone(tmp_path / "r.py")
    assert ("same datatype" if name == "onehot_dtype" else "AssertionError") in done.stderr, done.stderr


@pytest.mark.releases
def test_a_sound_import_is_ok_and_says_what_it_was_compared_with():
    result = explorer.check(layers())
    assert (result.verdict, result.origin, result.compared_with[0]) == ("ok", None, "onnxruntime")
    assert "agrees with onnxruntime" in result.message


@pytest.mark.parametrize(
    "graph",
    [
        "(float16[8,512] x, float16[512,64] w) => (float16[8,64] y) { y = MatMul(x, w) }",
        "(float[64,64] x, float[64,64] w) => (float[64,64] y) { m = MatMul(x, w)  y = Reciprocal(m) }",
        "(float[4,64] x) => (float[4,64] y) { s = Sigmoid(x)  y = Log(s) }",
    ],
)
def test_rounding_that_adds_up_or_is_magnified_is_no_fault_of_the_import(graph):
    result = explorer.check(model(f"g {graph}"), quick=True)
    assert result.verdict == "ok", result


def test_onnxs_own_evaluator_stands_in_where_onnxruntime_cannot_run():
    parsed = layers()
    parsed.opset_import.add(domain="ai.onnx.ml", version=99)
    result = explorer.check(parsed)
    assert (result.verdict, result.compared_with[0]) == ("ok", "onnx-reference"), result


def test_an_import_that_nothing_can_run_is_inconclusive():
    result = explorer.check(model("g (float[2] x) => (float[2] y) { y = own.Relu(x) }"))
    assert result.verdict == "inconclusive" and "The import was not compared" in result.message, result


def test_a_shape_that_contradicts_the_model_counts_where_nothing_can_run_it():
    parsed = padded("conv_transpose_output_shape")
    parsed.opset_import.add(domain="own", version=1)
    parsed.graph.node.append(onnx.helper.make_node("Relu", ["x"], ["unused"], domain="own"))
    result = explorer.check(parsed)
    assert (result.pass_name, result.origin.name, result.compared_with) == ("import", "wide", [])
    assert "but the model declares [1, 1, 6, 6]" in result.message


def test_a_wrong_declaration_or_an_inner_form_is_no_fault_of_the_import():
    parsed = model("g (float[2,4] x) => (float[2,4] y) { r = Relu(x)  s = Shape(r)  y = Reshape(r, s) }")
    parsed.graph.value_info.append(onnx.helper.make_tensor_value_info("r", 1, [2, 5]))
    assert explorer.check(parsed).verdict == "ok"


def test_every_unsupported_operator_is_listed_at_once():
    parsed = model("g (float[2] x) => (float[2] y) { a = own.Mix(x)  b = own.Mix(a)  y = own.Fold(b) }", "/n")
    with pytest.raises(explorer.InputError, match=r"2 operators:\n  Mix, in `/n`, `b`\n  Fold, in `y`"):
        explorer.load(parsed)
    assert explorer.check(parsed).pass_name == "import"
    with pytest.raises(explorer.InputError, match="own checker refuses"):
        explorer.check(model("g (float[2] x, float[3] z) => (float[2] y) { y = Add(x, z) }"))


def test_the_viewer_checks_against_the_framework_unless_the_file_has_changed(tmp_path):
    onnx.save(padded("scatter_small_indices"), path := tmp_path / "model.onnx")
    answer, branch = kit.session(explorer.trace(path, []))
    report = answer(CheckBranch(branch, "", {}, None))
    assert "`s` (ScatterElements)" in report.message and (report.at.step, report.at.selection) == (0, "lv2")
    onnx.save(layers(), path)
    assert "onnxruntime" not in answer(CheckBranch(branch, "", {}, None)).message
