"""A worker's job: runs a user's script as Python would, and records it."""

import ast
import builtins
import contextlib
import io
import linecache
import os
import sys
import threading
import tokenize
import traceback
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm

from explorer.compiler.compat import release
from explorer.compiler.recording.scripts import Recording
from explorer.frontends.files import file_title
from explorer.frontends.registry import watching_importers
from explorer.frontends.scripts.old_interface import OldInterface
from explorer.frontends.tvmscript.parsing import dialect_names, names_for
from explorer.frontends.tvmscript.python_names import bound_by
from explorer.frontends.tvmscript.respell import respell
from explorer.model.errors import InputError, describe
from explorer.worker import Monitor


def run_script(monitor: Monitor, path: str, args: list[str]) -> str | None:
    """Returns how the script failed, if it did. The monitor's mark has what was mapped for it."""
    recording = Recording(file_title(Path(path)), monitor.deliver)
    os.environ["PYTHONUNBUFFERED"] = "1"  # What it printed must not be lost in a crash.
    assert isinstance(sys.stdout, io.TextIOWrapper)
    sys.stdout.reconfigure(line_buffering=True)
    sys.argv = [path, *args]
    sys.path.insert(0, str(Path(path).resolve().parent))
    ours, mapped = set(threading.enumerate()), list[str]()

    def tell(change: str) -> None:
        if change not in mapped:
            mapped.append(change)
            monitor.mark((release.VERSION, *mapped))

    with recording.listening(), watching_importers():
        try:
            _run(path, tell)
        except SystemExit as stop:
            return f"The script exited with {stop.code!r}." if stop.code else None
        except BaseException as error:
            own = error.__traceback__
            while own and own.tb_frame.f_code.co_filename != path:
                own = own.tb_next
            traceback.print_exception(type(error), error, own)
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
            return f"Line {frames[-1].lineno} raised {describe(error)}" if frames else describe(error)
        finally:
            for thread in set(threading.enumerate()) - ours:
                if not thread.daemon:
                    thread.join()
            sys.stdout.flush()
    return None


def _run(path: str, tell: Callable[[str], None]) -> None:
    with tokenize.open(path) as stream:
        text = stream.read()
    tree = ast.parse(text, path)
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = path
    with contextlib.suppress(InputError):  # For what cannot be respelled, TVM's own error will do.
        text = _respelled(text, tree, vars(script), tell)
        # TVMScript is parsed from the file's lines, which an entry with no time keeps from being read again.
        linecache.cache[path] = len(text), None, io.StringIO(text).readlines(), path
    OldInterface(tree, tell).install()
    exec(compile(text, path, "exec", dont_inherit=True), vars(script))


def _respelled(text: str, tree: ast.Module, scope: dict[str, Any], tell: Callable[[str], None]) -> str:
    tir = names_for("T", dialect_names(text.splitlines()))
    blocks = (
        each
        for node in ast.walk(tree)
        if isinstance(node, ast.Module | ast.FunctionDef)
        for each in node.body
    )
    defined = set(vars(builtins)).union(*map(bound_by, blocks))
    defined |= {each.arg for each in ast.walk(tree) if isinstance(each, ast.arg)}
    respelled = respell(text, tree, release.SPELLING, tir, {}, defined)
    scope |= {own: tvm.tirx.Var(name, "int64") for own, name in respelled.symbols.items()}
    for change in respelled.changes:
        tell(change)
    return respelled.text
