"""Finds a device by name. Listing the names imports nothing, and opening a device imports TVM."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from explorer.execution.devices.records import (
    REMOTE_FORMS,
    DeviceStatus,
    Unavailable,
    Unusable,
    has_gpu_files,
)
from explorer.model import plugins
from explorer.model.errors import InputError, describe

if TYPE_CHECKING:
    from explorer.execution.devices.device import Device

# In the order in which `auto` tries them.
BUILT_IN = {
    "cuda": f"{__package__}.cuda:Cuda",
    "metal": f"{__package__}.metal:Metal",
    "webgpu": f"{__package__}.webgpu:WebGpu",
    "cpu": f"{__package__}.cpu:Cpu",
    "simulator": f"{__package__}.simulated:Simulator",
}


def device_names() -> list[str]:
    return list(plugins.entry_points("devices", BUILT_IN))


def open_device(name: str, for_driver: bool = False) -> Device:
    name = "cpu" if name == "llvm" else name
    if name.startswith(("rpc://", "tracker://")):
        from explorer.execution.devices.remote import Remote

        return Remote(name)
    if name == "auto":
        return _best(for_driver)
    if name == "browser":
        raise InputError(
            "The device `browser` is the GPU of whoever has the viewer open. Choose it in the Run tab, "
            "and read the result from `viewer.last_run`."
        )
    if name not in device_names():
        raise InputError(
            f"There is no device named {name}. Use auto, {', '.join(device_names())}, {REMOTE_FORMS}."
        )
    try:
        device = _make(name)
    except Unavailable as error:
        raise InputError(f"Cannot run on {name}. {error}") from None
    if for_driver and not device.takes_driver:
        raise InputError(
            f"A driver makes tensors with TVM's own runtime, which has no {name}. Use cpu, cuda or metal."
        )
    return device


def survey() -> list[DeviceStatus]:
    statuses = []
    for name in device_names():
        try:
            device = _make(name)
            statuses.append(DeviceStatus(name, True, device.adapter, device.real_gpu))
        except Unavailable as error:
            statuses.append(DeviceStatus(name, False, str(error)))
    return statuses


def _make(name: str) -> Device:
    entry = plugins.entry_points("devices", BUILT_IN)[name]
    try:
        return entry.load()()
    except Exception as error:
        if name in BUILT_IN or isinstance(error, Unavailable):
            raise
        raise Unavailable(f"The plugin {entry.value} fails. {describe(error)}") from None


def _best(for_driver: bool) -> Device:
    # Opening wgpu takes seconds, so it is left out where there can only be a software adapter.
    is_bare = sys.platform == "linux" and not has_gpu_files()
    skipped = []
    for name in (each for each in device_names() if each != "webgpu" or not is_bare):
        try:
            if (device := _make(name)).real_gpu and (device.takes_driver or not for_driver):
                break
        except Unusable as error:
            skipped.append(f"This machine has a GPU, but `auto` passed over {name}. {error}")
        except Unavailable:
            pass
    else:
        device = _make("cpu")
    device.notes = tuple(skipped)
    return device
