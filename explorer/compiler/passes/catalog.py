"""The passes that can be named: Relax's, TIR's, DLight's, TVM's pipelines and a few edits."""

import difflib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import tvm
from tvm import relax, s_tir, tirx
from tvm.s_tir import dlight

from explorer.compiler.compat.targets import is_gpu, make_target
from explorer.compiler.passes import edits
from explorer.compiler.passes.cpu.fast_math import FastMath
from explorer.compiler.passes.cpu.packing import PackWeights
from explorer.compiler.passes.cpu.rows import ScheduleForCpu
from explorer.compiler.passlist import Parameter, PassCall, PassInfo
from explorer.model import known_passes
from explorer.model.errors import InputError, describe

NAMESPACES = (
    ("Relax", "", "relax.transform", relax.transform),
    ("Relax", "", "relax.backend", relax.backend),
    ("TIR", "tirx.", "tvm.tirx.transform", tirx.transform),
    ("TIR", "s_tir.", "tvm.s_tir.transform", s_tir.transform),
)
GPU_RULES = ("Matmul", "GEMV", "Reduction", "GeneralReduction", "Fallback")
CPU_RULES = ("GEMV",)

# Makes the pass, and the Python expression that would, from the arguments and the target.
Make = Callable[[PassCall, Any], tuple[Any, str]]


@dataclass(frozen=True, slots=True)
class _Known:
    info: PassInfo
    make: Make


def pass_infos() -> list[PassInfo]:
    return [known.info for known in _catalog().values()]


def full_name(name: str) -> str:
    """Accepts `FuseOps`, `UnrollLoop`, `tirx.UnrollLoop` and `relax.transform.FuseOps`."""
    *prefix, last = name.split(".")
    scoped = [f"{part}.{last}" for part in prefix]
    for candidate in (*scoped, last, f"tirx.{last}", f"s_tir.{last}"):
        if candidate in _catalog():
            return candidate
    lowered = {known.lower(): known for known in _catalog()}
    close = [lowered[each] for each in difflib.get_close_matches(name.lower(), lowered, 3)]
    hint = f" Did you mean {' or '.join(close)}?" if close else " The viewer's “Apply a pass” lists them all."
    raise InputError(f"TVM {tvm.__version__} has no pass named {name}.{hint}")


def make_pass(call: PassCall, target: Any) -> tuple[Any, str]:
    known = _catalog()[full_name(call.name)]
    try:
        return known.make(call, target)
    except InputError:
        raise
    except Exception as error:
        listed = ", ".join(p.name + (f"={p.default}" if p.default else "") for p in known.info.parameters)
        raise InputError(
            f"Cannot make {call.text}: {describe(error)}\nIt is called as {known.info.name}({listed})."
        ) from None


def default_python(name: str) -> str | None:
    """The expression for a pass of TVM's that the user made, if it takes no arguments at all."""
    known = _catalog().get(name)
    return known.make(PassCall(name, (), {}, name), None)[1] if known and not known.info.parameters else None


def _arguments(call: PassCall) -> str:
    return ", ".join([*map(repr, call.args), *(f"{key}={value!r}" for key, value in call.keywords.items())])


def _plain(path: str, factory: Callable[..., Any]) -> Make:
    return lambda call, _: (factory(*call.args, **call.keywords), f"{path}({_arguments(call)})")


def _parameters(factory: Any) -> tuple[Parameter, ...]:
    return tuple(
        Parameter(each.name, None if each.default is each.empty else repr(each.default))
        for each in inspect.signature(factory).parameters.values()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )


def _makes_pass(name: str, item: Any) -> bool:
    if not name[0].isupper() or name.endswith("Pass"):
        return False
    if inspect.isclass(item):
        return issubclass(item, tvm.transform.Pass) or item.__module__.endswith("lazy_transform_params")
    return inspect.isfunction(item)


def _schedule(call: PassCall, target: Any) -> tuple[Any, str]:
    side = "gpu" if is_gpu(target) else "cpu"
    given = [*call.args, *call.keywords.values()]
    names = [name for each in given for name in ([each] if isinstance(each, str) else each)]
    names = names or list(GPU_RULES if side == "gpu" else CPU_RULES)
    rules = getattr(dlight, side)
    for name in names:
        if not inspect.isclass(getattr(rules, name, None)):
            known = ", ".join(each for each in dir(rules) if each[0].isupper())
            raise InputError(f"DLight has no {side.upper()} rule named {name}. It has {known}.")
    code = ", ".join(f"dlight.{side}.{name}()" for name in names)
    made = dlight.ApplyDefaultSchedule(*(getattr(rules, name)() for name in names))
    return made, f"dlight.ApplyDefaultSchedule({code})"


def _bind_target(call: PassCall, target: Any) -> tuple[Any, str]:
    chosen = next((make_target(each) for each in (*call.args, *call.keywords.values())), target)
    code = f"tvm.tirx.transform.BindTarget(tvm.target.Target({str(chosen)!r}))"
    return tirx.transform.BindTarget(chosen), code


@functools.cache
def _catalog() -> dict[str, _Known]:
    catalog: dict[str, _Known] = {}

    def add(name: str, group: str, doc: str, parameters: tuple[Parameter, ...], make: Make) -> None:
        catalog[name] = _Known(PassInfo(name, group, doc, parameters), make)

    for group, prefix, path, namespace in NAMESPACES:
        for name, item in sorted(vars(namespace).items()):
            if _makes_pass(name, item):
                make = (
                    _bind_target
                    if prefix + name == known_passes.BIND_TARGET
                    else _plain(f"{path}.{name}", item)
                )
                add(prefix + name, group, inspect.getdoc(item) or "", _parameters(item), make)
    for group, own in (("Edit", edits.EDITS), ("CPU", (PackWeights, FastMath, ScheduleForCpu))):
        for each in own:
            add(
                each.__name__,
                group,
                inspect.getdoc(each) or "",
                _parameters(each),
                _plain(each.__name__, each),
            )
    gpu, cpu = (", ".join(n for n in dir(side) if n[0].isupper()) for side in (dlight.gpu, dlight.cpu))
    add(
        known_passes.DLIGHT,
        "DLight",
        "Schedule each PrimFunc with the first of DLight's rules that fits it, for the trace's target, "
        f"or for CUDA if it has none.\n\nGPU rules: {gpu}.\nCPU rules: {cpu}.",
        (Parameter("rules", repr(list(GPU_RULES))),),
        _schedule,
    )
    for name, doc in (
        (
            known_passes.ZERO_PIPELINE,
            "Legalize, fold constants and fuse. The result is still at the graph level.",
        ),
        (
            known_passes.DEFAULT_PIPELINE,
            "What tvm.compile runs for a CPU. It lowers to the VM, and neither folds nor fuses.",
        ),
    ):
        add(name, "Pipeline", doc, (), functools.partial(_named_pipeline, name))
    add(
        known_passes.FUSING_PIPELINE,
        "Pipeline",
        "relax.get_default_pipeline(target). It folds, fuses and lowers to the VM.",
        (),
        lambda _, target: (relax.get_default_pipeline(target), "relax.get_default_pipeline(target)"),
    )
    return catalog


def _named_pipeline(name: str, call: PassCall, _: Any) -> tuple[Any, str]:
    return relax.get_pipeline(name, *call.args, **call.keywords), f"relax.get_pipeline({name!r})"
