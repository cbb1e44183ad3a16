"""Targets from the short names that users give."""

import importlib
from typing import Any

import tvm
from tvm.target.codegen import target_has_features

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


def host_target() -> Any:
    """Return the target for this machine's CPU. A bare `llvm` uses none of its wider vectors."""
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    spec: dict[str, Any] = {"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()}
    # LLVM goes by the CPU's model, and a virtual machine may hide some of that model's instructions.
    named = tvm.target.Target(spec)
    hidden = [
        f"-{name}"
        for name in ("avx", "avx2", "avx512f")
        if features.get("SSE2") and not features[name.upper()] and target_has_features(name, named)
    ]
    return tvm.target.Target(spec | {"mattr": hidden}) if hidden else named
