"""Each kernel's own generated code, without the preamble. It needs no GPU."""

import re
from typing import Any

import tvm

from explorer.compiler.live.targets import is_gpu
from explorer.devices import nvrtc
from explorer.devices.records import KernelCode
from explorer.model.errors import InputError, RunError

CUDA_KERNEL = re.compile(
    r'^extern "C" __global__ void (?:\w+\([^)]*\) )*(\w+)\([^;\n]*\{$.*?^\}$', re.M | re.S
)
LLVM_FUNCTION = re.compile(r"^define [^\n]*?@\"?([\w.]+)\"?\(.*?^\}$", re.M | re.S)
LLVM_NOISE = re.compile(
    r",? !(?:dbg|tbaa|prof|llvm\.loop) !\d+|^\s*#dbg_.*\n|^\s*(?:tail )?call void @llvm\.dbg.*\n", re.M
)
LANGUAGES = {"cuda": "CUDA", "webgpu": "WGSL", "metal": "Metal", "opencl": "OpenCL"}


def split_shaders(source: str) -> dict[str, str]:
    """WGSL, Metal and OpenCL sources have a comment line before each kernel."""
    parts = re.split(r"^// Function: (\w+)\n", source, flags=re.M)
    bodies = (re.sub(r"^//-+\n", "", body, flags=re.M).strip() for body in parts[2::2])
    return {name: body for name, body in zip(parts[1::2], bodies, strict=True) if body}


def generate(kernel: Any, name: str, target: Any) -> list[KernelCode]:
    """Build one PrimFunc by itself."""
    library = tvm.tirx.build(tvm.IRModule({name: kernel.with_attr("global_symbol", name)}), target)
    if not len(library.imports):
        functions = {found[1]: found[0] for found in LLVM_FUNCTION.finditer(library.inspect_source("ll"))}
        # The function under the kernel's own name only unpacks and checks arguments.
        working = [text for each, text in functions.items() if each != name and not each.startswith("__tvm")]
        code = LLVM_NOISE.sub("", "\n\n".join(working or functions.values()))
        stranded = is_gpu(target)
        note = f"It has no GPU kernel: it was never scheduled for {target.kind.name}." if stranded else None
        return [KernelCode(name, "LLVM", code, note=note)]
    module = library.imports[0]
    source, language = module.inspect_source(), LANGUAGES.get(module.kind, module.kind)
    if language != "CUDA":
        return [
            KernelCode(each, language, code)
            for each, code in (split_shaders(source) or {name: source}).items()
        ]
    preamble = CUDA_KERNEL.sub("", source)
    return [
        _cuda(found[1], found[0], preamble, str(target.attrs["arch"]))
        for found in CUDA_KERNEL.finditer(source)
    ]


def _cuda(name: str, code: str, preamble: str, arch: str) -> KernelCode:
    try:
        return KernelCode(name, "CUDA", code, nvrtc.resources(f"{preamble}\n{code}\n", arch))
    except (InputError, RunError) as error:
        return KernelCode(name, "CUDA", code, note=f"No PTX, SASS or register counts: {error}")
