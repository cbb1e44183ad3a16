import numpy as np
import pytest

import explorer
from tests import kit
from tests.kit import CASES, command, command_json

LEGALIZES = """
import sys, tvm, explorer
mod = tvm.relax.transform.LegalizeOps()(explorer.load("example:mlp"))
"""


def test_trace_prints_one_object_in_the_documented_form(tmp_path):
    files = "-o", tmp_path / "a.rxtrace", "--html", tmp_path / "a.html"
    steps = command_json(
        "trace", "example:mlp", "--passes", 'BindSymbolicVars({"batch": 4}),LegalizeOps', *files
    )["steps"]
    assert [step["name"] for step in steps] == ["input", "relax.BindSymbolicVars", "LegalizeOps"]
    assert {"name", "depth", "changed", "error", "changes", "findings"} <= steps[0].keys()
    assert steps[1]["changes"][0] == {
        "function": "main",
        "binding": "x",
        "kind": "specialized",
        "before": "f32[batch, 32]",
        "after": "f32[4, 32]",
    }
    assert command_json("trace", tmp_path / "a.rxtrace")["steps"] == steps
    assert (tmp_path / "a.html").stat().st_size > 100_000


def test_trace_reads_standard_input_and_the_targets_build_follows_the_passes():
    done = command("trace", "-", "--passes", "zero", "--target", "cuda", stdin=explorer.examples.text("mlp"))
    assert done.returncode == 0 and "widened: lost batch" in done.stdout and "SplitHostDevice" in done.stdout


def test_a_crashing_pass_is_a_failed_step_and_status_1():
    steps = command_json(
        "trace",
        CASES / "faults/lift_params_num_input.py",
        "--passes",
        "LegalizeOps,LiftTransformParams",
        status=1,
    )["steps"]
    assert [(step["name"], bool(step["error"])) for step in steps[:3]] == [
        ("input", False),
        ("LegalizeOps", False),
        ("LiftTransformParams", True),
    ]


@pytest.mark.parametrize(
    "args",
    [
        ["trace", "missing.py"],
        ["trace", "example:mlp", "--passes", "Nonesuch"],
        ["trace", "example:mlp", "--target", "nonesuch"],
        ["trace", "example:mlp", "-o", "no/such/folder/a.rxtrace"],
        ["trace", CASES / "lenses/purity.py", "--html", CASES / "lenses/purity.py"],
        ["run", "example:mlp", "--dim", "batch=many"],
        ["run", "example:mlp", "--inputs", CASES / "lenses/purity.py"],
        ["compare", CASES / "lenses/purity.py", "missing.py"],
        ["record", "missing.py"],
    ],
)
def test_unusable_input_is_status_2_with_no_traceback(args):
    done = command(*args)
    assert (done.returncode, done.stdout) == (2, "")
    assert "relax-explorer: " in done.stderr and "Traceback" not in done.stderr


def test_run_takes_inputs_and_writes_outputs(tmp_path):
    x = np.arange(32, dtype=np.float32).reshape(4, 8)
    np.savez(tmp_path / "in.npz", x=x)
    reply = command_json(
        "run",
        "example:branches",
        "--inputs",
        tmp_path / "in.npz",
        "--outputs",
        tmp_path / "out.npz",
        "--device",
        "cpu",
    )
    assert (reply["device"], reply["max_error"]) == ("cpu", None) and reply["adapter"]
    assert {"name", "calls", "median_us"} <= reply["kernels"][0].keys()
    assert np.array_equal(np.load(tmp_path / "out.npz")["arr_1"], x[:, 4:] ** 2)


def test_check_prints_its_verdict_and_pass():
    reply = command_json(
        "check", CASES / "faults/parallel_matmul_bias.py", "--passes", "CombineParallelMatmul", status=1
    )
    assert (reply["verdict"], reply["pass"], reply["binding"]) == ("error", "CombineParallelMatmul", "k")


@pytest.mark.releases
def test_compare_finds_the_first_difference_from_the_fixtures_release(tmp_path):
    explorer.trace("example:mlp", "LegalizeOps,ToNonDataflow").save(tmp_path / "here.rxtrace")
    fixture = explorer.open_trace(kit.ROOT / "tests/fixtures/format-1.rxtrace")
    fixture.branch = "main"
    fixture.save(tmp_path / "there.rxtrace")
    reply = command_json("compare", tmp_path / "here.rxtrace", tmp_path / "there.rxtrace")
    assert (reply["first"]["name"], reply["second"]["name"]) == ("ToNonDataflow", "AnnotateTIROpPattern")


def test_record_keeps_what_ran_before_a_segfault(tmp_path):
    steps = command_json(
        "record", CASES / "pastes/builder_script.py", "-o", tmp_path / "a.rxtrace", status=1
    )["steps"]
    assert [(step["name"], bool(step["error"])) for step in steps if not step["depth"]][-2:] == [
        ("LegalizeOps", False),
        ("LiftTransformParams", True),
    ]
    assert "call_tir" in explorer.open_trace(tmp_path / "a.rxtrace")["LiftTransformParams"].before["main"]


def test_record_passes_arguments_and_reports_an_error_outside_any_pass(tmp_path):
    (tmp_path / "s.py").write_text(LEGALIZES + "print('noise')\nraise ValueError(sys.argv[1:])")
    done = command("record", tmp_path / "s.py", "--", "--json", "b")
    assert (
        done.returncode == 1 and "ValueError: ['--json', 'b']" in done.stdout and "noise" not in done.stdout
    )


def test_importing_the_package_or_the_command_imports_neither_tvm_nor_a_ui():
    done = kit.python(
        "import sys, explorer.cli; print({'tvm', 'panel', "
        "'ipywidgets', 'anywidget', 'graphviz'} & set(sys.modules))"
    )
    assert done.stdout == "set()\n", done.stderr


def test_a_run_that_faults_still_prints_one_json_object(tmp_path):
    (tmp_path / "m.py").write_text(
        kit.script(
            f"x: {kit.tensor(2)}", 'y = R.call_pure_packed("absent", x, ty_args=R.Tensor((2,), "float32"))'
        )
    )
    assert "absent" in kit.command_json("run", tmp_path / "m.py", status=1)["error"]


def test_record_prints_one_object_when_the_script_fails_before_any_pass(tmp_path):
    (tmp_path / "s.py").write_text("raise ValueError('early')")
    printed = command_json("record", tmp_path / "s.py", status=1)
    assert printed == {"steps": [], "error": "Line 1 raised ValueError: early"}
