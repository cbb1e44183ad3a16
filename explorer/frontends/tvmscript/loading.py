"""Loads TVM's own forms of a module: TVMScript, JSON and objects."""

import re
from typing import Any

import tvm

from explorer.compiler.compat import release
from explorer.frontends.files import LARGEST_SCRIPT, SourceFile
from explorer.frontends.torch import HOW_TO_EXPORT
from explorer.frontends.tvmscript.parsing import parse_script
from explorer.model.errors import InputError, describe

JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{")
DECORATED = re.compile(rb"^[^\n\"]{0,200}@[^\n\"]{0,80}(?:ir_module|function|prim_func)", re.MULTILINE)
JSON_RELEASE = re.compile(r'"tvm_version"\s*:\s*"([^"]*)"')


def load(source: SourceFile) -> tuple[Any, tuple[str, ...]]:
    """The module, and notices about anything that had to be adapted."""
    # A log may begin with a dictionary too.
    if JSON_START.match(source.head(4096)) and not DECORATED.search(source.head(LARGEST_SCRIPT)):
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
    if isinstance(given, tuple) and given and isinstance(given[0], tvm.IRModule):
        return given[0]  # As `export_tvm` and `detach_params` give it, with its parameters.
    if hasattr(given, "export_tvm"):
        raise InputError(f"Export this {type(given).__name__} first, and give `model.export_tvm(spec)`.")
    if hasattr(given, "state_dict"):
        raise InputError(f"This {type(given).__name__} has no graph yet. {HOW_TO_EXPORT}")
    raise InputError(
        f"Cannot load a {type(given).__name__}. Give an IRModule, a Relax function, a PrimFunc, a Schedule, "
        "an ONNX model, an ExportedProgram, TVMScript, or the path of a TVMScript, JSON, ONNX or .pt2 file."
    )


def _text(source: SourceFile) -> str:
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
