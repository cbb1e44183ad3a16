"""Tells what kind of file a source is, from its first bytes."""

import enum
import io
import re
import zipfile

from explorer.frontends.source import Source
from explorer.model.errors import InputError

ONNX_START = b"\x08"  # The tag of ModelProto's first field, ir_version.
ONNX_TEXT_START = re.compile(rb"(\xef\xbb\xbf)?\s*<\s*ir_version\s*:")
ZIP_START = b"PK\x03\x04"
PICKLE_START = re.compile(rb"\x80[\x02-\x05]")
EXPORT_MEMBERS = ("archive_format", "serialized_exported_program.json")
HOW_TO_EXPORT = (
    "Export the model: `program = torch.export.export(model.eval(), example_inputs)`. "
    'Give that, or save it with `torch.export.save(program, "model.pt2")`.'
)


class Format(enum.Enum):
    ONNX = enum.auto()
    ONNX_TEXT = enum.auto()
    TORCH = enum.auto()
    TEXT = enum.auto()


def format_of(source: Source) -> Format:
    head, name = source.head(4096), source.name.lower()
    if head.startswith(ZIP_START) or name.endswith(".pt2"):
        members = [each.rpartition("/")[2] for each in _members(source)]
        if any(each in EXPORT_MEMBERS for each in members):
            return Format.TORCH
        if "data.pkl" not in members:
            raise InputError(f"{source.name} is a zip archive, such as an .npz, and holds no exported model.")
    if head.startswith(ZIP_START) or PICKLE_START.match(head) or name.endswith((".pt", ".pth")):
        raise InputError(
            f"{source.name} is a checkpoint, a TorchScript file or another pickle, and holds no exported "
            f"graph. {HOW_TO_EXPORT}"
        )
    if ONNX_TEXT_START.match(head) or name.endswith(".onnxtxt"):
        return Format.ONNX_TEXT
    return Format.ONNX if head.startswith(ONNX_START) or name.endswith(".onnx") else Format.TEXT


def _members(source: Source) -> list[str]:
    try:
        with zipfile.ZipFile(source.path or io.BytesIO(source.data)) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
        raise InputError(f"{source.name} is damaged or cut short. Copy or save it again.") from None
