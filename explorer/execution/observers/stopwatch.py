"""Times the calls that anybody makes of a VM, as they happen. Nothing is run twice, so no state changes."""

import contextlib
import functools
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import tvm
import tvm_ffi

from explorer.analysis.relax.caches import MAKERS, is_cache_call
from explorer.compiler.compat import patches
from explorer.execution.cuda_graphs import RUN_GRAPH
from explorer.execution.observers.observer import Observer, watch
from explorer.execution.results import CallSpan

BOOKKEEPING = ("vm.builtin.", "shape_func")
FIRST_REMOTE_DEVICE = 128
NOTHING = tvm_ffi.get_global_func("testing.nop")
INSTRUCTION = re.compile(r"^  call  (\S+)\s+in: (.*) dst: (\S+)$", re.MULTILINE)
PACKED = re.compile(r"^@(\S+) packed_func;$", re.MULTILINE)
OPERAND = re.compile(r"f\[([^]]+)\]|(%\d+)")


@dataclass
class _Position(threading.local):
    """`position` counts the kernels, cache calls and graphs of the function that is under way."""

    function: str = ""
    position: int = -1
    timer: "_Timer | None" = None
    started: list[float] = field(default_factory=list)
    in_graph: bool = False
    is_made: bool = False


class EntryTimer(Observer):
    """Times whole calls of Relax functions, and leaves what happens inside them at full speed."""

    sees_calls = False

    def __init__(self, synchronise: Callable[[], None]) -> None:
        self._synchronise = synchronise
        self.microseconds: dict[str, list[float]] = defaultdict(list)

    @contextlib.contextmanager
    def entry(self, function: str) -> Iterator[None]:
        self._synchronise()
        started = time.perf_counter()
        yield
        self._synchronise()
        self.microseconds[function].append((time.perf_counter() - started) * 1e6)


class Stopwatch:
    """Collects the spans of any number of VMs, each of which has an `observer` of its own."""

    def __init__(self) -> None:
        self.spans: list[CallSpan] = []
        self.remote = False
        self.thread = _Position()

    def observer(self, executable: Any, synchronise: Callable[[], None]) -> Observer:
        return _Timer(self, str(getattr(executable, "mod", executable)["as_text"]()), synchronise)

    @contextlib.contextmanager
    def watching(self, every_vm: bool = False) -> Iterator[None]:
        """Time the kernels of the caches that are made meanwhile, and perhaps any VM that anyone makes."""
        with contextlib.ExitStack() as stack:
            for name in MAKERS:
                stack.enter_context(
                    patches.cache_maker(name).applied(functools.partial(self._make_cache, name))
                )
            if every_vm:
                stack.enter_context(patches.NEW_VM.applied(self._make_vm))
            yield

    def _make_vm(self, original: Any, vm: Any, rt_mod: Any, device: Any, *args: Any, **keywords: Any) -> None:
        original(vm, rt_mod, device, *args, **keywords)
        devices = [
            each for each in (device if isinstance(device, Sequence) else [device]) if each != tvm.cpu()
        ]

        def synchronise() -> None:
            for each in devices:
                each.sync()

        if any(each.dlpack_device_type() >= FIRST_REMOTE_DEVICE for each in devices):
            self.remote = True
        else:
            watch(vm, [self.observer(rt_mod, synchronise)])

    def _make_cache(self, name: str, maker: Any, *args: Any) -> Any:
        """The cache calls its kernels unseen by any instrument, so it is handed ones that time themselves."""
        timer = self.thread.timer
        if timer is None:
            return maker(*args)
        count, lists = len(_functions_in(args)), _handed(timer.listing, name)
        fitting = [names for function, names in lists if len(names) == count]
        here = [names for function, names in lists if function == self.thread.function and names in fitting]
        sure = here if len(here) == 1 else fitting if len(fitting) == 1 else None
        names = iter(sure[0] if sure else (f"kernel {n} of the cache" for n in range(count)))

        def wrapped(value: Any) -> Any:
            if isinstance(value, tvm_ffi.Function):
                return functools.partial(timer.cache_kernel, next(names), value)
            return [wrapped(each) for each in value] if isinstance(value, tvm_ffi.Array) else value

        return maker(*map(wrapped, args))


class _Timer(Observer):
    """`listing` is the VM's code as text. A Relax function inside another is not timed, but its calls are."""

    def __init__(self, stopwatch: Stopwatch, listing: str, synchronise: Callable[[], None]) -> None:
        self.listing, self._synchronise = listing, synchronise
        self._spans, self._thread, called = stopwatch.spans, stopwatch.thread, PACKED.findall(listing)
        self._kinds = {name: "kernel" for name in called if not name.startswith(BOOKKEEPING)}
        self._kinds |= {name: "cache call" for name in called if is_cache_call(name)} | {RUN_GRAPH: "graph"}
        self._with_result = {name for name, _, result in INSTRUCTION.findall(listing) if result != "%void"}

    @contextlib.contextmanager
    def entry(self, function: str) -> Iterator[None]:
        thread = self._thread
        if thread.function:
            yield
            return
        thread.function, thread.position, thread.started, thread.in_graph = function, -1, [], False
        try:
            self._start()
            yield
            self._stop(function, "function")
        finally:
            thread.function = ""

    def before(self, name: str, args: Sequence[Any]) -> None:
        thread = self._thread
        if name in self._kinds and not thread.in_graph:  # CUDA allows no wait while it captures a graph.
            thread.position += 1
            thread.timer, thread.in_graph = self, name == RUN_GRAPH
            self._start()

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        if name == RUN_GRAPH:
            self._thread.in_graph = False
            self._stop(f"CUDA graph {args[3] + 1}", "graph")
        elif self._thread.is_made:
            self._thread.is_made = False
        elif name in self._kinds and not self._thread.in_graph:
            self._stop(name, self._kinds[name])

    def make_call(self, name: str, function: Any, args: Sequence[Any]) -> bool:
        if self._kinds.get(name) != "kernel" or name in self._with_result or self._thread.in_graph:
            return False
        self._thread.started.pop()
        self._timed(name, "kernel", function, args)
        self._thread.is_made = True
        return True

    def cache_kernel(self, name: str, kernel: Any, *args: Any) -> Any:
        return self._timed(name, "cache kernel", kernel, args)

    def _timed(self, name: str, kind: str, function: Any, args: Sequence[Any]) -> Any:
        """Time a call, less what it costs to pass these arguments from Python and to wait for the device."""
        clock, synchronise, thread = time.perf_counter, self._synchronise, self._thread
        for _ in range(2):  # The first one waits for earlier work, and warms the path up.
            idle = clock()
            NOTHING(*args)
            synchronise()
        started = clock()
        result = function(*args)
        synchronise()
        seconds = max(clock() - started - (started - idle), 0.0)
        self._spans.append(
            CallSpan(name, kind, started * 1e6, seconds * 1e6, thread.function, thread.position)
        )
        return result

    def _start(self) -> None:
        self._synchronise()
        self._thread.started.append(time.perf_counter())

    def _stop(self, name: str, kind: str) -> None:
        self._synchronise()
        ended, thread = time.perf_counter(), self._thread
        started = thread.started.pop()
        self._spans.append(
            CallSpan(name, kind, started * 1e6, (ended - started) * 1e6, thread.function, thread.position)
        )


def _functions_in(values: Sequence[Any]) -> list[Any]:
    nested = ([each] if not isinstance(each, tvm_ffi.Array) else _functions_in(each) for each in values)
    return [each for part in nested for each in part if isinstance(each, tvm_ffi.Function)]


def _handed(listing: str, maker: str) -> list[tuple[str, list[str]]]:
    """From the VM's own listing: each function that calls `maker`, and the kernels that it passes."""
    found = []
    for text in listing.split("\n@"):
        held: dict[str, list[str]] = {}
        for callee, operands, register in INSTRUCTION.findall(text) if maker in text else ():
            names = [
                each
                for name, at in OPERAND.findall(operands)
                for each in ([name] if name else held.get(at, ()))
            ]
            held[register] = names if callee in ("vm.builtin.make_tuple", "vm.builtin.copy") else []
            if callee == maker:
                found.append((text.lstrip("@").partition(":")[0], names))
    return found
