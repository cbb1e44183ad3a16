"""Data about TVM's objects that lasts only as long as they do.

TVM's objects take no attributes and no weak references, and C++ may hold one after Python has let go.
So an entry holds its object, and is dropped once the object's reference count shows no other holder.
"""

import ctypes
import gc
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# A table up to this size is swept at nearly every garbage collection, and a larger one only at full ones.
SMALL = 64


class SideTable(Generic[T]):
    """A value must not refer to its own key, or neither would ever be freed."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[Any, T]] = {}
        self._swept_size = 0

    def __bool__(self) -> bool:
        return bool(self._entries)

    def get(self, key: Any) -> T | None:
        entry = self._entries.get(key.__chandle__())
        return entry[1] if entry else None

    def put(self, key: Any, value: T) -> None:
        import tvm_ffi

        if self._on_collection not in gc.callbacks:
            gc.callbacks.append(self._on_collection)
        # The array counts as a holder of its own, where a second reference to the Python object would not.
        self._entries[key.__chandle__()] = tvm_ffi.Array([key]), value
        if len(self._entries) > 2 * self._swept_size or len(self._entries) <= SMALL:
            self._sweep()

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] >= (1 if len(self._entries) <= SMALL else 2):
            self._sweep()

    def _sweep(self) -> None:
        # The copy keeps every object alive while its count is read, whatever another thread removes.
        entries = self._entries.copy()
        for address, entry in entries.items():
            if _holders(address) == 1 and self._entries.get(address) is entry:
                self._entries.pop(address, None)
        self._swept_size = len(self._entries)


def _holders(address: int) -> int:
    """In the ffi's C ABI an object starts with 64 bits, whose lower half counts its strong references."""
    return ctypes.c_uint64.from_address(address).value & 0xFFFFFFFF
