"""Every private name of TVM's that the product replaces or reads, with its purpose and its scope.

A name that a release has dropped costs only the feature that needs it, and `notices` says which.
"""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from explorer.model import known_passes

# The `module` of a function in TVM's registry of global functions.
GLOBAL = "tvm's global functions"


class Scope(Enum):
    ALWAYS = "from `import explorer` on; it takes note and changes nothing"
    RECORDING = "while passes are traced or recorded"
    IMPORTING = "while a model is imported, and while a script is recorded"
    PROFILING = "in a worker, while a run is profiled"
    WORKER = "in a worker that uses the feature, for the rest of its life"
    READ = "never replaced, only read"


@dataclass(frozen=True)
class Patch:
    """`path` leads from `module` to the attribute. `purpose` names the feature that needs it."""

    module: str
    path: str
    scope: Scope
    purpose: str

    def read(self) -> Any:
        """Return the attribute as it is now, or None if this TVM lacks it."""
        if self.module == GLOBAL:
            return sys.modules["tvm"].get_global_func(self.path, allow_missing=True)
        try:
            return operator.attrgetter(self.path)(sys.modules[self.module])
        except (KeyError, AttributeError):
            return None

    def set(self, value: Any) -> None:
        if self.module == GLOBAL:
            sys.modules["tvm"].register_global_func(self.path, value, override=True)
        else:
            *owners, name = self.path.split(".")
            setattr(functools.reduce(getattr, owners, sys.modules[self.module]), name, value)

    def install(self, wrapper: Callable[..., Any]) -> None:
        """From now on, a call of the attribute is `wrapper(original, ...)`."""
        if (original := self.read()) is not None:
            self.set(functools.wraps(original)(lambda *args, **named: wrapper(original, *args, **named)))

    @contextlib.contextmanager
    def applied(self, wrapper: Callable[..., Any]) -> Iterator[None]:
        original = self.read()
        self.install(wrapper)
        try:
            yield
        finally:
            if original is not None:
                self.set(original)


TABLE: list[Patch] = []
ONNX = "tvm.relax.frontend.onnx.onnx_frontend"
TORCH = "tvm.relax.frontend.torch.exported_program_translator"
NN = "tvm.relax.frontend.nn.exporter"


def _row(scope: Scope, purpose: str, module: str, path: str) -> Patch:
    TABLE.append(Patch(module, path, scope, purpose))
    return TABLE[-1]


# A schedule, an export or a pass is usually made before any recording begins.
_always = functools.partial(_row, Scope.ALWAYS)
NEW_SCHEDULE = _always("stepping a Schedule from its first module", "tvm", "s_tir.Schedule.__init__")
COPY_SCHEDULE = _always("stepping a copy of a Schedule", "tvm", "s_tir.Schedule.copy")
NN_EXPORT = _always("the source lines of an nn model", NN, "Exporter.build")
_PASSES = "relax.transform._ffi_api"
NEW_PATTERN_PASS = _always("the patterns lens", "tvm", f"{_PASSES}.{known_passes.FUSE_BY_PATTERN}")
NEW_DATABASE_PASS = _always("replaying a tuned schedule", "tvm", f"{_PASSES}.{known_passes.APPLY_DATABASE}")

_recording = functools.partial(_row, Scope.RECORDING)
NEW_CONTEXT = _recording(
    "seeing passes inside a nested PassContext", "tvm", "ir.transform.PassContext.__init__"
)
CALL_PASS = _recording("seeing passes outside a PassContext", "tvm", "ir.transform.Pass.__call__")
DLIGHT_RULES = _recording("naming a DLight rule", "tvm.s_tir.dlight.base.transform", "_apply_rules")
REWRITE_CALL = _recording("the patterns lens on rewrite_call", "tvm.relax.dpl._ffi", "rewrite_call")
KERNEL_CODEGEN = _recording("recording generated code and its time", "tvm.tirx.build", "codegen_build")
VM_CODEGEN = _recording("timing the VM's code generation", "tvm", "relax.vm_build._vmcodegen")

_importing = functools.partial(_row, Scope.IMPORTING)
ONNX_IMPORT = _importing("the ONNX node behind each value", ONNX, "ONNXGraphImporter.from_onnx")
ONNX_CONVERTERS = _importing(
    "a user's converters, and listing all that are missing", ONNX, "_get_convert_map"
)
ONNX_NODES = _importing("showing a failed import", ONNX, "ONNXGraphImporter._construct_nodes")
TORCH_IMPORT = _importing("PyTorch's source lines", TORCH, "ExportedProgramImporter.from_exported_program")
TORCH_GRAPH = _importing("PyTorch's source lines", TORCH, "ExportedProgramImporter._translate_fx_graph")

NEW_VM = _row(Scope.PROFILING, "profiling a script's own VM", "tvm", "relax.VirtualMachine.__init__")
CUDA_COMPILER = _row(Scope.WORKER, "compiling CUDA with no toolkit", GLOBAL, "tvm_callback_cuda_compile")
NVRTC_PROGRAM = _row(Scope.WORKER, "PTX and register counts", "cuda.bindings.nvrtc", "nvrtcDestroyProgram")
EXPORTED_CODE = _row(Scope.WORKER, "sending cubins to a remote GPU", GLOBAL, "codegen.codegen_blob")
WEBGPU_MEMORY = _row(Scope.WORKER, "running on WebGPU", GLOBAL, "device_api.webgpu")
# `frontends/scripts/old_interface.py` also adds the names that TVM used to have, for a recorded script.
OLD_TARGETS = _row(Scope.WORKER, "target strings in an old script", "tvm", "target.Target.__init__")

SCRIPT_NAMES = _row(
    Scope.READ, "the rarer names of TVMScript", "tvm", "script.parser.core.entry._default_globals"
)


def cache_maker(name: str) -> Patch:
    return Patch(GLOBAL, name, Scope.PROFILING, "timing the kernels of a KV cache")


def notices() -> tuple[str, ...]:
    """Name each feature that is lost, among those whose part of TVM has been imported."""
    in_use = (each for each in TABLE if each.module in sys.modules or each.scope is Scope.RECORDING)
    return tuple(
        f"This TVM has no `{each.path}` in {each.module}, so this feature is off: {each.purpose}."
        for each in in_use
        if each.read() is None
    )
