import pytest

from explorer.protocol.graphs import GetGraph, GetHomes, GetPiece
from explorer.protocol.steps import GetStep
from tests import kit


def graph_of(trace, name, raw=False):
    ask, branch = kit.session(trace)
    view = ask(GetStep(branch, trace[name].index)).functions[0].view
    graph = ask(GetGraph(view, raw))
    return graph, [ask(GetPiece(view, raw, at)) for at in range(len(graph.pieces))]


@pytest.mark.parametrize("name", ["input", "FuseOps", "CallTIRRewrite", "KillAfterLastUse", "VMShapeLower"])
def test_the_decoders_layers_are_folded_and_shared_inputs_are_stubs(decoder, name):
    graph, pieces = graph_of(decoder, name)
    assert max((each.labels for each in graph.sections), key=len) == [f"layers.{n}" for n in range(12)]
    stubs = {
        wire.text for piece in pieces for node in piece.nodes for wire in node.wires if wire.style == "stub"
    }
    assert {"cos", "sin", "mask"} <= stubs


@pytest.mark.releases
def test_after_lowering_edges_run_from_kernel_to_kernel(attention):
    (piece,) = graph_of(attention, "KillAfterLastUse")[1]
    titles = {node.id: node.title for node in piece.nodes}
    softmax = next(node for node in piece.nodes if node.title == "softmax")
    assert [titles[wire.source] for wire in softmax.wires] == ["fused_matmul1_multiply"]
    assert not any("alloc" in each or "kill" in each for each in titles.values())
    assert "memory.kill_tensor" in {
        node.title for node in graph_of(attention, "KillAfterLastUse", raw=True)[1][0].nodes
    }


@pytest.mark.releases
def test_fuse_ops_draws_each_group_around_the_operators_it_took(attention):
    (piece,) = graph_of(attention, "FuseOps")[1]
    group = next(region.id for region in piece.regions if region.label == "fused_matmul3_silu")
    assert [node.title for node in piece.nodes if group in (node.regions or ())] == [
        "matmul3",
        "silu",
    ]


def test_every_change_can_be_found_on_the_graph(decoder):
    ask, branch = kit.session(decoder)
    for step in decoder:
        if step.changed and step.index < decoder["AttachGlobalSymbol"].index:
            reply = ask(GetStep(branch, step.index))
            housed = {key for keys in ask(GetHomes(reply.functions[0].view, False)) for key in keys}
            rows = (row for group in reply.groups for row in group.rows if row.function == "main")
            assert {key for row in rows for key in row.variables} <= housed, step.name
