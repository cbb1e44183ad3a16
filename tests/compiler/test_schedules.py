"""Schedules as steps: a user's own, DLight's and MetaSchedule's."""

import contextlib
import gc

import numpy as np
import pytest
import tvm
import tvm_ffi
from tvm.s_tir import dlight

import explorer
from explorer.compiler.compat import schedule_inputs
from tests import kit

CASE = kit.CASES / "kernel_faults/reverse_compute_at.py"
NAMES = ["input", "split", "reorder", "reverse_compute_at"]
SCHEDULE = """
outer, inner = sch.split(sch.get_loops("double")[0], [None, 4])
sch.reorder(inner, outer)
sch.reverse_compute_at("shift", inner)
"""


def faulty(mod=None):
    exec(SCHEDULE, {"__name__": "user", "sch": (sch := tvm.s_tir.Schedule(mod or explorer.load(CASE)))})
    return sch


def names(trace):
    return [step.name for step in trace]


@pytest.mark.releases
def test_a_schedule_is_a_step_for_each_primitive_and_copies_out_at_any_of_them(tmp_path):
    sch = faulty()
    trace = explorer.trace(sch)
    assert names(trace) == NAMES and tvm_ffi.structural_equal(trace[-1].after, sch.mod)
    trace.save(tmp_path / "t.rxtrace")
    for at in (1, 3):
        exec(explorer.open_trace(tmp_path / "t.rxtrace").to_python(at), scope := {"mod": explorer.load(CASE)})
        assert tvm_ffi.structural_equal(scope["mod"], trace[at].after)
    assert "i_0, i_1 = sch.split(i, [None, 4])" in trace.to_python()


def test_its_first_module_is_found_even_if_it_was_not_noted_and_otherwise_asked_for(monkeypatch):
    mod = explorer.load(CASE.read_text().replace("float32(2)", "float32(7)"))
    with monkeypatch.context() as unnoted:
        unnoted.setattr(schedule_inputs.starts, "put", lambda *_: None)
        sch = faulty(mod)
    assert names(explorer.trace(sch)) == names(explorer.trace(mod, [sch])) == NAMES
    del mod
    gc.collect()
    with pytest.raises(explorer.InputError, match=r"explorer.trace\(mod, \[schedule\]\)"):
        explorer.trace(sch)


@pytest.mark.releases
def test_check_blames_the_primitive_and_says_when_it_skips_a_files_driver():
    result = explorer.check(faulty())
    assert result.verdict in ("hazard", "wrong-result") and result.pass_name == "reverse_compute_at"
    assert "own schedules, passes and builds were not run" in explorer.check(CASE).message
    assert "were not run" not in explorer.check("example:kernel").message


def test_run_takes_a_schedule():
    sch = tvm.s_tir.Schedule(explorer.load(CASE))
    sch.compute_inline("double")
    sch.bind(sch.get_loops("shift")[0], "threadIdx.x")
    result = explorer.run(sch, {"A": np.ones(10, "f")}, "simulator")
    assert result.outputs[0].tolist() == [3] * 10
    assert "Give a GPU target" in explorer.check(sch, target="llvm").message


@pytest.mark.parametrize("model", ["decoder", pytest.param("minilm", marks=pytest.mark.download)])
def test_replaying_every_kernels_primitives_gives_the_passs_own_output(model, request):
    step = request.getfixturevalue(model)["ApplyDefaultSchedule"]
    kernels, after = {change.function for change in step.changes}, step.after
    for name in kernels:
        assert tvm_ffi.structural_equal(step.schedule(name)[-1].after[name], after[name]), name
    assert len(kernels) > 15


@pytest.mark.releases
@pytest.mark.parametrize("isolate", [False, True])
def test_the_rule_that_won_is_named_among_those_that_were_given(isolate):
    passes = "LegalizeOps,ApplyDefaultSchedule('GEMV', 'Fallback', 'Matmul')"
    step = explorer.trace("example:mlp", passes, isolate=isolate)[-1]
    expected = "DLight's Fallback rule scheduled matmul. Matmul would also apply. GEMV declined."
    assert step.schedule("matmul").notices == [expected]
    with pytest.raises(explorer.InputError, match="no kernel named main"):
        step.schedule("main")


@pytest.mark.releases
def test_a_schedule_that_mentions_a_symbol_copies_out_whole():
    source = kit.script(f"x: {kit.tensor('b', 'n', 8)}, w: {kit.tensor(8, 8)}", "y = R.matmul(x, w)")
    step = explorer.trace(source, "LegalizeOps,ApplyDefaultSchedule")[-1]
    code = step.schedule("matmul").to_python()
    exec(code, scope := {"mod": step.before})
    assert "\nn = sch.mod" in code and tvm_ffi.structural_equal(scope["mod"], step.after)


def test_a_rule_that_raises_is_named():
    class Fussy(dlight.ScheduleRule):
        def apply(self, func, target, tunable):
            raise ValueError("too small")

    rules = dlight.ApplyDefaultSchedule(dlight.gpu.GEMV(), Fussy())
    result = explorer.check("example:mlp", ["LegalizeOps", rules], target="cuda")
    assert result.pass_name == "ApplyDefaultSchedule" and "Fussy rule raised" in result.message


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_tuning_record_is_replayed_and_its_absence_is_said(tmp_path, on_disk):
    from tvm.s_tir import meta_schedule as ms

    mod, target = explorer.trace("example:mlp", "LegalizeOps")[-1].after, tvm.target.Target("llvm")
    database = ms.database.JSONDatabase(work_dir=str(tmp_path))
    sch = tvm.s_tir.Schedule(workload := ms.tune_context._normalize_mod(mod["matmul"]))
    loop = sch.get_loops("matmul")[1]
    sch.split(loop, sch.sample_perfect_tile(loop, 2, decision=[8, 8]))
    record = ms.database.TuningRecord(sch.trace, database.commit_workload(workload), [2e-6], target)
    database.commit_tuning_record(record)
    with target, database if not on_disk else contextlib.nullcontext():
        made = tvm.relax.transform.MetaScheduleApplyDatabase(*[str(tmp_path)] * on_disk)
        step = explorer.trace(mod, [made])[1]
    tuned = step.schedule("matmul")
    assert names(tuned) == ["input", "split"] and "timed at 2 µs" in tuned.notices[0]
    assert step.schedule("matmul1").notices == ["The database has no tuning record for matmul1."]


def test_record_keeps_a_scripts_schedules_as_branches_even_if_it_crashes(tmp_path):
    with explorer.record() as recorded:
        tvm.compile(faulty().mod, "llvm")
    plain = names(explorer.trace(faulty().mod, target="llvm"))
    assert recorded.branches == ["main", "schedule 1"] and names(recorded) == plain
    recorded.branch = "schedule 1"
    assert names(recorded) == NAMES
    (tmp_path / "s.py").write_text(CASE.read_text() + "    import os; os.abort()\n")
    assert kit.command("record", tmp_path / "s.py", "-o", tmp_path / "t.rxtrace").returncode == 1
    saved = explorer.open_trace(tmp_path / "t.rxtrace")
    saved.branch = "schedule 1"
    assert names(saved) == NAMES and "sch.reverse_compute_at(shift, i_1)" in saved.to_python()


def test_importing_the_package_first_is_enough_to_note_a_module_that_is_dropped():
    done = kit.python(
        f"""
        import sys, explorer
        assert "tvm" not in sys.modules
        import tvm
        sch = tvm.s_tir.Schedule(explorer.load({str(CASE)!r}))
        sch.compute_inline("double")
        print(explorer.trace(sch)[1].name)
        """
    )
    assert done.stdout == "compute_inline\n", done.stderr
