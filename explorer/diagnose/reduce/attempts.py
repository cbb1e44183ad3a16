"""A worker's half of `reduce`: it makes a smaller module and sees whether the fault is still there."""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from typing import Any

import tvm
import tvm_ffi
from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.extraction.wellformed import reason_against
from explorer.compiler.history import History, plan
from explorer.compiler.loadable import Loadable, Serialised
from explorer.compiler.passes import actions
from explorer.compiler.passes.engine import LocalEngine
from explorer.compiler.recording.hooks import listening
from explorer.compiler.recording.recorder import PassEvent, Recorder
from explorer.diagnose.case import Case, Outcome, Trial
from explorer.diagnose.checker import Checker
from explorer.diagnose.inquiry import Inquiry
from explorer.diagnose.reduce import stand_ins, surgery
from explorer.diagnose.reduce.reproducer import Material, digest
from explorer.diagnose.stages.kernels import judge_kernels
from explorer.diagnose.trials import Choice
from explorer.diagnose.verdict import Verdict
from explorer.execution.build import build_for
from explorer.execution.devices.simulated import ReferenceCpu
from explorer.execution.entry import WRAPPER, returned_by
from explorer.execution.inputs.arguments import free_symbols
from explorer.execution.spec import BuildSpec
from explorer.frontends.source import as_source
from explorer.model.errors import InputError, RunError, describe
from explorer.tracefile.redaction import short_path
from explorer.worker import Monitor


@dataclass(frozen=True)
class Outline:
    """For each function, how many outer bindings it has and which parameters it does not use.

    `kernels` has the text of each PrimFunc.
    """

    functions: dict[str, tuple[int, list[int]]]
    roots: list[str]
    kernels: dict[str, str]


class Attempts:
    def __init__(self, monitor: Monitor, fault: Verdict) -> None:
        self._monitor, self._fault = monitor, fault

    def cut(self, source: Loadable, kind: str, function: str, indices: list[Any]) -> tuple[Loadable, Outline]:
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
            str(name.name_hint): each
            for name, each in mod.functions.items()
            if isinstance(each, relax.Function)
        }
        sizes = {
            name: (len(surgery.outer_bindings(each)), surgery.unused_parameters(each))
            for name, each in relaxed.items()
        }
        kernels = {
            str(name.name_hint): each.script()
            for name, each in mod.functions.items()
            if release.is_kernel(each)
        }
        return Serialised.of(mod), Outline(sizes, _roots(mod), kernels)

    def users_arrays(self, case: Case) -> list[str]:
        """Return a digest for each of the case's inputs and weights."""
        assert isinstance(case.source, Serialised)
        inputs = filter(stand_ins.is_telling, stand_ins.arrays_in(case.inputs.given))
        return list(dict.fromkeys(map(digest, (*inputs, *stand_ins.weights_in(case.source.json)))))

    def with_stand_ins(self, case: Case, digests: frozenset[str]) -> Case:
        """Replace those inputs and weights with generated ones."""
        assert isinstance(case.source, Serialised)
        change = stand_ins.replacing(digests)
        source = replace(case.source, json=stand_ins.map_weights(case.source.json, change))
        return replace(
            case,
            source=source,
            inputs=replace(case.inputs, given=stand_ins.map_inputs(case.inputs.given, change)),
        )

    def reproduces(self, case: Case) -> bool:
        """A crash or a time-out never returns: the caller sees it, and where it was from the last mark."""
        fault, monitor = self._fault, self._monitor
        if fault.stage != "passes":
            try:
                return self._has_kernel_fault(case) if fault.stage == "kernel" else self._runs_badly(case)
            except (InputError, RunError) as error:
                monitor.progress(f"A smaller case does not run: {str(error).splitlines()[0]}")
                return False
        mod = case.source.load()[0]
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
            if action.kind == "build" and any(verdicts):
                break
            try:
                with listening(Recorder(follow)):
                    mod = actions.prepare(action)[1](mod.clone())
            except Exception as error:
                place = running[-1] if running else ()
                there = fault.guilty in place if fault.guilty else not place
                return any(verdicts) or (
                    fault.kind == "error" and there and skeleton(describe(error)) == wanted
                )
        return any(verdicts)

    def material(self, case: Case, real: frozenset[str]) -> Material:
        """`real` has the digests of the arrays that the user gave, some of which the case may still hold."""
        assert isinstance(case.source, Serialised)
        module_json = _with_short_paths(case.source.json)
        mod = tvm.ir.load_json(module_json)
        has_real_weights = any(digest(each) in real for each in stand_ins.weights_in(module_json))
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
            real=real.intersection(self.users_arrays(case)),
            has_real_weights=has_real_weights,
            has_given_outputs=case.expected is not None,
        )
        if self._fault.stage == "passes" or self._fault.kind == "hazard":
            return found
        inquiry, checker, trial = self._inquire(case, False)
        first, bounds, written = inquiry.builds[0].spec, None, None
        if self._fault.kind == "wrong-result":
            if (
                self._fault.stage == "kernel"
            ):  # Generating code even for the least build may bring the fault in.
                checker.cpu = ReferenceCpu(simulates_all=True)
            bounds = checker.bounds(first, inquiry.builds[-1], trial)
        build, arguments = checker.runner(first, True).build, checker.arguments(trial)
        assert isinstance(arguments, dict)
        function = build.function
        if function == WRAPPER:
            (function,) = (
                str(name.name_hint)
                for name, each in build.module.functions.items()
                if release.is_kernel(each)
            )
            written = returned_by(build.module[function])
        device = "cpu" if checker.is_native else str(checker.target.kind.name)
        return replace(
            found, function=function, inputs=arguments, bounds=bounds, device=device, written=written
        )

    def named_inputs(self, case: Case) -> dict[str, Any]:
        """Return the given inputs by their parameters' own names, which hold when others are cut away."""
        with contextlib.suppress(InputError):  # They may be for the signature that a pass leaves.
            return (
                build_for(BuildSpec(case.source, target="llvm", function=case.function), Monitor())
                .resolve(case.inputs)
                .given
            )
        return case.inputs.given

    def _inquire(self, case: Case, with_build: bool) -> tuple[Inquiry, Checker, Trial]:
        """Trace the case here.

        Its one trial has what is left of the sizes and inputs that showed the fault.
        """
        requests = [
            each
            for each in plan(case.source, case.passes, case.target, case.options)
            if with_build or each[0].kind != "build"
        ]
        history = History.start(LocalEngine(), case.source, requests, case.target, Monitor())
        if failed := next((step for step in history.branch.steps if step.error), None):
            raise RunError(f"{failed.name} fails.")
        checker = Checker(Monitor(), case)
        inquiry, inputs = Inquiry(case, history, lambda _: checker, Monitor(), lambda _: None), case.inputs
        table = checker.runner(inquiry.candidates.signature, True).build.table
        symbols, names = (
            {s.name for s in free_symbols(table).values()},
            {p.name for p in table.function.params},
        )
        given = (
            {n: each for n, each in inputs.given.items() if n in names}
            if isinstance(inputs.given, dict)
            else inputs.given
        )
        dims = {name: size for name, size in inputs.dims.items() if name in symbols}
        checker.case = replace(case, inputs=replace(inputs, given=given, dims=dims))
        trial = Trial(inquiry.candidates.signature, (), inputs.style, inputs.unstyled)
        inquiry.choice = Choice({trial: Outcome()})
        return inquiry, checker, trial

    def _has_kernel_fault(self, case: Case) -> bool:
        found, fault = judge_kernels(self._inquire(case, True)[0]), self._fault
        return found is not None and (found.kind, found.reason, found.guilty) == (
            fault.kind,
            fault.reason,
            fault.guilty,
        )

    def _runs_badly(self, case: Case) -> bool:
        (inquiry, checker, trial), fault = self._inquire(case, False), self._fault
        needs_reference = bool(fault.guilty) or fault.kind == "wrong-result"
        reference, last = inquiry.reference_for(trial) if needs_reference else None, inquiry.builds[-1]
        if needs_reference and reference is None:
            return False
        self._monitor.mark(("run",))
        outcome = checker.compare(
            reference, replace(last, spec=replace(last.spec, options=case.options, optimized=True)), trial
        )
        return outcome.fault == fault.kind and (
            not outcome.failure or skeleton(outcome.reason) == skeleton(fault.reason)
        )


def _parsed(text: str, original: Any) -> Any:
    (kernel,) = as_source(text).load()[0].functions.values()
    symbol = original.attrs.get("global_symbol")
    return kernel.with_attr("global_symbol", symbol) if symbol else kernel.without_attr("global_symbol")


def _roots(mod: Any) -> list[str]:
    public = [
        str(name.name_hint) for name, each in mod.functions.items() if "global_symbol" in (each.attrs or {})
    ]
    return sorted(public or (str(name.name_hint) for name in mod.functions))


def skeleton(message: str) -> str:
    """What stays the same when shapes and names change."""
    return re.sub(r"\(.*|\d+|`.*?`", "", message.partition("\n")[0])[:60]


def _why_unfaithful(script: str, mod: Any) -> str | None:
    """Printed IR does not always parse back to the same thing, and JSON does."""
    try:
        parsed = tvm.script.from_source(script, check_well_formed=False)
    except Exception as error:
        return f"does not parse ({describe(error).splitlines()[0]})"
    return None if tvm_ffi.structural_equal(parsed, mod) else "parses to a different module"


def _with_short_paths(module_json: str) -> str:
    """A module's spans name the files that it was parsed from."""
    graph = json.loads(module_json)
    for node in graph["nodes"]:
        if node["type"] == "ir.SourceName":
            node["data"] = short_path(node["data"])
    return json.dumps(graph, separators=(",", ":"))
