"""Cuts the source that TVM generates for a GPU into its kernels."""

import re

from explorer.execution.devices.records import KernelCode

CUDA_KERNEL = re.compile(
    r'^extern "C" __global__ void (?:\w+\([^)]*\) )*(\w+)\([^;\n]*\{$.*?^\}$', re.M | re.S
)
LANGUAGES = {"cuda": "CUDA", "webgpu": "WGSL", "metal": "Metal", "opencl": "OpenCL"}


def split_shaders(source: str) -> dict[str, str]:
    """WGSL, Metal and OpenCL sources have a comment line before each kernel."""
    parts = re.split(r"^// Function: (\w+)\n", source, flags=re.M)
    bodies = (re.sub(r"^//-+\n", "", body, flags=re.M).strip() for body in parts[2::2])
    return {name: body for name, body in zip(parts[1::2], bodies, strict=True) if body}


def split_source(kind: str, source: str) -> list[KernelCode]:
    """Without the preamble. `kind` is the target's."""
    cuda = ((found[1], found[0]) for found in CUDA_KERNEL.finditer(source))
    kernels = dict(cuda) if kind == "cuda" else split_shaders(source)
    return [KernelCode(name, LANGUAGES.get(kind, kind), code) for name, code in kernels.items()]
