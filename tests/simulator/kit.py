"""Kernels in a line or two, and the simulator run on them in this process."""

import textwrap

import numpy as np
import tvm
from tvm.s_tir import dlight

import explorer
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat import release
from explorer.compiler.extraction.printing import print_function
from explorer.compiler.options import CUDA_WITHOUT_GPU
from explorer.compiler.passes.lowering import lower_kernels
from explorer.simulator.functions import SimulatedKernel, buffer_names, parameter_names
from explorer.simulator.results import Conditions, TensorArgument
from tests.kit import script

CUDA = tvm.target.Target(CUDA_WITHOUT_GPU)
PRODUCT = """
for i, j, k in T.grid({}, {}, {}):
    with T.sblock("product"):
        vi, vj, vk = T.axis.remap("SSR", [i, j, k])
        with T.init():
            y[vi, vj] = T.float32(0)
        y[vi, vj] = y[vi, vj] + x[vi, vk] * w[vk, vj]
"""


def indented(body, depth):
    return textwrap.indent(textwrap.dedent(body).strip().replace("; ", "\n"), "    " * depth)


def kernel_text(body, **buffers):
    """Each buffer is a shape, or an array to take the shape and dtype from."""
    arrays = {
        name: np.zeros(each, "f") if isinstance(each, int | tuple) else each for name, each in buffers.items()
    }
    params = ", ".join(f"{name}: T.Buffer({each.shape}, '{each.dtype}')" for name, each in arrays.items())
    return f"@T.prim_func(s_tir=True)\ndef kernel({params}):\n{indented(body, 1)}\n"


def launch(body, threads=64, blocks=1):
    """`body` for each thread `t` of each block `b`."""
    head = f'b = T.launch_thread("blockIdx.x", {blocks}); t = T.launch_thread("threadIdx.x", {threads})'
    return f"{indented(head, 0)}\n{indented(body, 0)}"


def parsed(text):
    return explorer.load(text)["kernel"]


def legalized(params, body):
    """The one kernel that an operator becomes, before any schedule."""
    mod = explorer.trace(script(params, body, True), "LegalizeOps")[-1].after
    (kernel,) = filter(release.is_kernel, mod.functions.values())
    return kernel.with_attr("global_symbol", "kernel")


def scheduled(kernel, *rules, target=CUDA):
    with target:
        return dlight.ApplyDefaultSchedule(*rules)(tvm.IRModule({"kernel": kernel}))["kernel"]


def texts_of(kernel, target=None):
    """As it is written, or as it is lowered for `target`."""
    if target is None:
        return {"kernel": print_function(kernel, "kernel").text}
    return lower_kernels(tvm.IRModule({"kernel": kernel}), tvm.target.Target(target))


def simulate(kernel, *args, target=None, texts=None, **conditions):
    """Works on the arrays in place."""
    given = read_kernel(texts_of(kernel)["kernel"])
    functions = {name: read_kernel(text) for name, text in (texts or texts_of(kernel, target)).items()}
    kind = target and str(tvm.target.Target(target).kind.name)
    named = [
        TensorArgument(name, each) if isinstance(each, np.ndarray) else each
        for name, each in zip(parameter_names(given), args, strict=True)
    ]
    settings = Conditions(**{"gpu": None if kind == "llvm" else kind} | conditions)
    return SimulatedKernel("kernel", functions, buffer_names(given)).run(named, settings)


def on_cpu(kernel, *args):
    """What TVM's own build leaves in copies of the arrays."""
    tensors = [tvm.runtime.tensor(each) for each in args]
    tvm.tirx.build(tvm.IRModule({"kernel": kernel}), "llvm")["kernel"](*tensors)
    return [each.numpy() for each in tensors]


def arrays_for(kernel, seed=0):
    random = np.random.default_rng(seed)
    return [
        random.standard_normal([int(size) for size in shape]).astype(dtype)
        for _, _, dtype, shape in release.kernel_params(kernel)
    ]
