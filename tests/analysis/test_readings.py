import pytest
import tvm

import explorer
from explorer.analysis.lenses import lenses
from explorer.compiler.compat import release
from tests.kit import script, tensor

ALL_CLEAR = "TVM finds this module well-formed"


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("y = R.sort(x)", "LegalizeOps"),
        ("y = R.sort(x)", "Normalize,LegalizeOps,LegalizeOps,ToNonDataflow"),
        ("e = R.exp(x); y = R.sort(e)", "LegalizeOps,AnnotateTIROpPattern,FuseOps,FuseTIR,ToNonDataflow"),
    ],
)
def test_no_all_clear_is_given_while_an_operator_survives_legalization(body, passes):
    trace = explorer.trace(script(f"x: {tensor(4)}", body, dataflow=True), passes)
    legalize = trace["LegalizeOps"]
    (found,) = legalize.findings
    for step in list(trace)[legalize.index if legalize.changed else 0 :]:
        said = step.explain("soundness")
        assert found.message in said and ALL_CLEAR not in said, step.name


def test_an_operator_is_no_survivor_before_legalization_or_once_it_is_dispatched():
    source = script(f"x: {tensor(4)}", "e = R.exp(x); y = R.sort(e)")
    trace = explorer.trace(source, "LegalizeOps,DispatchSortScan", "llvm")
    steps = trace[0], trace["LegalizeOps"], trace["DispatchSortScan"]
    assert [ALL_CLEAR in step.explain("soundness") for step in steps] == [True, False, True]


def test_every_step_with_one_module_has_one_reading(attention):
    readings = {}
    for step in list(attention)[: attention["AttachGlobalSymbol"].index]:
        if (module := step._record.result).entry("main"):
            said = [step.explain(lens) for lens in lenses()]
            assert readings.setdefault(module.id, said) == said, step.name


def namesakes(body):
    """A module whose `x` is f32[s, s′]."""
    dims = [tvm.tirx.Var("s", "int64") for _ in range(2)]
    x = tvm.relax.Var("x", release.annotation_class("Tensor")(dims, "float32"))
    builder = tvm.relax.BlockBuilder()
    with builder.function("main", [x], {"num_input": 1}):
        builder.emit_func_output(body(builder.emit, x))
    return builder.get()


def test_the_symbols_lens_tells_namesakes_apart_as_the_diff_does():
    step = explorer.trace(namesakes(lambda emit, x: emit(tvm.relax.op.unique(x), "u")), [])[0]
    (found,) = step.findings
    assert "`x` is f32[s, s′], which loses s, s′" in found.message
    assert "s′\n  Defined by axis 1 of `x`" in step.explain("symbols")


def test_the_other_lenses_tell_namesakes_apart_too():
    def body(emit, x):
        return emit(tvm.relax.op.cos(emit(tvm.relax.op.sin(emit(tvm.relax.op.exp(x))))))

    passes = "LegalizeOps,RemovePurityChecking,CallTIRRewrite,StaticPlanBlockMemory"
    trace = explorer.trace(namesakes(body), passes)
    assert "f32[s, s′]" in trace[1].explain("kernel-calls") and "[s, s]" not in trace[1].explain(
        "kernel-calls"
    )
    assert "s = 128, s′ = 128" in trace[1].explain("memory")
    assert all("on s, s′" in each.message for each in trace["StaticPlanBlockMemory"].findings)
    assert "since s′ has no upper bound" in trace[1].explain("cuda-graph")


def test_a_shape_lost_at_an_if_is_blamed_on_its_branches():
    params = f"c: {tensor(dtype='bool')}, x: {tensor('n')}, z: {tensor('m')}"
    body = "if c:\n    y = R.exp(x)\nelse:\n    y = R.sin(z)\nr = y"
    (found,) = explorer.trace(script(params, body), [])[0].findings
    assert "its branches differ" in found.message and "f32[n]" in found.message and "f32[m]" in found.message
    assert "`c`" not in found.message and "bool" not in found.message
