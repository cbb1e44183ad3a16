import pytest
import tvm

import explorer
from explorer.analysis.lineage import BindingRef, Lineages
from explorer.analysis.relax.notation import title
from explorer.analysis.relax.table import leaves
from explorer.compiler.compat import release
from explorer.model import ir
from tests.kit import script, tensor
from tests.views.test_graphs import graph_of


def source_operators(trace):
    lineages = Lineages.of(trace._branch.timeline.chain_at(0))
    table = lineages.flow(BindingRef(0, "main", 0)).table
    return lineages, table, [key for key, value in table.values.items() if isinstance(value, ir.Call)]


def assert_accounted_for(trace, opens_layer):
    lineages, table, operators = source_operators(trace)
    layer, layers = 0, {}
    for key in operators:
        layer += opens_layer(table, key)
        layers[key] = layer
        fate = lineages.provenance(BindingRef(0, "main", key)).fate
        assert fate in ("kernel", "folded", "dead") or (
            fate == "view" and title(table.values[key]) == "reshape"
        )
    claimed = []
    for entry in lineages.module(-1).entries:
        for call in lineages.calls(entry.name) if entry.kind == "tir" and entry.name != "shape_func" else ():
            sources = [ref.variable for ref in lineages.sources_of([call])]
            assert len({layers[key] for key in sources}) == 1, entry.name
            claimed += sources
    assert len(claimed) == len(set(claimed))
    return layer


def test_every_decoder_operator_leads_to_one_kernel_call_in_its_own_layer(decoder):
    def reads_the_first_norm(table, key):
        return any("attention_norm" in getattr(each, "name", "") for each in leaves(table.values[key]))

    assert assert_accounted_for(decoder, reads_the_first_norm) == 12


@pytest.mark.download
def test_every_minilm_operator_leads_to_one_kernel_call_in_its_own_layer(minilm):
    assert assert_accounted_for(minilm, lambda table, key: title(table.values[key]) == "nn.softmax") == 6


@pytest.mark.releases
def test_a_value_tells_which_passes_touched_it_and_which_lost_its_shape(attention):
    lineage = attention[0].lineage("scores")
    assert [event.name for event in lineage.history][:4] == [
        "LegalizeOps",
        "FuseOps",
        "FuseTIR",
        "CallTIRRewrite",
    ]
    assert "ToNonDataflow" not in repr(lineage)
    assert (lineage.lost_at, lineage.kernels) == ("VMShapeLower", ("fused_matmul1_multiply",))


@pytest.mark.releases
def test_a_device_kernel_leads_back_to_its_source_operators(attention):
    assert [each.binding for each in attention[-1].lineage("fused_matmul3_silu_kernel").sources] == [
        "up",
        "active",
    ]


@pytest.mark.releases
def test_folded_dead_and_merged_values_are_accounted_for():
    body = (
        "c = R.exp(R.const([1.0, 2.0])); unused = R.sin(x); a = R.cos(x); b "
        "= R.cos(x); s = R.add(a, b); y = R.add(s, c)"
    )
    passes = "DeadCodeElimination,EliminateCommonSubexpr,CanonicalizeBindings,FoldConstant,LegalizeOps"
    first = explorer.trace(script(f"x: {tensor(2)}", body, dataflow=True), passes)[0]
    assert [first.lineage(name).fate for name in ("c", "unused", "b")] == ["folded", "dead", "kernel"]


def test_a_chain_of_10000_bindings_hits_no_recursion_limit(tmp_path):
    builder, op = tvm.relax.BlockBuilder(), tvm.relax.op
    x = tvm.relax.Var("x", release.annotation_class("Tensor")([4], "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            for number in range(10_000):
                x = builder.emit((op.exp, op.sin)[number.bit_count() % 2](x), f"v{number}")
            x = builder.emit_output(x)
        builder.emit_func_output(x)
    explorer.trace(builder.get(), "ToNonDataflow").save(tmp_path / "chain.rxtrace")
    trace = explorer.open_trace(tmp_path / "chain.rxtrace")
    assert [change.binding for change in trace[1].changes] == [None]
    assert trace[1].lineage("v9999").sources[0].binding == "v9999"
    assert max(piece.size for piece in graph_of(trace, "ToNonDataflow")[0].pieces) < 100
