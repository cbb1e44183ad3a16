"""The simulator as a device, from the API and the command."""

import json

import numpy as np
import pytest

import explorer
from benchmarks.resnet import resnet
from explorer.compiler.options import CUDA_WITHOUT_GPU
from explorer.execution.devices.simulated import Simulator
from tests import kit
from tests.cases import paged_llm
from tests.kit import CASES, script, tensor

KERNELS = json.loads((CASES / "kernels/kernels.json").read_text())


def assert_clean(result):
    assert (result.hazards, result.mismatch) == ([], None) and result.max_error is not None, result


@pytest.mark.parametrize("case", KERNELS, ids=lambda case: case["file"])
def test_each_known_kernel_gets_its_hazards_and_access_patterns(case):
    file, status = CASES / "kernels" / case["file"], int(bool(case["hazards"]))
    reply = kit.command_json("run", file, "--device", "simulator", status=status)
    found = [[each["kind"], each["buffer"]] for each in reply["hazards"]]
    assert all(each in found for each in case["hazards"]) and bool(found) == bool(status)
    accesses = {(each["buffer"], each["kind"]): each for each in reply["kernels"][0]["accesses"]}
    for buffer, kind, measure, expected in case.get("accesses", ()):
        assert accesses[buffer, kind][measure] == expected
    assert reply["median_us"] is None and reply["kernels"][0]["median_us"] is None


@pytest.mark.parametrize("example", explorer.examples.SUMMARIES)
def test_the_examples_are_clean(example):
    assert_clean(explorer.run(f"example:{example}", device="simulator"))


def test_the_decoder_is_clean_at_a_length_that_fills_no_tile():
    result = explorer.run(kit.tiny_decoder(), device="simulator", dims={"seq": 37})
    assert_clean(result)
    assert "not a GPU" in repr(result) and not any("budget" in note for note in result.notes)


def test_a_hazard_leads_to_the_users_operator():
    inputs = {"x": np.ones(4, "f"), "at": np.int32([1, 4])}
    source = script(f"x: {tensor(4)}, at: {tensor(2, dtype='int32')}", "picked = R.take(x, at, axis=0)")
    (hazard,) = explorer.run(source, inputs, "simulator").hazards
    assert hazard["kind"] == "out-of-bounds" and "`picked` (take)" in hazard["message"]


@pytest.mark.parametrize("call", ["R.sort(x)", "R.topk(x, k=3)"])
def test_tvms_hand_written_sorts_are_clean(call):
    assert_clean(explorer.run(script(f"x: {tensor(2, 300)}", f"y = {call}"), device="simulator"))


def test_tvms_scan_counts_on_a_warp_moving_in_step_which_cuda_does_not_promise():
    """In one statement, each thread adds to its own part of `shared_buf` what its neighbour is updating."""
    (hazard,) = explorer.run(script(f"x: {tensor(2, 300)}", "y = R.cumsum(x, 1)"), device="simulator").hazards
    assert (hazard["kind"], hazard["buffer"]) == ("race", "shared_buf")
    assert "thread (2, 0) of block (0, 0) reads it in the same statement" in hazard["message"]


def test_it_runs_another_targets_build_from_a_step_after_shapes_are_lowered():
    trace = explorer.trace("example:mlp", target="webgpu")
    assert_clean(explorer.run(trace["VMShapeLower"], device="simulator", target="webgpu"))


def test_it_refuses_what_is_about_time_and_is_never_chosen_for_you():
    with pytest.raises(explorer.InputError, match="about time"):
        explorer.run("example:mlp", device="simulator", roofline=True)
    reply = kit.command_json("devices")
    assert reply["auto"] != "simulator" and "simulator" in [each["name"] for each in reply["devices"]]


def test_a_narrow_resnet_is_clean():
    result = explorer.run(resnet(18, size=40, width=4), device="simulator")
    assert_clean(result)
    assert all(each["accesses"] for each in result.kernels)


def test_what_the_budget_leaves_out_is_said():
    params = f"x: {tensor(2, 20_000)}, w: {tensor(20_000, 2)}"
    result = explorer.run(script(params, "y = R.matmul(x, w)"), device="simulator")
    assert_clean(result)
    assert "Only part of matmul was simulated" in repr(result)


def test_the_paged_llms_kernels_have_one_hazard_which_is_real():
    mod, weights = paged_llm.export(CUDA_WITHOUT_GPU)
    device = Simulator()
    runner = kit.runner(mod, device)
    vm, _ = runner.load()
    tokens, logits = paged_llm.generate(vm, device.handle, weights, count=3)
    (hazard,) = device.observed.hazards.values()
    assert "thread 448 of block 0 reads position_map[14], outside its 14 elements" in hazard.message
    # DLight splits the loop by 1,024, and its guard goes into the blocks, below the `if` that loads.
    text = runner.build.snapshot(runner.build.lowered)[hazard.kernel].script()
    assert text.index("T.int64(1024), thread=") < text.index("if position_map[") < text.index("T.where(")
    assert {"batch_decode_paged_kv", "batch_prefill_ragged_kv"} <= device.observed.accesses.keys()
    np.testing.assert_allclose(logits, paged_llm.reference(weights, tokens[:-1])[-4:], atol=1e-4)
