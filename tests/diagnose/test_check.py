import json
import math
import random
import re

import numpy as np
import pytest

import explorer
from benchmarks import models
from tests import kit
from tests.kit import CASES, RELEASE, script, tensor

FAULTS = [case for case in json.loads((CASES / "faults/faults.json").read_text()) if RELEASE in case["tvm"]]
# Waiting for a time limit is the same on every release.
FAULTS = [case for case in FAULTS if RELEASE == "0.27" or "timeout" not in case]


@pytest.mark.parametrize("case", FAULTS, ids=lambda case: case["file"])
@pytest.mark.releases
def test_each_known_fault_gets_its_verdict_and_pass(case):
    before = kit.workers()
    settings = {"inputs": case.get("inputs"), "timeout": case.get("timeout", 300)}
    source = CASES / "faults" / case["file"]
    source = kit.segfaulting_module() if source.name == "lift_params_num_input.py" else source
    result = explorer.check(source, case.get("passes"), case["target"], **settings)
    assert result.verdict in case["verdict"] and result.pass_name in case["pass"], result
    assert case["pass"] != [None] or "No pass is to blame" in result.message
    assert kit.workers() <= before


@pytest.mark.parametrize("example", explorer.examples.SUMMARIES)
def test_the_examples_are_ok(example):
    assert explorer.check(f"example:{example}").verdict == "ok"


def test_the_decoder_is_ok():
    assert explorer.check(kit.tiny_decoder(1)).verdict == "ok"


@pytest.mark.download
def test_minilm_is_ok_on_cuda_once_its_squares_are_products(minilm_path):
    result = explorer.check(
        minilm_path, "PowerAsProducts", "cuda", dims={"batch_size": 2, "sequence_length": 5}
    )
    assert result.verdict == "ok" and "have no hazard" in result.message, result
    assert "Not everything" not in result.message and result.compared_with[0] == "onnxruntime"


@pytest.mark.download
def test_the_quantized_minilm_is_ok():
    result = explorer.check(models.download("minilm", "onnx/model_quantized.onnx"), quick=True)
    assert (result.verdict, result.compared_with) == ("ok", ["onnxruntime", "least-build"]), result


def test_rounding_and_new_signatures_are_no_fault():
    for passes in ("ToMixedPrecision,zero", "BindSymbolicVars({'seq': 3}),LiftTransformParams"):
        assert explorer.check("example:attention", passes).verdict == "ok"


def test_with_an_absent_device_it_checks_on_the_simulator_and_says_so():
    result = explorer.check("example:shapes", target="opencl")
    assert result.verdict == "ok" and "No GPU ran it" in result.message
    assert result.compared_with == ["simulator", "least-build"]


def test_expected_outputs_replace_the_reference():
    result = explorer.check(
        script(f"x: {tensor(2)}", "y = R.add(x, x)"), inputs=[[1, 2]], expected=[np.float32([2, 5])]
    )
    assert (result.verdict, result.pass_name) == ("wrong-result", None) and "4, not 5" in result.message


def test_an_empty_error_shows_its_traceback():
    def silent(mod):
        raise AssertionError

    result = explorer.check("example:mlp", [silent])
    assert (result.verdict, result.pass_name) == (
        "error",
        "silent",
    ) and "raise AssertionError" in result.message


@pytest.mark.releases
def test_a_failure_in_codegen_is_traced_to_its_source_operator():
    source = script(
        f"x: {tensor(4, dtype='bool')}, w: {tensor(4)}", "a = R.exp(w); b = R.cumsum(x, axis=0); c = (a, b)"
    )
    result = explorer.check(source)
    assert (result.verdict, result.pass_name, result.binding) == ("error", None, "b"), result
    assert "Code generation fails" in result.message


def test_a_planted_fault_is_found_in_a_logarithmic_number_of_builds():
    layers = (f"m{n} = R.matmul(h{n}, w); h{n + 1} = R.add(m{n}, h{n})" for n in range(12))
    mod, chance = script(f"h0: {tensor(4, 4)}, w: {tensor(4, 4)}", "\n".join(layers), True), random.Random(1)
    name = f"h{chance.randrange(1, 12)}"

    def plant(mod):
        return explorer.load(re.sub(rf"( {name}: .* = R\.)add", r"\1subtract", mod.script()))

    passes = [f"SetFunctionAttribute('main', 'round', {number})" for number in range(48)]
    passes.insert(chance.randrange(48), plant)
    result = explorer.check(mod, passes)
    assert (result.verdict, result.pass_name, result.binding) == ("wrong-result", "plant", name), result
    assert result.builds <= math.ceil(math.log2(len(passes) + 20)) + 4
