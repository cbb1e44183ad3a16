import subprocess
import time

import numpy as np
import pytest

from tests import kit
from tests.kit import CASES, run_alone, script, tensor


def assert_fails_until(reproducer, fault, fix):
    assert "Not equal to tolerance" in run_alone(reproducer).stderr
    text = reproducer.read_text()
    assert fault in text
    reproducer.write_text(text.replace(fault, fix))
    done = run_alone(reproducer)
    assert done.returncode == 0, done.stderr


def buried(fault):
    """The fault's bindings amid 120 harmless ones."""
    head = [f"h{n + 1} = R.{('sin', 'cos', 'abs')[n % 3]}(h{n})" for n in range(60)]
    tail = [f"t{n + 1} = R.{('sin', 'tanh')[n % 2]}(t{n})" for n in range(60)]
    params = f"h0: {tensor(3, 3)}, base: {tensor(3, 3)}, delta: {tensor(3)}"
    return script(params, "\n".join([*head, fault, *tail]), dataflow=True)


def test_a_wrong_result_among_120_bindings_reduces_to_a_script_that_fails_alone(tmp_path):
    (tmp_path / "m.py").write_text(buried("tuned = R.add(base, delta); t0 = R.matmul(h60, tuned)"))
    passes = "CanonicalizeBindings,ExpandMatmulOfSum,DeadCodeElimination"
    reply = kit.command_json("reduce", tmp_path / "m.py", "--passes", passes, "-o", tmp_path / "repro.py")
    assert reply["from"]["bindings"] > 100 and reply["to"] == {"passes": 1, "functions": 1, "bindings": 2}
    assert "apache-tvm 0." in (tmp_path / "repro.py").read_text()
    assert_fails_until(tmp_path / "repro.py", "ExpandMatmulOfSum()", "Normalize()")


def test_a_script_tells_integers_apart_as_check_does(tmp_path):
    (tmp_path / "m.py").write_text(
        script(f"x: {tensor(1, dtype='int32')}", 'y = R.add(x, R.const(49999, "int32"))')
    )
    np.savez(tmp_path / "in.npz", np.int32([1]))
    np.savez(tmp_path / "out.npz", np.int32([50_001]))
    files = "--inputs", tmp_path / "in.npz", "--expected", tmp_path / "out.npz", "-o", tmp_path / "repro.py"
    assert kit.command("reduce", tmp_path / "m.py", *files).returncode == 0
    assert_fails_until(tmp_path / "repro.py", "R.const(49999", "R.const(50000")


@pytest.mark.parametrize("name", ["softplus_tail", "softplus_then_log"])
def test_a_script_for_an_import_passes_once_the_importer_is_right(name, tmp_path):
    assert kit.command("reduce", CASES / f"verdicts/{name}.onnxtxt", "-o", tmp_path / "r.py").returncode == 0
    # Far below zero, as these inputs are, softplus is the exponential.
    converter = "tvm.relax.frontend.onnx.onnx_frontend.Softplus"
    right = f"{converter}._impl_v1 = lambda _, inputs, *rest: relax.op.exp(inputs[0])\nmod = from_onnx"
    assert_fails_until(tmp_path / "r.py", "mod = from_onnx", right)


@pytest.mark.parametrize(
    ("file", "options", "sign"),
    [
        ("cuda_double_mean.py", ["--target", "cuda"], "block_realize"),
        (
            "lazy_params_impure.py",
            ["--passes", "LiftTransformParams,LazyTransformParams"],
            "within a dataflow block",
        ),
    ],
)
@pytest.mark.releases
def test_other_kinds_of_fault_reduce_too(tmp_path, file, options, sign):
    assert (
        kit.command("reduce", CASES / "faults" / file, *options, "-o", tmp_path / "repro.py").returncode == 0
    )
    assert sign in run_alone(tmp_path / "repro.py").stderr


def test_an_interrupted_reduction_keeps_its_best_result(tmp_path):
    (tmp_path / "m.py").write_text(buried("tuned = R.add(base, delta); t0 = R.matmul(h60, tuned)"))
    output = tmp_path / "repro.py"
    process = subprocess.Popen(
        [*kit.COMMAND, "reduce", tmp_path / "m.py", "--passes", "ExpandMatmulOfSum", "-o", output],
        env=kit.ENV,
    )
    while process.poll() is None and not output.exists():
        time.sleep(0.05)
    process.terminate()
    assert process.wait() == 130
    assert "Not equal to tolerance" in run_alone(output).stderr
