import pytest

import explorer
from explorer.analysis.relax.notation import title
from tests.kit import CASES

GRAPHS = {"relax.backend.use_cuda_graph": True}


@pytest.fixture(scope="module")
def captured():
    return explorer.trace(CASES / "lenses/cuda_graph.py", target="cuda", options=GRAPHS)


@pytest.mark.parametrize("step", ["RewriteCUDAGraph", "VMShapeLower"])
def test_a_capture_call_goes_by_its_own_name_between_the_kernels_around_it(captured, step):
    flow = captured._branch.analyses.flow(captured[step]._record.after, "main")
    titles = {key: title(flow.table.values[key]).rpartition(".")[2] for key in flow.inputs}
    edges = [
        (titles[source], titles[key]) for key in titles for _, source in flow.inputs[key] if source in titles
    ]
    assert edges[:3] == [("matmul", "run_or_capture"), ("run_or_capture", "item 0"), ("item 0", "matmul")]
    (call,) = (key for key, name in titles.items() if name == "run_or_capture")
    assert flow.holder(call).id == call
    assert f"run_or_capture\\n{flow.table.name(call)}: (" in captured[step].graph().source


def test_a_capture_call_is_not_paired_with_the_buffer_that_it_fills(captured):
    assert "changed" not in {each.kind for each in captured[1].changes}
    assert "run_or_capture" not in repr(captured[0].lineage("b"))
