import csv
import io
import time

import pytest

import explorer
from tests import kit
from tests.kit import script, tensor

CHAIN = script(f"x: {tensor(64, 64)}", "a = R.exp(x); b = R.sin(a); c = R.cos(b)", dataflow=True)
BROKEN = CHAIN.replace("R.sin(a)", "R.nn.softmax(a)")


@pytest.mark.releases
def test_the_passes_own_times_and_code_generation_add_up(tmp_path):
    started = time.perf_counter()
    trace = explorer.trace("example:mlp", isolate=True)
    elapsed = time.perf_counter() - started
    trace.save(tmp_path / "t.rxtrace")
    rows = explorer.open_trace(tmp_path / "t.rxtrace").table("passes")
    whole = sum(row["seconds"] for row in rows if row["depth"] == 0)
    assert sum(row["self_seconds"] for row in rows) == pytest.approx(whole) and whole < elapsed
    assert rows[-1]["name"] == "code generation" and rows[-1]["seconds"] > 0
    assert [row["step"] for row in rows if row["step"] is not None] == list(range(len(trace)))


def test_the_other_tables_agree_with_the_steps():
    trace = explorer.trace(BROKEN.replace("64, 64", "'n', 64"), target="cuda")
    kernels = {row["name"]: row for row in trace.table("kernels")}
    softmax = kernels["fused_softmax_tir_cos"]
    assert (softmax["grid"], softmax["block"]) == ("n × 1 × 1", "256 × 1 × 1")
    assert softmax["registers"] > 0 and softmax["shared_bytes"] > 0 and softmax["spill_bytes"] == 0
    assert softmax["operators"] == "nn.softmax, cos" and kernels["shape_func"]["registers"] is None
    assert [(row["tensors"], row["bytes"]) for row in trace.table("memory")] == [("a", 32768), ("c", 32768)]
    fusing = [row for row in trace.table("changes") if row["pass"] == "FuseOps"]
    assert len(fusing) == len(trace["FuseOps"].changes) > 0
    assert [row["message"] for row in trace.table("findings")] == [
        f.message for s in trace for f in s.findings
    ]
    with pytest.raises(explorer.InputError, match="There are passes, changes"):
        trace.table("pass")


def test_a_cell_that_looks_like_a_formula_stays_text(tmp_path):
    (tmp_path / "s.py").write_text(
        "import tvm, explorer\n"
        "same = tvm.transform.module_pass(lambda mod, _: mod, opt_level=0, name='=SUM(A1, \"x\")')\n"
        "same(explorer.load('example:mlp'))"
    )
    rows = list(
        csv.DictReader(io.StringIO(kit.command("record", tmp_path / "s.py", "--csv", "passes").stdout))
    )
    assert [row["name"] for row in rows] == ["input", '\'=SUM(A1, "x")']


def test_a_budget_guards_a_model(tmp_path):
    old, new, saved = tmp_path / "old.py", tmp_path / "new.py", tmp_path / "old.rxtrace"
    old.write_text(CHAIN)
    new.write_text(BROKEN)
    budget = "--budget", "kernels=1,calls=0,bytes=50%", "--budget", "registers=0,spills=0,findings=0"
    reply = kit.command_json("compare", old, new, "--target", "cuda", *budget, status=1)
    lines = {each["name"]: each for each in reply["budget"]}
    assert [name for name in lines if lines[name]["over"]] == ["calls", "bytes", "registers"]
    assert (lines["kernels"]["before"], lines["kernels"]["after"], lines["bytes"]["after"]) == (1, 2, 32768)
    explorer.trace(old, target="cuda").save(saved)
    done = kit.command("compare", saved, new, "--budget", "kernels=1")
    assert done.returncode == 0 and "kernels: 1 → 2, within the budget of 2" in done.stdout
    for words, reason in (("registers=0", "not a saved trace"), ("speed=1", "The figures are kernels")):
        done = kit.command("compare", saved, saved, "--budget", words)
        assert done.returncode == 2 and reason in done.stderr
