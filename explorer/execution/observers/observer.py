"""The one way to watch a VM's calls."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

SKIP_THE_CALL = 1


class Observer:
    """Is told of every call that a VM makes, builtins included. It may raise to end the run.

    Without `sees_calls` it is told only of entries, and does not slow the calls inside them.
    """

    sees_calls = True

    def before(self, name: str, args: Sequence[Any]) -> None:
        pass

    def after(self, name: str, result: Any, args: Sequence[Any]) -> None:
        pass

    def make_call(self, name: str, function: Any, args: Sequence[Any]) -> bool:
        """Make a call that has no result in the VM's place, and return True, or leave it to the VM."""
        return False

    def entry(self, function: str) -> contextlib.AbstractContextManager[object]:
        """Return a context that lasts for one call of a Relax function from Python."""
        return contextlib.nullcontext()


def watch(vm: Any, observers: Sequence[Observer]) -> None:
    """Attach observers for the rest of this VM's life. Those that see calls slow each of them."""
    relay = _Relay(observers)
    if any(each.sees_calls for each in observers):
        vm.set_instrument(relay)
    vm.__class__, vm._relay = _watched_class(vm.__class__), relay


class _Relay:
    """A VM has room for one instrument, so this one also calls any that the user's code sets."""

    def __init__(self, observers: Sequence[Observer]) -> None:
        self.observers = observers
        self.users_instrument: Any = None

    def __call__(self, func: Any, name: str, before: bool, result: Any, *args: Any) -> int:
        for observer in () if before else self.observers:
            observer.after(str(name), result, args)
        verdict = self.users_instrument and self.users_instrument(func, name, before, result, *args)
        for observer in self.observers if before and verdict != SKIP_THE_CALL else ():
            observer.before(str(name), args)
        if before and not verdict and any(each.make_call(str(name), func, args) for each in self.observers):
            self(func, name, False, None, *args)
            return SKIP_THE_CALL
        return int(verdict or 0)

    def entry(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any) -> Any:
            with contextlib.ExitStack() as stack:
                for observer in self.observers:
                    stack.enter_context(observer.entry(name))
                return function(*args)

        return call


@functools.cache
def _watched_class(base: Any) -> type:
    class Watched(base):
        def __getitem__(self, key: str) -> Any:
            return self._relay.entry(key, super().__getitem__(key))

        def invoke_stateful(self, func_name: str) -> None:
            self._relay.entry(func_name, super().invoke_stateful)(func_name)

        def time_evaluator(self, func_name: str, *args: Any, **keywords: Any) -> Any:
            evaluator = super().time_evaluator(func_name, *args, **keywords)
            return self._relay.entry(f"time_evaluator of {func_name}", evaluator)

        def set_instrument(self, instrument: Any) -> None:
            self._relay.users_instrument = instrument
            super().set_instrument(self._relay)

    return Watched
