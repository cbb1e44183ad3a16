"""Cases in which a careless check says "ok" to a fault, raises a false alarm, or blames the wrong thing."""

import json
import os
import runpy
import signal

import numpy as np
import pytest

import explorer
from explorer.diagnose.case import Case
from explorer.diagnose.check import check
from explorer.frontends.source import as_source
from explorer.views.verdicts import message_of
from explorer.worker import Monitor
from tests import kit
from tests.kit import CASES, RELEASE, script, tensor
from tests.simulator.kit import kernel_text

FOLDER = CASES / "verdicts"
VERDICTS = [each for each in json.loads((FOLDER / "verdicts.json").read_text()) if each["tvm"] == RELEASE]
WRONG_PASSES = json.loads((FOLDER / "wrong_passes.json").read_text())


def rewriting(text, old, new):
    def rewrite(mod):
        return explorer.load(text.replace(old, new))

    assert old in text
    return [rewrite]


@pytest.mark.parametrize("case", VERDICTS, ids=lambda case: case["file"])
@pytest.mark.releases
def test_each_case_gets_its_verdict_and_its_culprit(case):
    path = FOLDER / case["file"]
    source = runpy.run_path(path)["sch"] if "`sch`" in case["right"] else path
    result = explorer.check(
        source, case.get("passes"), case.get("target"), timeout=8 if "timeout" in case else 300
    )
    found = {
        "pass": result.pass_name,
        "binding": result.binding,
        "origin": result.origin and result.origin.name,
    }
    assert result.verdict in case["verdict"] and case.get("mentions", "") in result.message, result
    assert {key: found[key] for key in found if key in case} == {
        key: case[key] for key in found if key in case
    }, result


@pytest.mark.parametrize("case", WRONG_PASSES, ids=lambda case: case["name"])
def test_a_plainly_wrong_pass_is_caught(case):
    text = script(case["parameters"], "\n".join(case["body"]))
    result = explorer.check(text, rewriting(text, case["replace"], case["with"]))
    assert (result.verdict, result.pass_name) == ("wrong-result", "rewrite"), result
    assert result.max_error > 0 and "The largest error at the outputs" in result.message


def test_inputs_that_need_no_restricting_keep_their_negative_numbers():
    text = script(f"x: {tensor(4, 64)}, v: {tensor(4, 64)}", "y = R.sum(R.multiply(R.abs(x), R.log(v)))")
    assert explorer.check(text, rewriting(text, "R.abs(x)", "x")).verdict == "wrong-result"


def test_a_result_of_zeros_is_tried_again_with_other_inputs_or_is_called_that():
    text = script(f"x: {tensor(64)}", "y = R.exp(R.min(R.nn.relu(x))); y = R.log(y)")
    assert explorer.check(text, rewriting(text, "R.log(y)", "R.negative(R.log(y))")).verdict == "wrong-result"
    nothing = explorer.check(script(f"x: {tensor(4)}", "y = R.subtract(x, x)"), quick=True)
    assert nothing.verdict == "ok" and "all zeros for every input" in nothing.message


def test_the_sizes_are_distinct_small_and_odd_within_the_bounds_and_the_message_names_them():
    body = 'R.func_attr({"tir_var_upper_bound": {"n": 6}, "tir_var_lower_bound": {"m": 3}}); y = R.exp(x)'
    result = explorer.check(script(f"x: {tensor('n', 'm')}", body))
    sizes = [(each["dims"]["n"], each["dims"]["m"]) for each in result.tried]
    assert all(n <= 6 and m >= 3 for n, m in sizes) and any(n != m for n, m in sizes), result
    assert any(n == 1 for n, _ in sizes) and any(m % 2 for _, m in sizes)
    assert {each["inputs"] for each in result.tried} == {"usual", "wide"}
    assert all(f"n = {n}, m = {m}" in result.message for n, m in sizes)


@pytest.mark.parametrize(
    "body",
    [
        "n = T.int64(); y = R.reshape(x, (n // 4, 4))",
        'y = R.match_cast(x, R.Tensor((16,), "float32"))',
        'n = T.int64(); y = R.take(R.const(list(range(10)), "float32"), R.arange(0, n, 1, "int64"), axis=0)',
    ],
)
def test_a_size_that_the_model_rejects_is_no_fault(body):
    result = explorer.check(script(f"x: {tensor('n')}", body))
    assert result.verdict == "ok" and result.tried, result


def test_a_model_that_accepts_none_of_the_sizes_is_inconclusive():
    text = script(f"x: {tensor('n')}", 'y = R.match_cast(x, R.Tensor((77,), "float32"))')
    assert explorer.check(text).verdict == explorer.check(text, dims={"n": 5}).verdict == "inconclusive"
    assert explorer.check(text, dims={"n": 77}).verdict == "ok"


def test_results_that_are_all_nan_are_inconclusive(tmp_path):
    (tmp_path / "m.py").write_text(script(f"x: {tensor(4)}", "y = R.log(R.negative(R.exp(x)))"))
    reply = kit.command_json("check", tmp_path / "m.py", status=3)
    assert reply["verdict"] == "inconclusive" and "all NaN" in reply["message"]
    assert kit.command("reduce", tmp_path / "m.py", "-o", tmp_path / "r.py").returncode == 2


def test_a_gpu_kernel_that_the_simulator_cannot_run_is_inconclusive():
    body = 'for t in T.thread_binding(4, thread="threadIdx.x"):\n'
    body += '    y[t] = T.call_extern("float32", "j0f", x[t])'
    result = explorer.check(kernel_text(body, x=4, y=4), target="cuda")
    assert result.verdict == "inconclusive" and "j0f" in result.message and "fails" not in result.message, (
        result
    )


def test_quick_simulates_nothing_and_so_cannot_vouch_for_a_missing_gpu():
    result = explorer.check("example:mlp", quick=True)
    assert (result.verdict, result.compared_with) == ("ok", ["least-build"])
    assert explorer.check("example:mlp", target="opencl", quick=True).verdict == "inconclusive"


def test_rtol_overrides_the_rule():
    text = script(f"x: {tensor(4, 8)}", 'y = R.multiply(x, R.const(1.0, "float32"))')
    assert explorer.check(text, rewriting(text, "1.0", "1.01"), rtol=0.02).verdict == "ok"
    assert explorer.check(text, rewriting(text, "1.0", "1.00001"), rtol=1e-6).verdict == "wrong-result"
    with pytest.raises(explorer.InputError, match="relative error"):
        explorer.check(text, rtol=-1)


def doubling(rows, columns):
    import tvm

    a = tvm.te.placeholder((rows, columns), name="a")
    b = tvm.te.compute((rows, columns), lambda i, j: a[i, j] * 2 + i, name="b")
    return tvm.s_tir.Schedule(tvm.te.create_prim_func([a, b]))


@pytest.mark.parametrize(
    ("shape", "buffer", "index_map", "pad_value"),
    [
        ((6, 6), ("read", 0), lambda i, j: (j, i), None),
        ((4, 16), ("write", 0), lambda i, j: (j // 4, i, j % 4), None),
        ((4, 6), ("write", 0), lambda i, j: (i, j // 4, j % 4), 0.0),
    ],
)
def test_a_parameters_new_layout_is_compared_through_its_index_map(shape, buffer, index_map, pad_value):
    schedule = doubling(*shape)
    schedule.transform_layout("b", buffer, index_map, pad_value=pad_value)
    result = explorer.check(schedule)
    assert (result.verdict, result.compared_with) == ("ok", ["simulator", "least-build"]), result

    def triple(mod):
        return explorer.load(mod.script().replace("T.float32(2.0)", "T.float32(3.0)"))

    assert explorer.check(schedule, [triple]).pass_name == "triple"


def test_a_schedule_that_binds_threads_is_checked_for_a_gpu_unless_a_target_is_given():
    schedule = doubling(4, 32)
    for loop, thread in zip(schedule.get_loops("b"), ("blockIdx.x", "threadIdx.x"), strict=True):
        schedule.bind(loop, thread)
    result = explorer.check(schedule)
    assert result.verdict == "ok" and "checked for cuda" in result.message, result
    assert "Give a GPU target" in explorer.check(schedule, target="llvm").message


def test_expected_outputs_go_by_their_names_and_need_their_inputs(tmp_path):
    text, x = (
        script(f"x: {tensor(2)}, w: {tensor(2)}", "s = R.add(x, w); d = R.subtract(x, w); y = (s, d)"),
        np.float32([1, 2]),
    )
    for names in (("d", "s"), ("arr_1", "arr_0")):
        np.savez(tmp_path / "out.npz", **dict(zip(names, (x * 0, x * 2), strict=True)))
        assert explorer.check(text, inputs=[x, x], expected=tmp_path / "out.npz").verdict == "ok"
    with pytest.raises(explorer.InputError, match="named sum, d, and the results s, d"):
        explorer.check(text, inputs=[x, x], expected={"sum": x * 2, "d": x * 0})
    with pytest.raises(explorer.InputError, match="missing: w"):
        explorer.check(text, inputs=[x], expected=[x * 2, x * 0])


@pytest.mark.parametrize("moment", ["tirx.CommonSubexprElim", "Running main", "Simulating"])
def test_a_worker_that_is_killed_from_outside_blames_no_pass(moment):
    before, killed = kit.workers(), []

    def progress(text):
        if text.startswith(moment) and not killed:
            killed.extend(kit.workers() - before)
            for pid in killed:
                os.kill(pid, signal.SIGKILL)

    verdict, _ = check(Case(as_source("example:mlp")), Monitor(progress))
    assert killed and verdict.kind == "ok", message_of(verdict)


def test_an_interrupt_keeps_what_was_established():
    stages = []

    def progress(text):
        if text.startswith("Simulating"):
            raise KeyboardInterrupt

    monitor = Monitor(progress)
    verdict, _ = check(Case(as_source(FOLDER / "instance_norm_offset.onnxtxt")), monitor, stages.append)
    assert monitor.interrupted and verdict.kind == "inconclusive" and len(stages) == 1
    assert message_of(verdict).startswith(
        "The check was stopped before its end. The import agrees with onnxruntime"
    )
