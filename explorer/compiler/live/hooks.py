"""Lets listeners see every pass, whatever PassContext or thread runs it.

An instrument belongs to one context, and an inner context tells the outer one nothing. So while
anybody listens, new contexts are made with a relay instrument, and calling a pass adds the relay
to a context that lacks it. The patches go away with the last listener.
"""

import functools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import tvm
import tvm_ffi
from tvm import relax
from tvm.ir.transform import Pass, PassContext
from tvm.relax.dpl import _ffi as dpl_ffi
from tvm.s_tir.dlight.base import transform as dlight_pass

from explorer.compiler import pattern_watch
from explorer.compiler.pass_arguments import first_arguments
from explorer.model import known_passes
from explorer.model.observations import DeviceSource


class Listener(Protocol):
    def before(self, mod: Any, name: str) -> None: ...

    def after(self, mod: Any, name: str) -> None: ...

    def depth(self) -> int: ...

    def attach(self, facts: dict[str, Any]) -> None:
        """They belong to the pass that is running."""

    def generated(self, seconds: float, source: DeviceSource | None) -> None:
        """Code has just been generated."""

    def failed(self, depth: int, error: BaseException) -> None:
        """A raising pass fires no after-hook: every pass opened beyond `depth` is over."""


# Otherwise an interrupt in a hook or a Python pass comes out of C++ as a RuntimeError.
tvm_ffi.register_error("KeyboardInterrupt", KeyboardInterrupt)

FUSION_DEPTH = "relax.FuseOps.max_depth"
SOURCE_TARGETS = ("cuda", "webgpu", "metal", "opencl")
LONGEST_SOURCE = 8 * 2**20  # It has to fit in one line of a trace file.

_lock = threading.Lock()
_listeners: tuple[Listener, ...] = ()
_plain_init = PassContext.__init__
_plain_call = Pass.__call__
_plain_rules = dlight_pass._apply_rules


@tvm.instrument.pass_instrument
class _Relay:
    def run_before_pass(self, mod: Any, info: Any) -> None:
        for listener in _listeners:
            listener.before(mod, str(info.name))
        if info.name == known_passes.APPLY_DATABASE:
            current = tvm.get_global_func("s_tir.meta_schedule.DatabaseCurrent")
            attach(database=current(), work_dir=first_arguments.get(info), target=tvm.target.Target.current())
        elif info.name == known_passes.FUSE:
            context = PassContext.current()
            if (depth := context.config.get(FUSION_DEPTH) if context.opt_level else 0) is not None:
                attach(fusion_depth=int(depth))
        for tried in pattern_watch.begin(info) if _listeners else ():
            _attach_pattern(tried)

    def run_after_pass(self, mod: Any, info: Any) -> None:
        if info.name == known_passes.FUSE_BY_PATTERN:
            pattern_watch.end()
        for listener in _listeners:
            listener.after(mod, str(info.name))


_relay: Any = _Relay()


def attach(**facts: Any) -> None:
    for listener in _listeners:
        listener.attach(facts)


def _attach_pattern(tried: pattern_watch.TriedPattern) -> None:
    attach(**{f"pattern {id(tried)}": tried})


def _timed(generate: Any) -> Any:
    @functools.wraps(generate)
    def timed(*args: Any, **keywords: Any) -> Any:
        started = time.perf_counter()
        result = generate(*args, **keywords)
        seconds, source = time.perf_counter() - started, _device_source(result, *args, *keywords.values())
        for listener in _listeners:
            listener.generated(seconds, source)
        return result

    return timed


def _device_source(library: Any, *given: Any) -> DeviceSource | None:
    """A GPU's module holds its source as text. LLVM's would have to be printed, which slows the build."""
    target = next((each for each in given if isinstance(each, tvm.target.Target)), None)
    if target is None or target.kind.name not in SOURCE_TARGETS:
        return None
    text = str(library.inspect_source())
    return DeviceSource(str(target.kind.name), str(target), text) if len(text) <= LONGEST_SOURCE else None


def _apply_rules(kernel: Any, target: Any, rules: list[Any], tunable: bool) -> Any:
    for rule in rules:
        attach(rules=rules, target=target, rule=getattr(rule, "__name__", type(rule).__name__))
        if (made := _plain_rules(kernel, target, [rule], tunable)) is not None:
            break
    attach(rule=None)
    return made if rules else None


def _without_relay(instruments: Any) -> list[Any]:
    return [each for each in instruments or () if not _relay.same_as(each)]


@functools.wraps(_plain_init)
def _init(
    self: Any,
    opt_level: int = 2,
    required_pass: Any = None,
    disabled_pass: Any = None,
    instruments: Any = None,
    config: Any = None,
) -> None:
    _plain_init(self, opt_level, required_pass, disabled_pass, [*_without_relay(instruments), _relay], config)


@functools.wraps(_plain_call)
def _call(self: Any, mod: Any) -> Any:
    context = PassContext.current()
    instruments = list(context.instruments)
    if len(_without_relay(instruments)) == len(instruments):
        context.override_instruments([*instruments, _relay])
    depths = [(listener, listener.depth()) for listener in _listeners]
    try:
        return _plain_call(self, mod)
    except BaseException as error:
        pattern_watch.end()
        for listener, depth in depths:
            listener.failed(depth, error)
        raise


_GENERATORS = (sys.modules["tvm.tirx.build"], "codegen_build"), (relax.vm_build, "_vmcodegen")
# Each owner, the name of its attribute, and that as it is with and without a listener.
_PATCHES = [
    (owner, name, patched, getattr(owner, name))
    for owner, name, patched in (
        (PassContext, "__init__", _init),
        (Pass, "__call__", _call),
        (dlight_pass, "_apply_rules", _apply_rules),
        (dpl_ffi, "rewrite_call", pattern_watch.noting_rewrites(dpl_ffi.rewrite_call, _attach_pattern)),
        *((owner, name, _timed(getattr(owner, name))) for owner, name in _GENERATORS),
    )
]


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listeners
    with _lock:
        _listeners = (*_listeners, listener)
        for owner, name, patched, _ in _PATCHES:
            setattr(owner, name, patched)
    try:
        yield
    finally:
        with _lock:
            _listeners = tuple(each for each in _listeners if each is not listener)
            if not _listeners:
                for owner, name, _, plain in _PATCHES:
                    setattr(owner, name, plain)
                # Overriding restarts the other instruments, so an idle relay is left beside those.
                context = PassContext.current()
                if len(context.instruments) and not _without_relay(context.instruments):
                    context.override_instruments([])
