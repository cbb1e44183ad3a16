import onnx

from tests.kit import CASES

IMPORTS = CASES / "imports"
HEAD = '<ir_version: 8, opset_import: ["" : 13, "own" : 1]>'


def model(text, *names):
    """From ONNX's text, with these names for its first nodes."""
    parsed = onnx.parser.parse_model(HEAD + text)
    for node, name in zip(parsed.graph.node, names, strict=False):
        node.name = name
    return parsed


def layers():
    return model(
        """g (float[2,4] x) => (float[2,4] y) <float[4] b = {1, 2, 3, 4}> {
            a = Add(x, b)  r = Relu(a)  s = Softmax(r)  y = Neg(s)
        }""",
        *("/up/lin/Add", "/up/Relu", "/down/Softmax"),
    )
