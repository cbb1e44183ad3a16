"""MetaSchedule's builder and runner for the devices of this package.

Its own start new processes for each round, and they do not look at what a schedule computes.
"""

from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

import tvm
import tvm_ffi
from tvm.s_tir import meta_schedule

from explorer.compiler.loadable import InMemory
from explorer.compiler.passes.kernel_actions import SCHEDULED
from explorer.execution.devices import registry
from explorer.execution.runner import VmRunner
from explorer.execution.spec import BuildSpec, Inputs
from explorer.model.errors import InputError, RunError
from explorer.numerics.tolerance import Tolerance
from explorer.optimizer.goal import Task
from explorer.worker import Monitor

SECONDS_PER_TRIAL = 0.1
derived_object = getattr(meta_schedule.utils, "derived_object", None) or tvm.ir.utils.derived_object


class Timer:
    """Times schedules on one device. Each must give what the first schedule of the same kernel gave."""

    def __init__(self, task: Task) -> None:
        self._device, self._target = registry.open_device(task.device), task.target
        self._expected: dict[str, tuple[dict[str, Any], list[Any]]] = {}
        self.kernel = ""
        self.known: dict[Any, float] = {}

    def seconds(self, mod: Any) -> float:
        if (key := tvm_ffi.StructuralKey(mod)) not in self.known:
            source = InMemory(tvm.IRModule({"kernel": mod["main"].with_attr(SCHEDULED, True)}))
            runner = VmRunner(
                BuildSpec(source, target=self._target, optimized=False), self._device, Monitor()
            )
            inputs, expected = self._expected.get(self.kernel) or (runner.build.resolve(Inputs()).make(), [])
            call = runner.prepare(inputs)
            outputs = call.outputs()
            self._expected.setdefault(self.kernel, (inputs, outputs))
            rule = Tolerance().loosened(each.dtype.name for each in outputs)
            if difference := rule.compare(expected or outputs, outputs):
                raise RunError(f"Its result is wrong: {difference}.")
            self.known[key] = call.time(SECONDS_PER_TRIAL).median_us / 1e6
        return self.known[key]


@derived_object
class _Builder(meta_schedule.builder.PyBuilder):
    """It only hands each module on, under a number in the place of a file's name."""

    def __init__(self, waiting: list[Any]) -> None:
        self.waiting = waiting

    def build(self, inputs: Sequence[Any]) -> list[Any]:
        self.waiting[:] = [each.mod for each in inputs]
        return [meta_schedule.builder.BuilderResult(str(at), None) for at in range(len(inputs))]


@derived_object
class _Runner(meta_schedule.runner.PyRunner):
    def __init__(self, waiting: list[Any], timer: Timer) -> None:
        self.waiting, self.timer = waiting, timer

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        future, found = meta_schedule.runner.local_runner.LocalRunnerFuture, []
        for each in inputs:
            try:
                found.append(future([self.timer.seconds(self.waiting[int(each.artifact_path)])]))
            except (InputError, RunError) as error:
                found.append(future(None, str(error)))
        return found


def builder_and_runner(task: Task) -> tuple[Any, Any, Timer | None]:
    """Behind a tracker, TVM's own runner shares the trials among all the devices that have the key."""
    if not task.device.startswith("tracker://"):
        waiting, timer = list[Any](), Timer(task)
        return _Builder(waiting), _Runner(waiting, timer), timer
    url = urlsplit(task.device)
    config = meta_schedule.runner.RPCConfig(
        url.hostname, url.port, url.path.split("/")[1], session_timeout_sec=60
    )
    runner = meta_schedule.runner.RPCRunner(config, max_workers=config.count_num_servers(allow_missing=False))
    return meta_schedule.builder.LocalBuilder(), runner, None
