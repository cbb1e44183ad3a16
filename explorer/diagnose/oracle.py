"""A worker's half of `reduce`: it makes a smaller module and sees whether the fault is still there."""

import contextlib
import json
import re
from dataclasses import replace
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, plan
from explorer.compiler.live import actions, release
from explorer.compiler.live.engine import LocalEngine
from explorer.compiler.live.hooks import listening
from explorer.compiler.live.recorder import PassEvent, Recorder
from explorer.compiler.live.wellformed import reason_against
from explorer.compiler.loadable import Loadable, Serialised
from explorer.devices.simulated import ReferenceCpu
from explorer.diagnose import stand_ins, surgery
from explorer.diagnose.findings import kernel_verdict
from explorer.diagnose.harness import Harness
from explorer.diagnose.reproducer import Material
from explorer.diagnose.verdict import Case, ModuleOutline, Verdict
from explorer.diagnose.versions import KernelVersions, step_module
from explorer.frontends.source import as_source
from explorer.model.errors import InputError, RunError, describe
from explorer.running import inspection, tolerance
from explorer.running.entry import WRAPPER, choose_entry, returned_by
from explorer.running.execution import execute
from explorer.running.program import Program
from explorer.tracefile.redaction import short_path
from explorer.worker import Monitor


def cut(
    monitor: Monitor, source: Loadable, kind: str, function: str, indices: list[Any]
) -> tuple[Loadable, ModuleOutline]:
    """Raises RunError if what is left is not a well-formed module."""
    mod = source.load()[0]
    sound = reason_against(mod) is None
    try:
        if kind == "bindings":
            mod = surgery.keep_bindings(mod, function, set(indices))
        elif kind == "parameters":
            mod = surgery.without_parameters(mod, function, set(indices))
        elif kind == "text":
            mod = mod.clone()
            mod[function] = _parsed(indices[0], mod[function])
        if kind != "nothing":
            mod = surgery.keep_functions(
                mod, surgery.reachable(mod, indices if kind == "functions" else _roots(mod))
            )
    except Exception as error:
        raise RunError(f"TVM refuses a smaller module. {describe(error)}") from None
    if sound and (reason := reason_against(mod)):
        raise RunError(f"A smaller module is ill-formed. {reason}")
    relaxed = {
        str(name.name_hint): each for name, each in mod.functions.items() if isinstance(each, relax.Function)
    }
    sizes = {
        name: (len(surgery.outer_bindings(each)), surgery.unused_parameters(each))
        for name, each in relaxed.items()
    }
    kernels = {
        str(name.name_hint): each.script() for name, each in mod.functions.items() if release.is_kernel(each)
    }
    return Serialised.of(mod), ModuleOutline(sizes, _roots(mod), kernels)


def _parsed(text: str, original: Any) -> Any:
    (kernel,) = as_source(text).load()[0].functions.values()
    symbol = original.attrs.get("global_symbol")
    return kernel.with_attr("global_symbol", symbol) if symbol else kernel.without_attr("global_symbol")


def _roots(mod: Any) -> list[str]:
    public = [
        str(name.name_hint) for name, each in mod.functions.items() if "global_symbol" in (each.attrs or {})
    ]
    return sorted(public or (str(name.name_hint) for name in mod.functions))


def named_inputs(monitor: Monitor, case: Case) -> dict[str, Any]:
    """By their parameters' own names, which hold when others are cut away."""
    harness = Harness(case)
    with contextlib.suppress(InputError):  # They may be for the signature that a pass leaves.
        return harness.make_inputs(case.source.load()[0]).given
    return case.inputs


def skeleton(message: str) -> str:
    """What stays the same when shapes and names change."""
    return re.sub(r"\(.*|\d+|`.*?`", "", message.partition("\n")[0])[:60]


def reproduces(monitor: Monitor, case: Case, fault: Verdict) -> bool:
    """A crash or a time-out never returns: the caller sees it, and where it was from the last mark."""
    if fault.stage == "kernel":
        return _has_kernel_fault(monitor, case, fault)
    mod = original = case.source.load()[0]
    wanted, running = skeleton(fault.reason), list[tuple[str, ...]]()
    if fault.kind == "ill-formed" and fault.guilty is None:
        return skeleton(reason_against(mod) or "") == wanted

    def follow(event: PassEvent) -> None:
        if event.error is None:
            running.append(event.path if event.after is None else event.path[:-1])
            monitor.mark(("passes", *running[-1]))
        if fault.kind == "ill-formed" and event.after is not None and event.name == fault.guilty:
            verdicts.append(
                not reason_against(event.before) and skeleton(reason_against(event.after) or "") == wanted
            )

    verdicts: list[bool] = []
    for action, _ in plan(case.source, case.passes, case.target, case.options):
        if action.kind == "build" and (fault.stage == "run" or any(verdicts)):
            break
        try:
            with listening(Recorder(follow)):
                mod = actions.prepare(action)[1](mod.clone())
        except Exception as error:
            place = running[-1] if running else ()
            there = fault.guilty in place if fault.guilty else not place
            return any(verdicts) or (fault.kind == "error" and there and skeleton(describe(error)) == wanted)
    return any(verdicts) or (fault.stage == "run" and _runs_badly(monitor, case, fault, original, mod))


def _harness(case: Case, mod: Any) -> Harness:
    entry, function = choose_entry(mod, case.function)
    names = {str(release.variable_name(param)) for param in entry[function].params}
    given = {name: value for name, value in (case.inputs or {}).items() if name in names}
    for dims in (case.dims, {}):  # A dimension that the user set may have gone with its parameter.
        harness = Harness(replace(case, inputs=given, dims=dims))
        try:
            harness.make_inputs(mod)
        except InputError:
            if not dims:
                raise
        else:
            break
    return harness


def _has_kernel_fault(monitor: Monitor, case: Case, fault: Verdict) -> bool:
    requests = plan(case.source, case.passes, case.target, case.options)
    history = History.start(LocalEngine(), case.source, requests, case.target, Monitor())
    if any(step.error for step in history.branch.steps):
        return False
    timeline = Timeline(AnalysisCache(history.contents.archive), history.branch.steps)
    versions = KernelVersions(timeline)
    try:
        examination, _ = _harness(case, case.source.load()[0]).examine(
            step_module(history, versions.last_whole, monitor), versions.ends(), Monitor()
        )
    except (InputError, RunError) as error:
        monitor.progress(f"A smaller case does not run: {str(error).splitlines()[0]}")
        return False
    found = examination.fault and kernel_verdict(examination.fault, timeline, versions, examination.first_bad)
    if not found or (found.kind, found.reason) != (fault.kind, fault.reason):
        return False
    # A Relax pass that is to blame shows in the kernel's first form, and must not be done without.
    return found.guilty == fault.guilty or (found.guilty is None and fault.guilty in case.passes)


def _runs_badly(monitor: Monitor, case: Case, fault: Verdict, original: Any, mod: Any) -> bool:
    try:
        harness = _harness(case, original)
        reference = None if case.expected is None else (case.expected, 0.0)
        if reference is None and (fault.guilty or fault.kind == "wrong-result"):
            reference = harness.outputs(original, 0, True, Monitor())
        mod, function = choose_entry(mod, case.function)
        program = Program(mod, harness.device, case.options, Monitor())
        vm, _ = program.load()
    except (InputError, RunError) as error:
        monitor.progress(f"A smaller case does not build: {str(error).splitlines()[0]}")
        return False
    monitor.mark(("run",))
    try:
        outputs = execute(harness.device, vm, function, harness.inputs)
    except RunError as error:
        return fault.kind == "error" and skeleton(str(error)) == skeleton(fault.reason)
    if fault.kind != "wrong-result" or reference is None:
        return False
    allowed = max(reference[1], inspection.tolerance_of(program))
    return tolerance.compare(reference[0], outputs, allowed).reason is not None


def _why_unfaithful(script: str, mod: Any) -> str | None:
    """Printed IR does not always parse back to the same thing, and JSON does."""
    try:
        parsed = tvm.script.from_source(script, check_well_formed=False)
    except Exception as error:
        return f"does not parse ({describe(error).splitlines()[0]})"
    return None if tvm_ffi.structural_equal(parsed, mod) else "parses to a different module"


def users_arrays(monitor: Monitor, case: Case) -> list[str]:
    """Return a digest for each of the case's inputs and weights."""
    assert isinstance(case.source, Serialised)
    inputs = filter(stand_ins.is_telling, stand_ins.arrays_in(case.inputs))
    return list(dict.fromkeys(map(stand_ins.digest, (*inputs, *stand_ins.weights_in(case.source.json)))))


def with_stand_ins(monitor: Monitor, case: Case, digests: frozenset[str]) -> Case:
    """Replace those inputs and weights with generated ones."""
    assert isinstance(case.source, Serialised)
    change = stand_ins.replacing(digests)
    source = replace(case.source, json=stand_ins.map_weights(case.source.json, change))
    return replace(case, source=source, inputs=stand_ins.map_inputs(case.inputs, change))


def _with_short_paths(module_json: str) -> str:
    """A module's spans name the files that it was parsed from."""
    graph = json.loads(module_json)
    for node in graph["nodes"]:
        if node["type"] == "ir.SourceName":
            node["data"] = short_path(node["data"])
    return json.dumps(graph, separators=(",", ":"))


def material(monitor: Monitor, case: Case, fault: Verdict, real: frozenset[str]) -> Material:
    """`real` has the digests of the arrays that the user gave, some of which the case may still hold."""
    assert isinstance(case.source, Serialised)
    module_json = _with_short_paths(case.source.json)
    mod = tvm.ir.load_json(module_json)
    has_real_weights = any(stand_ins.digest(each) in real for each in stand_ins.weights_in(module_json))
    script = mod.script(show_meta=not has_real_weights)
    unfaithful = None if has_real_weights else _why_unfaithful(script, mod)
    requests = plan(case.source, case.passes, case.target, case.options)
    found = Material(
        release.VERSION,
        release.FFI_VERSION,
        script,
        module_json if unfaithful or has_real_weights else None,
        tuple(actions.prepare(action)[0] for action, _ in requests),
        unfaithful,
        real=real.intersection(users_arrays(monitor, case)),
        has_real_weights=has_real_weights,
        has_given_outputs=case.expected is not None,
    )
    if fault.stage == "passes" or fault.kind == "hazard":
        return found
    harness = _harness(case, mod)
    runnable, function = choose_entry(mod, case.function)
    expected, allowed, written = case.expected, tolerance.TOLERANCES["float32"], None
    if fault.kind == "wrong-result" and expected is None:
        program = Program(runnable, ReferenceCpu(simulates_all=fault.stage == "kernel"), "{}", Monitor())
        if fault.stage == "kernel":
            expected = execute(program.device, program.load()[0], function, harness.inputs)
            allowed = inspection.tolerance_of(program)
        else:
            expected, allowed = harness.outputs(case.source.load()[0], 0, True, Monitor())
    if function == WRAPPER:
        (function,) = (
            str(name.name_hint) for name, each in runnable.functions.items() if release.is_kernel(each)
        )
        written = returned_by(runnable[function])
    return replace(
        found,
        function=function,
        inputs=harness.inputs,
        expected=expected,
        tolerance=allowed,
        device="cpu" if harness.is_native else str(harness.target.kind.name),
        written=written,
    )
