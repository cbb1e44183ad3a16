"""`check` and `reduce` where the fault is inside a kernel."""

import json

import numpy as np
import pytest

import explorer
from tests import kit
from tests.kit import CASES, RELEASE, script, tensor
from tests.simulator.kit import kernel_text

FOLDER = CASES / "kernel_faults"
FAULTS = [case for case in json.loads((FOLDER / "faults.json").read_text()) if RELEASE in case["tvm"]]


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case["file"])
@pytest.mark.releases
def test_each_known_fault_gets_its_verdict_and_pass(case):
    result = explorer.check(FOLDER / case["file"], target=case["target"], options=case.get("options"))
    assert result.verdict in case["verdict"] and result.pass_name in case["pass"], result
    assert result.verdict == "error" or "simulator" in result.compared_with
    assert case["file"] != "scatter_past_end.py" or result.binding == "y"


def test_a_hand_scheduled_kernel_is_checked_like_any_other():
    sound, racing = (CASES / "kernels" / name for name in ("transpose_tiled.py", "sum_across_blocks.py"))
    assert "has no hazard" in explorer.check(sound, target="cuda").message
    reply = kit.command_json("check", racing, "--target", "cuda", status=1)
    assert (reply["verdict"], reply["pass"], reply["compared_with"]) == ("hazard", None, ["simulator"])


def test_a_kernel_that_the_simulator_cannot_run_is_not_counted_as_checked():
    body = 'T.call_extern("int32", "memcpy", y.access_ptr("w"), x.access_ptr("r"), T.int64(16))'
    result = explorer.check(kernel_text(body, x=4, y=4))
    assert "Not everything was checked" in result.message and "memcpy" in result.message
    assert "simulator" not in result.compared_with


def test_generated_integers_vary_so_that_a_wrong_column_of_packed_weights_shows():
    unpack = "T.Cast('float32', (w[k, j // 8] >> T.Cast('uint32', j % 8 * 4)) & T.uint32(15))"
    body = f"for j, k in T.grid(16, 4):\n    y[j] = T.Select(k == 0, T.float32(0), y[j]) + x[k] * {unpack}"
    text = kernel_text(body, x=4, w=np.zeros((4, 2), "uint32"), y=16)

    def wrong_column(mod):
        return explorer.load(text.replace("j // 8", "0"))

    result = explorer.check(text, [wrong_column])
    assert (result.verdict, result.pass_name) == ("wrong-result", "wrong_column")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_long_sum_in_sixteen_bits_is_no_fault_in_another_order(dtype):
    source = script(f"x: {tensor(3, 700, dtype=dtype)}", "y = R.nn.softmax(x)")
    assert explorer.check(source, target="cuda").verdict == "ok"


def test_reduce_shrinks_a_kernel_to_the_statements_that_show_the_fault(tmp_path):
    loop = "for i in range(64):\n    "
    body = f"{loop}z[i] = T.exp(x[i])\n{loop}z[i] += x[i]\n    y[i] = x[i + 60]"
    (tmp_path / "k.py").write_text(kernel_text(body, x=64, y=64, z=64))
    assert kit.command_json("reduce", tmp_path / "k.py", "-o", tmp_path / "repro.py")["verdict"] == "hazard"
    kept = (tmp_path / "repro.py").read_text()
    assert "z: T.Buffer((2,), \"float32\")):\n        y[0] = x[60]\n'''" in kept


def test_a_reduced_miscompile_fails_with_tvm_alone(tmp_path):
    assert kit.command("reduce", FOLDER / "storage_inplace.py", "-o", tmp_path / "repro.py").returncode == 0
    assert "Not equal to tolerance" in kit.run_alone(tmp_path / "repro.py").stderr


def test_reduce_takes_expected_outputs(tmp_path):
    (tmp_path / "m.py").write_text(script(f"x: {tensor(2)}", "y = R.add(x, x)"))
    np.savez(tmp_path / "in.npz", x=np.float32([1, 2]))
    np.savez(tmp_path / "out.npz", np.float32([2, 5]))
    files = "--inputs", tmp_path / "in.npz", "--expected", tmp_path / "out.npz", "-o", tmp_path / "repro.py"
    assert kit.command_json("reduce", tmp_path / "m.py", "--passes", "Normalize", *files)["to"]["passes"] == 0
    assert "Not equal to tolerance" in kit.run_alone(tmp_path / "repro.py").stderr
