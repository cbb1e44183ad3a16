"""Pickles a user's functions so that a worker can rebuild them."""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any


def pickled(value: Any) -> bytes:
    import cloudpickle

    whole = set(cloudpickle.list_registry_pickle_by_value())
    strays = [each for each in _stray_modules() if each.__name__ not in whole]
    for module in strays:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(value))
    finally:
        for module in strays:
            cloudpickle.unregister_pickle_by_value(module)


def _stray_modules() -> Iterator[ModuleType]:
    """Those that were loaded from a path, which a worker could not import by name."""
    for name, module in list(sys.modules.items()):
        is_file = isinstance(module, ModuleType) and "__file__" in vars(module) and module.__name__ == name
        if is_file and "." not in name and name != "__main__":
            finders = (each for each in sys.meta_path if hasattr(each, "find_spec"))
            if not any(finder.find_spec(name, None) for finder in finders):
                yield module
