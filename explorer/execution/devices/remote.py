"""A device behind TVM's RPC server or tracker."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import tvm
from tvm import rpc

from explorer.compiler.compat.cuda import source_only
from explorer.execution.build import Build
from explorer.execution.devices import cuda
from explorer.execution.devices.cubins import exporting_cubins
from explorer.execution.devices.device import Device
from explorer.execution.devices.records import REMOTE_FORMS, Unavailable
from explorer.execution.kernels import Code
from explorer.model.errors import message_of

KINDS = {"cpu": "llvm", "cuda": "cuda", "metal": "metal", "opencl": "opencl", "vulkan": "vulkan"}


class Remote(Device):
    can_observe = False

    def __init__(self, address: str) -> None:
        try:
            url = urlsplit(address)
            host, port = url.hostname, url.port
        except ValueError:
            host = port = None
        if not host or not port:
            raise Unavailable(f"{address} names no host and port. Write {REMOTE_FORMS}.")
        path = [part for part in url.path.split("/") if part]
        key = path.pop(0) if url.scheme == "tracker" and path else None
        kind = path[0] if path else "cpu"
        if kind not in KINDS or (url.scheme == "tracker" and key is None):
            raise Unavailable(
                f"Cannot read {address}. Write {REMOTE_FORMS}, where DEVICE is {', '.join(KINDS)}."
            )
        try:
            self._session = rpc.connect(host, port) if key is None else _lease(host, port, key)
        except Unavailable:
            raise
        except Exception as error:
            raise Unavailable(
                f"Cannot connect to {address}: {message_of(error).splitlines()[-1]}\n"
                'There, run `pip install "apache-tvm[rpc]"` and `python -m tvm.exec.rpc_server`.'
            ) from None
        self.name, self.real_gpu = address, kind != "cpu"
        self.handle = self._session.device(kind)
        if not self.handle.exist:
            raise Unavailable(f"The server at {host}:{port} has no {kind} device.")
        self.adapter = f"{self.handle.device_name if self.real_gpu else 'CPU'} at {host}:{port}"
        spec = {"kind": KINDS[kind]}
        if kind == "cuda":
            cuda.require_recent(self.adapter, self.handle)
            spec["arch"] = "sm_" + self.handle.compute_version.replace(".", "")
        self.target = tvm.target.Target(spec)

    def generate(self, lowered: Any, build: Build) -> Code:
        self._arch = str(build.target.attrs.get("arch"))
        with source_only():
            return super().generate(lowered, build)

    def open(self, executable: Any) -> tuple[Any, Any]:
        """Over RPC a kernel cannot be looked up through the executable, so the kernels go by themselves
        too.
        """
        executable, kernels = super().open(executable)
        return self._send(executable), kernels and self._send(kernels)

    def _send(self, module: Any) -> Any:
        with tempfile.TemporaryDirectory() as folder:
            # The server links the archive, so this machine needs no cross-linker.
            path = Path(folder, f"{Path(folder).name}.tar")
            with exporting_cubins(getattr(module, "mod", module), self._arch):
                module.export_library(str(path))
            self._session.upload(str(path))
        return self._session.load_module(path.name)

    def time_model(
        self, vm: Any, function: str, args: Sequence[Any], number: int, repeat: int
    ) -> list[float]:
        """A tuple cannot be returned over RPC, so the result stays in the remote VM."""
        vm.set_input(function, *args)
        return super().time_model(vm, "invoke_stateful", [function], number, repeat)


def _lease(host: str, port: int, key: str) -> Any:
    tracker = rpc.connect_tracker(host, port)
    known = [name for name, queue in tracker.summary()["queue_info"].items() if queue]
    if key not in known:
        raise Unavailable(
            f"The tracker has no server with the key {key}. It has: {', '.join(known) or 'none'}."
        )
    return tracker.request(key)
