"""An answer is about the thing that was asked for, or says that it is not there."""

import re

import pytest

import explorer
from explorer.protocol.graphs import GetPiece
from explorer.protocol.kernels import GetKernels
from explorer.protocol.runs import RunStep
from explorer.protocol.steps import GetStep
from tests import kit
from tests.frontends.onnx_kit import layers

TWO_FUNCTIONS = """
@I.ir_module
class Module:
    @R.function
    def prefill(x: R.Tensor((4,), "float32")):
        first = R.exp(x)
        return first

    @R.function
    def decode(x: R.Tensor((4,), "float32")):
        later = R.exp(x)
        return later
"""


def run(ask, branch, step, driver=""):
    settings = {
        "dims": {},
        "inputs": None,
        "compare": False,
        "values": False,
        "roofline": False,
        "cuda_graph": False,
    }
    return ask(
        RunStep(
            branch=branch,
            step=step,
            device="cpu",
            function="" if driver else "main",
            driver=driver,
            **settings,
        )
    )


def both(vm, device):
    import numpy as np
    import tvm

    return [vm[name](tvm.runtime.tensor(np.ones(4, "float32"))) for name in ("prefill", "decode")]


def test_a_kernel_that_two_functions_call_leads_to_each_of_them():
    ask, branch = kit.session(explorer.trace(TWO_FUNCTIONS, []))
    ask.__self__.drivers = lambda: {"both": both}
    (places,) = run(ask, branch, 0, "both").sources.values()
    assert {name: each.function for name, each in places.items()} == {
        "prefill": "prefill",
        "decode": "decode",
    }


def test_a_run_from_fuseops_offers_to_open_only_kernels_that_the_kernels_view_has():
    trace = explorer.trace("example:mlp", "zero", "llvm")
    ask, branch = kit.session(trace)
    listed = {each.name for each in ask(GetKernels(branch))}
    unfused, fused = (run(ask, branch, trace[name].index) for name in ("FuseOps", "FuseTIR"))
    assert {*unfused.in_kernels} <= listed and "relu" in unfused.at_step
    assert "fused_matmul_add_relu" in fused.in_kernels


def test_at_fuseops_a_value_that_was_fused_is_not_called_removed():
    trace = explorer.trace("example:mlp", "zero")
    ask, branch = kit.session(trace)
    view = next(
        each.view for each in ask(GetStep(branch, trace["FuseOps"].index)).functions if each.name == "main"
    )
    assert {each.name: each.change for each in ask(GetPiece(view, False, 0)).details}["biased"] == "fused"


def test_the_fusion_lens_uses_the_names_of_the_step_on_show():
    step = explorer.trace(layers(), "zero")["FuseTIR"]
    bound = dict(re.findall(r"(?m)^ +(\w+)\b.* = (.*)", step.after["main"].script()))
    named = re.findall(r"(?i)the ([a-z]+)\d* in ([lg]v\d*)", step.explain("fusion"))
    assert named and all(operator in bound[name] for operator, name in named)


def test_an_unknown_branch_and_a_negative_bound_are_refused():
    viewer = explorer.explore("example:mlp", [])
    with pytest.raises(explorer.InputError, match="no branch named nope"):
        viewer.branch = "nope"
    with pytest.raises(explorer.InputError, match="above zero"):
        viewer.trace.apply("SetFunctionAttribute('main', 'tir_var_upper_bound', {'batch': -5})")
    viewer.close()
