"""Times each kernel with the arguments that the model really gives it."""

import functools
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm

from explorer.analysis.relax.dims import evaluate
from explorer.analysis.relax.table import leaves
from explorer.compiler.compat import release
from explorer.execution.build import Build
from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.faults import run_error
from explorer.execution.inputs.arguments import ResolvedInputs
from explorer.execution.observers.observer import Observer
from explorer.execution.profiles.call_times import timing
from explorer.execution.results import KernelTime, TimedCall
from explorer.execution.runner import LoadedCall, VmRunner, sample
from explorer.execution.sites import Site
from explorer.execution.tensors import Signature, signature_of, size_of, tensors_in
from explorer.model import ir
from explorer.model.annotation import TensorType
from explorer.model.errors import InputError, RunError

SECONDS_PER_KERNEL = 0.05


@dataclass
class Measured:
    samples: list[float]
    bytes: int


class _KernelTimer(Observer):
    """Times each kernel just before its real call: storage is reused, so later the arguments are gone."""

    def __init__(self, runner: VmRunner) -> None:
        self._runner, self._graphs, self._entered = runner, dict[int, list[Signature]](), 0
        self.library: Any = None
        self.measured: dict[Signature, Measured] = {}
        self.order: list[Signature] = []

    def before(self, name: str, args: Sequence[Any]) -> None:
        device, build = self._runner.device, self._runner.build
        if name == RUN_GRAPH:
            self._entered = len(self.order)
        if name not in build.sites.first:
            return
        self.order.append(signature := signature_of(name, args))
        if signature not in self.measured:
            build.monitor.progress(f"Timing {name}")
            try:
                samples = sample(
                    functools.partial(device.time_kernel, self.library, name, args), SECONDS_PER_KERNEL
                )
            except (InputError, RunError):
                raise
            except Exception as error:
                raise run_error(f"Timing {name} on {device.name} failed.", error) from None
            self.measured[signature] = Measured(samples, sum(map(size_of, tensors_in(args))))

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name == RUN_GRAPH:
            # The first time, its kernels are called to warm up and again to be captured. Later, not at all.
            seen = self.order[self._entered :]
            self.order[self._entered :] = self._graphs.setdefault(args[3], seen[: len(seen) // 2])


def profile(
    runner: VmRunner, resolved: ResolvedInputs, inputs: dict[str, Any], notes: list[str]
) -> tuple[tuple[KernelTime, ...], tuple[TimedCall, ...]]:
    """Return each kernel's time and each call's. What could not be timed is added to `notes`."""
    timer, build = _KernelTimer(runner), runner.build
    vm, timer.library = runner.load([timer])
    if runner.device.can_observe:
        LoadedCall(runner.device, vm, build.function, inputs).outputs()
    for site in () if runner.device.can_observe else build.sites.kernel_calls:
        if (args := _stand_ins(runner, site, resolved)) is not None:
            timer.before(site.kernel, args)
        else:
            notes.append(f"{site.kernel} was not timed, since its arguments' shapes are not known here.")
    return tabulate(build, timer.order, timer.measured)


def _stand_ins(runner: VmRunner, site: Site, resolved: ResolvedInputs) -> list[Any] | None:
    """A remote VM cannot call back, so arguments of the right shapes are made from the annotations."""
    lineages = runner.build.sites.lineages
    for ref in reversed(lineages.provenance(site.ref).thread):
        value = lineages.value(ref)
        if not isinstance(value, ir.Call) or ref.variable not in lineages.flow(ref).outputs:
            continue
        args: list[Any] = []
        for operand in leaves(value):
            annotation = getattr(operand, "annotation", None)
            if isinstance(annotation, TensorType) and annotation.dims is not None:
                shape = [evaluate(dim, resolved.symbols) for dim in annotation.dims]
                args.append(None if None in shape else (shape, annotation.dtype))
            else:
                args.append(
                    evaluate(operand.value, resolved.symbols) if isinstance(operand, ir.Scalar) else None
                )
        if None not in args:
            return [runner.device.upload(np.ones(*arg)) if isinstance(arg, tuple) else arg for arg in args]
    return None


def tabulate(
    build: Build,
    order: list[Signature],
    measured: dict[Signature, Measured],
) -> tuple[tuple[KernelTime, ...], tuple[TimedCall, ...]]:
    calls, rows = [], []
    by_kernel: dict[str, list[tuple[Signature, tuple[Site, ...]]]] = defaultdict(list)
    medians = {signature: statistics.median(each.samples) for signature, each in measured.items()}
    for signature, sites in zip(
        order, build.sites.match(build.function, [name for name, _ in order]), strict=True
    ):
        calls.append(
            TimedCall(signature[0], medians[signature], build.sites.places(sites), build.sites.origins(sites))
        )
        by_kernel[signature[0]].append((signature, sites))
    flops = {signature: _count_flops(build, signature) for signature in measured}
    for name, uses in by_kernel.items():
        signatures = [signature for signature, _ in uses]
        time = timing([each for signature in signatures for each in measured[signature].samples])
        counted = [count for signature in signatures if (count := flops[signature]) is not None]
        rows.append(
            KernelTime(
                name,
                len(uses),
                time.median_us,
                time.spread_us,
                sum(medians[signature] for signature in signatures),
                statistics.fmean(counted) if len(counted) == len(uses) else None,
                statistics.fmean(measured[signature].bytes for signature in signatures),
                build.sites.operators(uses[0][1][0]),
                origins=build.sites.origins(site for _, sites in uses for site in sites),
            )
        )
    return tuple(sorted(rows, key=lambda row: -(row.total_us or 0))), tuple(calls)


def _count_flops(build: Build, signature: Signature) -> float | None:
    """Counted before scheduling, so that padding and recomputation are not taken for useful work."""
    name, args = signature
    try:
        kernel = release.specialize_kernel(build.unscheduled(name), list(args))
        return float(tvm.s_tir.analysis.estimate_tir_flops(tvm.IRModule({"main": kernel})))
    except Exception:  # TVM's estimator refuses loops with data-dependent extents, for one.
        return None
