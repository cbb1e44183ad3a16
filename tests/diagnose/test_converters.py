"""From a failed import to a working model, with converters and fixed sizes."""

import json
import re
import runpy

import numpy as np
import onnx
import pytest
from IPython.core.interactiveshell import InteractiveShell
from tvm import relax

import explorer
from explorer.frontends.onnx.evaluation import open_session, run_session
from tests import kit
from tests.frontends.onnx_kit import model

LACKING = "g (float[2, 3, 3] x) => (float[2] y) { a = Relu(x)  b = Det(a)  y = Neg(b) }"
# The pads are worked out from a size, which TVM takes only as a constant.
NEEDS_SIZES = """g (float[n] x) => (float[m] y) <int64[1] zero = {0}> {
  size = Shape(x)  pads = Concat <axis = 0> (zero, size)  wide = Cast <to = 7> (pads)
  flipped = Abs(wide)  y = Pad(x, flipped) }"""


def determinant(builder, inputs, attributes, params):
    def at(row, column):
        rows = relax.op.take(inputs[0], relax.const(row, "int64"), 1)
        return relax.op.take(rows, relax.const(column % 3, "int64"), 1)

    terms = [at(0, n) * (at(1, n + 1) * at(2, n + 2) - at(1, n + 2) * at(2, n + 1)) for n in range(3)]
    return terms[0] + terms[1] + terms[2]


def test_a_failed_import_shows_the_module_so_far_and_ends_on_the_node(tmp_path):
    result = explorer.check(model(LACKING))
    assert (result.verdict, result.origin.operator) == ("error", "Det")
    text = result.trace[0].after["main"]
    assert "R.nn.relu" in text and "Det (not imported)" in text and "negative" not in text
    assert result.trace[0].lineage("not_imported").origin == result.origin
    assert explorer.explore(result).selection == "not_imported"


@pytest.mark.releases
def test_a_converter_keeps_the_origins_and_the_comparison():
    result = explorer.check(model(LACKING), converters={"Det": determinant}, quick=True)
    assert result.verdict == "ok" and "onnxruntime" in result.compared_with, result
    wrong = explorer.check(model(LACKING), converters={"Det": lambda *args: -determinant(*args)}, quick=True)
    assert (wrong.verdict, wrong.origin.name) == ("wrong-result", "b")
    with pytest.raises(explorer.InputError, match="Det"):
        explorer.load(model(LACKING))  # The converter was for those calls alone.


def test_the_offered_converter_has_the_arguments_and_a_test_that_judges_it(tmp_path):
    onnx.save(model(LACKING), source := tmp_path / "det.onnx")
    done = kit.command("check", source, "--write-converter", path := tmp_path / "converters.py")
    assert done.returncode == 1 and f"--converters {path}" in done.stdout
    offered = path.read_text()
    assert "inputs[0]: a tensor of float32 [2, 3, 3]" in offered
    assert kit.command("check", source, "--write-converter", path).returncode == 2
    path.write_text(re.sub("raise NotImplementedError.*", "return relax.op.sum(inputs[0], [1, 2])", offered))
    with pytest.raises(AssertionError, match="The import is wrong"):
        runpy.run_path(path)["test_convert_det"]()
    ran = kit.command("run", source, "--converters", path, "--json")
    assert json.loads(ran.stdout)["outputs"] == [{"dtype": "float32", "shape": [2]}]


@pytest.mark.parametrize(
    ("code", "message"),
    [("x = 1", "dictionary named `converters`"), ("\n1 / 0", "line 2. ZeroDivisionError")],
)
def test_a_bad_converters_file_is_explained(code, message, tmp_path):
    (path := tmp_path / "mine.py").write_text(code)
    with pytest.raises(explorer.InputError, match=message):
        explorer.load(model(LACKING), converters=path)


def test_sizes_are_offered_where_they_help_and_reach_the_importer():
    assert "--dim n=N" in explorer.check(model(NEEDS_SIZES)).message
    assert "--dim" not in explorer.check(model(LACKING.replace("[2", "[n"))).message
    result = explorer.check(model(NEEDS_SIZES), dims={"n": 3}, quick=True)
    assert result.verdict == "ok" and "those of `dims` are fixed" in result.trace.notices[0], result
    assert explorer.run(model(NEEDS_SIZES), dims={"n": 3}).outputs[0].shape == (6,)


def test_load_fixes_the_sizes_that_it_is_given():
    relu = model("g (float[n, k] x) => (float[n, k] y) { y = Relu(x) }")
    assert "R.Tensor((3, k)" in explorer.load(relu, dims={"n": 3}).script().replace('"k"', "k")
    assert relu.graph.input[0].type.tensor_type.shape.dim[0].dim_param == "n"
    assert "R.Tensor((5, 32)" in explorer.load("example:mlp", dims={"batch": 5}).script()
    for source in (relu, "example:mlp"):
        with pytest.raises(explorer.InputError, match="typo"):
            explorer.load(source, dims={"typo": 3})


def test_onnxruntime_finds_the_weights_of_a_model_that_comes_without_them(tmp_path):
    """That is how it is given a model over 2 GiB."""
    whole = model("g (float[4] x) => (float[4] y) { a = Add(x, w)  y = Neg(a) }")
    whole.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(4, dtype="float32"), "w"))
    onnx.save(whole, path := str(tmp_path / "m.onnx"), save_as_external_data=True, size_threshold=0)
    session = open_session(onnx.load(path, load_external_data=False), True, path=path)
    assert run_session(session, {"x": np.ones(4, "float32")})["a"].tolist() == [1, 2, 3, 4]


def test_in_a_notebook_an_origin_names_its_cell():
    shell = InteractiveShell.instance()
    try:
        code = """from tvm.relax.frontend import nn
class Net(nn.Module):
    def forward(self, x):
        return nn.op.relu(x)
mod, _ = Net().export_tvm({"forward": {"x": nn.spec.Tensor([2], "float32")}})"""
        count = shell.execution_count
        shell.run_cell(code, store_history=True).raise_error()
        assert explorer.trace(shell.user_ns["mod"], [])[0].lineage("relu").origin.position == f"In[{count}]:4"
    finally:
        InteractiveShell.clear_instance()
