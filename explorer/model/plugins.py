"""Finds the devices, front ends and lenses that this package and other installed ones provide."""

import functools
import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

from explorer.model.errors import describe


@functools.cache
def _installed(group: str) -> metadata.EntryPoints:
    return metadata.entry_points(group=group)


def entry_points(kind: str, built_in: Mapping[str, str]) -> dict[str, metadata.EntryPoint]:
    """Return the built-in ones and then those of the group `relax_explorer.KIND`, without importing any."""
    group = f"relax_explorer.{kind}"
    found = {name: metadata.EntryPoint(name, path, group) for name, path in built_in.items()}
    return found | {each.name: each for each in _installed(group) if each.name not in found}


def load_all(kind: str, built_in: Mapping[str, str]) -> dict[str, Any]:
    """Import each of them. Another package's that fails is left out, with a warning."""
    loaded = {}
    for name, entry in entry_points(kind, built_in).items():
        try:
            loaded[name] = entry.load()
        except Exception as error:
            if name in built_in:
                raise
            warnings.warn(f"The plugin {name} ({entry.value}) is left out. {describe(error)}", stacklevel=2)
    return loaded
