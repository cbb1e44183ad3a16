"""Acts on a module once it has been imported, without importing it."""

import contextlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Iterator
from typing import Any


def when_imported(name: str, act: Callable[[], object]) -> Callable[[], None]:
    """Call `act` now or once the module `name` is imported, and return a function that stops the wait."""
    if name in sys.modules:
        act()
        return lambda: None
    finder = _AfterImport(name, act)
    sys.meta_path.insert(0, finder)
    return lambda: sys.meta_path.remove(finder)


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, act: Callable[[], object]) -> None:
        self._name, self._act, self._is_searching = name, act, False

    def find_spec(self, name: str, *_: Any, **__: Any) -> importlib.machinery.ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_act(module: Any) -> None:
                execute(module)
                self._act()

            spec.loader.exec_module = execute_and_act
        return spec


@contextlib.contextmanager
def once_imported(name: str, enter: Callable[[], contextlib.AbstractContextManager[Any]]) -> Iterator[None]:
    """Enter a context as soon as the module `name` is imported, and leave it at the end of the block."""
    with contextlib.ExitStack() as stack:
        stack.callback(when_imported(name, lambda: stack.enter_context(enter())))
        yield
