"""Removes absolute paths and source comments from what is written for other people to read.

Live objects keep both. Traces, reports and reproducers pass through here as they are written.
"""

import functools
import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from explorer.model.origins import ValueOrigin
from explorer.model.trace import ABOUT, Action

SEPARATORS = re.compile(r"[\\/]+")
ABSOLUTE = r"(?:/(?=[^\s/])|[A-Za-z]:[\\/]+|\\\\+(?=[\w.$-]+\\))"
NOT_AFTER_A_WORD = r"(?:(?<![\w./\\~)\]}-])|(?<=file://)|(?<=\\n)|(?<= -[IL]))"
QUOTED_PATH = rf"(?<=[\"'`]){ABSOLUTE}(?:(?! /)[^\"'`\n])*+(?=[\"'`])"
REST_OF_PATH = r"[^\s\"'`<>|:;,()\[\]{}]*"
HOMES = re.compile(r"(?:[A-Za-z]:)?[\\/]+(?:home|Users)[\\/]+[^\\/]+")
FILE_SUFFIX = re.compile(
    r"\.(?:py[cix]?|pxi|ipynb|cc?|cpp|cuh?|h|ll|so|json|onnx|pt[2h]?|np[yz]|bin|txt|log)\.?$"
)
# TVM's wheels were built in /project, which its C++ errors name.
INSTALLED = re.compile(r"(?:.*[\\/](?:site|dist)-packages[\\/]+|/project/(?=src/|include/))(.+)")

STRING_OR_COMMENT = re.compile(
    r"""(?s:(\"\"\".*?\"\"\"|'''.*?'''))|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|[ \t]*#.*"""
)
# The source that a Python traceback or a TVMScript diagnostic quotes.
QUOTED_SOURCE = re.compile(
    r'^( *File ".*", line \d+.*)((?:\n {4,}(?!File ").*)+)|^( *\d+ +\|)(.*)', re.MULTILINE
)

# These find, quickly, the few JSON texts that may need redacting.
PATH_IN_JSON = re.compile(rb'/(?:(?<![\w./)\]]/)|(?<=\\[nt]/)|(?<=:///)|(?<= -[IL]/))[^\s/][^"\'`\\:,;)]*')
OTHER_SIGNS = (b":\\\\", b"\\\\\\\\", b'File \\"', b"-->", b"\\u")


def short_path(path: str) -> str:
    """Return a path relative to its installed package, the running script, its package or this folder.

    Any other absolute path is cut to its last part.
    """
    if not re.match(ABSOLUTE, path):
        return path
    if installed := INSTALLED.fullmatch(path):
        return SEPARATORS.sub("/", installed[1])
    home, local = Path.home(), Path(path)
    if local == home or HOMES.fullmatch(path.rstrip("\\/")):
        return "~"
    package = next((each for each in local.parents if not os.path.isfile(each / "__init__.py")), local)  # noqa: PTH113 (Path.is_file raises for a long name)
    for root in (Path(sys.path[0]).absolute(), *([package] if package != local.parent else []), Path.cwd()):
        if local.is_relative_to(root) and root.parent != root and local != root:
            relative = local.relative_to(root)
            if not HOMES.match(f"/{relative}") and home.name not in str(relative.parent):
                return relative.as_posix()
    return SEPARATORS.split(path.rstrip("\\/"))[-1]


def without_comments(code: str) -> str:
    """Drop the comments from Python source, keeping every line in its place."""
    return STRING_OR_COMMENT.sub(lambda found: found[1] or found[2] or "", code)


def redact_text(text: str) -> str:
    """Shorten the absolute paths in any text, and drop the comments from source that it quotes."""
    if "#" in text:
        text = QUOTED_SOURCE.sub(lambda m: (m[1] or m[3]) + without_comments(m[2] or m[4]), text)
    if "/" not in text and "\\" not in text:
        return text
    pattern = _path_pattern(str(Path.home()), sys.path[0], str(Path.cwd()))
    return pattern.sub(lambda found: short_path(found[0]) if _is_file_path(found[0]) else found[0], text)


def redact_json(encoded: bytes) -> bytes:
    """Redact every string in a JSON text."""
    candidates = (each for found in set(PATH_IN_JSON.findall(encoded)) for each in _readings(found.decode()))
    if not any(sign in encoded for sign in OTHER_SIGNS) and not any(map(_is_file_path, candidates)):
        return encoded
    return json.dumps(_redact_strings(json.loads(encoded)), separators=(",", ":")).encode()


def redact_origin(origin: ValueOrigin) -> ValueOrigin:
    if origin.file is None:
        return origin
    return replace(origin, file=short_path(origin.file), code=without_comments(origin.code or "") or None)


def redact_action(action: Action) -> Action:
    """Drop the user's comments from an edited schedule or kernel."""
    if not action.python or "#" not in action.python:
        return action
    about = action.python.partition("\n")[0] if action.python.startswith(ABOUT) else ""
    return replace(action, python=about + without_comments(action.python))


def _readings(text: str) -> list[str]:
    """Return the paths that `text` may hold, given that a space may end a path or be part of it."""
    return [text, *re.findall(r"/\S+", text)]


def _redact_strings(value: Any) -> Any:
    match value:
        case str():
            return redact_text(value)
        case list():
            return [_redact_strings(each) for each in value]
        case dict():
            return {key: _redact_strings(each) for key, each in value.items()}
    return value


@functools.lru_cache(4)
def _path_pattern(*folders: str) -> re.Pattern[str]:
    """A path ends at a space, unless it is quoted or the space is in one of these known folders."""
    known = "".join(f"{re.escape(each)}|" for each in sorted(folders, key=len, reverse=True) if " " in each)
    return re.compile(f"{QUOTED_PATH}|{NOT_AFTER_A_WORD}(?:{known}{ABSOLUTE}){REST_OF_PATH}")


def _is_file_path(text: str) -> bool:
    """Tell a file's path from an ONNX node's name, such as `/encoder/layer.0/Add`, which must stay whole."""
    if not text.startswith("/") or HOMES.match(text):
        return True
    parts = text.split("/")
    return bool(FILE_SUFFIX.search(text)) or (len(parts) > 2 and _exists("/".join(parts[:3])))


@functools.lru_cache(1024)
def _exists(folder: str) -> bool:
    return os.path.exists(folder) or f"{Path.home()} ".startswith(f"{folder} ")  # noqa: PTH110 (as above)
