import numpy as np
import pytest
import tvm
from hypothesis import example, given, settings
from hypothesis import strategies as st

import explorer
from explorer.analysis.lineage import Lineages
from explorer.analysis.relax.notation import callee_name
from tests.kit import CASES, script, tensor

FUSE = "LegalizeOps,AnnotateTIROpPattern,FoldConstant,FuseOps"
LOWER = (
    f"{FUSE},FuseTIR,RewriteDataflowReshape,ToNonDataflow,RemovePurityChecking,CallTIRRewrite,"
    "StaticPlanBlockMemory,RewriteCUDAGraph,LowerAllocTensor,KillAfterLastUse,LowerRuntimeBuiltin,"
    "ComputePrimValue,VMShapeLower"
)
GRAPHS = {"relax.backend.use_cuda_graph": True}
# Each binds `{v}` to a f32[rows, 4], from the earlier values `{a}` and `{b}`.
MOTIFS = [
    "{v} = R.exp({a})",
    "{v} = R.add({a}, {b})",
    "{v} = R.matmul({a}, w)",
    "{v} = R.nn.softmax({a})",
    "{v}t = R.permute_dims(w); {v} = R.matmul({a}, {v}t)",
    "{v}f = R.reshape({a}, (-1,)); {v} = R.reshape({v}f, ({rows}, 4))",
    "{v}s = R.sum({a}, axis=[1], keepdims=True); {v} = R.subtract({b}, {v}s)",
    "{v}h = R.split({a}, 2, axis=1); {v}l = {v}h[0]; {v}r = {v}h[1]; {v} = R.concat(({v}r, {v}l), axis=1)",
    "{v}t = ({a}, {a}); {v} = {v}t[1]",
    "{v}p = R.sin({a}); {v}q = R.sin({a}); {v} = R.multiply({v}p, {v}q)",
    "{v} = {a}",
]
PIPELINES = [LOWER, f"EliminateCommonSubexpr,CanonicalizeBindings,{LOWER}", f"LiftTransformParams,{LOWER}"]


def random_graph(steps, rows):
    """A module, and the bindings that its result depends on."""
    names, lines, needs = ["x"], [], {"x": set()}
    for motif, first, second in [*steps, (MOTIFS[1], 0, len(steps) // 2)]:
        a, b, v = names[-1 - first % len(names)], names[second % len(names)], f"v{len(names)}"
        own = motif.format(a=a, b=b, v=v, rows=rows).split("; ")
        needs[v] = {line.split()[0] for line in own} | needs[a] | (needs[b] if "{b}" in motif else set())
        names.append(v)
        lines += own
    source = script(f"x: {tensor(rows, 4)}, w: {tensor(4, 4)}", "; ".join(lines), dataflow=True)
    header = 'R.func_attr({"num_input": 1})\n        m = T.int64()\n        with R.dataflow'
    return source.replace("with R.dataflow", header), needs[names[-1]]


@settings(max_examples=30)
@example([(MOTIFS[n], 0, 1) for n in (4, 5, 7, 6)], 4, None)
@example([(MOTIFS[n], 0, 1) for n in (2, 9, 8, 3)], "m", None)
@example([(MOTIFS[n], 0, 1) for n in (4, 5, 7, 8)], 4, PIPELINES[2])
@given(
    st.lists(
        st.tuples(st.sampled_from(MOTIFS), st.integers(0, 1), st.integers(0, 9)), min_size=2, max_size=6
    ),
    st.sampled_from(["m", 4]),
    st.sampled_from(PIPELINES),
)
def test_a_value_that_the_result_depends_on_is_never_dead(steps, rows, passes):
    """With no passes it is the whole CUDA build. The lists leave out its kernel passes, which are slow."""
    source, needed = random_graph(steps, rows)
    trace = explorer.trace(source, passes, None if passes else "cuda", options=GRAPHS)
    assert not any(step.error for step in trace)
    for name in sorted(needed):
        lineage = trace[0].lineage(name)
        computed = [each for each in lineage.sources if each.operator != "reshape"]
        assert lineage.fate in (("kernel",) if computed else ("kernel", "view", "input")), lineage
        assert len(lineage.kernels) <= 1, lineage


def test_a_value_that_keeps_its_variable_when_it_is_fused_ends_in_the_kernel():
    trace = explorer.trace("example:convnet", target="cuda")
    assert trace[0].lineage("features").kernels == ("fused_conv2d_add_relu",)
    inner = trace["FuseOps"].lineage("features", "fused_conv2d_add_relu")
    assert (inner.kernels, inner.sources[0].binding) == (("fused_conv2d_add_relu",), "features")


def test_every_value_of_the_fusion_case_ends_in_one_kernel():
    first = explorer.trace(CASES / "lenses/fusion.py", f"{FUSE},FuseTIR")[0]
    names = "first first_biased first_active second second_biased second_active shares gated total result"
    assert [len(first.lineage(name).kernels) for name in names.split()] == [1] * 10


def test_until_its_callee_is_a_kernel_a_fused_value_has_a_kernel_of_its_own():
    trace = explorer.trace("example:attention", FUSE)
    assert [trace[0].lineage(name).kernels for name in ("scores", "scaled")] == [("matmul1",), ("multiply",)]
    assert [each.binding for each in trace[-1].lineage("matmul1").sources] == ["scores"]


def test_values_of_a_local_function_and_items_that_are_bypassed_are_not_dead():
    trace = explorer.trace("example:branches", target="llvm")
    assert [trace[0].lineage(name).fate for name in ("squared", "left")] == ["kernel", "view"]
    assert [each.binding for each in trace[-1].lineage("multiply").sources] == ["squared"]


def test_a_value_of_a_function_that_is_inlined_goes_on_in_the_caller():
    passes = "LambdaLift,InlinePrivateFunctions,LegalizeOps"
    assert explorer.trace("example:branches", passes)[0].lineage("squared").kernels == ("multiply",)


def test_a_packed_call_is_not_credited_to_the_kernel_that_works_out_its_scalar():
    result = 'R.Tensor((n,), "float32")'
    body = f'n = T.int64(); y = R.call_dps_packed("outside", (x, R.prim_value(n * 2)), {result})'
    trace = explorer.trace(script(f"x: {tensor('n')}", body), target="llvm")
    assert "compute_symbolic_expr" in repr(trace["ComputePrimValue"].changes)
    assert (trace[0].lineage("y").fate, trace[0].lineage("y").kernels) == ("runtime", ())


def sources(step, kernel):
    return [each.binding for each in step.lineage(kernel).sources]


def test_values_are_followed_into_a_cuda_graph_and_back():
    trace = explorer.trace(CASES / "lenses/cuda_graph.py", LOWER, options=GRAPHS)
    assert [trace[0].lineage(name).kernels for name in "bcd"] == [("softmax",), ("matmul",), ("softmax",)]
    moves = [(each.name, each.after) for each in trace[0].lineage("d").history if each.kind == "moved"]
    assert moves == [("RewriteCUDAGraph", "main_cuda_graph_capture")]
    assert (sources(trace[-1], "matmul"), sources(trace[-1], "softmax")) == (["a", "c", "e"], ["b", "d"])


WEIGHTED = script(
    f"x: {tensor('n', 4)}, w: {tensor(4, 4)}, u: {tensor(4, 4)}",
    "wt = R.permute_dims(w); a = R.matmul(x, wt); ut = R.permute_dims(u); b = R.matmul(a, ut)",
    dataflow=True,
).replace("with R.dataflow", 'R.func_attr({"num_input": 1})\n        with R.dataflow')


@pytest.mark.parametrize(
    ("passes", "function"),
    [(LOWER, "main_cuda_graph_capture"), (f"LiftTransformParams,{LOWER}", "main_transform_params")],
)
def test_work_on_weights_is_followed_out_of_the_function_and_back(passes, function):
    trace = explorer.trace(WEIGHTED, passes, options=GRAPHS)
    for name in ("wt", "ut"):
        lineage = trace[0].lineage(name)
        assert lineage.kernels == ("transpose",)
        assert [each.after for each in lineage.history if each.kind == "moved"] == [function]
    assert (sources(trace[-1], "transpose"), sources(trace[-1], "matmul")) == (["wt", "ut"], ["a", "b"])


def test_a_weight_is_not_paired_with_the_lifted_value_that_takes_its_place():
    trace = explorer.trace(WEIGHTED, "LiftTransformParams")
    assert {each.binding: (each.kind, each.after) for each in trace[1].changes if each.binding} == {
        **dict.fromkeys(("w", "u"), ("removed", None)),
        **dict.fromkeys(("wt", "ut"), ("rewritten", "parameter")),
    }
    assert [each.binding for each in trace[1].lineage("wt").sources] == ["wt"]
    assert trace[0].lineage("w").fate == "input"


@pytest.mark.parametrize("step", ["LegalizeOps", "FuseTIR", "VMShapeLower", -1])
def test_a_kernel_that_is_called_three_times_lists_three_values(attention, step):
    assert sources(attention[step], "matmul") == ["query", "key", "value"]


def test_a_fused_value_is_found_inside_its_callee(attention):
    step = attention["FuseOps"]._record
    chain, position = attention._branch.timeline.place(step.before)
    lineages, tables = Lineages.of(chain), chain.analyses.tables(step.after)

    def inside(kernel):
        found = lineages.inside(lineages.provenance(lineages.calls(kernel, position)[0]))
        return [(name, callee_name(tables[name].values[key])) for name, key in found]

    assert inside("matmul1") == [("fused_matmul1_multiply", "matmul1")]
    assert inside("multiply") == [("fused_matmul1_multiply", "multiply")]
    assert inside("softmax") == []


def test_layers_that_share_a_fused_function_share_its_variables_and_keep_their_own_calls():
    body = "; ".join(f"m{n} = R.matmul(r{n}, w); r{n + 1} = R.nn.relu(m{n})" for n in range(3))
    trace = explorer.trace(
        script(f"r0: {tensor(4, 4)}, w: {tensor(4, 4)}", body, dataflow=True), f"{FUSE},FuseTIR"
    )
    chain, position = trace._branch.timeline.place(trace["FuseOps"]._record.before)
    lineages = Lineages.of(chain)
    told = [lineages.provenance(call) for call in lineages.calls("matmul", position)]
    first, *rest = map(lineages.inside, told)
    assert len(first) == 1 and rest == [first, first]
    assert len({each.thread[-1] for each in told}) == 3
    assert sources(trace["FuseOps"], "matmul") == ["m0", "m1", "m2"]
    assert len(lineages.sources_of(lineages.calls("fused_matmul_relu"))) == 6


def test_a_parameter_that_is_bound_or_bundled_is_not_dead():
    bind = tvm.relax.transform.BindParams("main", {"w": np.ones((4, 4), "float32")})
    fates = [explorer.trace(WEIGHTED, [each])[0].lineage("w").fate for each in (bind, "BundleModelParams")]
    assert fates == ["folded", "input"]
