"""Targets from the short names that users give."""

from typing import Any

import tvm

from explorer.model.errors import InputError, message_of

# TVM reads a bare "cuda" as sm_50 when there is no GPU to ask, and NVRTC 13 refuses that.
CUDA_WITHOUT_GPU = {"kind": "cuda", "arch": "sm_90"}


def make_target(spec: Any) -> Any:
    if isinstance(spec, str) and spec == "cuda":
        if tvm.runtime.enabled("cuda") and tvm.cuda().exist:
            return tvm.target.Target.from_device(tvm.cuda())
        spec = CUDA_WITHOUT_GPU
    try:
        return tvm.target.Target("llvm" if spec == "cpu" else spec)
    except Exception as error:
        raise InputError(
            f"{spec!r} is not a target: {message_of(error).splitlines()[0]}\n"
            'Try llvm, cuda, metal, webgpu, or JSON such as {"kind": "cuda", "arch": "sm_80"}.'
        ) from None


def is_gpu(target: Any) -> bool:
    return "gpu" in target.keys
