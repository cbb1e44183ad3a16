"""A device's errors, cut down to their cause, with the kernel that they are about."""

import re

from explorer.model.errors import RunError, describe

# TVM follows a failed launch with the source of every kernel.
LAUNCH = re.compile(
    r"CUDALaunch Error: (\w+)\s+grid=(\([^)]*\)),\s+block=(\([^)]*\))(?:\s*// func_name=(\w+))?"
)
SHARED = re.compile(r"Failed to set the allowed dynamic shared memory size to (\d+)")
# After one of these every call into CUDA fails, so it is not the call that reports it that is at fault.
STICKY = re.compile(
    r"illegal.(?:memory access|address|instruction)|misaligned.address|launch.fail(?:ed|ure)"
    r"|device-side assert|CUDA_ERROR_ASSERT|hardware.stack.error|invalid.(?:pc|program counter|address.space)"
    r"|not supported on global/shared address space|launch.time(?:out|d out)"
    r"|ecc.uncorrectable|uncorrectable ECC",
    re.IGNORECASE,
)
DEVICE_FUNCTION = re.compile(r"_kernel(_\d+)?$")


class KernelError(RunError):
    """`kernel` is the PrimFunc that could not be launched."""

    def __init__(self, message: str, kernel: str = "") -> None:
        super().__init__(message)
        self.kernel = kernel


class DeviceFault(RunError):
    """Some kernel has faulted, and this process can use the device no more."""


def primfunc_of(device_function: str) -> str:
    return DEVICE_FUNCTION.sub("", device_function)


def run_error(lead: str, error: BaseException) -> RunError:
    text = str(error)
    if fault := STICKY.search(text.partition("// func_name=")[0]):
        return DeviceFault(f"{lead} The GPU reports a fault: {fault[0].lower().replace('_', ' ')}.")
    if launch := LAUNCH.search(text):
        code, grid, block, function = launch.groups()
        return KernelError(
            f"{lead} CUDA refuses to launch {function or 'a kernel'} with a grid of {grid} and blocks of "
            f"{block}: {code}.",
            primfunc_of(function or ""),
        )
    if shared := SHARED.search(text):
        return RunError(
            f"{lead} A kernel asks for {int(shared[1]):,} bytes of dynamic shared memory, which is more than "
            "this GPU gives a block. `check`, or the device `simulator`, names it."
        )
    return RunError(f"{lead} {describe(error)}")
