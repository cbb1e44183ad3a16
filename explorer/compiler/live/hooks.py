"""Lets listeners see every pass, whatever PassContext or thread runs it.

An instrument belongs to one context, and an inner context tells the outer one nothing. So while
anybody listens, new contexts are made with a relay instrument, and calling a pass adds the relay
to a context that lacks it. The patches go away with the last listener.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import tvm
import tvm_ffi
from tvm.ir.transform import Pass, PassContext
from tvm.s_tir.dlight.base import transform as dlight_pass

from explorer.model import known_passes


class Listener(Protocol):
    def before(self, mod: Any, name: str) -> None: ...

    def after(self, mod: Any, name: str) -> None: ...

    def depth(self) -> int: ...

    def attach(self, facts: dict[str, Any]) -> None:
        """They belong to the pass that is running."""

    def failed(self, depth: int, error: BaseException) -> None:
        """A raising pass fires no after-hook: every pass opened beyond `depth` is over."""


# Otherwise an interrupt in a hook or a Python pass comes out of C++ as a RuntimeError.
tvm_ffi.register_error("KeyboardInterrupt", KeyboardInterrupt)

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
            attach(database=current(), target=tvm.target.Target.current())

    def run_after_pass(self, mod: Any, info: Any) -> None:
        for listener in _listeners:
            listener.after(mod, str(info.name))


_relay: Any = _Relay()


def attach(**facts: Any) -> None:
    for listener in _listeners:
        listener.attach(facts)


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
        for listener, depth in depths:
            listener.failed(depth, error)
        raise


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    global _listeners
    with _lock:
        _listeners = (*_listeners, listener)
        PassContext.__init__, Pass.__call__, dlight_pass._apply_rules = _init, _call, _apply_rules
    try:
        yield
    finally:
        with _lock:
            _listeners = tuple(each for each in _listeners if each is not listener)
            if not _listeners:
                PassContext.__init__, Pass.__call__ = _plain_init, _plain_call
                dlight_pass._apply_rules = _plain_rules
                # Overriding restarts the other instruments, so an idle relay is left beside those.
                context = PassContext.current()
                if len(context.instruments) and not _without_relay(context.instruments):
                    context.override_instruments([])
