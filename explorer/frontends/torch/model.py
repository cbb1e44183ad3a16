"""PyTorch's exported programs: their files, their import, and their values by PyTorch."""

import contextlib
import copy
import dataclasses
import io
import logging
import operator
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from explorer.compiler.compat import patches
from explorer.compiler.extraction import origins
from explorer.frontends.attribution import Claim, attribute_as_built, file_label
from explorer.frontends.files import SourceFile
from explorer.frontends.frontend import Native
from explorer.frontends.importing import AS_IT_IS, Importing
from explorer.frontends.models import Declared, FrameworkModel, ModelNode, not_imported, refusing
from explorer.model.errors import InputError, RunError, describe
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable
from explorer.numerics.comparison import ValueStore
from explorer.numerics.tolerance import Array

try:
    import torch
    from torch.utils import _pytree as pytree
    from tvm.relax.frontend.torch import exported_program_translator as translator

    from explorer.frontends.torch import cuts
except ImportError:
    raise InputError('A PyTorch export needs the `torch` extra. Run: pip install "torch>=2.6"') from None

FRAME = re.compile(r'^ *File "(.+)", line (\d+), in .*\n?(?:(?! *File ") +(.*))?', re.MULTILINE)
INSIDE_TORCH = re.compile(r"(?:site|dist)-packages[\\/]torch[\\/]|^<")
CONTAINER = re.compile(rb'\\"type\\": \\"([\w.]+)\\"')
RANDOM = re.compile(r"aten\.(?:rand\w*|bernoulli|multinomial|normal|uniform|native_dropout)")


def read(source: SourceFile) -> Any:
    """It unpickles, and so may run code."""
    logging.getLogger("torch.export").setLevel(logging.ERROR)  # It logs a traceback, and then raises.
    try:
        with Path(source.path).open("rb") if source.path else io.BytesIO(source.data) as stream:
            _stand_in_for_containers(stream)
            stream.seek(0)
            return torch.export.load(stream)
    except Exception as error:
        reason = describe(error.__context__ or error)
        raise InputError(
            f"PyTorch {torch.__version__} cannot load {source.name}. Export it again with this release, "
            f"or give the ExportedProgram itself to `explorer.trace`. {reason}"
        ) from None


def native(source: SourceFile, threads: int) -> Native:
    program = read(source)
    held = {**program.state_dict, **program.constants}
    torch.set_num_threads(threads)

    def prepare(inputs: Sequence[Any]) -> Callable[[], object]:
        given = map(as_tensor, inputs)
        args = [held[e.target] if e.target else next(given) for e in program.graph_signature.input_specs]
        return torch.no_grad()(lambda: program.graph_module(*args))

    return Native("PyTorch", prepare)


def saved(program: Any) -> bytes:
    """With flat arguments and results, since PyTorch cannot save every container, not even all of its own."""
    flat, (root, *inner) = copy.copy(program), program.module_call_graph
    arguments, results = (
        (0,) * each.num_leaves for each in (root.signature.in_spec, root.signature.out_spec)
    )
    signature = dataclasses.replace(
        root.signature,
        in_spec=pytree.tree_structure((arguments, {})),
        out_spec=pytree.tree_structure(results),
        forward_arg_names=None,
    )
    flat._module_call_graph = [dataclasses.replace(root, signature=signature), *inner]
    flat._example_inputs = None
    stream = io.BytesIO()
    # Only this process knows which cell of a notebook a file's name stands for.
    traces = {node: node.meta["stack_trace"] for node in program.graph.nodes if node.meta.get("stack_trace")}
    try:
        for node, text in traces.items():
            node.meta["stack_trace"] = re.sub(r'(?<=File ")[^"]+', lambda found: file_label(found[0]), text)
        torch.export.save(flat, stream)
    finally:
        for node, text in traces.items():
            node.meta["stack_trace"] = text
    return stream.getvalue()


def _stand_in_for_containers(stream: Any) -> None:
    """A file names the classes around its results, as transformers' are. Only their leaves matter here."""
    with zipfile.ZipFile(stream) as archive:
        texts = [archive.read(name) for name in archive.namelist() if name.endswith(".json")]
    for name in {each.decode() for text in texts for each in CONTAINER.findall(text)}:
        if name not in pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE and "." in name:
            container = type(name, (tuple,), {})
            pytree.register_pytree_node(
                container,
                lambda held: (list(held[0]), held[1]),
                lambda leaves, context, make=container: make((leaves, context)),
                serialized_type_name=name,
            )


def origin_of(node: Any) -> ValueOrigin:
    while node.target is operator.getitem:
        node = node.args[0]
    stack = list(node.meta.get("nn_module_stack", {}).values())
    modules = tuple(dict.fromkeys(printable(path) for path, _ in stack if path))
    root = str(stack[0][1]).rpartition(".")[2] if stack else "model"
    name = modules[-1] if modules else printable(root)
    called = str(getattr(node.target, "overloadpacket", getattr(node.target, "__name__", node.target)))
    frames = FRAME.findall(node.meta.get("stack_trace") or "")
    own = [each for each in frames if not INSIDE_TORCH.search(each[0])]
    if not own:
        return ValueOrigin(name, called, modules=modules)
    file, line, code = own[-1]
    return ValueOrigin(name, called, file_label(file), int(line), printable(code.strip()) or None, modules)


@contextlib.contextmanager
def watch(started: Callable[[Any], object] = id) -> Iterator[None]:
    """Note the origins of what the importer makes meanwhile. `started` is given each importer."""
    claims: dict[Any, list[Claim]] = {}

    def translate(original: Any, self: Any, graph: Any, nodes: Any, *args: Any, **keywords: Any) -> Any:
        if self not in claims:
            attribute_as_built(self.block_builder, claims.setdefault(self, []))
        result = original(self, graph, nodes, *args, **keywords)
        made = getattr(self, "env", {})
        claims[self] += [(origin_of(n), made.get(n)) for n in nodes if n.op == "call_function"]
        return result

    def from_exported_program(original: Any, self: Any, *args: Any, **keywords: Any) -> Any:
        started(self)
        try:
            mod = original(self, *args, **keywords)
        finally:
            claims.pop(self, None)
        # Binding the weights keeps the bindings in their order, but replaces some of their variables.
        found = origins.recall(self.block_builder.get()["main"])
        if len(found) == len(origins.recall(mod["main"])):
            origins.remember(mod["main"], found)
        return mod

    with patches.TORCH_IMPORT.applied(from_exported_program), patches.TORCH_GRAPH.applied(translate):
        yield


def _made_by(importer: Any = None) -> dict[str, Any]:
    return {node.name: each for node, each in getattr(importer, "env", {}).items()}


def _as_far_as_possible(
    original: Any, importer: Any, graph: Any, nodes: Any, *args: Any, **named: Any
) -> Any:
    try:
        return original(importer, graph, nodes, *args, **named)
    except Exception:
        node = next(each for each in nodes if each.op == "call_function" and each not in importer.env)
        operands = map(importer.env.get, node.all_input_nodes)
        importer.env[node] = not_imported(importer.block_builder, origin_of(node), operands)
        return (importer.env[node],)


def _require_tensors(program: Any, name: str) -> None:
    specs = program.graph_signature.input_specs
    if others := [
        each.arg for each in specs if each.target is None and type(each.arg).__name__ != "TensorArgument"
    ]:
        value = f" is {others[0].value!r}" if hasattr(others[0], "value") else " is a number"
        raise InputError(
            f"The argument `{others[0].name}` of {name}{value}, and TVM's importer takes only tensors. "
            "Export it again without that argument: leave it to its default, or wrap the model in a "
            "module whose `forward` takes the tensors alone."
        )


class TorchProgram(FrameworkModel):
    reference, framework, importer = "torch", "PyTorch", "PyTorch"
    converters_head = cuts.HEAD

    def __init__(self, program: Any, name: str, importing: Importing = AS_IT_IS) -> None:
        super().__init__(name, importing)
        _require_tensors(program, name)
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # About its own code.
                self._program = program = program.run_decompositions()  # So that both sides share one graph.
        except Exception as error:
            raise InputError(f"PyTorch cannot decompose {name} for TVM. {describe(error)}") from None
        calls = [node for node in program.graph.nodes if node.op == "call_function"]
        self._calls = {node.name: node for node in calls}
        self.nodes = [
            ModelNode(origin_of(n), tuple(each.name for each in n.all_input_nodes), (n.name,)) for n in calls
        ]
        self.outputs = [each for each in program.graph_signature.user_outputs if isinstance(each, str)]
        self.declared = {n.name: _type(val) for n in calls if torch.is_tensor(val := n.meta.get("val"))}
        self.random = next((n.origin for n in self.nodes if RANDOM.fullmatch(n.origin.operator)), None)
        self._known, own = translator.ExportedProgramImporter().convert_map, importing.table
        lacking = [node for node in calls if node.target.__name__ not in {*self._known, *own}]
        if lacking and not importing.partial:
            raise self.unsupported([*map(origin_of, lacking)])
        own |= {node.target.__name__: refusing for node in lacking}
        importers: list[Any] = []
        try:
            with (
                patches.TORCH_GRAPH.applied(_as_far_as_possible)
                if importing.partial
                else contextlib.nullcontext(),
                watch(importers.append),
            ):
                mod = translator.from_exported_program(
                    program, custom_convert_map=own, run_ep_decomposition=False
                )
        except Exception as error:
            self.made = _made_by(*importers)
            undone = (node for node in self.nodes if node.writes[0] not in self.made)
            raise self.failure(error, next(undone, None) if self.made else None) from None
        self.made, self.mod = _made_by(*importers), importing.bound(mod)
        self.built = (importers[0].block_builder.get() if importers else mod)["main"]

    def node_values(self, inputs: Sequence[Any] | None) -> dict[Any, Any]:
        """Return what PyTorch has for each node. With no `inputs`, those are ones."""
        graph, specs = self._program.graph, self._program.graph_signature.input_specs
        examples = (n.meta["val"] for n, e in zip(graph.nodes, specs, strict=False) if e.target is None)
        ones = (as_array(torch.ones([int(size) for size in e.shape], dtype=e.dtype)) for e in examples)
        return self._interpret(list(ones) if inputs is None else inputs, True)[0]

    def constant_nodes(self) -> set[Any]:
        """Return the nodes whose values do not depend on the program's inputs."""
        varying = set(self._program.graph_signature.user_inputs)
        for node in self.nodes:
            varying.update(node.writes if varying.intersection(node.reads) else ())
        return {node for node in self._program.graph.nodes if node.name not in varying}

    def _converter_code(self, node: ModelNode) -> str | None:
        call = self.call_of(node)
        is_known = call.target.__name__ in self._known
        return cuts.converter_code(
            call, str(node.origin), self.node_values(None), self.constant_nodes(), is_known
        )

    def _interpret(self, inputs: Sequence[Any], everything: bool) -> tuple[dict[Any, Any], Any]:
        """Return the nodes' values, as far as they were kept, and the results."""
        program, given = self._program, iter(inputs)
        held = {**program.state_dict, **program.constants}
        interpreter = torch.fx.Interpreter(program.graph_module, garbage_collect_values=not everything)
        try:
            args = [
                as_tensor(next(given)) if each.target is None else held[each.target].cpu()
                for each in program.graph_signature.input_specs
            ]
            with torch.no_grad():
                results = interpreter.run(*args, enable_io_processing=False)
        except Exception as error:
            reason = describe(error).splitlines()[0]
            raise RunError(f"PyTorch cannot run this model on these inputs. {reason}") from None
        return interpreter.env, results

    def evaluate(self, inputs: Sequence[Any], everything: bool) -> dict[str, Any]:
        found, results = self._interpret(inputs, everything)
        names = (each.arg.name for each in self._program.graph_signature.output_specs)
        values = {node.name: each for node, each in found.items() if node.op == "call_function"}
        values |= dict(zip(names, results, strict=True))
        return {name: as_array(each) for name, each in values.items() if torch.is_tensor(each)}

    def run_node(
        self, node: ModelNode, inputs: Sequence[Any], values: ValueStore, change: Callable[[Array], Array]
    ) -> dict[str, Array]:
        call, operand = self.call_of(node), self.operand_finder(inputs, values)
        try:
            args, keywords = torch.fx.node.map_arg(
                (call.args, call.kwargs), lambda each: as_tensor(change(operand(each)))
            )
            with torch.no_grad():
                result = call.target(*args, **keywords)
            return {
                node.writes[0]: as_array(
                    result[self._item(node)] if isinstance(result, tuple | list) else result
                )
            }
        except Exception as error:
            raise RunError(f"PyTorch cannot run {node.origin} by itself. {describe(error)}") from None

    def call_of(self, node: ModelNode) -> Any:
        """Return the graph's call for a node. For one result of several, that is the call that made them."""
        call = self._calls[node.writes[0]]
        return call.args[0] if call.target is operator.getitem else call

    def _item(self, node: ModelNode) -> int:
        return int(self._calls[node.writes[0]].args[1])

    def operand_finder(self, inputs: Sequence[Any], values: ValueStore) -> Callable[[Any], Array]:
        program, given = self._program, iter(inputs)
        held = {**program.state_dict, **program.constants}
        known = {
            each.arg.name: next(given) if each.target is None else as_array(held[each.target].cpu())
            for each in program.graph_signature.input_specs
        }
        return lambda each: known[each.name] if each.name in known else values.get(each.name)[0]


def _type(tensor: Any) -> Declared:
    shape = tuple(each if isinstance(each, int) else None for each in tensor.shape)
    return Declared(str(tensor.dtype).removeprefix("torch."), shape)


def as_tensor(array: Any) -> Any:
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.astype(np.float32)).bfloat16()
    return torch.from_numpy(np.array(array))


def as_array(tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        return tensor.detach().float().numpy().astype(ml_dtypes.bfloat16)
    return tensor.detach().numpy()
