"""Attributes of calls, functions and modules as text that is the same on every release."""

from typing import Any

import tvm
import tvm_ffi

from explorer.compiler.compat import release
from explorer.model.ir import Attribute

LONGEST = 400


def field_names(node: Any) -> list[str]:
    names: list[str] = []
    info = type(node).__tvm_ffi_type_info__
    while info is not None:
        names = [field.name for field in info.fields] + names
        info = info.parent_type_info
    return names


def read_attributes(attrs: Any) -> tuple[Attribute, ...]:
    if attrs is None:
        return ()
    if isinstance(attrs, tvm.ir.DictAttrs | tvm_ffi.Map):
        items = sorted(((str(key), value) for key, value in attrs.items()), key=lambda item: item[0])
    else:
        items = [(name, getattr(attrs, name)) for name in field_names(attrs)]
    texts = ((name, _text(value)) for name, value in items)
    return tuple(Attribute(name, text) for name, text in texts if text != "None")


def _text(value: Any) -> str:
    match value:
        case tvm_ffi.dtype():
            return repr(release.dtype_name(value))
        case str():
            return repr(str(value))
        case None | bool() | int() | float():
            return repr(value)
        case tvm_ffi.Array() | list() | tuple():
            return f"[{', '.join(map(_text, value))}]"
        case tvm_ffi.Map() | dict():
            return f"{{{', '.join(sorted(f'{_text(key)}: {_text(each)}' for key, each in value.items()))}}}"
        case tvm_ffi.Tensor():
            # Weights stay out of traces, and the hash still shows when they change.
            return f"tensor({value.dtype}{list(value.shape)}, {tvm_ffi.structural_hash(value):x})"
        case tvm_ffi.Module():
            return f"module({value.kind})"
    match type(value).__name__:
        case "IntImm" | "FloatImm" | "StringImm":
            return _text(value.value)
        case "PrimType":
            return repr(release.dtype_name(value))
        case "VDevice":
            return repr(vdevice_name(value))
    text = str(value)
    return text if len(text) <= LONGEST else text[:LONGEST] + "…"


def vdevice_name(vdevice: Any) -> str:
    kind = "?" if vdevice.target is None else vdevice.target.kind.name
    scope = "" if vdevice.memory_scope in ("", "global") else f":{vdevice.memory_scope}"
    return f"{kind}:{vdevice.vdevice_id}{scope}"
