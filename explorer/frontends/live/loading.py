"""Any supported source into an IRModule."""

import io
import re
from typing import Any

import tvm

from explorer import tracefile
from explorer.compiler.live import release
from explorer.frontends.live.tvmscript import parse_script
from explorer.frontends.source import LARGEST_SCRIPT, Source
from explorer.model.errors import InputError, describe

ONNX_START = b"\x08"  # The tag of ModelProto's first field, ir_version.
JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
JSON_RELEASE = re.compile(r'"tvm_version"\s*:\s*"([^"]*)"')


def load(source: Source) -> tuple[Any, tuple[str, ...]]:
    """The module, and notices about anything that had to be adapted."""
    head = source.head(4096)
    if head.startswith(tracefile.MAGIC):
        raise InputError(
            f"{source.name} is a saved trace or another gzip file, and holds no module to compile. "
            "Open a trace with `explorer.open_trace` or `relax-explorer serve`."
        )
    if head.startswith(ONNX_START) or source.name.lower().endswith(".onnx"):
        return _load_onnx(source), ()
    if JSON_START.match(head):
        return _load_json(_text(source), source.name), ()
    if source.size > LARGEST_SCRIPT:
        raise InputError(
            f"{source.name} is over {LARGEST_SCRIPT >> 20} MiB, the limit for TVMScript. "
            "Save a large module with `tvm.ir.save_json`."
        )
    return parse_script(_text(source), source)


def as_module(given: Any) -> Any:
    if isinstance(given, tvm.IRModule):
        return given
    if isinstance(given, tvm.s_tir.Schedule):
        return given.mod.clone()
    if isinstance(given, tvm.ir.BaseFunc):
        return tvm.IRModule({str((given.attrs or {}).get("global_symbol", "main")): given})
    if type(given).__name__ == "ModelProto":
        return _from_onnx(given, "the ONNX model")
    raise InputError(
        f"Cannot load a {type(given).__name__}. Give an IRModule, a Relax function, a PrimFunc, a Schedule, "
        "TVMScript, or the path of a TVMScript, JSON or ONNX file."
    )


def _text(source: Source) -> str:
    try:
        text = source.content().decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise InputError(
            f"{source.name} is not UTF-8 text and not an ONNX model. If it is TVMScript or JSON in "
            "another encoding, such as UTF-16, save it as UTF-8."
        )
    if not text.strip():
        raise InputError(f"{source.name} is empty. Give TVMScript, TVM's JSON or an ONNX model.")
    return text


def _load_json(text: str, name: str) -> Any:
    if '"root_index"' not in text and '"root"' not in text:
        kind = "a notebook: paste the cell that holds the module" if '"nbformat"' in text else (
            "JSON, but not TVM's: write it with `tvm.ir.save_json(mod)`"
        )  # fmt: skip
        raise InputError(f"{name} is {kind}.")
    saved = JSON_RELEASE.search(text[-400:]) or JSON_RELEASE.search(text[:400])
    if saved and saved[1].split(".")[:2] != release.VERSION.split(".")[:2]:
        raise InputError(
            f"{name} was saved by TVM {saved[1]}, and TVM's JSON does not load in another release; this is "
            f"{release.VERSION}. Install that release, or print the module there with `mod.script()`."
        )
    try:
        loaded = tvm.ir.load_json(text)
    except Exception as error:
        reason = describe(error).splitlines()[0]
        raise InputError(f"{name} is damaged or cut short ({reason}). Save it again.") from None
    return as_module(loaded)


def _load_onnx(source: Source) -> Any:
    try:
        import onnx
    except ImportError:
        raise InputError(f'Loading {source.name} needs ONNX. Run: pip install "onnx>=1.16"') from None
    try:
        model = onnx.load(source.path or io.BytesIO(source.data), format="protobuf")
    except Exception as error:
        raise InputError(f"{source.name} is not a whole ONNX model ({describe(error)}).") from None
    if not model.HasField("graph"):
        raise InputError(f"{source.name} is empty: it is not an ONNX model with a graph.")
    return _from_onnx(model, source.name)


def _from_onnx(model: Any, name: str) -> Any:
    from tvm.relax.frontend.onnx import from_onnx

    try:
        return from_onnx(model)
    except Exception as error:
        raise InputError(f"TVM's ONNX importer cannot convert {name}. {describe(error)}") from None
