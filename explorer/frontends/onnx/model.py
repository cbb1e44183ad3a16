"""ONNX models: their files, their import, and their values by onnxruntime."""

import contextlib
import functools
import io
import itertools
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from explorer.compiler.compat import patches
from explorer.frontends.attribution import attribute
from explorer.frontends.files import ImportFailure, SourceFile
from explorer.frontends.frontend import Native
from explorer.frontends.importing import AS_IT_IS, FIXED_SIZES, Importing
from explorer.frontends.models import Declared, FrameworkModel, ModelNode, not_imported, refusing
from explorer.frontends.onnx import is_text
from explorer.model.errors import InputError, RunError, describe
from explorer.model.origins import ValueOrigin
from explorer.model.text import printable
from explorer.numerics.comparison import ValueStore
from explorer.numerics.tolerance import Array

try:
    import onnx
    from google.protobuf.message import EncodeError
    from tvm.relax.frontend.onnx import onnx_frontend

    from explorer.frontends.onnx import converters
    from explorer.frontends.onnx.evaluation import (
        input_names,
        is_too_large,
        open_session,
        run_reference,
        run_session,
    )
except ImportError:
    raise InputError(
        'An ONNX model needs the `onnx` extra. Run: pip install "onnx>=1.16" onnxruntime'
    ) from None

# These are converted by the importer itself, and are not in its table.
BUILT_IN = ("If", "Constant")
# For a symbolic size, where one is needed and the user has given none.
TRIED_SIZE = 8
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
    if source.path and is_too_large(proto):
        proto = onnx.load(source.path, "protobuf", load_external_data=False)
    session, names = open_session(proto, False, threads, source.path), input_names(proto)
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
    converters_head = converters.HEAD

    def __init__(
        self, proto: Any, name: str, importing: Importing = AS_IT_IS, path: str | None = None
    ) -> None:
        super().__init__(name, importing)
        self.proto, graph, self._path = proto, proto.graph, path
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
            self._import_with_sizes(every, dict(importing.sizes))
        except ImportFailure as failure:
            free = [each for each in self._symbols() if each not in dict(importing.sizes)]
            with contextlib.suppress(ImportFailure):
                if free:
                    self._import(every, dict.fromkeys(free, TRIED_SIZE) | dict(importing.sizes))
                    failure.sizes = tuple(free)
            raise self._if_invalid(failure) from None

    def _inputs(self) -> list[Any]:
        names = input_names(self.proto)
        return [each for each in self.proto.graph.input if each.name in names]

    def _symbols(self) -> list[str]:
        dims = (dim for each in self._inputs() for dim in each.type.tensor_type.shape.dim)
        return list(dict.fromkeys(dim.dim_param for dim in dims if dim.dim_param))

    def _import_with_sizes(self, nodes: list[Any], sizes: dict[str, int]) -> None:
        unknown, if_needed = [name for name in sizes if name not in self._symbols()], self.importing.if_needed
        if if_needed and not self.importing.partial:
            try:
                return self._import(nodes, {})
            except ImportFailure:
                if unknown:
                    raise
        if unknown and not if_needed:
            known = ", ".join(self._symbols()) or "none"
            raise InputError(
                f"There is no dimension named {unknown[0]}. The model's dimensions are: {known}."
            )
        self._import(nodes, sizes)
        if if_needed and not self.importing.partial:
            self.mod["main"] = self.mod["main"].with_attr(FIXED_SIZES, sizes)
            self.notices = (
                f"TVM cannot import {self.name} with symbolic sizes, so those of `dims` are fixed.",
            )
        return None

    @contextlib.contextmanager
    def _with_sizes(self, sizes: dict[str, int]) -> Iterator[None]:
        """The importer's `shape_dict` takes only whole shapes, so the model itself is given the sizes."""
        dims = (dim for each in self._inputs() for dim in each.type.tensor_type.shape.dim)
        named = [(dim, dim.dim_param) for dim in dims if dim.dim_param in sizes]
        try:
            for dim, name in named:
                dim.dim_value = sizes[name]
            yield
        finally:
            for dim, name in named:
                dim.dim_param = name

    def _as_far_as_possible(self, original: Any, importer: Any, graph: Any) -> None:
        try:
            original(importer, graph)
        except Exception:
            made = _made_by(importer)
            node = next(node for node in self.nodes if not any(name in made for name in node.writes))
            end = not_imported(importer.bb, node.origin, map(made.get, node.reads))
            made |= dict.fromkeys((*node.writes, *self.outputs), end)

    def _import(self, nodes: list[Any], sizes: dict[str, int]) -> None:
        known: Any = (patches.ONNX_CONVERTERS.read() or dict)()
        own, is_partial = self.importing.table, self.importing.partial
        lacking = [origin_of(n) for n in nodes if known and n.op_type not in {*known, *own, *BUILT_IN}]
        if lacking and not is_partial:
            raise self.unsupported(lacking)
        table = known | converters.as_classes(own | {each.operator: refusing for each in lacking})
        importers: list[Any] = []
        try:
            # Where a converter raises, the importer prints its operands, weights and all.
            with (
                watch(importers.append),
                contextlib.redirect_stdout(io.StringIO()),
                warnings.catch_warnings(),
                self._with_sizes(sizes),
                patches.ONNX_CONVERTERS.applied(lambda _: table),
                patches.ONNX_NODES.applied(self._as_far_as_possible)
                if is_partial
                else contextlib.nullcontext(),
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
            onnx.checker.check_model(self._path if self._is_large else self.proto, full_check=True)
        except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
            return InputError(f"{failure}\nONNX's own checker refuses the model too: {str(error).strip()}")
        except (ValueError, EncodeError):  # Over 2 GiB, only a file can be checked.
            pass
        return failure

    def inferred(self) -> Mapping[str, Declared]:
        try:
            return _types(onnx.shape_inference.infer_shapes(self._sendable).graph)
        except (ValueError, EncodeError, onnx.shape_inference.InferenceError):
            return self.declared

    @property
    def _is_large(self) -> bool:
        return self._path is not None and is_too_large(self.proto)

    @property
    def _sendable(self) -> Any:
        """Protobuf cannot write 2 GiB, so such a model goes without its weights, which stay on disk."""
        return onnx.load(self._path, "protobuf", load_external_data=False) if self._is_large else self.proto

    def _converter_code(self, node: ModelNode) -> str | None:
        graph, varying = self.proto.graph, set(input_names(self.proto))
        for each in self.nodes:
            varying.update(each.writes if varying.intersection(each.reads) else ())
        values = {e.name: onnx.numpy_helper.to_array(e) for e in graph.initializer if e.name in node.reads}
        sizes, types = dict(self.importing.sizes), {**_types_of(graph.input), **self.inferred()}
        given = {
            e.name: np.ones(
                [d.dim_value or sizes.get(d.dim_param, TRIED_SIZE) for d in e.type.tensor_type.shape.dim],
                types[e.name].dtype,
            )
            for e in self._inputs()
        }
        for name in (*node.reads, *node.writes):
            if name not in values and (known := types.get(name)) and known.shape is not None:
                values[name] = np.broadcast_to(
                    np.ones((), known.dtype), [e or TRIED_SIZE for e in known.shape]
                )
        with contextlib.suppress(RunError):
            values |= given | self.evaluate(list(given.values()), True)
        fixed, at = {*node.reads} - varying, self.nodes.index(node)
        return converters.converter_code(self.proto, graph.node[at], str(node.origin), values, fixed)

    def evaluate(self, inputs: Sequence[Any], everything: bool) -> dict[str, Any]:
        named = dict(zip(input_names(self.proto), inputs, strict=True))
        if self.reference != OnnxModel.reference:
            return run_reference(self.proto, self.proto, named)
        if everything:
            self._session = None
            return run_session(open_session(self._sendable, True, path=self._path), named)
        self._session = self._session or open_session(self._sendable, False, path=self._path)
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
    return _types_of([*graph.value_info, *graph.output])


def _types_of(values: Sequence[Any]) -> dict[str, Declared]:
    found = {}
    for each in values:
        if each.type.HasField("tensor_type"):
            tensor = each.type.tensor_type
            dims = [
                d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None
                for d in tensor.shape.dim
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type).name if tensor.elem_type else None
            found[each.name] = Declared(dtype, tuple(dims) if tensor.HasField("shape") else None)
    return found
