"""The arrays that a user gives, in files or in memory, as plain NumPy."""

import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import IO, Any

import ml_dtypes
import numpy as np

from explorer.execution.inputs.driver import ADVICE
from explorer.model.errors import InputError

DAMAGE = (
    ValueError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    RuntimeError,
)


class SavedArrays(dict[str, Any]):
    """Those of an `.npz`, whose floats may be wider than their parameters."""


def plain_inputs(inputs: Any) -> Any:
    """NumPy arrays, DLPack tensors or the path of an `.npz`, as a dictionary or list of arrays."""
    if inputs is None:
        return None
    if isinstance(inputs, str | os.PathLike):
        return read_npz(inputs, os.fspath(inputs))
    if isinstance(inputs, np.lib.npyio.NpzFile):
        return _of_npz(inputs)
    if isinstance(inputs, Mapping):
        return {name: _plain(value) for name, value in inputs.items()}
    return [_plain(value) for value in (inputs if isinstance(inputs, list | tuple) else [inputs])]


def plain_outputs(outputs: Any) -> Any:
    plain = plain_inputs(outputs)
    if isinstance(plain, dict):
        return {name: np.asarray(each) for name, each in plain.items()}
    return plain and [np.asarray(each) for each in plain]


def in_order(outputs: Any, namings: Sequence[Sequence[str]]) -> list[Any]:
    """Return expected outputs as a list.

    A dictionary goes by position, as `arr_0`, or by one of `namings`.
    """
    if not isinstance(outputs, dict):
        return list(outputs)
    for names in ([f"arr_{at}" for at in range(len(outputs))], *namings):
        if {*names} == {*outputs}:
            return [outputs[name] for name in names]
    if not namings or len(outputs) == len(namings[0]) == 1:
        return list(outputs.values())
    raise InputError(
        f"The expected outputs are named {', '.join(map(str, outputs))}, and the results "
        f"{', '.join(namings[-1])}. "
        "Use those names, or arr_0, arr_1 and so on."
    )


def read_npz(file: "str | os.PathLike[str] | IO[bytes]", name: str) -> dict[str, Any]:
    try:
        loaded = np.load(file, allow_pickle=False)
        arrays = _of_npz(loaded) if isinstance(loaded, Mapping) else None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    except (*DAMAGE, MemoryError):
        arrays = None
    if not arrays:
        what = "is not a whole .npz file of plain arrays" if arrays is None else "holds no arrays"
        raise InputError(f"{name} {what}. Write it with `numpy.savez(path, x=...)`.")
    return arrays


def _of_npz(archive: Mapping[str, Any]) -> SavedArrays:
    """NumPy saves bfloat16 as two raw bytes. It gives a member that is no array as bytes."""
    arrays = dict(archive)
    if not all(isinstance(each, np.ndarray) for each in arrays.values()):
        raise ValueError("An .npz holds something that is not an array.")
    return SavedArrays(
        {name: a.view(ml_dtypes.bfloat16) if a.dtype == "V2" else a for name, a in arrays.items()}
    )


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, np.ndarray):
        return value
    if not hasattr(value, "__dlpack__"):
        if hasattr(value, "__chandle__") and not isinstance(value, Sequence) and not hasattr(value, "value"):
            raise InputError(
                f"An object of TVM's runtime, such as a cache, cannot be sent to a worker. {ADVICE}"
            )
        return value
    if type(value).__module__.startswith("tvm"):
        return value.numpy()
    if str(getattr(value, "dtype", "")) == "torch.bfloat16":
        return value.detach().cpu().float().numpy().astype(ml_dtypes.bfloat16)
    return np.array(np.from_dlpack(value.detach().cpu() if hasattr(value, "detach") else value))


def plain_sizes(dims: Mapping[str, Any] | None) -> dict[str, int]:
    """Return sizes with NumPy's integers as Python's. Whatever is no integer is refused later."""
    return {
        name: size.__index__() if hasattr(size, "__index__") else size for name, size in (dims or {}).items()
    }
