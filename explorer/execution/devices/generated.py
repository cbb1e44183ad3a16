"""Each kernel's own generated code, without the preamble. It needs no GPU."""

import math
import re
from dataclasses import replace
from typing import Any

import tvm

from explorer.analysis.kernels.launches import launch_extents, shared_bytes
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat.targets import is_gpu
from explorer.compiler.passes.lowering import lower_kernels
from explorer.execution.build import Build
from explorer.execution.devices import nvrtc
from explorer.execution.devices.records import KernelCode
from explorer.execution.devices.sources import CUDA_KERNEL, split_source
from explorer.execution.faults import primfunc_of
from explorer.execution.kernels import build_kernel
from explorer.model import tir
from explorer.model.architectures import architecture, refusal
from explorer.model.errors import InputError, RunError

LLVM_FUNCTION = re.compile(r"^define [^\n]*?@\"?([\w.]+)\"?\(.*?^\}$", re.M | re.S)
LLVM_NOISE = re.compile(
    r",? !(?:dbg|tbaa|prof|llvm\.loop) !\d+|^\s*#dbg_.*\n|^\s*(?:tail )?call void @llvm\.dbg.*\n", re.M
)


def generate(kernel: Any, name: str, target: Any, assemble: bool = True) -> list[KernelCode]:
    """Build one PrimFunc by itself. With `assemble`, NVRTC compiles its CUDA."""
    library = build_kernel(name, kernel, target)
    if not len(library.imports):
        functions = {found[1]: found[0] for found in LLVM_FUNCTION.finditer(library.inspect_source("ll"))}
        # The function under the kernel's own name only unpacks and checks arguments.
        working = [text for each, text in functions.items() if each != name and not each.startswith("__tvm")]
        code = LLVM_NOISE.sub("", "\n\n".join(working or functions.values()))
        stranded = is_gpu(target)
        note = f"It has no GPU kernel: it was never scheduled for {target.kind.name}." if stranded else None
        return [KernelCode(name, "LLVM", code, note=note)]
    module = library.imports[0]
    source = module.inspect_source()
    codes = split_source(module.kind, source) or [KernelCode(name, module.kind, source)]
    if module.kind != "cuda" or not assemble:
        return codes
    preamble = CUDA_KERNEL.sub("", source)
    lowered = lower_kernels(tvm.IRModule({name: kernel.with_attr("global_symbol", name)}), target)
    arch = str(target.attrs["arch"])
    return [_cuda(each, preamble, arch, read_kernel(lowered[each.name])) for each in codes]


def _cuda(code: KernelCode, preamble: str, arch: str, function: tir.PrimFunc) -> KernelCode:
    try:
        used = nvrtc.resources(f"{preamble}\n{code.code}\n", arch)
    except InputError as error:
        return replace(code, note=f"No PTX, SASS or register counts: {error}")
    except RunError as error:
        return replace(code, note=str(error), is_refused=True)
    extents, dynamic = launch_extents(function), shared_bytes(function, "shared.dyn")
    sizes = [extents.get(f"{tag}.{axis}", "1") for tag in ("blockIdx", "threadIdx") for axis in "xyz"]
    known = [int(each) if each.isdecimal() else 1 for each in sizes]
    refused = refusal(arch, known[:3], known[3:], used.shared_bytes, dynamic or 0, used.registers)
    used = replace(used, shared_bytes=used.shared_bytes + (dynamic or 0))
    if refused:
        return replace(code, resources=used, note=f"CUDA cannot launch it: {refused}.", is_refused=True)
    if (chip := architecture(arch)) and dynamic is not None and all(map(str.isdecimal, sizes[3:])):
        held = chip.occupancy(math.prod(known[3:]), used.registers, used.shared_bytes)
        used = replace(used, occupancy=held)
    return replace(code, resources=used)


def registers(build: Build, launch: str) -> int:
    """Count those of one of a build's device functions. Without NVRTC it is 0."""
    name = primfunc_of(launch)
    if not build.lowered.entry(name):
        return 0
    codes = generate(build.snapshot(build.lowered)[name], name, build.target)
    return next((each.resources.registers for each in codes if each.name == launch and each.resources), 0)
