"""Replies that say something of their own, beyond what the analyses found."""

import io

import numpy as np
import pytest
import tvm

import explorer
from explorer.protocol import editing, kernels, runs, steps
from explorer.views.replies.runs import read_sizes
from tests import kit
from tests.kit import CASES, script, tensor


@pytest.mark.parametrize(
    "name", ["tirx.BindTarget", "tirx.FlattenBuffer", "tirx.SplitHostDevice", "tirx.LowerIntrin"]
)
def test_the_python_for_a_tir_step_of_a_build_stops_there(name):
    trace = explorer.trace("example:mlp", target="cuda")
    ask, branch = kit.session(trace)
    scope = {"mod": trace[0].after}
    exec(ask(steps.GetPython(branch, trace[name].index)), scope)
    kernel = next(
        each.name_hint for each in scope["mod"].functions if each.name_hint.startswith("fused_matmul_")
    )
    tvm.ir.assert_structural_equal(scope["mod"][kernel], trace[name].after[kernel], map_free_vars=True)


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("", ()),
        (" 8 ", (8,)),
        ("1,024", (1024,)),
        ("16,64", (16, 64)),
        ("64, 128,", (64, 128)),
        ("1,024, 2,048", (1024, 2048)),
    ],
)
def test_sizes_are_read_as_people_type_them(text, sizes):
    assert read_sizes("n", text) == sizes


@pytest.mark.parametrize(
    ("text", "reason"), [("8,192", "Write 8192, or 8, 192"), ("1.5", "whole number"), ("-1", "whole number")]
)
def test_an_ambiguous_or_impossible_size_is_refused(text, reason):
    with pytest.raises(explorer.InputError, match=reason):
        read_sizes("n", text)


def run_step(branch, device="cpu", inputs=None):
    return runs.RunStep(branch, 0, device, "main", {}, inputs, False, False, False, False)


def test_an_empty_npz_is_refused():
    ask, branch = kit.session(explorer.trace("example:mlp", []))
    np.savez(no_arrays := io.BytesIO())
    for content, reason in ((b"", "not a whole .npz"), (no_arrays.getvalue(), "holds no arrays")):
        with pytest.raises(explorer.InputError, match=reason):
            ask(run_step(branch, inputs=content))


def test_only_a_run_for_the_branchs_own_target_times_its_kernels():
    ask, branch = kit.session(explorer.trace(script(f"x: {tensor(4)}", "y = R.exp(x)"), target="llvm"))
    assert [ask(run_step(branch, device)).own_kernels for device in ("cpu", "webgpu")] == [True, False]


def test_a_kernel_that_is_called_three_times_lists_all_three_values(attention):
    ask, branch = kit.session(attention)
    (kernel,) = [each for each in ask(kernels.GetKernels(branch)) if each.calls == 3]
    assert [each.name for each in kernel.sources] == ["query", "key", "value"]


def test_a_verdict_leads_to_the_guilty_pass_with_its_source_operator_selected():
    ask, branch = kit.session(explorer.trace(CASES / "faults/cuda_double_mean.py", target="cuda"))
    at = ask(runs.CheckBranch(branch, "", {}, None)).at
    checked = next(each for each in ask(steps.GetOverview()).branches if each.name == at.branch)
    assert (checked.steps[at.step].name, at.origin.step) == ("ApplyDefaultSchedule", 0) and at.selection
    assert checked.title == "cuda_double_mean.py" and checked.id == branch and checked.can_edit


def test_a_check_judges_the_pass_that_was_applied():
    def drop_bias(mod):
        return explorer.load(mod.script().replace("R.add(scores, b2)", "scores"))

    ask, branch = kit.session(explorer.trace("example:mlp", [drop_bias]))
    assert ask(runs.CheckBranch(branch, "", {}, None)).message.startswith(
        "After drop_bias, the result is wrong"
    )


def test_a_change_to_a_branch_that_has_moved_on_is_refused():
    trace = explorer.trace("example:mlp", [])
    ask, branch = kit.session(trace)
    trace.apply("LegalizeOps")
    assert ask(steps.GetStep(branch, 0)).usual == "main"
    with pytest.raises(explorer.InputError, match="has changed since"):
        ask(editing.ApplyPasses(branch, 0, "FuseOps", ""))
