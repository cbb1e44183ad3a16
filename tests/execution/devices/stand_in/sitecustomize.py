"""Runs at the start of any Python that has this folder on PYTHONPATH, and gives it the stand-in driver.

NVRTC still compiles every kernel. The source is kept too, under a name that is put into the cubin.
STAND_IN_TORCH says which CUDA's libraries are loaded first, as a PyTorch would load them: 13, 12 or none.
"""

import ctypes
import hashlib
import os
import re
from pathlib import Path

from cuda.bindings import nvrtc

HERE, FOLDER = Path(__file__).parent, Path(os.environ["STAND_IN_FOLDER"])
KERNEL = re.compile(r'^extern "C" __global__ void (?:\w+\([^)]*\) )*(\w+)\([^;\n]*\{$.*?^\}$', re.M | re.S)
FIGURES = re.compile(r"entry function '(\w+)'.*?Used (\d+) registers(?:[^\n]*?(\d+) bytes smem)?", re.S)
REWRITES = {
    r"#include <.*>|using cuda::std::.*|#define INFINITY .*|\bvolatile(?= half)": "",
    r"extern __shared__ .*?(\w+) (\w+)\[\];": r"\1* \2 = (\1*)dynamic_shared;",
    r"\(\((int|uint|signed char|uchar|short|ushort|int64_t)\)(?!thread|block)": r"(Cast<\1>{}->*",
}
PRELOADED = {"13": ["wheel/libcudart.so.13"], "12": ["libcudart.so.12", "libnvrtc.so.12"], "none": []}
plain_create, plain_compile, plain_exists = (
    nvrtc.nvrtcCreateProgram,
    nvrtc.nvrtcCompileProgram,
    os.path.exists,
)
digests = []


def create(source, *rest):
    digests.append(digest := hashlib.sha256(source).hexdigest()[:16])
    text = source.decode()
    entries = [
        f'extern "C" const StandInKernel stand_in_{each[1]} = '
        f"Entry<{each[1]}, {int('__sync' in each[0] or '__shfl' in each[0])}>::described;"
        for each in KERNEL.finditer(text)
    ]
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text)
    headers = [f'#include "{HERE / name}"' for name in ("cuda_on_cpu.h", "half_on_cpu.h")]
    (FOLDER / f"{digest}.cc").write_text("\n".join([*headers, text, *entries]))
    return plain_create(source + f"\n__device__ int stand_in_source_{digest};\n".encode(), *rest)


def compile_program(program, count, options):
    (FOLDER / "options").write_bytes(b" ".join(options))
    result = plain_compile(program, count, options)
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    lines = [
        f"{name} {registers} {shared or 0}\n" for name, registers, shared in FIGURES.findall(log.decode())
    ]
    if lines:
        (FOLDER / f"{digests[-1]}.figures").write_text("".join(lines))
    return result


nvrtc.nvrtcCreateProgram, nvrtc.nvrtcCompileProgram = create, compile_program
os.path.exists = lambda path: not str(path).startswith("/usr/local/cuda") and plain_exists(path)
for name in ("CUDA_HOME", "CUDA_PATH"):
    os.environ.pop(name, None)
if not os.environ.get("STAND_IN_NO_DRIVER"):
    for name in ("libcuda.so.1", *PRELOADED[os.environ.get("STAND_IN_TORCH", "13")]):
        ctypes.CDLL(str(FOLDER / name), ctypes.RTLD_GLOBAL)
