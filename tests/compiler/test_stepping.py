import threading

import pytest
import tvm
from tvm import relax

import explorer
from explorer.compiler import history
from explorer.compiler.compat.targets import make_target
from explorer.compiler.passes import catalog
from explorer.model import known_passes
from explorer.worker import Monitor
from tests import kit
from tests.kit import CASES, script, tensor

FOLDABLE = script(f"x: {tensor(2)}", "c = R.exp(R.const([1.0, 2.0])); y = R.add(x, c)", dataflow=True)
pytestmark = pytest.mark.releases


def names(trace):
    return [step.name for step in trace if step.depth == 0]


@pytest.mark.parametrize("target", ["llvm", "cuda"])
def test_a_trace_follows_exactly_what_tvm_compile_runs(target):
    seen = []

    @tvm.instrument.pass_instrument
    class Names:
        def run_before_pass(self, mod, info):
            seen.extend([info.name] * bool(len(mod.functions)))

    mod = explorer.load("example:mlp")
    with tvm.transform.PassContext(instruments=[Names()]):
        tvm.compile(mod, make_target(target))
    assert [step.name for step in explorer.trace(mod, target=target)][1:] == seen


def test_tvms_pipelines_have_names():
    zero, fusing = (explorer.trace("example:mlp", name) for name in ("zero", "fusing"))
    assert "FuseOps" in zero and "VMShapeLower" not in zero
    assert "FuseOps" in fusing and "VMShapeLower" in fusing
    assert [step.name for step in explorer.trace("example:mlp", "fusing", "llvm")].count("VMShapeLower") == 1


def test_tracing_leaves_the_callers_module_alone():
    mod = relax.transform.LegalizeOps()(explorer.load("example:mlp"))
    before = mod.script()
    trace = explorer.trace(mod, "ApplyDefaultSchedule")
    assert trace[1].changed and mod.script() == before == trace[1].before.script()
    trace[0].after["main"] = mod["main"].with_attr("edited", True)
    assert trace[0].after.script() == before


def test_record_sees_inner_contexts_and_threads_and_changes_no_result():
    mod = explorer.load("example:mlp")
    plain = relax.transform.LegalizeOps()(mod)
    with explorer.record() as trace:
        with tvm.transform.PassContext(opt_level=3):
            recorded = relax.transform.LegalizeOps()(mod)
        thread = threading.Thread(target=relax.transform.ToNonDataflow(), args=(recorded,))
        thread.start()
        thread.join()
    relax.transform.DeadCodeElimination()(mod)
    assert names(trace) == ["input", "LegalizeOps", "ToNonDataflow"]
    tvm.ir.assert_structural_equal(recorded, plain)
    assert len(tvm.transform.PassContext.current().instruments) == 0


def test_record_warns_when_it_saw_nothing():
    with pytest.warns(UserWarning, match="No pass ran"), explorer.record() as trace:
        pass
    assert trace.steps == []


def test_record_keeps_a_failure_that_the_users_code_caught():
    mod = explorer.load(CASES / "faults/parallel_matmul_bias.py")
    with explorer.record() as trace:
        with pytest.raises(ValueError):
            relax.transform.CombineParallelMatmul()(mod)
        relax.transform.LegalizeOps()(mod)
    assert [(step.depth, bool(step.error)) for step in trace] == [(0, False), (0, True), (0, False)]


def test_unrelated_compiles_in_one_recording_share_no_lineage():
    with explorer.record() as trace:
        for name in ("mlp", "convnet"):
            relax.transform.LegalizeOps()(explorer.load(f"example:{name}"))
    assert [each.operator for each in trace[2].lineage("biased").sources] == ["add"]
    assert trace[0].lineage("biased").history[-1].step == 1


def test_builds_inside_fold_constant_stay_folded_away():
    trace = explorer.trace(FOLDABLE, "FoldConstant")
    assert [step.name for step in trace] == ["input", "FoldConstant"] and trace[1]._record.folded > 30


def test_a_pass_that_raises_is_a_failed_step_with_its_input():
    trace = explorer.trace(CASES / "faults/parallel_matmul_bias.py", "CombineParallelMatmul,LegalizeOps")
    assert names(trace) == ["input", "CombineParallelMatmul"]
    assert (
        "Concat expects" in trace[1].error and trace[1].after is None and "matmul" in trace[1].before.script()
    )


def test_applying_in_the_middle_branches_and_undo_takes_it_back():
    trace = explorer.trace("example:mlp", target="llvm")
    length = len(trace)
    step = trace.apply(
        "AnnotateTIROpPattern,FuseOps", at="LegalizeOps", options={"relax.FuseOps.max_depth": 2}
    )
    assert (step.name, trace.branches, trace.branch) == ("FuseOps", ["main", "branch 2"], "branch 2")
    assert "fused_matmul_add_relu" not in step.after.script() and "fused_matmul_add" in step.after.script()
    assert trace[1].after.script() == trace["LegalizeOps"].after.script()
    trace.undo()
    trace.undo()
    assert (trace.branches, len(trace)) == (["main"], length)


def test_every_listed_pass_without_required_arguments_can_be_made():
    infos = catalog.pass_infos()
    assert {"Relax", "TIR", "DLight"} <= {info.group for info in infos} and len(infos) > 120
    trace = explorer.trace("example:mlp", [])
    engine = trace._workspace.history.engine
    for info in infos:
        if all(parameter.default for parameter in info.parameters):
            target = "llvm" if known_passes.has(info.name, known_passes.Trait.FOR_A_CPU) else "cuda"
            ((action, _),) = history.requests_for(info.name, target, "{}")
            assert engine.prepare(action, None, None).python


@pytest.mark.parametrize(
    ("passes", "options", "reason"),
    [
        ("FuseOp", None, "Did you mean FuseOps"),
        ("FuseOps(__import__('os'))", None, "must be literals"),
        ("FuseOps FuseTIR", None, "Separate names with commas"),
        ("BindSymbolicVars", None, "binding_map"),
        ([relax.transform.FuseOps], None, r"Write FuseOps\(\)"),
        ("FuseOps", {"relax.FuseOps.depth": 1}, "Did you mean relax.FuseOps.max_depth"),
    ],
)
def test_a_bad_pass_is_refused_before_anything_runs(passes, options, reason):
    with pytest.raises(explorer.InputError, match=reason):
        explorer.trace("example:mlp", passes, options=options)


def test_the_steps_copy_out_as_python_that_gives_the_same_module():
    trace = explorer.trace(
        "example:mlp", "BindSymbolicVars({'batch': 4}),SetFunctionAttribute('main', 'note', 'a\"b')", "cuda"
    )
    scope = {"mod": trace[0].after}
    exec(trace.to_python(), scope)
    assert scope["executable"] is not None
    last = trace.apply("ApplyDefaultSchedule('Fallback')", at="FuseTIR", options={"opt_level": 3})
    code, scope = trace.to_python(), {"mod": trace[0].after}
    exec(code, scope)
    assert "explorer" not in code
    tvm.ir.assert_structural_equal(scope["mod"], last.after)


def test_an_isolated_crash_is_a_failed_step_and_the_trace_goes_on():
    def untouched(mod):
        return mod

    before = kit.workers()
    trace = explorer.trace(
        kit.segfaulting_module(),
        ["LegalizeOps", untouched, "ToNonDataflow", "LiftTransformParams"],
        isolate=True,
    )
    assert "The process" in trace["LiftTransformParams"].error and trace["LegalizeOps"].changed
    step = trace.apply("CallTIRRewrite", at="ToNonDataflow")
    assert step.error is None and "alloc_tensor" in step.after.script()
    assert step.lineage("scores").sources[0].operator == "matmul"
    trace._workspace.history.engine.close()
    assert kit.workers() <= before


def test_recording_to_a_path_survives_a_crash_of_the_process(tmp_path):
    done = kit.python(
        """
        import ctypes, sys, tvm, explorer
        with explorer.record(sys.argv[1]):
            mod = tvm.relax.transform.LegalizeOps()(explorer.load("example:mlp"))
            tvm.transform.module_pass(lambda *_: ctypes.string_at(0), opt_level=0, name="crash")(mod)
        """,
        tmp_path / "run.rxtrace",
    )
    assert done.returncode != 0
    with pytest.warns(UserWarning, match="truncated"):
        trace = explorer.open_trace(tmp_path / "run.rxtrace")
    assert trace["LegalizeOps"].changed and "ended while this pass was running" in trace["crash"].error


def test_a_step_inside_a_pipeline_is_made_again_after_its_worker_has_gone():
    trace = explorer.trace("example:mlp", target="llvm", isolate=True)
    expected = trace["LegalizeOps"].after.script()
    trace._workspace.history.engine.close()
    assert trace["LegalizeOps"].after.script() == expected


def test_cancelling_stops_at_the_next_pass_and_an_interrupt_stays_an_interrupt():
    trace, monitor = explorer.trace("example:mlp", []), Monitor()
    monitor.progress = lambda name: name == "ToNonDataflow" and monitor.cancelled.set()
    trace._workspace.history.apply(history.plan(None, [], "llvm", "{}"), None, monitor)
    assert (trace[-1].name, trace[-1].error, monitor.interrupted) == ("ToNonDataflow", "Cancelled.", False)

    def interrupt(mod):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trace.apply(interrupt, at=0)


def test_a_step_keeps_what_a_pass_of_ones_own_printed_and_where_it_raised():
    def careless(mod):
        print("so far so good")
        return {}["missing"]

    failed = explorer.trace("example:mlp", [careless])._branch.steps[1]
    assert "KeyError" in failed.error and failed.log.startswith("so far so good\nTraceback")
    assert 'in careless\n    return {}["missing"]' in failed.log and "actions.py" not in failed.log
