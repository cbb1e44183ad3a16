"""A schedule as Python statements on `sch`: running them, and taking them one primitive at a time."""

import ast
import contextlib
import gc
import inspect
import itertools
import keyword
import re
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tvm
import tvm_ffi
from tvm import s_tir
from tvm.script import tirx

from explorer.compiler.compat import release, schedule_inputs
from explorer.model.errors import InputError, describe

FILE = "<schedule>"
LOOKUPS = ("get_", "sample_", "enter_postproc")
INTRINSICS = "import tvm.s_tir.tensor_intrin"
REASON = re.compile(r"^Error message: (.*)", re.MULTILINE | re.DOTALL)
MOST_CANDIDATES = 200


@dataclass(frozen=True)
class Primitive:
    """`code` is its statement, after those that look up what it works on."""

    name: str
    code: str
    after: Any
    seconds: float


def is_schedule(given: Any) -> bool:
    return isinstance(given, s_tir.Schedule)


def traced_code(trace: Any) -> str:
    code = "\n".join(trace.as_python())
    return f"{INTRINSICS}\n{code}" if "sch.tensorize(" in code else code


def run(start: Any, code: str) -> Any:
    """Gives the schedule. An error has the line of `code` that it comes from."""
    names = _namespace(start)
    try:
        exec(compile(code, FILE, "exec"), names)
    except SyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.msg}", error.lineno) from None
    except Exception as error:
        lines = [each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == FILE]
        reason = found[1].strip() if (found := REASON.search(str(error))) else describe(error)
        raise InputError(f"line {lines[-1]}: {reason}", lines[-1]) from None
    return names["sch"]


def _namespace(start: Any) -> dict[str, Any]:
    symbols = {name: symbol for name, (symbol, _) in _symbols(start).items()}
    return symbols | {"sch": s_tir.Schedule(start.clone()), "tvm": tvm, "T": tirx}


def _symbols(mod: Any) -> dict[str, tuple[Any, str]]:
    """An index map may mention a symbolic size. Each comes with an expression that finds it."""
    found: dict[str, tuple[Any, str]] = {}
    for name, function in mod.functions.items():
        for at, (*_, shape) in enumerate(
            release.kernel_params(function) if release.is_kernel(function) else ()
        ):
            buffer = release.buffer_expression(function, f"sch.mod[{str(name.name_hint)!r}]", at)
            for axis, size in enumerate(shape or ()):
                if type(size).__name__ in ("Var", "SizeVar"):
                    found.setdefault(str(size.name), (size, f"{buffer}.shape[{axis}]"))
    return found


def primitives(start: Any, trace: Any) -> Iterator[Primitive]:
    """Loops and blocks go by their names in the kernel, where TVM's trace only numbers them."""
    statements, names = _without_idle_lookups(ast.parse(traced_code(trace)).body), _namespace(start)
    last_use = {
        node.id: at
        for at, each in enumerate(statements)
        for node in ast.walk(each)
        if isinstance(node, ast.Name)
    }
    given: dict[str, str] = {}
    symbols, pending = _symbols(start), []
    for at, statement in enumerate(statements):
        started = time.perf_counter()
        exec(compile(ast.Module([statement], []), FILE, "exec"), names)
        seconds, call = time.perf_counter() - started, getattr(statement, "value", None)
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
            pending.append(ast.unparse(statement))
            continue
        mentioned = {each.id for each in ast.walk(call) if isinstance(each, ast.Name)} - given.keys()
        arguments = _arguments(call, given)
        pending += [f"{name} = {symbols[name][1]}" for name in symbols if name in mentioned]
        taken = {name for old, name in given.items() if last_use[old] > at} | {*symbols}
        outputs = [
            e.id for t in getattr(statement, "targets", ()) for e in ast.walk(t) if isinstance(e, ast.Name)
        ]
        for output in outputs:
            is_used = last_use[output] > at or not call.func.attr.startswith("get_")
            given[output] = _name_for(names["sch"], names[output], output, taken) if is_used else "_"
            taken.add(given[output])
        is_lone = len(outputs) == 1 and isinstance(statement.targets[0], ast.Tuple)  # type: ignore[attr-defined]
        left = ", ".join(given[each] for each in outputs) + "," * is_lone + " = " * bool(outputs)
        pending.append(f"{left}sch.{call.func.attr}({arguments})")
        if not call.func.attr.startswith(LOOKUPS):
            yield Primitive(call.func.attr, "\n".join(pending), names["sch"].mod.clone(), seconds)
            pending = []


def _without_idle_lookups(statements: list[ast.stmt]) -> list[ast.stmt]:
    kept, used = [], set[str]()
    for statement in reversed(statements):
        names = [each for each in ast.walk(statement) if isinstance(each, ast.Name)]
        called = getattr(getattr(getattr(statement, "value", None), "func", None), "attr", "")
        if not called.startswith("get_") or any(isinstance(e.ctx, ast.Store) and e.id in used for e in names):
            kept.append(statement)
            used |= {each.id for each in names}
    return kept[::-1]


def readable_code(start: Any, trace: Any) -> str:
    return "\n".join(each.code for each in primitives(start, trace))


def _arguments(call: ast.Call, given: dict[str, str]) -> str:
    """Without those that have their default, and with the leading ones by position."""

    def text(node: ast.expr) -> str:
        for each in () if isinstance(node, ast.Lambda) else ast.walk(node):
            if isinstance(each, ast.Name):
                each.id = given.get(each.id, each.id)
        return ast.unparse(node)

    parameters = inspect.signature(getattr(s_tir.Schedule, call.func.attr)).parameters  # type: ignore[attr-defined]
    parts, positions = [text(each) for each in call.args], [*parameters][1:]
    for each in call.keywords:
        name, value = str(each.arg), text(each.value)
        is_default = name in parameters and value == repr(parameters[name].default)
        if not is_default and (name, value) != ("func_name", "'main'"):
            in_place = positions[len(parts) : len(parts) + 1] == [name] and len(parts) < 2
            is_plain = in_place and all("=" not in part for part in parts)
            parts.append(value if is_plain and not value.lstrip("-").isdigit() else f"{name}={value}")
    return ", ".join(parts)


def _name_for(schedule: Any, variable: Any, fallback: str, taken: set[str]) -> str:
    if not isinstance(variable, s_tir.schedule.LoopRV | s_tir.schedule.SBlockRV):
        return fallback
    found = schedule.get(variable)
    stem = re.sub(r"\W|^(?=\d)|^$", "_", str(getattr(found, "name_hint", None) or found.loop_var.name))
    stem += "_" * (
        keyword.iskeyword(stem) or stem in ("sch", "tvm", "T") or bool(re.fullmatch(r"v\d+", stem))
    )
    choices = (stem + "_" * count for count in itertools.count())
    return next(each for each in choices if each not in taken)


def start_of(schedule: Any) -> Any:
    """A module from which its trace gives its result. One that the trace leaves as it is comes last."""
    result, code = schedule.mod, traced_code(schedule.trace)

    def candidates() -> Iterator[Any]:
        if (start := schedule_inputs.starts.get(schedule)) is not None:
            yield start
        for each in gc.get_objects():  # It was made before this package was imported, or by TVM itself.
            if type(each) is tvm.IRModule:
                yield each
            elif type(each) is tvm.tirx.PrimFunc:
                yield tvm.IRModule({"main": each})

    def outline(mod: Any) -> list[tuple[str, int]]:
        return sorted(
            (str(name.name_hint), len(getattr(each, "params", ()))) for name, each in mod.functions.items()
        )

    alike = (each for each in candidates() if outline(each) == outline(result))
    for start in itertools.chain(
        (e for e in itertools.islice(alike, MOST_CANDIDATES) if not same(e, result)), [result]
    ):
        with contextlib.suppress(InputError, RuntimeError, ValueError):  # It may be anything at all.
            if same(run(start, code).mod, result):
                return start
    raise InputError(
        "A Schedule does not keep the module that it started from, and that is no longer in memory. "
        "Give the module, with the schedule as its pass: `explorer.trace(mod, [schedule])`."
    )


def same(first: Any, second: Any) -> bool:
    return bool(tvm_ffi.structural_equal(first, second))


def alone(mod: Any, kernel: str) -> Any:
    """What a schedule of one kernel works on. With no name, it is the whole module."""
    if kernel and not any(
        name.name_hint == kernel and release.is_kernel(f) for name, f in mod.functions.items()
    ):
        raise InputError(f"There is no kernel named {kernel} at this step.")
    return tvm.IRModule({"main": mod[kernel]}) if kernel else mod
