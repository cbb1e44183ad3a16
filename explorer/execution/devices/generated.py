"""Each kernel's own generated code, without the preamble. It needs no GPU."""

import re
from typing import Any

from explorer.compiler.compat.targets import is_gpu
from explorer.execution.devices import nvrtc
from explorer.execution.devices.records import KernelCode
from explorer.execution.devices.sources import CUDA_KERNEL, split_source
from explorer.execution.kernels import build_kernel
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
    return [_cuda(each.name, each.code, preamble, str(target.attrs["arch"])) for each in codes]


def _cuda(name: str, code: str, preamble: str, arch: str) -> KernelCode:
    try:
        return KernelCode(name, "CUDA", code, nvrtc.resources(f"{preamble}\n{code}\n", arch))
    except (InputError, RunError) as error:
        return KernelCode(
            name,
            "CUDA",
            code,
            note=f"No PTX, SASS or register counts: {error}",
            is_refused=isinstance(error, RunError),
        )
