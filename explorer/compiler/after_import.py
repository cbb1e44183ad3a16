"""Acts on a module once it has been imported, without importing it."""

import importlib.abc
import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def when_imported(name: str, act: Callable[[Any], None]) -> Callable[[], None]:
    """Returns a function that stops the wait."""
    if name in sys.modules:
        act(sys.modules[name])
        return lambda: None
    finder = _AfterImport(name, act)
    sys.meta_path.insert(0, finder)
    return lambda: sys.meta_path.remove(finder)


class _AfterImport(importlib.abc.MetaPathFinder):
    def __init__(self, name: str, act: Callable[[Any], None]) -> None:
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
                self._act(module)

            spec.loader.exec_module = execute_and_act
        return spec
