"""Finds a device by name. To add one, subclass `Device` and list it here."""

from collections.abc import Callable, Iterator

from explorer.devices.cpu import Cpu
from explorer.devices.cuda import Cuda
from explorer.devices.device import Device, Unavailable
from explorer.devices.metal import Metal
from explorer.devices.records import DeviceStatus
from explorer.devices.remote import FORMS, Remote
from explorer.devices.simulated import Simulator
from explorer.devices.webgpu import WebGpu
from explorer.model.errors import InputError

# The order in which `auto` tries them.
LOCAL: dict[str, Callable[[], Device]] = {
    "cuda": Cuda,
    "metal": Metal,
    "webgpu": WebGpu,
    "cpu": Cpu,
    "simulator": Simulator,
}


def open_device(name: str) -> Device:
    name = "cpu" if name == "llvm" else name
    if name.startswith(("rpc://", "tracker://")):
        return Remote(name)
    if name == "auto":
        return next((device for device in _working() if device.real_gpu), None) or Cpu()
    if name not in LOCAL:
        raise InputError(f"There is no device named {name}. Use auto, {', '.join(LOCAL)}, {FORMS}.")
    try:
        return LOCAL[name]()
    except Unavailable as error:
        raise InputError(f"Cannot run on {name}. {error}") from None


def survey() -> list[DeviceStatus]:
    statuses = []
    for name, make in LOCAL.items():
        try:
            device = make()
            statuses.append(DeviceStatus(name, True, device.adapter, device.real_gpu))
        except Unavailable as error:
            statuses.append(DeviceStatus(name, False, str(error)))
    return statuses


def _working() -> Iterator[Device]:
    for make in LOCAL.values():
        try:
            yield make()
        except Unavailable:
            continue
