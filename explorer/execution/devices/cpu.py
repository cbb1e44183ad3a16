"""The machine's own processor."""

import os
import platform
import sys

import psutil
import tvm

from explorer.compiler.compat.targets import host_target
from explorer.execution.devices.device import Device


def use_all_cores() -> int:
    """Return how many threads TVM's kernels get. Left to itself, it takes half of x86's logical cores."""
    allowed = os.cpu_count() or 1
    if sys.platform == "linux":
        allowed = len(os.sched_getaffinity(0))
    cores = min(psutil.cpu_count(logical=False) or allowed, allowed)
    asked = (os.environ.get("TVM_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS") or "").strip()
    threads = int(asked) if asked.isdecimal() and int(asked) else cores
    os.environ["TVM_NUM_THREADS"] = str(threads)
    return threads


class Cpu(Device):
    name = "cpu"

    def __init__(self) -> None:
        self.target, threads = host_target(), use_all_cores()
        model = self.target.attrs["mcpu"]
        self.adapter = f"{platform.machine()} CPU, {model}, {threads} thread{'s' if threads > 1 else ''}"
        self.handle = tvm.cpu()

    def free_memory(self) -> int | None:
        return int(psutil.virtual_memory().total)
