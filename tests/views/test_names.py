import pytest

import explorer
from explorer.examples import llm
from explorer.protocol.graphs import GetGraph, GetIndex, GetPiece
from explorer.protocol.steps import GetStep
from tests import kit


def drawn(trace, step, function="main"):
    answer, branch = kit.session(trace)
    changes = answer(GetStep(branch, trace[step].index))
    view = next(each.view for each in changes.functions if each.name == function)
    count = len(answer(GetGraph(view, False)).pieces)
    pieces = [answer(GetPiece(view, False, at)) for at in range(count)]
    nodes, details = ([e for piece in pieces for e in getattr(piece, part)] for part in ("nodes", "details"))
    return nodes, details, changes, answer(GetIndex(view, False))


def test_a_value_keeps_the_name_that_the_user_wrote(attention):
    assert not any(node.known_as for node in drawn(attention, "LegalizeOps")[0])
    nodes, details, changes, index = drawn(attention, "VMShapeLower")
    known = {node.known_as: node for node in nodes if node.known_as}
    # The kernel that takes in `scores` gives `scaled`, so no value has the first name any more.
    assert " ".join(known) == "query key value key_t scaled weights residual normed active out"
    assert known["weights"].title == "softmax" and known["weights"].name.startswith("alloc")
    assert {each.known_as for each in details if each.name == known["weights"].name} == {"weights"}
    assert not any(each.known_as for each in details if each.name.startswith("storage"))
    assert changes.groups[0].rows[0].known_as == "query"
    assert [row.node for row in index if "weights" in row.words] == [known["weights"].id]


def test_an_imported_value_goes_by_its_node_and_names_of_tvms_own_are_not_kept(minilm, decoder):
    node = next(each for each in drawn(minilm, "VMShapeLower")[0] if "softmax" in each.title)
    assert node.known_as == "/encoder/layer.0/attention/self/Softmax"
    assert not any(each.known_as for each in drawn(decoder, "VMShapeLower")[0])


@pytest.mark.parametrize("step", [0, "FuseOps", "VMShapeLower"])
def test_weights_from_a_tuple_are_chips_that_can_be_selected(step):
    trace = explorer.trace(llm.export(llm.LlamaSizes(num_hidden_layers=1))[0], "fusing" if step else [])
    nodes, details, *_ = drawn(trace, step, "decode")
    assert not [node.title for node in nodes if node.title.startswith("item")]
    chips = {wire.variable: wire.text for node in nodes for wire in node.wires if wire.style == "weight"}
    assert len(chips) == 11 and "norm_weight1" in chips.values()
    assert chips.keys() <= {each.id for each in details}
    assert "packed_params" in {each.name for each in details}
