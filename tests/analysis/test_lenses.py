import pytest
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st

import explorer
from benchmarks import models
from explorer.analysis.lenses.capture import predict
from explorer.analysis.relax.notation import callee_name
from explorer.compiler.compat import release
from tests.kit import CASES, RELEASE, script, tensor

LENSES = CASES / "lenses"
GRAPHS = {"relax.backend.use_cuda_graph": True}


def findings(trace, *lenses):
    return [(step.name, each) for step in trace for each in step.findings if each.lens in lenses]


def changes(step):
    return {change.binding: (change.kind, change.after) for change in step.changes}


@pytest.mark.skipif(RELEASE != "0.25", reason="R.Prim(value=...) exists only in TVM 0.25")
@pytest.mark.releases
def test_a_scalar_that_carries_a_value_defines_its_symbol():
    trace = explorer.trace(LENSES / "row_count_025.py", 'BindSymbolicVars({"rows": 4})')
    assert "Defined by the scalar parameter `count`" in trace[0].explain("symbols")
    assert changes(trace[1])["count"] == ("specialized", "i64 = 4")
    assert changes(trace[1])["return"] == ("specialized", "f32[4, 5]")


@pytest.mark.skipif(RELEASE == "0.25", reason="a parameter is a symbol only from TVM 0.26")
@pytest.mark.releases
def test_precision_is_lost_at_the_return_until_the_symbol_is_bound():
    trace = explorer.trace(LENSES / "row_count.py", 'BindSymbolicVars({"rows": 4})')
    ((step, found),) = findings(trace, "symbols")
    assert (step, found.binding) == ("input", "return") and "loses rows" in found.message
    assert changes(trace[1])["rows"][0] == "removed"
    assert changes(trace[1])["return"] == ("refined", "f32[4, 5]")


@pytest.mark.releases
def test_mutually_dependent_shapes_are_explained_and_legal():
    trace = explorer.trace(LENSES / "mutual_shapes.py", [])
    q, _, p = trace[0].explain("symbols").partition("\np\n")
    assert "Defined by axis 1 of `left`" in q and "Defined by axis 1 of `right`" in p
    assert "axis 0 of `left` is p * q, axis 0 of `right` is p * q" in q
    assert "`left` uses it before its definition" in p and "before its definition" not in q
    assert not trace[0].findings


@pytest.mark.releases
def test_only_the_first_binding_that_decays_is_reported():
    trace = explorer.trace(script(f"x: {tensor('n')}", "u = R.unique(x); v = R.exp(u)"), "LegalizeOps")
    assert [(step, each.binding) for step, each in findings(trace, "symbols")] == [("input", "u")]
    assert any("the shape of `u` is unknown" in each.message for _, each in findings(trace, "soundness"))


@pytest.mark.releases
def test_forced_purity_and_an_idle_impure_function_are_reported_once():
    found = findings(explorer.trace(LENSES / "purity.py", target="llvm"), "purity")
    assert [(step, each.function) for step, each in found] == [("input", "double"), ("input", "main")]
    assert "main → log → print" in found[1][1].message


def test_a_lowered_kernel_is_not_marked_pure_by_its_allocation():
    trace = explorer.trace(script(f"x: {tensor(4)}", "y = R.exp(x)"), "LegalizeOps,CallTIRRewrite")
    marks = trace._branch.reading(trace["CallTIRRewrite"].index, "main", "purity").marks
    assert [mark.text for mark in marks] == ["writes its buffers", "main is pure"]


@pytest.mark.releases
def test_an_impure_call_in_a_dataflow_block_is_blamed_on_its_pass():
    trace = explorer.trace(CASES / "faults/lazy_params_impure.py", "LiftTransformParams,LazyTransformParams")
    assert {step for step, _ in findings(trace, "purity", "soundness")} == {"LazyTransformParams"}


@pytest.mark.releases
def test_specializing_a_kernel_leaves_a_stale_global_and_a_call_that_does_not_fit():
    trace = explorer.trace(LENSES / "kernel_signature.py", [])
    assert "src ← short" in trace[0].explain("kernel-calls")
    assert "impure (f32[n], f32[n]) → ()" in trace[0].explain("kernel-calls")
    step = trace.apply(trace._branch.reading(0, "main", "kernel-calls").facts[1].offer.passes)
    assert [(each.lens, each.function, each.binding) for each in step.findings] == [
        ("kernel-calls", "increment", None),
        ("kernel-calls", "main", "first"),
    ]
    assert tvm.relax.analysis.check_well_formed(step.after)


@pytest.mark.releases
def test_arguments_held_in_a_variable_are_seen_through_and_reported():
    def hoist(mod):
        function = mod["main"]
        first, *rest = function.body.blocks[0].bindings
        call, held = first.value, tvm.relax.Var("held", release.annotation_of(first.value.args[1]))
        moved = tvm.relax.Call(call.op, [call.args[0], held], call.attrs, release.call_annotations(call))
        bindings = [tvm.relax.VarBinding(held, call.args[1]), tvm.relax.VarBinding(first.var, moved), *rest]
        mod["main"] = release.with_body(
            function, tvm.relax.SeqExpr([tvm.relax.BindingBlock(bindings)], function.body.body)
        )
        return mod

    trace = explorer.trace(LENSES / "kernel_signature.py", [hoist])
    assert [(step, each.binding) for step, each in findings(trace, "kernel-calls")] == [("hoist", "first")]
    assert "src ← short" in trace[1].explain("kernel-calls")


@pytest.mark.releases
def test_in_place_calls_say_what_they_overwrite():
    trace = explorer.trace(CASES / "faults/inplace_noop_broadcast.py", "DataflowUseInplaceCalls")
    assert "(in place)" in trace[1].explain("kernel-calls") and not trace[1].findings


@pytest.mark.parametrize(
    ("dropped", "regions", "reason"),
    [
        ("nothing", ["b, c, d"], "reads the per-call input `x`"),
        ("capture_symbolic_vars", [], "uses m, which is not in capture_symbolic_vars"),
        ("tir_var_upper_bound", [], "m has no upper bound"),
        ("num_input", ["b", "d"], "reads the per-call input `w`"),
    ],
)
@pytest.mark.releases
def test_cuda_graph_capture_is_explained_and_one_click_restores_it(dropped, regions, reason):
    text = "\n".join(
        line for line in (LENSES / "cuda_graph.py").read_text().splitlines() if dropped not in line
    )
    trace = explorer.trace(text, target="cuda", options=GRAPHS)
    facts = trace._branch.reading(0, "main", "cuda-graph").facts
    assert [fact.lines[0] for fact in facts if fact.subject.startswith("CUDA graph")] == regions
    assert all(fact.subject.endswith("keyed by m") for fact in facts if fact.subject.startswith("CUDA graph"))
    assert any(
        each.binding == "e" and "returned" in each.message for _, each in findings(trace, "cuda-graph")
    )
    offer = next(fact.offer for fact in facts if reason in fact.lines[0])
    if offer:
        fixed = explorer.trace(
            text, offer.passes.replace("{}", offer.suggestion or "{}"), "cuda", options=GRAPHS
        )
        assert "3 of 5 kernel calls are captured" in fixed[0].explain("cuda-graph")


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(st.sampled_from(["exp", "add", "matmul", "reshape"]), st.integers(0, 9), st.integers(0, 9)),
        min_size=2,
        max_size=8,
    ),
    st.sets(
        st.sampled_from(
            [
                '"num_input": 1',
                '"tir_var_upper_bound": {"m": 8}',
                '"relax.rewrite_cuda_graph.capture_symbolic_vars": ["m"]',
            ]
        )
    ),
    st.sampled_from(["m", 4]),
)
def test_the_predicted_regions_are_those_that_the_real_pass_captures(steps, attributes, rows):
    names, lines = ["x"], ["m = T.int64()", f"R.func_attr({{{', '.join(sorted(attributes))}}})"]
    for op, first, second in steps:
        a, b = names[-1 - first % len(names)], names[second % len(names)]
        args = {"exp": a, "add": f"{a}, {b}", "matmul": f"{a}, w", "reshape": f"{a}, ({rows}, 4)"}[op]
        names.append(f"v{len(names)}")
        lines.append(f"{names[-1]} = R.{op}({args})")
    source = script(f"x: {tensor(rows, 4)}, w: {tensor(4, 4)}", "\n".join(lines))
    trace = explorer.trace(
        source,
        "LegalizeOps,RemovePurityChecking,CallTIRRewrite,StaticPlanBlockMemory,RewriteCUDAGraph",
        options=GRAPHS,
    )
    analyses, step = trace._branch.analyses, trace["RewriteCUDAGraph"]._record
    kernels = {entry.name for entry in step.before.entries if entry.kind == "tir"}
    planned = analyses.tables(step.before)["main"]
    predicted = [
        [callee_name(planned.values[key]) for key in region.kernels]
        for region in predict(planned, kernels).regions
    ]
    captured = [table for name, table in analyses.tables(step.after).items() if "capture" in name]
    assert sorted(predicted) == sorted(
        [name for v in table.values.values() if (name := callee_name(v)) in kernels] for table in captured
    )


@pytest.mark.releases
def test_the_memory_plan_shows_sharing_the_peak_and_the_missing_bound():
    source = script(f"x: {tensor('n', 256)}", "a = R.exp(x); b = R.sin(a); c = R.cos(b); d = R.abs(c)")
    loose = explorer.trace(source, target="llvm")
    assert {step for step, _ in findings(loose, "memory")} == {"StaticPlanBlockMemory"}
    bounded = explorer.trace(source, "SetFunctionAttribute('main', 'tir_var_upper_bound', {'n': 4})", "llvm")
    assert not findings(bounded, "memory")
    assert "4 tensors share 3 storages. The peak is 8 KiB at n = 4." in bounded[0].explain("memory")
    assert "4 KiB: a, c" in bounded[0].explain("memory")


@pytest.mark.parametrize(
    ("file", "passes", "binding"),
    [
        ("fuse_reorders_match_cast.py", "LegalizeOps,AnnotateTIROpPattern,FuseOps", "ramp"),
        ("take_matmul_dtype.py", "ReorderTakeAfterMatmul", "scores"),
    ],
)
@pytest.mark.releases
def test_ill_formed_ir_is_placed_on_its_binding_at_the_first_step(file, passes, binding):
    trace = explorer.trace(CASES / "faults" / file, f"{passes},AttachGlobalSymbol")
    found = [
        (step, each.binding) for step, each in findings(trace, "soundness") if "ill-formed" in each.message
    ]
    assert found == [(passes.split(",")[-1], binding)]


@pytest.mark.releases
def test_a_gpu_build_with_no_gpu_kernel_is_a_finding():
    found = findings(explorer.trace("example:mlp", "default", "cuda"), "soundness")
    assert len(found) == 5 and all("yields no GPU kernel" in each.message for _, each in found)


@pytest.mark.parametrize(
    "name",
    ["decoder", pytest.param("minilm", marks=pytest.mark.download), "resnet50", *explorer.examples.SUMMARIES],
)
def test_sound_compiles_raise_no_alarm(name, request):
    source = models.load(name) if name == "resnet50" else f"example:{name}"
    trace = (
        request.getfixturevalue(name)
        if name in ("decoder", "minilm")
        else explorer.trace(source, target="cuda")
    )
    assert not any(step.error for step in trace)
    assert findings(trace, "purity", "kernel-calls", "soundness") == []
