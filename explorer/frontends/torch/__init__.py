"""PyTorch's exported programs."""

import importlib
import io
import re
import zipfile
from typing import Any

from explorer.compiler.compat import patches
from explorer.compiler.compat.after_import import once_imported
from explorer.frontends.files import SourceFile
from explorer.frontends.frontend import Frontend
from explorer.frontends.importing import Importing
from explorer.model.errors import InputError

ZIP_START = b"PK\x03\x04"
PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
EXPORT_MEMBERS = {"archive_format", "serialized_exported_program.json"}
HOW_TO_EXPORT = (
    "Export the model: `program = torch.export.export(model.eval(), example_inputs)`. "
    'Give that, or save it with `torch.export.save(program, "model.pt2")`.'
)


class TorchFrontend(Frontend):
    has_reference = True
    reducer = "explorer.diagnose.reduce.torch_cuts"

    def accepts(self, file: SourceFile) -> bool:
        """Raises InputError for an archive or a pickle that holds no exported program."""
        head, name = file.head(4), file.name.lower()
        if head == ZIP_START or name.endswith(".pt2"):
            try:
                with zipfile.ZipFile(file.path or io.BytesIO(file.data)) as archive:
                    members = {each.rpartition("/")[2] for each in archive.namelist()}
            except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
                raise InputError(f"{file.name} is damaged or cut short. Copy or save it again.") from None
            if members & EXPORT_MEMBERS:
                return True
            if "data.pkl" not in members:
                raise InputError(
                    f"{file.name} is a zip archive, such as an .npz, and holds no exported model."
                )
        if head == ZIP_START or PICKLE_START.match(head) or name.endswith((".pt", ".pth")):
            raise InputError(
                f"{file.name} is a checkpoint, a TorchScript file or another pickle, and holds no exported "
                f"graph. {HOW_TO_EXPORT}"
            )
        return False

    def title_of(self, given: Any) -> str | None:
        return "the exported program" if type(given).__name__ == "ExportedProgram" else None

    def import_object(self, given: Any, name: str, importing: Importing) -> Any:
        return _model().TorchProgram(given, name, importing)

    def save(self, given: Any) -> bytes:
        return _model().saved(given)

    def import_file(self, file: SourceFile) -> Any:
        return self.import_object(_model().read(file), file.name, file.importing)

    def native(self, file: SourceFile, threads: int) -> Any:
        return _model().native(file, threads)

    def watching(self) -> Any:
        return once_imported(patches.TORCH, lambda: _model().watch())


def _model() -> Any:
    """The rest of the front end imports TVM and the framework, so it is loaded on first use."""
    return importlib.import_module(f"{__name__}.model")
