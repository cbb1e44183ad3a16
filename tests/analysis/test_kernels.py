"""What kernels write, and the cache that analyses of them go through."""

import numpy as np
import pytest

import explorer
from explorer.analysis.cache import AnalysisCache
from explorer.analysis.kernels.effects import effects_of
from explorer.analysis.kernels.reading import read_kernel
from tests.kit import script, tensor

COPY = '\n    T.call_extern("int32", "memcpy", {}, {}, T.int64(16))'
WRITERS = {
    "match_buffer": """
    for i in range(2):
        with T.sblock("half"):
            v = T.axis.remap("S", [i])
            part = T.match_buffer(out[v * 2 : v * 2 + 2], (2,), "float32", offset_factor=1)
            for j in range(2):
                part[j] = given[v * 2 + j]""",
    "access_ptr": COPY.format('out.access_ptr("w")', 'given.access_ptr("r")'),
    "address_of": COPY.format("T.address_of(out[0])", "T.address_of(given[0])"),
}
HEAD = '@T.prim_func(s_tir=True)\ndef copy(given: T.Buffer((4,), "float32"), out: T.Buffer((4,), "float32")):'
pytestmark = pytest.mark.releases


@pytest.mark.parametrize("way", WRITERS)
def test_a_kernel_that_writes_through_a_view_or_a_pointer_returns_what_it_wrote(way):
    result = explorer.run(HEAD + WRITERS[way], {"given": np.float32([1, 2, 3, 4])}, "cpu", profile=False)
    assert [each.tolist() for each in result.outputs] == [[1, 2, 3, 4]]
    found = effects_of(read_kernel(explorer.load(HEAD + WRITERS[way])["copy"].script()))
    sure = way != "address_of"
    assert (found.read, found.written, found.passed) == (
        ({0}, {1}, set()) if sure else (set(), set(), {0, 1})
    )


def test_a_kernel_that_writes_nothing_is_refused():
    with pytest.raises(explorer.InputError, match="copy writes none of its parameters"):
        explorer.run(f"{HEAD}\n    T.evaluate(given[0])", device="cpu")


def test_after_the_split_the_device_kernel_writes_its_output_and_the_host_passes_it_on():
    step = explorer.trace(script(f"x: {tensor(8)}", "y = R.exp(x)"), target="cuda")["SplitHostDevice"]
    device, host = (step.graph(name).source for name in ("tir_exp_kernel", "tir_exp"))
    assert "writes compute" in device and "reads x" in device and "reads compute" not in device
    assert "passes on compute" in host and "reads" not in host


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_dataflow_follows_the_kernels_whichever_step_is_looked_at_first(order):
    text = f"""
    @I.ir_module
    class Module:
        @T.prim_func(s_tir=True)
        def poke(a: T.Buffer((2,), "float32"), b: T.Buffer((2,), "float32")):
            a[0] = b[0]
        @R.function(pure=False)
        def main(x: {tensor(2)}, y: {tensor(2)}):
            done = Module.poke(x, y)
            return x
    """

    def swap(mod):
        mod["poke"] = explorer.load(text.replace("a[0] = b[0]", "b[0] = a[0]"))["poke"]
        return mod

    branch = explorer.trace(text, [lambda mod: mod, swap])._branch
    flows = {at: branch.context(at).flow("main") for at in order}
    written = {
        at: [flow.table.name(key) for keys in flow.outputs.values() for key in keys]
        for at, flow in flows.items()
    }
    assert written == {1: ["x"], 2: ["y"]}


def test_the_cache_drops_what_was_used_least_recently_and_answers_the_same(attention):
    steps = attention._branch.steps
    small, whole = (
        AnalysisCache(attention._workspace.history.contents.archive, size) for size in (200, 10**9)
    )
    for step in steps[: attention["AttachGlobalSymbol"].index]:
        assert small.diff(step.before, step.result) == whole.diff(step.before, step.result)
        assert small.held <= 200
    assert whole.held > 1000
