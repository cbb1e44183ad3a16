"""Lets listeners see every pass, whatever PassContext or thread runs it.

An instrument belongs to one context, and an inner context tells the outer one nothing. So while
anybody listens, new contexts are made with a relay instrument, and calling a pass adds the relay
to a context that lacks it. The patches go away with the last listener.
"""

import functools
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import tvm
import tvm_ffi
from tvm.ir.transform import PassContext
from tvm.relax import dpl  # noqa: F401 (it has to be loaded to be patched)
from tvm.s_tir import dlight  # noqa: F401

from explorer.compiler.compat import patches
from explorer.compiler.compat.pass_arguments import first_arguments
from explorer.compiler.recording import pattern_watch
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
_patched = ExitStack()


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


def _generate_code(original: Any, *args: Any, **keywords: Any) -> Any:
    started = time.perf_counter()
    result = original(*args, **keywords)
    seconds, source = time.perf_counter() - started, _device_source(result, *args, *keywords.values())
    for listener in _listeners:
        listener.generated(seconds, source)
    return result


def _device_source(library: Any, *given: Any) -> DeviceSource | None:
    """A GPU's module holds its source as text. LLVM's would have to be printed, which slows the build."""
    target = next((each for each in given if isinstance(each, tvm.target.Target)), None)
    if target is None or target.kind.name not in SOURCE_TARGETS:
        return None
    text = str(library.inspect_source())
    return DeviceSource(str(target.kind.name), str(target), text) if len(text) <= LONGEST_SOURCE else None


def _apply_rules(original: Any, kernel: Any, target: Any, rules: list[Any], tunable: bool) -> Any:
    for rule in rules:
        attach(rules=rules, target=target, rule=getattr(rule, "__name__", type(rule).__name__))
        if (made := original(kernel, target, [rule], tunable)) is not None:
            break
    attach(rule=None)
    return made if rules else None


def _without_relay(instruments: Any) -> list[Any]:
    return [each for each in instruments or () if not _relay.same_as(each)]


def _init(
    original: Any,
    self: Any,
    opt_level: int = 2,
    required_pass: Any = None,
    disabled_pass: Any = None,
    instruments: Any = None,
    config: Any = None,
) -> None:
    original(self, opt_level, required_pass, disabled_pass, [*_without_relay(instruments), _relay], config)


def _call(original: Any, self: Any, mod: Any) -> Any:
    context = PassContext.current()
    instruments = list(context.instruments)
    if len(_without_relay(instruments)) == len(instruments):
        context.override_instruments([*instruments, _relay])
    depths = [(listener, listener.depth()) for listener in _listeners]
    try:
        return original(self, mod)
    except BaseException as error:
        pattern_watch.end()
        for listener, depth in depths:
            listener.failed(depth, error)
        raise


_WRAPPERS: dict[patches.Patch, Any] = {
    patches.NEW_CONTEXT: _init,
    patches.CALL_PASS: _call,
    patches.DLIGHT_RULES: _apply_rules,
    patches.REWRITE_CALL: functools.partial(pattern_watch.rewrite_call, _attach_pattern),
    patches.KERNEL_CODEGEN: _generate_code,
    patches.VM_CODEGEN: _generate_code,
}


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listeners
    with _lock:
        if not _listeners:
            for patch, wrapper in _WRAPPERS.items():
                _patched.enter_context(patch.applied(wrapper))
        _listeners = (*_listeners, listener)
    try:
        yield
    finally:
        with _lock:
            _listeners = tuple(each for each in _listeners if each is not listener)
            if not _listeners:
                _patched.close()
                # Overriding restarts the other instruments, so an idle relay is left beside those.
                context = PassContext.current()
                if len(context.instruments) and not _without_relay(context.instruments):
                    context.override_instruments([])
