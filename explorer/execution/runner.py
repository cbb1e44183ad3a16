"""The one way to run a build, and to time it."""

import contextlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import tvm
from numpy.typing import NDArray

from explorer.execution.build import Build, build_for
from explorer.execution.devices.device import Device, flatten
from explorer.execution.faults import run_error
from explorer.execution.inputs.arguments import ShapeValue
from explorer.execution.inputs.driver import Driver, returned_arrays, where_it_failed
from explorer.execution.kernels import Code
from explorer.execution.observers.observer import Observer
from explorer.execution.probes import PROBE, Capture, probe, with_probes
from explorer.execution.profiles.call_times import timing
from explorer.execution.results import Timing
from explorer.execution.spec import BuildSpec
from explorer.model.errors import InputError, RunError
from explorer.model.values import Place
from explorer.numerics.comparison import ValueStore
from explorer.worker import Monitor

SHORTEST_SAMPLE = 2e-3
MOST_SAMPLES = 21

# Takes the number of calls in a sample and the number of samples, and gives seconds a call.
Sampler = Callable[[int, int], list[float]]
# The arguments of one function by name, or the user's own code that calls whichever it likes.
Arguments = dict[str, Any] | Driver


class Runner(Protocol):
    """Whatever computes a model: TVM's VM on a device, or the framework that the model came from.

    `capture` is called with each inner value's key and arrays, as soon as it has been computed.
    """

    def run(self, arguments: Any, /, *, capture: Capture | None = None) -> list[NDArray[Any]]: ...


def values_of(runner: Runner, arguments: Any) -> ValueStore:
    values = ValueStore()
    runner.run(arguments, capture=values.add)
    return values


class VmRunner:
    """TVM's VM, with one build on one device. Each run has a new VM."""

    def __init__(self, spec: BuildSpec | Build, device: Device, monitor: Monitor) -> None:
        if isinstance(spec, BuildSpec):
            target = spec.target or str(device.target)
            spec = build_for(replace(spec, target=target, most_threads=device.most_threads), monitor)
        self.build, self.device = spec, device

    def load(self, observers: Sequence[Observer] = ()) -> tuple[Any, Any]:
        return self.device.load(self.device.code_of(self.build), self.build, observers)

    def prepare(self, arguments: dict[str, Any], observers: Sequence[Observer] = ()) -> "LoadedCall":
        return LoadedCall(self.device, self.load(observers)[0], self.build.function, arguments)

    def run(
        self,
        arguments: Arguments,
        /,
        observers: Sequence[Observer] = (),
        *,
        capture: Capture | None = None,
        of_kernels: bool = False,
    ) -> list[NDArray[Any]]:
        """Return the outputs. `capture` sees every binding of the module as it was given, which keeps them
        from being fused, or else the results `of_kernels` in the lowered module.
        """
        build, device = self.build, self.device
        if capture is None:
            code = device.code_of(build)
        else:
            if (key := (device, of_kernels)) not in build.code:
                build.code[key] = self._probed(of_kernels, not isinstance(arguments, Driver))
            build, code, places = build.code[key]
            code.functions[PROBE] = probe(places, device, capture)
        vm, _ = device.load(code, build, observers)
        with build.sites.naming_bindings():
            if isinstance(arguments, Driver):
                return drive(device, vm, arguments)[0]
            return LoadedCall(device, vm, build.function, arguments).outputs()

    def _probed(self, of_kernels: bool, parameters: bool) -> tuple[Build, Code, list[Place]]:
        build = self.build
        module = build.lowered if of_kernels else build.given
        probed, places = with_probes(
            build.snapshot(module), build.analyses, module, parameters and not of_kernels
        )
        if not of_kernels:
            build = build.variant(tvm.relax.transform.ToNonDataflow()(probed))
            probed = build.snapshot(build.lowered)
        return build, self.device.code_of(build, probed), places


class LoadedCall:
    """A function with its arguments on the device. They stay there: a CUDA graph keeps their addresses."""

    def __init__(self, device: Device, vm: Any, function: str, inputs: dict[str, Any]) -> None:
        self._device, self._vm, self._function, self._inputs = device, vm, function, inputs
        with self._failing("Running"):
            self._args = [_upload(device, value) for value in inputs.values()]

    def outputs(self) -> list[NDArray[Any]]:
        device, vm, function = self._device, self._vm, self._function
        with self._failing("Running"):
            if device.can_observe:
                return flatten(vm[function](*self._args), device.download)
            vm.set_input(function, *self._args)
            vm.invoke_stateful(function)
            return flatten(vm.get_outputs(function), device.download)

    def restore(self) -> None:
        """Undoes what a call did to its arguments, in the memory where they are."""
        _refill(self._device, self._args, list(self._inputs.values()))

    def time(self, budget: float = 1.0) -> Timing:
        def sampler(number: int, repeat: int) -> list[float]:
            return self._device.time_model(self._vm, self._function, self._args, number, repeat)

        with self._failing("Timing"):
            return timing(sample(sampler, budget))

    def turn(self) -> list[float]:
        """Return the microseconds of a few calls, for `timed_in_turn`."""
        with self._failing("Timing"):
            return [
                each * 1e6 for each in self._device.time_model(self._vm, self._function, self._args, 1, 3)
            ]

    @contextlib.contextmanager
    def _failing(self, doing: str) -> Iterator[None]:
        try:
            yield
        except (InputError, RunError):
            raise
        except Exception as error:
            raise run_error(f"{doing} {self._function} on {self._device.name} failed.", error) from None


def _upload(device: Device, value: Any) -> Any:
    if isinstance(value, ShapeValue):
        return tvm.runtime.ShapeTuple(tuple(value))
    if isinstance(value, list):
        return tuple(_upload(device, each) for each in value)
    return device.upload(value) if isinstance(value, np.ndarray) else value


def _refill(device: Device, args: Sequence[Any], values: Sequence[Any]) -> None:
    for arg, value in zip(args, values, strict=True):
        if isinstance(value, list):
            _refill(device, arg, value)
        elif isinstance(value, np.ndarray):
            device.overwrite(arg, value)


def drive(device: Device, vm: Any, driver: Driver) -> tuple[list[NDArray[Any]], float]:
    """What the driver returns, and the microseconds that it takes."""
    function = driver.load()
    try:
        started = time.perf_counter()
        returned = function(vm, device.handle)
        device.synchronise()
        elapsed = time.perf_counter() - started
        return returned_arrays(returned), elapsed * 1e6
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        raise run_error(f"On {device.name}, {driver.name} failed{where_it_failed(error)}.", error) from None


def sample(sampler: Sampler, budget: float) -> list[float]:
    """Microseconds a call, from as many samples as fit in about `budget` seconds."""
    started = time.perf_counter()
    (first,) = sampler(1, 1)
    cost = (time.perf_counter() - started) / 2
    number = max(1, min(1000, int(SHORTEST_SAMPLE / max(first, 1e-7))))
    repeat = min(MOST_SAMPLES, int(budget / max(first * number, 1e-7)), int(4 * budget / cost))
    seconds = sampler(number, max(repeat, 3)) if cost < 4 * budget else [first]
    return [each * 1e6 for each in seconds]
