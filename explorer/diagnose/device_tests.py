"""Tries a device on small models whose results are known from the CPU and the simulator."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from explorer import examples
from explorer.execution import workers
from explorer.execution.results import RunData
from explorer.execution.spec import BuildSpec, Inputs, RunRequest
from explorer.frontends.source import EXAMPLE_PREFIX, Source, name_source
from explorer.model import known_passes
from explorer.model.errors import InputError, RunError
from explorer.model.text import duration
from explorer.numerics.tolerance import ON_A_GPU, Tolerance
from explorer.worker import Monitor

# Clocks that agree this well have the same unit and both wait for the device, even on a busy machine.
CLOCK_RATIO, CLOCK_TRIES = 3.0, 3
TIMED_SIZES, LONG_ENOUGH_US = (128, 512, 2048), 1000


def _module(parameters: str, *lines: str, attributes: str = "") -> Source:
    result = lines[-1].partition(" = ")[0]
    body = [*[f"R.func_attr({attributes})"] * bool(attributes), "with R.dataflow():"]
    body += [*(f"    {line}" for line in (*lines, f"R.output({result})")), f"return {result}"]
    text = f"@R.function\ndef main({parameters}):\n" + "".join(f"    {line}\n" for line in body)
    return Source("the test's module", text.encode())


def _tensors(shape: str, dtype: str, *names: str) -> str:
    return ", ".join(f'{name}: R.Tensor({shape}, "{dtype}")' for name in names)


HALVES = _module(_tensors("(8, 64)", "float16", "x"), "y = R.nn.softmax(R.multiply(R.tanh(x), x))")
TILES = _module(_tensors("(128, 128)", "float16", "x", "w"), 'y = R.matmul(x, w, out_dtype="float32")')
SQUARE = _module(_tensors('("n", "n")', "float32", "x", "w"), "y = R.matmul(x, w)")
CHAIN = _module(
    _tensors("(32, 32)", "float32", "x", "w"),
    "y = R.matmul(R.matmul(R.matmul(R.matmul(x, w), w), w), w)",
    attributes='{"num_input": 1}',
)
EDGES = _module(
    _tensors("(4,)", "float32", "x", "v"),
    'y = (R.power(x, R.const(2.0)), R.astype(x, "int32"), R.astype(x, "uint8"), R.maximum(x, v))',
)
EDGE_INPUTS = {"x": np.array([-3, 2, 3e9, -3e9], "float32"), "v": np.array([np.nan, 1, 1, 1], "float32")}


@dataclass(frozen=True)
class DeviceTest:
    device: str
    name: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str


class _Failed(Exception):
    pass


class _Skipped(Exception):
    pass


class _Tests:
    """Each test returns what it established."""

    def __init__(self, device: str, monitor: Monitor) -> None:
        self._device, self._monitor = device, monitor

    def all(self) -> dict[str, Callable[[], str]]:
        tests: dict[str, Callable[[], str]] = {
            f"example {name}": functools.partial(self._try, name_source(EXAMPLE_PREFIX + name))
            for name in examples.SUMMARIES
        }
        tests |= {"float16": self._halves, "dynamic shapes": self._sizes, "timing": self._clocks}
        if self._device == "cuda":
            tests |= {"tensor cores": self._tiles, "CUDA graphs": self._graphs, "arithmetic": self._edges}
        return tests

    @functools.cached_property
    def _target(self) -> str | None:
        return None if self._device == "cpu" else workers.jobs.target_of(self._monitor, self._device)

    def _run(self, source: Source, inputs: Inputs | None = None, **settings: Any) -> RunData:
        request = RunRequest(BuildSpec(source), inputs or Inputs(), self._device, profile=False)
        data = workers.run(replace(request, **settings), self._monitor)
        if data.mismatch:
            raise _Failed(data.mismatch.message)
        if data.max_error is None and self._device != "cpu" and settings.get("compare", True):
            raise _Failed(f"It was not compared with the CPU. {' '.join(data.notes)}")
        return data

    def _simulate(self, source: Source, inputs: Inputs) -> RunData:
        spec = BuildSpec(source, target=self._target)
        return workers.run(RunRequest(spec, inputs, "simulator", compare=False), self._monitor)

    def _try(self, source: Source, **settings: Any) -> str:
        data = self._run(source, **settings)
        return _agreement(self._simulate(source, Inputs(data.inputs)), data)

    def _halves(self) -> str:
        try:
            return self._try(HALVES)
        except InputError as error:
            if "has no float16" not in str(error):
                raise
            raise _Skipped("This adapter has no float16.") from None

    def _sizes(self) -> str:
        source = name_source(f"{EXAMPLE_PREFIX}attention")
        if self._device == "cpu":
            return self._try(source, inputs=Inputs(dims={"seq": 37}))
        data = self._run(source, Inputs(dims={"seq": 1}), sweep=("seq", (37, 65)))
        return f"At seq = 1, 37 and 65, it agrees with the CPU {_closeness(data.max_error)}."

    def _tiles(self) -> str:
        simulated = self._simulate(TILES, Inputs())
        refusals = [each for each in simulated.hazards if each.kind == "launch"]
        if not refusals:
            return _agreement(simulated, self._run(TILES, Inputs(simulated.inputs)))
        try:
            self._run(TILES)
        except RunError:
            return f"It is refused, as the simulator says it would be. {refusals[0].message}"
        raise _Failed(f"It ran, and yet the simulator says: {refusals[0].message}")

    def _graphs(self) -> str:
        data = self._run(CHAIN, cuda_graph=True)
        if not (data.time and data.time_without_graph):
            raise _Failed("No kernel was captured.")
        times = f"{duration(data.time.median_us)}, and {duration(data.time_without_graph.median_us)} without"
        return f"A replay agrees with the CPU {_closeness(data.max_error)}. It takes {times}."

    def _edges(self) -> str:
        inputs = Inputs(EDGE_INPUTS)
        _agreement(self._simulate(EDGES, inputs), self._run(EDGES, inputs, compare=False))
        return (
            "A power of a negative number, casts that overflow and `max` with NaN are as the simulator has "
            f"them, so the advice to use {known_passes.POWER_AS_PRODUCTS} holds."
        )

    def _clocks(self) -> str:
        """WebGPU has no timer in TVM, so there the model's time is by the host's clock too."""
        sizes, tries = list(TIMED_SIZES), CLOCK_TRIES
        while True:
            data = self._run(SQUARE, Inputs(dims={"n": sizes[0]}), compare=False, profile=True)
            model = data.time.median_us if data.time else 0.0
            if model < LONG_ENOUGH_US and sizes[1:]:
                sizes.pop(0)
                continue
            kernels = sum(each.total_us or 0.0 for each in data.kernels)
            host = sum(each.duration_us for each in data.timeline if each.kind == "kernel")
            timer = "the model's timer" if self._device == "webgpu" else "TVM's timer"
            text = (
                f"A matmul of size {sizes[0]} takes {duration(kernels)} in the profile, {duration(model)} by "
                f"{timer}, and {duration(host)} by the host's clock."
            )
            if 0 < max(kernels, model, host) <= CLOCK_RATIO * min(kernels, model, host):
                return text
            if not (tries := tries - 1):
                raise _Failed(text)


def _closeness(error: float | None) -> str:
    return f"to within {error:.1g}" if error else "exactly"


def _agreement(simulated: RunData, real: RunData) -> str:
    narrow = (each.dtype.name for each in (*real.inputs.values(), *real.outputs) if hasattr(each, "dtype"))
    difference = Tolerance(at_least=ON_A_GPU).loosened(narrow).compare(simulated.outputs, real.outputs)
    if difference:
        raise _Failed(f"It differs from the simulator: {difference}.")
    on_cpu = "" if real.max_error is None else f"the CPU {_closeness(real.max_error)}, and with "
    return f"It agrees with {on_cpu}the simulator {_closeness(difference.max_error)}."


def try_device(device: str, only: str, monitor: Monitor) -> Iterator[DeviceTest]:
    """Run the tests whose names contain `only`. Each has workers of its own, so one's crash ends no other."""
    for name, test in _Tests(device, monitor).all().items():
        if only.lower() not in name.lower():
            continue
        monitor.progress(f"Testing {device}: {name}")
        try:
            yield DeviceTest(device, name, "passed", test())
        except _Skipped as reason:
            yield DeviceTest(device, name, "skipped", str(reason))
        except (_Failed, InputError, RunError) as failure:
            yield DeviceTest(device, name, "failed", " ".join(str(failure).split()))
