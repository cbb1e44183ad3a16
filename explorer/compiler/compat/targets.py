"""Targets from the short names that users give."""

from typing import Any

import tvm

from explorer.compiler.compat.cuda import OLDEST_ARCH, local_target
from explorer.compiler.options import CUDA_WITHOUT_GPU, target_spec
from explorer.model.errors import InputError, message_of


def make_target(spec: Any) -> Any:
    spec = target_spec(spec)
    if isinstance(spec, str) and spec == "cuda":
        local = local_target()
        spec = local if local and int(local["arch"].removeprefix("sm_")) >= OLDEST_ARCH else CUDA_WITHOUT_GPU
    try:
        return tvm.target.Target("llvm" if spec == "cpu" else spec)
    except Exception as error:
        raise InputError(
            f"{spec!r} is not a target: {message_of(error).splitlines()[0]}\n"
            'Try llvm, cuda, metal, webgpu, or JSON such as {"kind": "cuda", "arch": "sm_80"}.'
        ) from None


def is_gpu(target: Any) -> bool:
    return "gpu" in target.keys
