"""A stand-in for the CUDA driver. It tests our code, and proves nothing about a GPU; see driver.cc."""

import os
import subprocess
from pathlib import Path

from explorer.execution.devices import wheels

HERE = Path(__file__).parent


def build(folder):
    """Returns the variables with which a new Python process has the stand-in, and no CUDA toolkit."""
    wheel, hidden = folder / "wheel", folder / "hidden"
    for each in (wheel, hidden, record := folder / "nvidia_cuda_runtime-13.0.dist-info"):
        each.mkdir()

    def link(path, *more):
        command = ["g++", "-std=c++17", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path]
        subprocess.run([*command, *more], check=True)

    # The driver's library holds the state of both. TVM asks for the runtime's functions by version.
    (folder / "versions").write_text("libcudart.so.13 { global: cuda*; };")
    versioned, empty = f"-Wl,--version-script={folder / 'versions'}", ("-x", "c++", os.devnull, "-x", "none")
    link(folder / "libcuda.so.1", HERE / "driver.cc", versioned, "-ldl")
    link(wheel / "libcudart.so.13", *empty, versioned, "-Wl,--no-as-needed", folder / "libcuda.so.1")
    for name in ("libcudart.so.12", "libnvrtc.so.12"):
        link(folder / name, *empty)

    # It takes the place of NVIDIA's wheel of the runtime, and has that wheel's headers.
    (wheel / "include").symlink_to(wheels.find("runtime", "cuda_runtime.h").parent)
    (record / "METADATA").write_text("Name: nvidia-cuda-runtime\nVersion: 13.0\n")
    (record / "RECORD").write_text("wheel/libcudart.so.13,,\nwheel/include/cuda_runtime.h,,\n")

    # A search for a toolkit's libraries ends at an empty file, and `which nvcc` finds nothing.
    for name in ("libcudart.so.13", "libnvrtc.so.13"):
        (hidden / name).touch()
    (hidden / "which").symlink_to("/bin/false")

    def before(name, *folders):
        return {name: os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))}

    paths = before("PYTHONPATH", HERE, folder) | before("PATH", hidden) | before("LD_LIBRARY_PATH", hidden)
    return paths | {"STAND_IN_FOLDER": str(folder)}
