"""A user's function that calls the VM, on its way to a worker and back."""

import inspect
import pickle
import random
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from explorer.model.errors import InputError, describe
from explorer.worker import pickling

SEED = 0
ADVICE = "Give `explorer.run` or `explorer.check` a function that makes the calls: `driver=fn`."


@dataclass(frozen=True)
class Driver:
    """Each call starts from the function as it was given, whatever an earlier call did to its variables."""

    name: str
    pickled: bytes

    @classmethod
    def of(cls, function: Any) -> "Driver":
        name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        try:
            inspect.signature(function).bind("vm", "device")
        except (TypeError, ValueError):
            raise InputError(
                f"A driver is called as driver(vm, device), and {name} cannot be. Bind its other "
                "arguments first, as in `lambda vm, device: generate(vm, device, weights)`."
            ) from None
        try:
            return cls("the driver" if name == "<lambda>" else name, pickling.pickled(function))
        except Exception as error:
            raise InputError(
                f"The driver runs in a worker, and something that {name} uses cannot be sent there "
                f"({describe(error)}). Keep weights as NumPy arrays, and make tensors and caches inside it."
            ) from None

    def load(self) -> Any:
        """Global generators are seeded, so that a driver that samples draws the same numbers each time."""
        try:
            function = pickle.loads(self.pickled)
        except Exception as error:
            raise InputError(
                f"The worker cannot rebuild {self.name} ({describe(error)}). Keep weights as NumPy arrays, "
                "and make tensors and caches inside the driver."
            ) from None
        random.seed(SEED)
        np.random.seed(SEED)
        return function


def given_driver(function: Any, /, **others: Any) -> Driver | None:
    """`others` are the arguments that a driver leaves no use for."""
    if function is None:
        return None
    if clash := [name for name, value in others.items() if value is not None]:
        raise InputError(f"A driver makes the calls itself, so it does not go with {' or '.join(clash)}.")
    return Driver.of(function)


def returned_arrays(value: Any) -> list[NDArray[Any]]:
    """Tuples and dictionaries are taken apart. A list of numbers, such as tokens, is one array."""
    if value is None:
        return []
    if isinstance(value, np.ndarray | np.generic | Number | str) and np.asarray(value).dtype != object:
        return [np.array(value)]
    if hasattr(value, "__dlpack__") and hasattr(value, "numpy"):
        return [np.array((value.detach().cpu() if hasattr(value, "detach") else value).numpy())]
    if isinstance(value, Mapping):
        return returned_arrays(tuple(value.values()))
    if isinstance(value, Sequence) and not isinstance(value, bytes):
        if type(value) is not tuple and all(isinstance(each, Number) for each in value):
            return [np.array(list(value))]
        return [array for each in value for array in returned_arrays(each)]
    if type(value).__module__.startswith("tvm"):  # A cache, as a model's functions return it.
        return []
    raise InputError(
        f"The driver returned a value of type {type(value).__name__}. Return arrays, tensors, numbers or "
        "text, alone or in lists, tuples and dictionaries."
    )


def where_it_failed(error: BaseException) -> str:
    """The innermost line that is neither TVM's nor ours."""
    packages = {"tvm", "tvm_ffi", "explorer", "numpy"}
    lines = [
        f" at line {line} of {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "tvm").partition(".")[0] not in packages
    ]
    return lines[-1] if lines else ""
