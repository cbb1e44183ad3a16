"""The CPU's passes and schedule rules give what the unscheduled kernels give, on shapes that no tile fits."""

import os
import random

import numpy as np
import pytest
import tvm
from tvm import relax
from tvm.relax import op

from explorer.compiler.compat import release
from explorer.compiler.compat.targets import host_target
from explorer.compiler.passes.cpu.fast_math import FastMath
from explorer.compiler.passes.cpu.machine import tiles_for, vector_registers
from explorer.compiler.passes.cpu.packing import PackWeights
from explorer.compiler.passes.cpu.rows import cpu_rules

# Whichever of these a schedule is made for, it is compiled for this machine.
TARGETS = [
    {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "haswell"},
    {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": "skylake-avx512"},
    {"kind": "llvm", "mtriple": "aarch64-linux-gnu"},
]
SEEDS = range(int(os.environ.get("RULE_SEEDS", 2)))


class Program:
    """Makes a function's parameters and constants. With `symbolic`, the sizes from `free` are symbols."""

    def __init__(self, seed, symbolic):
        self.random, self.symbolic = random.Random(seed), symbolic
        self.numbers, self.params, self.arrays, self.sizes = np.random.default_rng(seed), [], [], {}

    def size(self, least=1):
        return self.random.choice(
            [n for n in (1, 2, 3, 5, 7, 8, 13, 16, 17, 24, 31, 33, 50, 67) if n >= least]
        )

    def free(self, least=1):
        size = self.size(least)
        if not self.symbolic:
            return size
        symbol = tvm.tirx.Var(f"n{len(self.sizes)}", "int64")
        self.sizes[symbol.name] = size
        return symbol

    def _array(self, shape):
        sizes = [each if isinstance(each, int) else self.sizes[each.name] for each in shape]
        return self.numbers.standard_normal(sizes, "float32")

    def input(self, *shape):
        self.arrays.append(self._array(shape))
        self.params.append(
            relax.Var(f"x{len(self.params)}", release.annotation_class("Tensor")(shape, "float32"))
        )
        return self.params[-1]

    def weight(self, *shape):
        return relax.const(self._array(shape))

    def module(self, body):
        result, builder = body(self), relax.BlockBuilder()
        with builder.function("main", self.params):
            with builder.dataflow():
                result = builder.emit_output(result)
            builder.emit_func_output(result)
        return builder.get()


def linear(p):
    k, n = p.size(), p.size(2)
    weight = p.random.choice([p.weight(k, n), op.permute_dims(p.weight(n, k))])
    return op.nn.gelu(op.add(op.matmul(p.input(p.free(), p.free(), k), weight), p.weight(n)))


def batched(p):
    heads, k, n = p.random.choice([1, 2, 5]), p.free(), p.free(2)
    return op.add(op.matmul(p.input(heads, p.free(2), k), p.input(heads, k, n)), p.input(1, 1, n))


def transposed(p):
    k = p.size()
    return op.nn.silu(op.matmul(p.input(p.free(2), k), op.permute_dims(p.input(p.size(2), k))))


def matrix_vector(p):
    k = p.free(2)
    return op.nn.relu(op.matmul(p.input(p.free(2), k), p.input(k)))


def convolution(p, kinds=("plain", "grouped"), layout="NHWC"):
    kind, side = p.random.choice(kinds), p.random.choice([1, 2, 3])
    groups = {"plain": 1, "grouped": p.random.choice([2, 3]), "depthwise": p.size(2)}[kind]
    inner, outer = (1, 1) if kind == "depthwise" else (p.random.choice([2, 3, 8]), p.size(2))
    shape = [p.random.choice([1, 2]), p.free(5), p.size(5), groups * inner]
    return op.nn.relu(
        op.nn.conv2d(
            p.input(*(shape["NHWC".index(axis)] for axis in layout)),
            p.random.choice([p.weight, p.input])(groups * outer, inner, side, side),
            strides=p.random.choice([1, 2]),
            padding=[p.random.choice([0, 1]) for _ in range(4)],
            dilation=p.random.choice([1, 2]),
            groups=groups,
            data_layout=layout,
        )
    )


def depthwise(p):
    return convolution(p, ["depthwise"])


def channels_first(p):
    return convolution(p, ["plain", "grouped", "depthwise"], "NCHW")


def pooling(p):
    pool = p.random.choice([op.nn.max_pool2d, op.nn.avg_pool2d])
    return pool(p.input(1, p.free(3), p.size(3), p.size(2)), 3, 2, 1, layout="NHWC")


def softmax(p):
    return op.nn.softmax(p.input(p.free(2), p.size(2), p.free(2)), p.random.choice([-1, -1, 1]))


def norm(p):
    n = p.size(2)
    x, scale = p.input(p.free(), p.free(), n), p.weight(n)
    return p.random.choice([op.nn.layer_norm(x, scale, p.weight(n), -1), op.nn.rms_norm(x, scale)])


def sums(p):
    x = p.input(p.free(2), p.size(2), p.free(2))
    return p.random.choice([op.sum, op.max, op.mean])(x, p.random.choice([[0], [2], [1, 2], [0, 2], None]))


def elementwise(p):
    rows, columns = p.free(), p.free(2)
    return op.tanh(op.add(op.permute_dims(p.input(columns, rows)), op.sigmoid(p.input(rows, columns))))


KINDS = {
    linear: "Product",
    batched: "Product",
    transposed: "Product",
    matrix_vector: "Rows",
    convolution: "Product",
    depthwise: "Window",
    channels_first: None,
    pooling: "Window",
    softmax: None,
    norm: "Rows",
    sums: None,
    elementwise: "Elementwise",
}


def scheduled(mod, target):
    """Return the module, and the names of the rules that took its kernels."""
    passes, used = [PackWeights(), relax.transform.FuseTransposeMatmul(), relax.get_pipeline("zero")], set()
    with target:
        mod = tvm.transform.Sequential([*passes, FastMath()])(mod)
    for name, kernel in list(mod.functions.items()):
        if release.is_kernel(kernel) and not relax.analysis.has_reshape_pattern(kernel):
            rule, sch = next(
                (rule, sch) for rule in cpu_rules() if (sch := rule.apply(kernel, target, False))
            )
            mod[name] = sch.mod["main"]
            used.add(type(rule).__name__)
    return mod, used


def result_of(mod, arrays):
    vm = relax.VirtualMachine(tvm.compile(mod, host_target()), tvm.cpu())
    return vm["main"](*map(tvm.runtime.tensor, arrays)).numpy()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("body", KINDS, ids=lambda body: body.__name__)
def test_a_scheduled_kernel_gives_what_the_plain_one_gives(body, seed):
    program = Program(seed, symbolic=seed % 2)
    mod = program.module(body)
    fast, used = scheduled(mod, tvm.target.Target(program.random.choice(TARGETS)))
    expected = result_of(mod, program.arrays)
    np.testing.assert_allclose(result_of(fast, program.arrays), expected, rtol=1e-4, atol=1e-4)
    # TVM cannot tile the rows of a fixed batch of images of symbolic height. A later rule takes those.
    assert KINDS[body] in {*used, None} or (body is convolution and program.symbolic)


@pytest.mark.releases
def test_fast_math_keeps_infinities_and_nan():
    x = np.array([np.nan, np.inf, -np.inf, 0, 0.01, -3, 30, -100], "float32")
    program = Program(0, False)
    mod = program.module(
        lambda p: op.concat([each(v) for v in [p.input(8)] for each in (op.exp, op.erf, op.tanh, op.sigmoid)])
    )
    fast, _ = scheduled(mod, tvm.target.Target(TARGETS[0]))
    assert not any(f"T.{name}(" in fast.script() for name in ("exp", "erf", "tanh", "sigmoid"))
    np.testing.assert_allclose(result_of(fast, [x]), result_of(mod, [x]), rtol=1e-5, atol=1e-30)


def test_vectors_are_as_wide_as_the_target_has():
    generic = {"kind": "llvm", "mtriple": "x86_64-linux-gnu"}
    targets = [tvm.target.Target(each) for each in (*TARGETS, generic, TARGETS[1] | {"mattr": ["-avx512f"]})]
    assert [vector_registers(each)[0] for each in targets] == [256, 512, 128, 128, 256]
    assert tiles_for(128, 384, "float32", targets[0])[0] == (4, 24)
