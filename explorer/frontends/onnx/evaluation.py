"""Runs an ONNX model, or one of its nodes, without TVM."""

import math
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from explorer.model.errors import RunError, describe

# onnxruntime refuses a file that is stamped by a newer onnx than it knows, whatever the file holds.
SAFE_IR_VERSION = 10
LARGEST_WEIGHTS = 2**31 - 2**26
WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def is_too_large(proto: Any) -> bool:
    """Return True if protobuf may be unable to write the model."""
    weights = proto.graph.initializer
    sizes = (math.prod(e.dims) * onnx.helper.tensor_dtype_to_np_dtype(e.data_type).itemsize for e in weights)
    return sum(sizes) > LARGEST_WEIGHTS


def input_names(proto: Any) -> list[str]:
    weights = {each.name for each in proto.graph.initializer}
    return [each.name for each in proto.graph.input if each.name not in weights]


def open_session(proto: Any, everything: bool, threads: int = 0, path: str | None = None) -> Any:
    """Return an onnxruntime session that gives the outputs or `everything`.

    With `threads` it is as fast as it can be. Otherwise it fuses nothing, and spares memory.
    Weights that `proto` leaves in other files are looked for beside `path`.
    """
    try:
        import onnxruntime
    except ImportError:
        raise RunError("onnxruntime is not installed. Run: pip install onnxruntime") from None
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    if not threads:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_cpu_mem_arena = False
        options.add_session_config_entry("session.disable_prepacking", "1")  # That would copy the weights.
    outputs = {each.name for each in proto.graph.output}
    inner = [name for node in proto.graph.node for name in node.output if name and name not in outputs]
    # Protobuf merges messages that follow each other, so the model is amended without being copied.
    amendment = onnx.ModelProto(ir_version=min(proto.ir_version, SAFE_IR_VERSION))
    amendment.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inner if everything)
    try:
        if path and any(each.data_location == onnx.TensorProto.EXTERNAL for each in proto.graph.initializer):
            options.add_session_config_entry(WEIGHTS_FOLDER, str(Path(path).parent))
            whole = proto.SerializeToString() + amendment.SerializeToString()
            return onnxruntime.InferenceSession(whole, options, ["CPUExecutionProvider"])
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "model.onnx").open("wb") as stream:
                stream.writelines(each.SerializeToString() for each in (proto, amendment))
            return onnxruntime.InferenceSession(stream.name, options, ["CPUExecutionProvider"])
    except Exception as error:
        raise RunError(f"onnxruntime cannot load this model. {describe(error)}") from None


def run_session(session: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    try:
        results = session.run(None, {name: np.asarray(each) for name, each in inputs.items()})
    except Exception as error:
        raise RunError(f"onnxruntime cannot run this model on these inputs. {describe(error)}") from None
    return dict(zip((each.name for each in session.get_outputs()), results, strict=True))


def run_reference(part: Any, model: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return every value of a model or of one node, by ONNX's own evaluator, which is written in NumPy."""
    from onnx.reference import ReferenceEvaluator

    opsets = None if part is model else {each.domain: each.version for each in model.opset_import}
    try:
        with np.errstate(all="ignore"):
            values: Any = ReferenceEvaluator(part, opsets).run(None, dict(inputs), intermediate=True)
    except Exception as error:
        raise RunError(f"ONNX's reference evaluator cannot run it. {describe(error)}") from None
    return {name: np.asarray(each) if isinstance(each, np.generic) else each for name, each in values.items()}
