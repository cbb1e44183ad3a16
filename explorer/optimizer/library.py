"""Writes a build as a shared library, and runs one in a process that has nothing else of the model."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import tvm

from explorer.execution.build import Build
from explorer.execution.devices import registry
from explorer.execution.devices.device import Device
from explorer.execution.inputs.driver import Driver
from explorer.execution.runner import Arguments, LoadedCall, drive
from explorer.model.errors import InputError, RunError, describe
from explorer.worker import Monitor


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """TVM 0.27 logs a warning for each constant that it saves or loads."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(kept, 2)
        for each in (kept, nowhere):
            os.close(each)


def write(device: Device, build: Build, path: str) -> None:
    code = device.code_of(build)
    if code.functions or not device.can_observe:
        raise InputError(
            f"A library for {device.name} cannot be loaded here by TVM alone, so none was written. "
            "`trace.to_python()` gives the code that builds it."
        )
    build.monitor.progress("Linking the library")
    try:
        with _quietly():
            code.executable.export_library(path)
    except Exception as error:
        raise RunError(f"Linking failed. It needs a C++ compiler, such as g++. {describe(error)}") from None


def run(monitor: Monitor, path: str, name: str, function: str, arguments: Arguments) -> list[Any]:
    monitor.progress("Loading the library in a new process")
    device = registry.open_device(name)
    with _quietly():
        vm = tvm.relax.VirtualMachine(tvm.runtime.load_module(path), device.handle)
    if isinstance(arguments, Driver):
        return drive(device, vm, arguments)[0]
    return LoadedCall(device, vm, function, arguments).outputs()
