"""A stateful model, run through its user's own driver."""

import functools
import importlib.util
import json
import sys

import numpy as np
import pytest
import tvm
from tvm import relax

import explorer
import explorer.views.replies
from explorer.protocol.threads import CaptureCall, GetBlockFigures
from explorer.views.session import Session
from tests import kit
from tests.kit import CASES, script, tensor

DECODE_ATTENTION = "batch_decode_paged_kv_cpu"
DOUBLE = script(f"x: {tensor('n')}", "a = R.log(x); b = R.add(a, a)", dataflow=True)


@pytest.fixture(scope="module")
def llm():
    """It is loaded from its path, so a worker cannot import it."""
    spec = importlib.util.spec_from_file_location("paged_llm", CASES / "paged_llm.py")
    module = sys.modules["paged_llm"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.mod, module.weights = module.export()
    module.driver = functools.partial(module.generate, weights=module.weights)
    yield module
    del sys.modules["paged_llm"]


@pytest.fixture(scope="module")
def generated(llm):
    return explorer.run(llm.mod, driver=llm.driver)


def calling(*values):
    return lambda vm, device: [vm["main"](tvm.runtime.tensor(np.float32([each]), device)) for each in values]


def test_a_paged_llm_matches_its_reference_and_profiling_changes_nothing(llm, generated):
    tokens, logits = generated.outputs
    expected = llm.reference(llm.weights, tokens[:-1])[len(llm.PROMPT) - 1 :]
    np.testing.assert_allclose(logits, expected, rtol=1e-4, atol=1e-4)
    assert tokens[len(llm.PROMPT) :].tolist() == expected.argmax(1).tolist()
    assert "not the first one's" not in repr(generated)


def test_each_entry_function_has_a_table_with_the_caches_kernels_and_the_rest(generated):
    tables = {each["name"]: each for each in generated.functions}
    assert {n: t["calls"] for n, t in tables.items()} == {
        "create_cache": 1,
        "embed": 5,
        "prefill": 1,
        "decode": 4,
    }
    decode = {each["name"]: each for each in tables["decode"]["kernels"]}
    assert decode[DECODE_ATTENTION]["calls"] == 8 and "batch_prefill_ragged_kv" not in decode
    assert {each.name for each in decode[DECODE_ATTENTION]["origins"]} == {"blocks.0", "blocks.1"}
    for table in tables.values():
        busy = sum(each["total_us"] for each in table["kernels"])
        assert table["outside_us"] >= 0 and busy + table["outside_us"] == pytest.approx(table["total_us"])
    for shown in (repr(generated), generated._repr_html_()):
        assert DECODE_ATTENTION in shown and shown.count("outside kernels") == 4


def test_the_timeline_nests_and_is_chrome_trace_json(generated, tmp_path):
    generated.save_timeline(tmp_path / "calls.json")
    events = [e for e in json.loads((tmp_path / "calls.json").read_text())["traceEvents"] if e["ph"] == "X"]
    assert [each["name"] for each in events] == [each["name"] for each in generated.timeline]
    around, stacks = [], set()
    for event in events:
        around = [each for each in around if event["ts"] < each["ts"] + each["dur"]]
        assert all(event["ts"] + event["dur"] <= each["ts"] + each["dur"] + 1e-3 for each in around)
        around.append(event)
        stacks.add(tuple(each["cat"] for each in around))
    assert {each[1:] for each in stacks} == {(), ("kernel",), ("cache call",), ("cache call", "cache kernel")}


def test_check_blames_a_pass_that_spoils_only_the_decode(llm):
    @relax.expr_functor.mutator
    class Swap(relax.PyExprMutator):
        def visit_call_(self, call):
            call = self.visit_expr_post_order(call)
            return relax.op.nn.relu(call.args[0]) if call.op == tvm.ir.Op.get("relax.nn.silu") else call

    def cheaper_activation(mod):
        mod = mod.clone()
        mod["decode"] = Swap(mod).visit_expr(mod["decode"])
        return mod

    found = explorer.check(llm.mod, ["CanonicalizeBindings", cheaper_activation], driver=llm.driver)
    assert (found.verdict, found.pass_name) == ("wrong-result", "cheaper_activation"), found.message
    assert found.function == "decode" and "(nn.relu)" in found.message


def test_a_model_with_a_cache_asks_for_a_driver(llm):
    with pytest.raises(explorer.InputError, match=r"`cache` is a cache.*driver=fn"):
        explorer.run(llm.mod, function="decode")
    state = tvm.get_global_func("vm.builtin.attention_kv_cache_create")(
        tvm.runtime.tensor(np.zeros((1, 2), "float32")), tvm.runtime.ShapeTuple([4, 2]), 0
    )
    with pytest.raises(explorer.InputError, match=r"cannot be sent to a worker.*driver=fn"):
        explorer.run(llm.mod, {"cache": state}, function="decode")


def test_a_cache_that_was_exported_for_a_cpu_is_refused_for_a_gpu_build(llm):
    from explorer.execution.devices.cpu import Cpu

    device = Cpu()
    device.target = tvm.target.Target({"kind": "cuda", "arch": "sm_90"})
    only = tvm.IRModule({n: f for n, f in llm.mod.functions.items() if "num_input" not in f.attrs})
    only["create_cache"] = llm.mod["create_cache"]
    with pytest.raises(explorer.InputError, match="made for a CPU when the model was exported"):
        kit.runner(only, device).load()


def test_the_lenses_understand_the_cache(llm):
    first = explorer.trace(llm.mod, "default", options={"relax.backend.use_cuda_graph": True})[0]
    assert "512 B for each token" in str(first.explain("memory", "decode"))
    assert "pages of the KV cache · 128 KiB" in str(first.explain("memory", "create_cache"))
    graphs = str(first.explain("cuda-graph", "decode"))
    assert "the KV cache `cache`" in graphs and "input `cache`" not in graphs and "Inline" not in graphs
    assert "capture_symbolic_vars" not in str(first.explain("cuda-graph", "create_cache"))
    purity = str(first.explain("purity", "decode"))
    assert "`cache`" in purity and "No effect" not in purity


def test_a_script_is_profiled_as_it_is(tmp_path):
    reply = kit.command_json("record", CASES / "paged_llm.py", "--timeline", tmp_path / "calls.json")
    decode = next(each for each in reply["functions"] if each["name"] == "decode")
    assert {each["name"]: each["calls"] for each in decode["kernels"]}[DECODE_ATTENTION] == 8
    assert reply["steps"] and DECODE_ATTENTION in (tmp_path / "calls.json").read_text()


def test_a_script_keeps_its_own_instrument_and_may_run_no_pass(tmp_path):
    tvm.compile(explorer.load(DOUBLE), "llvm").export_library(str(tmp_path / "m.so"))
    (tmp_path / "s.py").write_text(
        "import sys, numpy as np, tvm\n"
        "vm = tvm.relax.VirtualMachine(tvm.runtime.load_module(sys.argv[1]), tvm.cpu())\n"
        "seen = []\n"
        "vm.set_instrument(lambda _, name, *rest: seen.append(name) or int(name == 'add'))\n"
        "vm.set_input('main', np.ones(3, 'float32')); vm.invoke_stateful('main')\n"
        "assert seen.count('tir_log') == 2\n"
    )
    done = kit.command("record", tmp_path / "s.py", "--profile", "--", tmp_path / "m.so")
    assert done.returncode == 0 and "main: 1 call" in done.stdout, done.stderr
    assert "tir_log" in done.stdout and "\nadd" not in done.stdout


def test_values_keep_the_call_in_which_nan_began():
    result = explorer.run(DOUBLE, device="cpu", driver=calling(1, -1, 2), values=True, profile=False)
    assert result.first_nan == "a" and len(result.outputs) == 3


def test_check_passes_a_sound_build_and_refuses_a_driver_that_proves_nothing():
    found = explorer.check(DOUBLE, "zero", driver=calling(1, 2))
    assert found.verdict == "ok" and "least-build" in found.compared_with
    with pytest.raises(explorer.InputError, match="returns nothing"):
        explorer.check(DOUBLE, driver=lambda vm, device: None)
    with pytest.raises(explorer.InputError, match="differ between two runs"):
        explorer.check(DOUBLE, driver=lambda vm, device: np.random.default_rng().random(9))


def mistaken(vm, device):
    return vm["mian"]()


@pytest.mark.parametrize(
    ("settings", "error", "reason"),
    [
        ({"driver": lambda vm: 0}, explorer.InputError, r"called as driver\(vm, device\)"),
        ({"driver": calling(), "dims": {"n": 2}}, explorer.InputError, "does not go with dims"),
        ({"driver": calling(), "device": "webgpu"}, explorer.InputError, "Use cpu, cuda or metal"),
        ({"driver": lambda vm, device: object()}, explorer.InputError, "returned a value of type object"),
        ({"driver": mistaken}, explorer.RunError, r"mistaken failed at line \d+ of mistaken.*mian"),
    ],
)
def test_a_driver_that_cannot_work_is_told_why(settings, error, reason):
    with pytest.raises(error, match=reason):
        explorer.run(DOUBLE, **settings)


def test_a_kernels_threads_are_those_of_the_drivers_call():
    trace = explorer.trace(DOUBLE, target="cuda")
    session, branch = Session(trace._workspace), trace._branch.id
    ones = lambda vm, device: vm["main"](tvm.runtime.tensor(np.ones(3000, "float32"), device))  # noqa: E731
    session.drivers = lambda: {"ones": ones}
    call = session.answer(CaptureCall(branch, "fused_tir_log_add", "", {}, None, "ones"))
    assert list(session.answer(GetBlockFigures(call.id, 0)).blocks.values()) == [3]
