"""Takes a GPU's schedules off a module's kernels, where they do not suit the device that is to run them."""

import math
from collections.abc import Container
from typing import Any

import tvm

from explorer.analysis.kernels.launches import launch_extents, shared_bytes
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat import release
from explorer.compiler.compat.targets import make_target
from explorer.compiler.passes.lowering import lower_kernels
from explorer.execution.kernels import build_kernel, uses_threads
from explorer.execution.spec import BuildSpec


def with_unscheduled_kernels(
    mod: Any, donor: Any, only: Container[str] | None = None
) -> tuple[Any, list[str]]:
    """Swap kernels that were scheduled for a GPU for their earlier selves, and name them."""
    mod, swapped = mod.clone(), []
    earlier = {str(name.name_hint): kernel for name, kernel in donor.functions.items()}
    for variable, kernel in list(mod.functions.items()):
        name = str(variable.name_hint)
        if (
            release.is_kernel(kernel)
            and name in earlier
            and (only is None or name in only)
            and uses_threads(kernel)
        ):
            symbol = kernel.attrs.get("global_symbol")
            mod[variable] = earlier[name].with_attr("global_symbol", symbol) if symbol else earlier[name]
            swapped.append(name)
    return mod, swapped


def is_kind_of(spec: str | None, target: Any) -> bool:
    return spec is not None and make_target(spec).kind.name == target.kind.name


def suits(name: str, kernel: Any, target: Any, spec: BuildSpec) -> bool:
    """Whether code can be generated from a scheduled kernel, with blocks that the device has room for."""
    try:
        lowered = lower_kernels(tvm.IRModule({name: kernel.with_attr("global_symbol", name)}), target)
        build_kernel(name, kernel, target, spec.options)
    except Exception:
        return False
    most_threads = max(spec.most_threads, int(target.attrs.get("max_num_threads", 0))) or math.inf
    most_bytes = int(target.attrs.get("max_shared_memory_per_block", 0)) or math.inf
    for function in map(read_kernel, lowered.values()):
        sizes = (size for tag, size in launch_extents(function).items() if tag.startswith("threadIdx"))
        threads = math.prod(int(size) for size in sizes if size.isdecimal())
        if threads > most_threads or (shared_bytes(function, "shared") or 0) > most_bytes:
            return False
    return True
