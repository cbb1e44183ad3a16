"""Compiles single kernels, and lets a VM call Python functions in the place of compiled ones."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import tvm
import tvm_ffi
from cachetools import LRUCache, cached

from explorer.analysis.kernels import effects
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat.cuda import source_only
from explorer.compiler.passes import actions


@dataclass(frozen=True)
class Code:
    """What a device has generated.

    The VM finds `functions` by name, as it does TVM's own packed functions.
    """

    executable: Any
    functions: dict[str, Any] = field(default_factory=dict)


@functools.lru_cache(1024)
def uses_threads(kernel: Any) -> bool:
    return effects.uses_threads(read_kernel(kernel.script()))


def _identity(name: str, kernel: Any, target: Any, options: str = "{}") -> tuple[Any, ...]:
    return name, tvm_ffi.StructuralKey(kernel), str(target), options


@cached(LRUCache(256), key=_identity)
def build_kernel(name: str, kernel: Any, target: Any, options: str = "{}") -> Any:
    """Return a library that has this one PrimFunc, under `name`. For a GPU it holds only the source."""
    with actions.pass_context(options), source_only():
        return tvm.tirx.build(tvm.IRModule({name: kernel.with_attr("global_symbol", name)}), target)


def lazily_built(name: str, kernel: Any, target: Any, options: str) -> Any:
    """Return a function that compiles the kernel when it is first called."""
    built = functools.cache(lambda: build_kernel(name, kernel, target, options)[name])
    return lambda *args: built()(*args)


def compile_without(lowered: Any, names: Iterable[str], target: Any) -> Any:
    """Generate code for a lowered module, leaving the named kernels to be looked up when the VM is made."""
    lowered = lowered.clone()
    for name in names:
        lowered[name] = tvm.relax.ExternFunc(name)
    return tvm.compile(lowered, target, relax_pipeline=None)
