"""A stand-in for the CUDA driver. It tests our code, and proves nothing about a GPU; see driver.cc."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def build(folder):
    """Returns the variables with which a new Python process has the stand-in."""

    def link(name, *more):
        command = ["g++", "-std=c++17", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run([*command, *more], check=True)

    # One library holds the state of both. TVM asks for the runtime's functions by version.
    (folder / "versions").write_text("libcudart.so.13 { global: cuda*; };")
    link("libcudart.so.13", HERE / "driver.cc", f"-Wl,--version-script={folder / 'versions'}", "-ldl")
    link("libcuda.so.1", "-Wl,--no-as-needed,-rpath,$ORIGIN", folder / "libcudart.so.13")
    path = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "STAND_IN_FOLDER": str(folder)}
