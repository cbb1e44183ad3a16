"""The machine's own processor."""

import os
import platform
import sys

import tvm

from explorer.execution.devices.device import Device


class Cpu(Device):
    name = "cpu"

    def __init__(self) -> None:
        self.adapter = f"{platform.machine()} CPU, {os.cpu_count()} cores"
        self.target = tvm.target.Target("llvm")
        self.handle = tvm.cpu()

    def free_memory(self) -> int | None:
        if sys.platform == "win32":
            return None
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
