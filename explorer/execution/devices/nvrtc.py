"""Compiles CUDA with NVRTC from pip's wheels or a system toolkit. It needs no GPU."""

import functools
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from explorer.execution.devices.records import Resources
from explorer.model.errors import InputError, RunError

INSTALL = 'Run: pip install "relax-explorer[cuda]"'


@dataclass(frozen=True)
class Compiled:
    cubin: bytes
    ptx: str
    log: str


@functools.lru_cache(1)  # A run loads its program several times.
def compile_cuda(source: str, arch: str, cached: bool = True) -> Compiled:
    """With a driver, NVRTC 12.9 and later cache their work, and the log of a cache hit has no figures."""
    try:
        from cuda import pathfinder
        from cuda.bindings import nvrtc

        _, *version = nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError):
        raise InputError(f"NVRTC is not installed. {INSTALL}") from None
    headers = pathfinder.find_nvidia_header_directory("cudart")
    if headers is None:
        raise InputError(f"The CUDA headers are not installed. {INSTALL}")
    # Fast math is what TVM's own build uses.
    options = [f"--gpu-architecture={arch}", "-default-device", "--use_fast_math", "--ptxas-options=-v"]
    options += [f"-I{headers}", f"-I{Path(headers, 'cccl')}"]
    options += ["--no-cache"] * (not cached and version >= [12, 9])
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"kernels.cu", 0, [], [])

    def fetch(what: str) -> bytes:
        _, size = getattr(nvrtc, f"nvrtcGet{what}Size")(program)
        buffer = bytearray(size)
        getattr(nvrtc, f"nvrtcGet{what}")(program, buffer)
        return bytes(buffer)

    try:
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [each.encode() for each in options])
        log = fetch("ProgramLog").decode().rstrip("\0")
        if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
            errors = [line for line in log.splitlines() if "error" in line]
            raise RunError(f"NVRTC cannot compile the kernels for {arch}:\n" + "\n".join(errors[:10]))
        return Compiled(fetch("CUBIN"), fetch("PTX").decode().rstrip("\0"), log)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def resources(source: str, arch: str) -> Resources:
    """For a source that holds one kernel."""
    compiled = compile_cuda(source, arch, cached=False)

    def figure(pattern: str) -> int:
        return sum(map(int, re.findall(pattern, compiled.log)))

    return Resources(
        registers=figure(r"Used (\d+) registers"),
        shared_bytes=figure(r"(\d+) bytes smem"),
        spill_bytes=figure(r"(\d+) bytes spill stores"),
        ptx=compiled.ptx[compiled.ptx.find(".version") :],
        sass=_disassemble(compiled.cubin),
    )


def _disassemble(cubin: bytes) -> str | None:
    try:
        files = metadata.files("nvidia-cuda-nvdisasm") or []
        program = next((str(file.locate()) for file in files if file.stem == "nvdisasm"), None)
    except metadata.PackageNotFoundError:
        program = shutil.which("nvdisasm")
    if program is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        done = subprocess.run([program, "--print-code", path], capture_output=True, text=True, check=False)
    return done.stdout.strip().expandtabs(4) or None
