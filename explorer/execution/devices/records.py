"""What devices and their compilers say of themselves, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from explorer.model.architectures import Occupancy
from explorer.model.errors import InputError

REMOTE_FORMS = "rpc://HOST:PORT[/DEVICE] or tracker://HOST:PORT/KEY[/DEVICE]"
GPU_FILES = ("dri/render*", "nvidia[0-9]*", "dxg", "mali*", "kgsl*")


def has_gpu_files() -> bool:
    return any(any(Path("/dev").glob(each)) for each in GPU_FILES)


class Unavailable(InputError):
    """A device cannot be used on this machine. The message gives the reason and the fix."""


class Unusable(Unavailable):
    """The machine has a GPU for this device, and yet it cannot be used."""


@dataclass(frozen=True)
class DeviceStatus:
    """`detail` is the adapter's name if the device works, and otherwise the reason and the fix."""

    name: str
    works: bool
    detail: str
    real_gpu: bool = False


@dataclass(frozen=True)
class Resources:
    """What NVIDIA's compiler makes of one CUDA kernel. `shared_bytes` is static and dynamic together.

    It has no `occupancy` if the size of its block or of its shared memory depends on the inputs.
    """

    registers: int
    shared_bytes: int
    spill_bytes: int
    ptx: str
    sass: str | None
    occupancy: Occupancy | None = None


@dataclass(frozen=True)
class KernelCode:
    """One generated function. A PrimFunc that launches several GPU kernels has one of these for each."""

    name: str
    language: str
    code: str
    resources: Resources | None = None
    note: str | None = None
    is_refused: bool = False
