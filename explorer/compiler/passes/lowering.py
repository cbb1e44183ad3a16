"""The TIR half of a build, as far as code generation."""

from typing import Any

import tvm
from tvm.tirx.build import split_host_device_mods

from explorer.compiler.compat import release
from explorer.compiler.extraction.printing import print_function


def lower_kernels(mod: Any, target: Any) -> dict[str, str]:
    """The text of each host and device function that `tvm.tirx.build` would generate code from."""
    kernels = {name: each for name, each in mod.functions.items() if release.is_kernel(each)}
    if not kernels:
        return {}
    bound = tvm.tirx.transform.BindTarget(target.with_host(target.host or "llvm"))
    pipeline, finish_host, finish_device = tvm.tirx.get_default_tir_pipeline(target)
    host, devices = split_host_device_mods(pipeline(bound(tvm.IRModule(kernels, attrs=mod.attrs))))
    finished = [finish_host()(host), *(finish_device()(each) for each in devices.values())]
    return {
        str(name.name_hint): print_function(function, str(name.name_hint)).text
        for each in finished
        for name, function in each.functions.items()
    }
