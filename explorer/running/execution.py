"""Runs a loaded program once, and times it."""

import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tvm
from numpy.typing import NDArray

from explorer.devices.device import Device, flatten
from explorer.model.errors import InputError, RunError, describe
from explorer.running.inputs import ShapeValue
from explorer.running.results import Timing

SHORTEST_SAMPLE = 2e-3
MOST_SAMPLES = 21

# Takes the number of calls in a sample and the number of samples, and gives seconds a call.
Sampler = Callable[[int, int], list[float]]


def upload(device: Device, value: Any) -> Any:
    if isinstance(value, ShapeValue):
        return tvm.runtime.ShapeTuple(tuple(value))
    if isinstance(value, list):
        return tuple(upload(device, each) for each in value)
    return device.upload(value) if isinstance(value, np.ndarray) else value


def execute(device: Device, vm: Any, function: str, inputs: dict[str, Any]) -> list[NDArray[Any]]:
    args = [upload(device, value) for value in inputs.values()]
    try:
        if device.can_hook:
            return flatten(vm[function](*args), device.download)
        vm.set_input(function, *args)
        vm.invoke_stateful(function)
        return flatten(vm.get_outputs(function), device.download)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"Running {function} on {device.name} failed. {describe(error)}") from None


def sample(sampler: Sampler, budget: float) -> list[float]:
    """Microseconds a call, from as many samples as fit in about `budget` seconds."""
    started = time.perf_counter()
    (first,) = sampler(1, 1)
    cost = (time.perf_counter() - started) / 2
    number = max(1, min(1000, int(SHORTEST_SAMPLE / max(first, 1e-7))))
    repeat = min(MOST_SAMPLES, int(budget / max(first * number, 1e-7)), int(4 * budget / cost))
    seconds = sampler(number, max(repeat, 3)) if cost < 4 * budget else [first]
    return [each * 1e6 for each in seconds]


def timing(samples: Sequence[float]) -> Timing:
    low, _, high = statistics.quantiles(samples, method="inclusive") if len(samples) > 1 else (0.0, 0.0, 0.0)
    return Timing(statistics.median(samples), high - low)


def time_model(device: Device, vm: Any, function: str, inputs: dict[str, Any], budget: float = 1.0) -> Timing:
    args = [upload(device, value) for value in inputs.values()]
    return timing(
        sample(lambda number, repeat: device.time_model(vm, function, args, number, repeat), budget)
    )
