"""The parts of an ONNX model that are the user's own: its weights, and what its exporter noted."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx

from explorer.diagnose.reduce.stand_ins import is_weight
from explorer.numerics.tolerance import Array

# Exporters keep stack traces, with paths and source lines, in these fields.
NOTES = ("doc_string", "metadata_props", "training_info")
# A Constant node may hold its numbers in one of these attributes, with this field and dtype.
NUMBER_LISTS = {"value_floats": ("floats", np.float32), "value_ints": ("ints", np.int64)}


def without_notes(model: Any) -> Any:
    copy = _copied(model)
    for message in _messages(copy):
        for name in NOTES:
            if name in message.DESCRIPTOR.fields_by_name:
                message.ClearField(name)
    return copy


def weights_in(model: Any) -> list[Array]:
    return [array for _, array in _weights(model)]


def map_weights(model: Any, change: Callable[[Array], Array]) -> Any:
    copy = _copied(model)
    for message, array in list(_weights(copy)):
        if (changed := change(array)) is array:
            continue
        if isinstance(message, onnx.TensorProto):
            message.CopyFrom(onnx.numpy_helper.from_array(changed, message.name))
        else:
            getattr(message, NUMBER_LISTS[message.name][0])[:] = changed.tolist()
    return copy


def _weights(model: Any) -> Iterator[tuple[Any, Array]]:
    for message in _messages(model):
        if isinstance(message, onnx.TensorProto):
            array = onnx.numpy_helper.to_array(message)
        elif isinstance(message, onnx.AttributeProto) and message.name in NUMBER_LISTS:
            field, dtype = NUMBER_LISTS[message.name]
            array = np.array(getattr(message, field), dtype)
        else:
            continue
        if is_weight(array):
            yield message, array


def _messages(message: Any) -> Iterator[Any]:
    """Yield a protobuf message and all those inside it."""
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _messages(each)


def _copied(model: Any) -> Any:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    return copy
