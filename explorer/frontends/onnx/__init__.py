"""ONNX models."""

import importlib
import re
from typing import Any

from explorer.compiler.compat import patches
from explorer.compiler.compat.after_import import once_imported
from explorer.frontends.files import SourceFile
from explorer.frontends.frontend import Frontend
from explorer.frontends.importing import Importing

BINARY_START = b"\x08"  # The tag of ModelProto's first field, ir_version.
TEXT_START = re.compile(rb"(\xef\xbb\xbf)?\s*<\s*ir_version\s*:")


def is_text(file: SourceFile) -> bool:
    return bool(TEXT_START.match(file.head(4096))) or file.name.lower().endswith(".onnxtxt")


class OnnxFrontend(Frontend):
    has_reference = True
    reducer = "explorer.diagnose.reduce.onnx_cuts"

    def accepts(self, file: SourceFile) -> bool:
        return is_text(file) or file.head(1) == BINARY_START or file.name.lower().endswith(".onnx")

    def title_of(self, given: Any) -> str | None:
        return "the ONNX model" if type(given).__name__ == "ModelProto" else None

    def import_object(self, given: Any, name: str, importing: Importing) -> Any:
        return _model().OnnxModel(given, name, importing)

    def save(self, given: Any) -> bytes:
        return bytes(given.SerializeToString())

    def import_file(self, file: SourceFile) -> Any:
        return _model().OnnxModel(_model().read(file), file.name, file.importing, file.path)

    def native(self, file: SourceFile, threads: int) -> Any:
        return _model().native(file, threads)

    def watching(self) -> Any:
        return once_imported(patches.ONNX, lambda: _model().watch())


def _model() -> Any:
    """The rest of the front end imports TVM and the framework, so it is loaded on first use."""
    return importlib.import_module(f"{__name__}.model")
