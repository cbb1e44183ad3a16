"""PassContext's own arguments and its configuration keys, side by side in one JSON object."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from typing import Any

from explorer.model.errors import InputError

CONTEXT_ARGUMENTS = ("opt_level", "required_pass", "disabled_pass")
# TVM reads a bare "cuda" as sm_50 when there is no GPU to ask, and NVRTC 13 refuses that.
CUDA_WITHOUT_GPU = {"kind": "cuda", "arch": "sm_90"}
TARGETS = ("cuda", "llvm", "metal", "webgpu")
TARGET_LISTS = ("mattr", "keys", "libs", "cl-opt")


def target_spec(text: Any) -> Any:
    """`llvm -mcpu=x86-64`, which TVM no longer reads, as its dictionary. Anything else stays as it is."""
    if not isinstance(text, str) or not re.fullmatch(r"\s*\w+\s+-.*", text, re.DOTALL):
        return text
    try:
        kind, *words = shlex.split(text)
    except ValueError:
        return text
    spec: dict[str, Any] = {"kind": kind}
    while words:
        key, has_value, value = words.pop(0).lstrip("-").partition("=")
        if not has_value:
            value = words.pop(0) if words and not words[0].startswith("-") else "true"
        flags = {"true": True, "false": False}
        number = int(value) if value.isdecimal() and key not in ("mcpu", "model") else value
        spec[key] = value.split(",") if key in TARGET_LISTS else flags.get(value.lower(), number)
    return spec


def options_text(options: Mapping[str, Any] | None) -> str:
    try:
        return json.dumps(dict(options or {}))
    except (TypeError, ValueError):
        raise InputError(f"Options are a dictionary of plain values, and {options!r} is not.") from None


def split_options(options: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """PassContext's arguments, and its `config`. One pass's name stands for a list of one."""
    config = json.loads(options)
    arguments = {key: config.pop(key) for key in CONTEXT_ARGUMENTS if key in config}
    names = {key: [arguments[key]] for key in CONTEXT_ARGUMENTS[1:] if isinstance(arguments.get(key), str)}
    return arguments | names, config


def with_option(options: str, name: str, value: Any) -> str:
    return json.dumps(json.loads(options) | {name: value})


def with_disabled(options: str, passes: Iterable[str]) -> str:
    already = split_options(options)[0].get("disabled_pass") or ()
    return with_option(options, "disabled_pass", [*already, *passes])
