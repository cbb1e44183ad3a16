"""Takes a user's converters for ONNX's operators, and writes one for them to fill in."""

import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx

from explorer.frontends.onnx.evaluation import SAFE_IR_VERSION

# A constant this small is likely a shape or an axis, and is kept as it is.
MOST_LITERAL = 64
HEAD = "import onnx\nfrom tvm import relax\n\nconverters = {}\n"
CONVERTER = '''

def {function}(builder, inputs, attributes, params):
    """Convert {operator}, which {origin} calls with:

{arguments}
    """
    # Build the result from `inputs` with `relax.op`, and return it.
    raise NotImplementedError("Fill in {function}.")


converters[{operator!r}] = {function}


def test_{function}():
    """Compare the converter with onnxruntime, on that node alone. Run it with pytest."""
    import explorer

    result = explorer.check(onnx.parser.parse_model({model!r}), converters=converters)
    assert result.verdict == "ok", result.message
'''


def as_classes(table: Mapping[str, Any]) -> dict[str, Any]:
    """TVM's table has subclasses of `OnnxOpConverter`. A plain function stands for one with every version."""
    return {
        name: each if hasattr(each, "get_converter") else SimpleNamespace(get_converter=lambda _, f=each: f)
        for name, each in table.items()
    }


def converter_code(model: Any, node: Any, origin: str, values: Mapping[str, Any], fixed: set[str]) -> str:
    """`values` has an array like each operand and result. Those that are `fixed` are constants."""
    arrays = {name: np.asarray(values[name]) for name in (*node.input, *node.output) if name in values}
    literal = {name for name in fixed & {*node.input} if name in arrays and arrays[name].size <= MOST_LITERAL}
    literal = {name for name in literal if arrays[name].dtype.kind != "f" or arrays[name].size <= 8}
    # Other names may not survive ONNX's text format.
    names = {
        name: f"v{at}" for at, name in enumerate(dict.fromkeys(filter(None, (*node.input, *node.output))))
    }
    alone = onnx.helper.make_node(
        node.op_type, *([names.get(n, "") for n in e] for e in (node.input, node.output)), domain=node.domain
    )
    alone.attribute.extend(node.attribute)

    def typed(name: str) -> Any:
        array = arrays.get(name, np.zeros((), "float32"))
        return onnx.helper.make_tensor_value_info(
            names[name], onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )

    graph = onnx.helper.make_graph(
        [alone],
        "alone",
        [typed(name) for name in dict.fromkeys(node.input) if name and name not in literal],
        [typed(name) for name in node.output if name],
        [onnx.numpy_helper.from_array(arrays[name], names[name]) for name in sorted(literal)],
    )
    text = onnx.printer.to_text(
        onnx.helper.make_model(graph, opset_imports=model.opset_import, ir_version=SAFE_IR_VERSION)
    )

    def described(name: str) -> str:
        if name not in arrays:
            return "a value of unknown type" if name else "None"
        numbers = f", the constant {arrays[name].tolist()}" if name in literal else ""
        return f"a tensor of {arrays[name].dtype} {list(arrays[name].shape)}{numbers}"

    lines = [f"inputs[{at}]: {described(name)}" for at, name in enumerate(node.input)]
    lines += [
        f"attributes[{a.name!r}]: {str(onnx.helper.get_attribute_value(a))[:60]!s}" for a in node.attribute
    ]
    plain = re.compile(r'["\\\n\r]')
    return CONVERTER.format(
        function="convert_" + re.sub(r"\W", "_", node.op_type).lower(),
        operator=plain.sub("", node.op_type),
        origin=plain.sub("", origin),
        arguments="\n".join(f"    {plain.sub('', line)}" for line in lines),
        model=" ".join(text.split()),
    )
