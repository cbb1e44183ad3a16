"""Random small modules: every mutant that changes the result is caught, and no sound rewrite is blamed.

Each operation is given twice, in TVMScript and in NumPy, so that NumPy says whether a mutant differs.
"""

import os
import random

import numpy as np
import pytest

import explorer
from tests.kit import script, tensor

SEEDS = range(int(os.environ.get("MUTANTS", 7)))


def softmax(h, axis):
    powers = np.exp(h - h.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


# A parameter's usual value and its mutant, and then the operation on `h`, whose shape stays (n, 16).
OPERATIONS = {
    "sign": (("add", "subtract"), "R.{0}(h, b)", lambda h, w, b, p: getattr(np, p)(h, b)),
    "scale": ((0.5, 0.505), 'R.multiply(h, R.const({0}, "float32"))', lambda h, w, b, p: h * p),
    "tiny": ((1e-5, -1e-5), 'R.multiply(R.abs(h), R.const({0}, "float32"))', lambda h, w, b, p: abs(h) * p),
    "axis": ((1, 0), "R.nn.softmax(h, axis={0})", lambda h, w, b, p: softmax(h, p)),
    "mean": (
        (1, 0),
        "R.subtract(h, R.mean(h, axis=[{0}], keepdims=True))",
        lambda h, w, b, p: h - h.mean(p, keepdims=True),
    ),
    "bound": ((6.0, 7.0), "R.clip(h, -6.0, {0})", lambda h, w, b, p: h.clip(-6, p)),
    "order": (([0, 1], [1, 0]), "R.matmul(h, R.permute_dims(w, {0}))", lambda h, w, b, p: h @ w.transpose(p)),
}
SOUND = {
    "reassociation": ("R.matmul(R.matmul(h, w), w)", "R.matmul(h, R.matmul(w, w))"),
    "distribution": ("R.matmul(R.add(h, b), w)", "R.add(R.matmul(h, w), R.matmul(b, w))"),
    "layout": ("R.matmul(h, w)", "R.permute_dims(R.matmul(R.permute_dims(w), R.permute_dims(h)))"),
    "order of a sum": (
        "R.add(h, R.sum(h, axis=[1], keepdims=True))",
        "R.add(h, R.sum(R.flip(h, 1), axis=[1], keepdims=True))",
    ),
    "reciprocal": ('R.divide(h, R.const(3.0, "float32"))', 'R.multiply(h, R.const(0.33333334, "float32"))'),
}


def module(expressions, dtype="float32"):
    lines = [f"h{at + 1} = {each.replace('(h', f'(h{at}')}" for at, each in enumerate(expressions)]
    parameters = f"h0: {tensor('n', 16)}, w: {tensor(16, 16)}, b: {tensor(16)}"
    return script(parameters, "\n".join(lines), dataflow=True).replace("float32", dtype)


def spelled(chain, mutated=None):
    return [OPERATIONS[name][1].format(OPERATIONS[name][0][at == mutated]) for at, name in enumerate(chain)]


def changes_the_result(chain, mutated):
    random = np.random.default_rng(7)
    for scale in (1, 8):
        x, w, b = (scale * random.standard_normal(shape) for shape in ((16, 16), (16, 16), 16))
        results = []
        for which in (None, mutated):
            results.append(x)
            for at, name in enumerate(chain):
                results[-1] = OPERATIONS[name][2](results[-1], w, b, OPERATIONS[name][0][at == which])
        if np.linalg.norm(results[0] - results[1]) > 2e-3 * np.linalg.norm(results[0]) > 0:
            return True
    return False


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mutant_that_changes_the_result_is_caught(seed):
    chance, chain, at = random.Random(seed), None, 0
    while not chain or not changes_the_result(chain, at):
        chain, at = chance.sample(list(OPERATIONS), 3), chance.randrange(3)
        chain[at] = list(OPERATIONS)[seed % len(OPERATIONS)]

    def mutate(mod):
        return explorer.load(module(spelled(chain, at)))

    result = explorer.check(module(spelled(chain)), ["CanonicalizeBindings", mutate, "zero"], quick=True)
    assert (result.verdict, result.pass_name) == ("wrong-result", "mutate"), (chain, at, result)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sound_rewrite_and_fusion_are_not_blamed(seed):
    chance = random.Random(seed)
    first, last = spelled(chance.sample(list(OPERATIONS), 2))
    old, new = list(SOUND.values())[seed % len(SOUND)]
    dtype = "float16" if seed % 3 == 2 else "float32"

    def rewrite(mod):
        return explorer.load(module([first, new, last], dtype))

    result = explorer.check(module([first, old, last], dtype), [rewrite, "zero"])
    assert result.verdict == "ok", (first, new, last, dtype, result)
