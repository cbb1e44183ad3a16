"""What devices and their compilers say of themselves, as plain data."""

from dataclasses import dataclass

from explorer.model.errors import InputError

REMOTE_FORMS = "rpc://HOST:PORT[/DEVICE] or tracker://HOST:PORT/KEY[/DEVICE]"


class Unavailable(InputError):
    """A device cannot be used on this machine. The message gives the reason and the fix."""


@dataclass(frozen=True)
class DeviceStatus:
    """`detail` is the adapter's name if the device works, and otherwise the reason and the fix."""

    name: str
    works: bool
    detail: str
    real_gpu: bool = False


@dataclass(frozen=True)
class Resources:
    """What NVIDIA's compiler makes of one CUDA kernel."""

    registers: int
    shared_bytes: int
    spill_bytes: int
    ptx: str
    sass: str | None


@dataclass(frozen=True)
class KernelCode:
    """One generated function. A PrimFunc that launches several GPU kernels has one of these for each."""

    name: str
    language: str
    code: str
    resources: Resources | None = None
    note: str | None = None
    is_refused: bool = False
