"""Writes some of an exported program's nodes as a small PyTorch module, and a converter for one of them."""

import math
import operator
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch

# An integer tensor this small is likely an index or a shape, and is kept as it is.
MOST_LITERAL = 64

CONVERTER = '''

def {function}(node, importer):
    """Convert {target}, which {origin} calls with:

{arguments}

    PyTorch's result is {result}.
    """
    args, builder = importer.retrieve_args(node), importer.block_builder
    # Build the result from `args` with `relax.op`, and return `builder.emit(...)` of it.{own}
    raise NotImplementedError("Fill in {function}.")


converters[{target!r}] = {function}


def test_{function}():
    """Compare the converter with PyTorch, on that node alone. Run it with pytest."""
    import explorer

{module}

    program = torch.export.export(Cut(), ({inputs}))
    inputs = [each.numpy() for each in program.example_inputs[0]]
    result = explorer.check(program, inputs=inputs, converters=converters)
    assert result.verdict == "ok", result.message
'''
OWN = """
    # TVM's own converter gives `importer.create_convert_map()[{target!r}](node)`."""
HEAD = "import torch\nfrom tvm import relax\n\nconverters = {}\n"


def is_literal(value: Any) -> bool:
    return not torch.is_tensor(value) or (not value.is_floating_point() and value.numel() <= MOST_LITERAL)


def module_code(
    nodes: Sequence[Any], values: Mapping[Any, Any], constant: Collection[Any]
) -> tuple[str, list[Any]]:
    """Return the class `Cut`, and the nodes that are its inputs. Small `constant` ones are written out."""
    needed = dict.fromkeys(each for node in nodes for each in node.all_input_nodes if each not in nodes)
    is_fixed = {
        e for e in needed if is_literal(values[e]) and (e in constant or not torch.is_tensor(values[e]))
    }
    inputs = [each for each in needed if each not in is_fixed]
    lines = [f"{each.name} = {_code(values[each])}" for each in needed if each in is_fixed]
    lines += [f"{node.name} = {_call(node)}" for node in nodes]
    used = {each for node in nodes for each in node.all_input_nodes}
    lines.append(f"return {', '.join(node.name for node in nodes if node not in used and node.users)}")
    head = (
        f"class Cut(torch.nn.Module):\n    def forward({', '.join(['self', *(e.name for e in inputs)])}):\n"
    )
    return head + "\n".join(f"        {line}" for line in lines), inputs


def _call(node: Any) -> str:
    if node.target is operator.getitem:
        return f"{node.args[0].name}[{node.args[1]}]"
    name = (
        f"torch.ops.{node.target}"
        if hasattr(node.target, "overloadpacket")
        else f"__import__('operator').{node.target.__name__}"
    )
    words = [*map(_code, node.args), *(f"{key}={_code(value)}" for key, value in node.kwargs.items())]
    return f"{name}({', '.join(words)})"


def _code(value: Any) -> str:
    if isinstance(value, torch.fx.Node):
        return str(value.name)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_code, value))}]"
    if torch.is_tensor(value):
        return f"torch.tensor({value.tolist()}, dtype={value.dtype})"
    if isinstance(value, torch.device):
        return "torch.device('cpu')"
    return f"float('{value}')" if isinstance(value, float) and not math.isfinite(value) else repr(value)


def _made_up(value: Any) -> str:
    if is_literal(value) and value.dtype != torch.bool:
        return _code(value)
    shape = list(value.shape)
    if value.is_floating_point():
        return f"torch.randn({shape}, dtype={value.dtype})"
    return f"torch.randint(0, 2, {shape}, dtype={value.dtype})"


def _described(value: Any, values: Mapping[Any, Any]) -> str:
    value = values[value] if isinstance(value, torch.fx.Node) else value
    if isinstance(value, list | tuple):
        return f"[{', '.join(_described(each, values) for each in value)}]"
    if not torch.is_tensor(value):
        return repr(value)
    numbers = f", here {value.tolist()}" if is_literal(value) and value.numel() <= 8 else ""
    return f"a tensor of {str(value.dtype).removeprefix('torch.')} {list(value.shape)}{numbers}"


def converter_code(
    node: Any, origin: str, values: Mapping[Any, Any], constant: Collection[Any], is_known: bool
) -> str:
    """Return a converter to fill in, and its test. `is_known` says that TVM has one of its own."""
    target, data = node.target.__name__, node.all_input_nodes[:1]
    module, inputs = module_code([node], values, {*constant} - {*data})
    arguments = [(f"args[{at}]", each) for at, each in enumerate(node.args)]
    arguments += [(f"node.kwargs[{key!r}]", each) for key, each in node.kwargs.items()]
    return CONVERTER.format(
        function="convert_" + re.sub(r"\W", "_", target.removesuffix(".default")).lower(),
        target=target,
        origin=re.sub(r'["\\]', "", origin),
        arguments="\n".join(f"    {name}: {_described(each, values)}" for name, each in arguments).replace(
            '"', "'"
        ),
        result=_described(node, values),
        own=OWN.format(target=target) if is_known else "",
        module="\n".join(f"    {line}" for line in module.splitlines()),
        inputs="".join(f"{_made_up(values[each])}, " for each in inputs).rstrip(),
    )
