"""Runs at the start of any Python that has this folder on PYTHONPATH, and gives it the stand-in driver.

NVRTC still compiles every kernel. The source is kept too, under a name that is put into the cubin.
"""

import ctypes
import hashlib
import os
import re
from pathlib import Path

from cuda.bindings import nvrtc

HERE, FOLDER = Path(__file__).parent, Path(os.environ["STAND_IN_FOLDER"])
KERNEL = re.compile(r'^extern "C" __global__ void (?:\w+\([^)]*\) )*(\w+)\([^;\n]*\{$.*?^\}$', re.M | re.S)
plain_create, plain_compile = nvrtc.nvrtcCreateProgram, nvrtc.nvrtcCompileProgram


def create(source, *rest):
    digest, text = hashlib.sha256(source).hexdigest()[:16], source.decode()
    entries = [
        f'extern "C" const StandInKernel stand_in_{each[1]} = '
        f"Entry<{each[1]}, {int('sync' in each[0])}>::described;"
        for each in KERNEL.finditer(text)
    ]
    lines = [f'#include "{HERE / "cuda_on_cpu.h"}"', re.sub(r"#include <.*>", "", text), *entries]
    (FOLDER / f"{digest}.cc").write_text("\n".join(lines))
    return plain_create(source + f"\n__device__ int stand_in_source_{digest};\n".encode(), *rest)


def compile_program(program, count, options):
    (FOLDER / "options").write_bytes(b" ".join(options))
    return plain_compile(program, count, options)


nvrtc.nvrtcCreateProgram, nvrtc.nvrtcCompileProgram = create, compile_program
if not os.environ.get("STAND_IN_NO_DRIVER"):
    for name in ("libcuda.so.1", "libcudart.so.13"):
        ctypes.CDLL(str(FOLDER / name), ctypes.RTLD_GLOBAL)
