"""Two modules as a trace of one step, with TVM's own word on whether they are the same."""

import io
from typing import Any

import tvm
import tvm_ffi

from explorer import tracefile
from explorer.compiler.history import FIRST_BRANCH
from explorer.compiler.loadable import Loadable
from explorer.compiler.passes.engine import LocalEngine, input_step, origin
from explorer.model.trace import Branch, Contents, StepRecord
from explorer.worker import Monitor


def side_by_side(
    first: Any, second: Any, names: tuple[str, str]
) -> tuple[Contents, LocalEngine, dict[str, str]]:
    """Also gives, for each function that differs, where TVM first finds that. It is empty if they are equal.

    A difference that lies in no one function goes by the empty name.
    """
    sides = first, second
    if all(isinstance(each, tvm.ir.BaseFunc) for each in sides):
        name = str((first.attrs or {}).get("global_symbol", "main"))
        first, second = (tvm.IRModule({name: each}) for each in sides)
    whole = tvm_ffi.get_first_structural_mismatch(*sides)
    old, new = ({str(key.name_hint): each for key, each in mod.functions.items()} for mod in (first, second))
    shared = old.keys() & new.keys() if whole else ()
    found = {name: tvm_ffi.get_first_structural_mismatch(old[name], new[name]) for name in shared}
    places = {name: str(paths[0]) for name, paths in (found | {"": whole}).items() if paths}
    engine = LocalEngine()
    before = engine.archive.admit(first.clone(), True)
    after = engine.archive.admit(second.clone()) if whole else before
    branch = Branch(FIRST_BRANCH, (input_step(before), StepRecord(names[1], 0, before, after)))
    return Contents(origin(" → ".join(names)), engine.archive, (branch,), branch.name), engine, places


def compare_sources(
    monitor: Monitor, first: Loadable, second: Loadable
) -> tuple[bytes, dict[str, str], tuple[str, ...]]:
    """A worker's job: the trace as a file's bytes, the places, and notices."""
    (old, old_notices), (new, new_notices) = first.load(), second.load()
    contents, _, places = side_by_side(old, new, (first.name, second.name))
    tracefile.write(contents, stream := io.BytesIO(), redact=False)
    return stream.getvalue(), places, (*old_notices, *new_notices)
