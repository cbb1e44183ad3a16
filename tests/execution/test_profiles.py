"""A profile's numbers add up, and it says why a kernel is slow."""

import onnx
import pytest
import tvm

import explorer
from explorer.analysis.kernels.reading import read_kernel
from explorer.analysis.kernels.slowness import causes_of
from explorer.execution.profiles import call_times, driven
from explorer.execution.results import CallSpan, RunData, Timing
from explorer.views.run_text import run_summary
from tests.kit import script, tensor

# Its Relu is in no module, as in `F.relu(self.fc(x))`, and neither is its Neg.
NET = """<ir_version: 8, opset_import: ["" : 17]>
net (float[64, 64] x, float[64, 64] w) => (float[64, 64] y) {
  ["/fc/MatMul"] a = MatMul (x, w)
  ["/Relu"] b = Relu (a)
  ["/Softmax"] y = Softmax (b)
}"""


@pytest.mark.parametrize("passes", [[], ["LegalizeOps", "AnnotateTIROpPattern", "FuseOps"], ["zero"]])
def test_kernels_and_modules_each_add_up_to_the_run(passes):
    model = onnx.parser.parse_model(NET)
    result = explorer.run(explorer.trace(model, passes) if passes else model)
    (table,) = result.functions
    assert sum(each["total_us"] for each in result.kernels) + table["outside_us"] == pytest.approx(
        result.median_us
    )
    assert [each["name"] for each in result.modules] == ["/fc", "the rest"]
    assert sum(each["total_us"] for each in result.modules) == pytest.approx(result.median_us)
    assert result.modules[0]["total_us"] > result.modules[1]["total_us"]
    assert result.reference == "onnxruntime" and result.reference_us > 0
    for words in ("share of main", "unscheduled, strided inner loop", "`optimize`", "onnxruntime takes"):
        assert words in repr(result)


def test_a_drivers_shares_are_of_the_time_without_the_profiler():
    spans = [
        CallSpan("attention", "kernel", 10, 80, "decode", 0),
        CallSpan("decode", "function", 0, 800, "decode", 0),
    ]
    blank, notes = RunData("cpu", "", "llvm", "driver", [], {}, {}, Timing(150, None), driven=True), []
    text = run_summary(driven.with_spans(blank, spans, notes, {"decode": [100]}))
    assert "80.0%" in text and "share of decode" in text and "±" not in text and not notes
    (fitted,) = driven.with_spans(blank, spans, notes, {"decode": [40]}).functions
    assert (fitted.kernels[0].total_us, fitted.outside_us) == (40, 0) and "2.00×" in notes[0]
    recorded = run_summary(driven.with_spans(blank, spans, notes))
    assert "share of kernel time" in recorded and "outside" not in recorded


def test_one_sample_has_no_spread():
    assert call_times.timing([5.0]) == Timing(5.0, None)


@pytest.mark.parametrize(
    ("steps", "causes"),
    [
        ("", ("unscheduled", "strided inner loop")),
        ("sch.parallel(i)", ("not vectorized", "strided inner loop")),
        ("sch.reorder(k, j); sch.vectorize(j)", ("one thread",)),
        ("sch.reorder(k, j); sch.vectorize(j); sch.parallel(i)", ()),
    ],
)
def test_it_says_why_a_matmul_is_slow(steps, causes):
    mod = explorer.load(script(f"x: {tensor(8, 8)}", "y = R.matmul(x, x)"))
    sch = tvm.s_tir.Schedule(tvm.relax.transform.LegalizeOps()(mod)["matmul"])
    exec(steps, {"sch": sch, **dict(zip("ijk", sch.get_loops(sch.get_sblock("matmul")), strict=True))})
    assert causes_of(read_kernel(sch.mod["main"].script()), threads=2) == causes
