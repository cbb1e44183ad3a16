"""ONNX models: their files, their import, and their values by onnxruntime."""

import contextlib
import functools
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from explorer.compiler.compat import patches
from explorer.frontends.attribution import attribute
from explorer.frontends.files import ImportFailure, SourceFile
from explorer.frontends.frontend import Native
from explorer.frontends.models import Declared, FrameworkModel, ModelNode
from explorer.frontends.onnx import is_text
from explorer.model.errors import InputError, describe
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable
from explorer.numerics.comparison import ValueStore
from explorer.numerics.tolerance import Array

try:
    import onnx
    from tvm.relax.frontend.onnx import onnx_frontend

    from explorer.frontends.onnx.evaluation import input_names, open_session, run_reference, run_session
except ImportError:
    raise InputError(
        'An ONNX model needs the `onnx` extra. Run: pip install "onnx>=1.16" onnxruntime'
    ) from None

# These are converted by the importer itself, and are not in its table.
BUILT_IN = ("If", "Constant")
RANDOM = re.compile(r"Random\w+|Bernoulli|Multinomial")


def read(source: SourceFile) -> Any:
    try:
        if is_text(source):
            model = onnx.parser.parse_model(source.content().decode("utf-8-sig"))
        else:
            model = onnx.load(source.path or io.BytesIO(source.data), "protobuf", load_external_data=False)
    except Exception as error:
        raise InputError(f"{source.name} is not a whole ONNX model ({describe(error)}).") from None
    if not model.HasField("graph"):
        raise InputError(f"{source.name} is empty: it is not an ONNX model with a graph.")
    if (files := _data_files(model)) and source.path:
        try:
            return onnx.load(source.path, "protobuf")
        except Exception as error:
            raise InputError(
                f"{source.name} keeps its weights in {files}, which must lie beside it. {describe(error)}"
            ) from None
    return model


def native(source: SourceFile, threads: int) -> Native:
    proto = read(source)
    session, names = open_session(proto, False, threads), input_names(proto)
    return Native(
        "onnxruntime",
        lambda inputs: functools.partial(run_session, session, dict(zip(names, inputs, strict=True))),
    )


def _data_files(model: Any) -> str:
    tensors = [each for graph in _graphs(model.graph) for each in graph.initializer]
    tensors += [a.t for graph in _graphs(model.graph) for node in graph.node for a in node.attribute]
    external = (each for each in tensors if each.data_location == onnx.TensorProto.EXTERNAL)
    names = {
        entry.value: None for each in external for entry in each.external_data if entry.key == "location"
    }
    return ", ".join([*names][:3]) + ", …" * (len(names) > 3)


def _graphs(graph: Any) -> Iterator[Any]:
    yield graph
    for node in graph.node:
        for each in node.attribute:
            for inner in (*[each.g] * each.HasField("g"), *each.graphs):
                yield from _graphs(inner)


def origin_of(node: Any) -> ValueOrigin:
    """Exporters name a node after its modules, as in `/encoder/layer.0/Add`."""
    name = printable(node.name or next(filter(None, node.output), node.op_type))
    scopes = [each for each in name.split("/")[:-1] if each]
    paths = itertools.accumulate(scopes, lambda outer, inner: f"{outer}/{inner}")
    return ValueOrigin(
        name, printable(node.op_type), modules=tuple("/" * name.startswith("/") + each for each in paths)
    )


def reads_of(node: Any) -> tuple[str, ...]:
    """A branch reads from the graph around it."""
    inner = (g for each in node.attribute if each.HasField("g") for g in _graphs(each.g))
    return tuple(filter(None, (*node.input, *(name for g in inner for n in g.node for name in n.input))))


def watch(started: Callable[[Any], object] = id) -> contextlib.AbstractContextManager[None]:
    """Note the origins of what the importer makes meanwhile. `started` is given each importer."""

    def from_onnx(original: Any, importer: Any, graph: Any, *args: Any, **keywords: Any) -> Any:
        started(importer)
        mod, made = original(importer, graph, *args, **keywords), _made_by(importer)
        attribute(mod["main"], [(origin_of(n), [made.get(name) for name in n.output]) for n in graph.node])
        return mod

    return patches.ONNX_IMPORT.applied(from_onnx)


def _made_by(importer: Any = None) -> dict[str, Any]:
    return getattr(importer, "_nodes", {})


class OnnxModel(FrameworkModel):
    reference, framework, importer = "onnxruntime", "onnxruntime", "ONNX"

    def __init__(self, proto: Any, name: str) -> None:
        super().__init__(name)
        self.proto, graph = proto, proto.graph
        self._session: Any = None
        if files := _data_files(proto):
            raise InputError(
                f"{name} came without its weights, which it keeps in {files}. Give its path instead, as in "
                "`relax-explorer serve model.onnx`, or make one file of it with "
                "`onnx.save(onnx.load(old), new)`."
            )
        self.nodes = [ModelNode(origin_of(n), reads_of(n), tuple(filter(None, n.output))) for n in graph.node]
        self.outputs, self.declared = [each.name for each in graph.output], _types(graph)
        every = [node for each in _graphs(graph) for node in each.node]
        self.random = next((origin_of(n) for n in every if RANDOM.fullmatch(n.op_type)), None)
        try:
            self._import(every)
        except ImportFailure as failure:
            raise self._if_invalid(failure) from None

    def _import(self, nodes: list[Any]) -> None:
        known: Any = (patches.ONNX_CONVERTERS.read() or dict)()
        if known and (
            lacking := [origin_of(n) for n in nodes if n.op_type not in known and n.op_type not in BUILT_IN]
        ):
            raise self.unsupported(lacking)
        importers: list[Any] = []
        try:
            # Where a converter raises, the importer prints its operands, weights and all.
            with (
                watch(importers.append),
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(),
            ):
                warnings.filterwarnings("ignore", "Renaming name")  # Inputs may go by either name.
                self.mod = onnx_frontend.from_onnx(self.proto)
        except Exception as error:
            self.made = _made_by(*importers)
            has_begun = self.made and all(each.name in self.made for each in self.proto.graph.input)
            undone = (node for node in self.nodes if not any(name in self.made for name in node.writes))
            raise self.failure(error, next(undone, None) if has_begun else None) from None
        self.made, self.built = _made_by(*importers), self.mod["main"]

    def _if_invalid(self, failure: ImportFailure) -> InputError:
        """The importer is not to blame for a model that breaks ONNX's own rules."""
        try:
            onnx.checker.check_model(self.proto, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            return InputError(f"{failure}\nONNX's own checker refuses the model too: {str(error).strip()}")
        except ValueError:  # Over 2 GiB, it cannot be checked.
            pass
        return failure

    def inferred(self) -> Mapping[str, Declared]:
        try:
            return _types(onnx.shape_inference.infer_shapes(self.proto).graph)
        except (ValueError, onnx.shape_inference.InferenceError):
            return self.declared

    def evaluate(self, inputs: Sequence[Any], everything: bool) -> dict[str, Any]:
        named = dict(zip(input_names(self.proto), inputs, strict=True))
        if self.reference != OnnxModel.reference:
            return run_reference(self.proto, self.proto, named)
        if everything:
            self._session = None
            return run_session(open_session(self.proto, True), named)
        self._session = self._session or open_session(self.proto, False)
        return run_session(self._session, named)

    def run_node(
        self, node: ModelNode, inputs: Sequence[Any], values: ValueStore, change: Callable[[Array], Array]
    ) -> dict[str, Array]:
        graph, known = self.proto.graph, dict(zip(input_names(self.proto), inputs, strict=True))
        known |= {
            each.name: onnx.numpy_helper.to_array(each)
            for each in graph.initializer
            if each.name in node.reads
        }
        known |= {name: found[0] for name in node.reads if (found := values.get(name))}
        operands = {name: change(known[name]) for name in node.reads if name in known}
        return run_reference(graph.node[self.nodes.index(node)], self.proto, operands)

    def use_other_reference(self) -> bool:
        is_first = self.reference == OnnxModel.reference
        self.reference, self.framework = "onnx-reference", "ONNX's reference evaluator"
        return is_first

    def release(self) -> None:
        self.proto = self._session = None


def _types(graph: Any) -> dict[str, Declared]:
    found = {}
    for each in (*graph.value_info, *graph.output):
        if each.type.HasField("tensor_type"):
            tensor = each.type.tensor_type
            dims = [
                d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None
                for d in tensor.shape.dim
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if tensor.elem_type else None
            found[each.name] = Declared(dtype, tuple(dims) if tensor.HasField("shape") else None)
    return found
