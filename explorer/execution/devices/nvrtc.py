"""Compiles CUDA as TVM itself does, with the NVRTC and the headers of pip's wheels. It needs no GPU."""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tvm.support import nvcc

from explorer.compiler.compat import patches
from explorer.execution.devices import wheels
from explorer.execution.devices.records import Resources
from explorer.model.errors import InputError, RunError

# From this one on, TVM compiles for the very chip, as in sm_90a, since some instructions need that.
FIRST_SPECIFIC = 90
# The headers that TVM includes leave hundreds of these in the PTX.
HEADER_CONSTANT = re.compile(r"^\.global .* _ZN\S*4cuda.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    ptx: str
    log: str


@functools.cache
def _bindings() -> Any:
    try:
        wheels.load("nvrtc")
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (OSError, ImportError, RuntimeError):
        raise InputError(f"NVRTC is not installed. {wheels.INSTALL}") from None
    return nvrtc


def _headers() -> Path:
    """TVM looks only in a toolkit, which the wheels' folder can stand for."""
    if header := wheels.find("runtime", "cuda_runtime.h"):
        os.environ["CUDA_PATH"] = str(header.parents[1])
    try:
        return Path(nvcc.find_cuda_path(), "include")
    except RuntimeError:
        raise InputError(f"The CUDA headers are not installed. {wheels.INSTALL}") from None


def require() -> None:
    _bindings()
    _headers()


@functools.lru_cache(1)  # A run loads its program several times.
def compile_cuda(source: str, arch: str, cached: bool = True) -> Compiled:
    """With a driver, NVRTC caches its work, and the log of a cache hit has no figures."""
    nvrtc, kept = _bindings(), dict[str, str]()
    options = [f"-I{_headers() / 'cccl'}", "--ptxas-options=-v", *["--no-cache"] * (not cached)]
    number = arch.removeprefix("sm_")
    arch += "a" * (number.isdecimal() and int(number) >= FIRST_SPECIFIC)

    def keep_texts(destroy: Any, program: Any) -> Any:
        for what in ("ProgramLog", "PTX"):
            buffer = bytearray(getattr(nvrtc, f"nvrtcGet{what}Size")(program)[1] or 1)
            getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
            kept[what] = buffer.decode().rstrip("\0")
        return destroy(program)

    try:
        with patches.NVRTC_PROGRAM.applied(keep_texts):
            cubin = nvcc.compile_cuda(source, "cubin", arch, options, compiler="nvrtc")
    except RuntimeError as error:
        errors = [line for line in str(error).splitlines() if "error" in line] or [str(error)]
        raise RunError(f"NVRTC cannot compile the kernels for {arch}:\n" + "\n".join(errors[:10])) from None
    return Compiled(bytes(cubin), kept["PTX"], kept["ProgramLog"])


def resources(source: str, arch: str) -> Resources:
    """For a source that holds one kernel. Its shared memory is only that which it declares."""
    compiled = compile_cuda(source, arch, cached=False)

    def figure(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, compiled.log)))

    return Resources(
        registers=figure(r"Used (\d+) registers"),
        shared_bytes=figure(r"(\d+) bytes smem"),
        spill_bytes=figure(r"(\d+) bytes spill stores"),
        ptx=HEADER_CONSTANT.sub("", compiled.ptx[compiled.ptx.find(".version") :]),
        sass=_disassemble(compiled.cubin),
    )


def _disassemble(cubin: bytes) -> str | None:
    program = wheels.find("nvdisasm", "nvdisasm*") or shutil.which("nvdisasm")
    if program is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        done = subprocess.run([program, "--print-code", path], capture_output=True, text=True, check=False)
    return done.stdout.strip().expandtabs(4) or None
