"""Apple's GPUs, through the runtime in TVM's macOS wheel."""

import tvm

from explorer.execution.devices.device import Device
from explorer.execution.devices.records import Unavailable


class Metal(Device):
    name = "metal"
    real_gpu = True

    def __init__(self) -> None:
        if not tvm.runtime.enabled("metal"):
            raise Unavailable("This build of TVM has no Metal runtime. Only the macOS wheel carries one.")
        self.handle = tvm.metal()
        if not self.handle.exist:
            raise Unavailable("TVM's Metal runtime finds no GPU. Use webgpu or cpu.")
        self.adapter = str(self.handle.device_name)
        self.target = tvm.target.Target("metal", host="llvm")
