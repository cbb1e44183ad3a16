"""`drift`, and following values through casts and changes of layout."""

import json
import math
from collections import Counter

import numpy as np
import onnx
import pytest
import tvm

import explorer
from benchmarks import models
from explorer.numerics.drift import drift_of
from tests import kit
from tests.frontends.onnx_kit import model
from tests.kit import CASES

HALF = 'ToMixedPrecision(out_dtype="float16")'
CHANNELS_LAST = 'ConvertLayout({"relax.nn.conv2d": ["NHWC", "HWIO"]})'
OVERFLOWING = CASES / "verdicts/overflow_in_first_layer.onnxtxt"


def with_weights(graph, **shapes):
    made, random = model(graph), np.random.default_rng(0)
    for name, shape in shapes.items():
        made.graph.initializer.append(
            onnx.numpy_helper.from_array(random.random(shape, "float32") - 0.5, name)
        )
    return made


def two_layers():
    """The second product has a long sum, and so loses far more in float16."""
    graph = """g (float[4, 8] x) => (float[4, 8] y) {
      ["/up/MatMul"] a = MatMul(x, u)  ["/up/Relu"] b = Relu(a)  ["/down/MatMul"] y = MatMul(b, v) }"""
    return with_weights(graph, u=(8, 2048), v=(2048, 8))


def square_image():
    """It has as many channels as rows and columns, so that its shape does not give its layout away."""
    graph = """g (float[1, 4, 4, 4] x) => (float[1, 4, 4, 4] y) {
      c = Conv <pads = [1, 1, 1, 1]> (x, w)  r = Relu(c)
      t = Transpose <perm = [0, 2, 3, 1]> (r)  y = Neg(t) }"""
    return with_weights(graph, w=(4, 4, 3, 3))


@pytest.mark.releases
@pytest.mark.parametrize(("source", "passes"), [(two_layers, HALF), (square_image, CHANNELS_LAST)])
def test_a_value_keeps_its_identity_and_its_origin_through_conversions(source, passes):
    trace = explorer.trace(source(), passes)
    assert "removed" not in {change.kind for change in trace[1].changes}
    for node in source().graph.node:
        name = node.name or node.output[0]
        before, after = (
            explorer.run(step, values=name, profile=False).arrays[name] for step in trace.steps[:2]
        )
        np.testing.assert_allclose(np.sort(after, None), np.sort(before, None), atol=0.3)


def test_a_lowered_dtype_shows_as_changed():
    changes = explorer.trace(two_layers(), HALF)[1].changes
    assert [(c.before, c.after) for c in changes if c.kind == "changed"] == [
        ("f32[4, 2048]", "f16[4, 2048]"),
        ("f32[4, 2048]", "f16[4, 2048]"),
        ("f32[4, 8]", "f16[4, 8]"),
    ]


def test_the_errors_are_those_that_numpy_gives():
    source, x = two_layers(), np.random.default_rng(1).random((4, 8), "float32")
    u, v = (onnx.numpy_helper.to_array(each) for each in source.graph.initializer)

    def in_half(a, b):
        total = np.zeros((a.shape[0], b.shape[1]), "float16")
        for column, row in zip(a.astype("float16").T, b.astype("float16"), strict=True):
            total += np.outer(column, row)
        return total

    found, hidden = explorer.drift(source, passes=HALF, inputs=[x]), (x @ u).clip(0)
    last = found.values[-1]
    assert [each["origin"] for each in found.values] == ["/up/MatMul", "/up/Relu", "/down/MatMul"]
    assert last["own_error"] == pytest.approx(drift_of(hidden @ v, in_half(hidden, v)), rel=0.3)
    assert (
        found.error
        == last["error"]
        == pytest.approx(drift_of(hidden @ v, in_half(in_half(x, u).clip(0), v)), rel=0.3)
    )
    assert (last["sums_in"], found.values[1]["sums_in"]) == ("float16", None)
    assert found.values[1]["own_error"] < found.values[1]["error"] < last["own_error"] / 3
    assert "/down" in repr(found).partition("module")[2] and "of one operator" in repr(found)


def test_a_change_of_layout_is_no_drift_and_fused_kernels_are_called_that():
    found = explorer.drift(square_image(), passes=CHANNELS_LAST)
    assert len(found.values) == 4 and max(each["error"] for each in found.values) < 1e-5
    fused = explorer.drift(two_layers(), passes="zero")
    assert fused.unpaired == ["/up/MatMul"] and "results of fused kernels" in repr(fused)


def test_the_first_infinity_is_named_and_json_has_null_for_it(tmp_path):
    done = kit.command("drift", OVERFLOWING, "--passes", HALF, "--json", "--html", tmp_path / "drift.html")
    found = json.loads(done.stdout, parse_constant=pytest.fail)
    first = next(each for each in found["values"] if each["origin"] == "fc1")
    assert (done.returncode, found["first_nonfinite"], first["own_error"], first["overflow"]) == (
        1,
        "fc1",
        None,
        1,
    )


@pytest.mark.releases
def test_within_keeps_what_matters_and_its_python_rebuilds_it_with_tvm_alone():
    found = explorer.drift(two_layers(), passes=HALF, within=1.5e-3)
    assert found.kept == ["/down/MatMul"] and 0 < found.error <= 1.5e-3
    exec(found.trace.to_python(), names := {"mod": explorer.load(two_layers())})
    tvm.ir.assert_structural_equal(names["mod"], found.module)


def test_keep_takes_a_module_and_a_pass_object():
    found = explorer.drift(two_layers(), passes=[tvm.relax.transform.ToMixedPrecision("float16")], keep="/up")
    assert [each["own_error"] > 0 for each in found.values] == [False, False, True] and found.kept == ["/up"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": ["/upp"]}, "Did you mean /up"),
        ({"within": 0}, "above zero"),
        ({"other": square_image()}, "not one model|failed"),
        ({"other": two_layers(), "keep": "/up"}, "another file"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises((explorer.InputError, explorer.RunError), match=message):
        explorer.drift(two_layers(), **options)


def test_a_quantized_value_is_compared_after_dequantizing_and_says_what_is_clipped():
    plain = "g (float[8] x) => (float[8] y) <float k = {2}> { a = Mul(x, k)  y = Neg(a) }"
    quantized = """g (float[8] x) => (float[8] y) <float k = {2}, float s = {0.1}, int8 z = {0}> {
      a = Mul(x, k)  q = QuantizeLinear(a, s, z)  d = DequantizeLinear(q, s, z)  y = Neg(d) }"""
    x = np.float32([1, 2, 3, 4, 5, 6, 7, 10])
    first, second = explorer.drift(model(plain), model(quantized), inputs=[x]).values
    assert (first["dtype"], first["clipped"], second["own_error"]) == ("int8", 0.25, 0)
    assert first["own_error"] == pytest.approx(drift_of(2 * x, (2 * x).clip(max=12.7)), rel=1e-3)


def test_what_both_sides_have_as_infinite_is_no_error():
    masked = np.array([1.0, -np.inf])
    assert (drift_of(masked, masked), drift_of(np.ones(2), masked)) == (0, math.inf)


@pytest.mark.download
def test_minilm_beside_its_int8_form_pairs_every_layer_and_every_product(minilm_path):
    found = explorer.drift(minilm_path, models.download("minilm", "onnx/model_quantized.onnx"))
    rows = {each["origin"]: each for each in found.values}
    assert found.unpaired == [] and Counter(each["operator"] for each in found.values)["MatMul"] == 48
    for layer in range(6):
        output = rows[f"/encoder/layer.{layer}/output/LayerNorm/Add_1"]
        assert output["own_error"] < 1e-5 < output["error"] < 1
