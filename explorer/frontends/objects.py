"""A framework's model that is given as an object."""

from dataclasses import dataclass
from typing import Any

from explorer.compiler.loadable import InMemory

NAMES = {"ModelProto": "the ONNX model", "ExportedProgram": "the exported program"}


@dataclass(frozen=True)
class ModelInMemory(InMemory):
    """Its `mod` is the framework's, and is imported on loading."""

    def load(self) -> tuple[Any, tuple[str, ...]]:
        from explorer.frontends.live import loading

        return loading.import_object(self.mod, self.name).mod, ()

    def saved(self) -> bytes:
        """As its file would be, which is how it reaches a worker. The framework may refuse."""
        if hasattr(self.mod, "SerializeToString"):
            return bytes(self.mod.SerializeToString())
        from explorer.frontends.live import torch_programs

        return torch_programs.saved(self.mod)
