"""A worker's job: cuts an ONNX model down to the nodes that show a fault in its import."""

import base64
import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx

from explorer.compiler.compat import release
from explorer.compiler.export import as_literal
from explorer.diagnose.case import Case, Trial
from explorer.diagnose.checker import Checker
from explorer.diagnose.reduce import onnx_data, stand_ins
from explorer.diagnose.reduce.import_trials import checker_of, finding_in
from explorer.diagnose.reduce.reproducer import (
    CutModel,
    Reproducer,
    ScriptData,
    as_comment,
    digest,
    heading_of,
)
from explorer.diagnose.reduce.search import minimise
from explorer.diagnose.verdict import Verdict
from explorer.execution.inputs.arguments import DEFAULT_DIM, SEED
from explorer.execution.spec import Inputs
from explorer.frontends.files import ImportFailure
from explorer.frontends.importing import AS_IT_IS, Importing
from explorer.frontends.onnx.evaluation import SAFE_IR_VERSION, input_names, open_session, run_session
from explorer.frontends.onnx.model import OnnxModel, origin_of, read, reads_of
from explorer.frontends.source import Source
from explorer.model.errors import InputError, RunError
from explorer.tracefile.file_kinds import REDUCED_MODEL_PRODUCER
from explorer.worker import Monitor

LONGEST_PRINTED = 20_000
RUN = """
mod = from_onnx(model)
executable = tvm.compile(mod, "llvm")
result = relax.VirtualMachine(executable, tvm.cpu())["main"](*map(tvm.runtime.tensor, inputs.values()))"""
BY_TYPES = """
mod = from_onnx(model)
print(mod["main"].script())  # Its types contradict those of the model.
"""


def cut_model(monitor: Monitor, case: Case, fault: Verdict, message: str, as_model: bool) -> CutModel:
    source = case.source
    assert isinstance(source, Source)
    cutter = _Cutter(read(source), case, fault, monitor)
    nodes = list(range(len(cutter.proto.graph.node)))
    blamed = {fault.reason, fault.origin and fault.origin.name}
    few = [at for at in nodes if origin_of(cutter.proto.graph.node[at]).name in blamed]
    kept = minimise(few if cutter.shows_fault(few) else nodes, cutter.shows_fault)
    proto, inputs = cutter.cut(kept) if len(kept) < len(nodes) else (cutter.proto, cutter.given)
    proto, inputs, real = cutter.with_generated_data(onnx_data.without_notes(proto), inputs)
    if not as_model:
        proto.ClearField("producer_name")
        return CutModel(len(nodes), len(kept), cutter.script(proto, inputs, real, message))
    proto.producer_name = REDUCED_MODEL_PRODUCER
    kinds = ("weights",) if _has_real_weights(proto, real) else ()
    return CutModel(len(nodes), len(kept), Reproducer(proto.SerializeToString(), real=kinds))


def _has_real_weights(proto: Any, real: set[str]) -> bool:
    return any(digest(each) in real for each in onnx_data.weights_in(proto))


class _Cutter:
    """What a dropped node gave becomes an input, with the value that onnxruntime had for it.

    If it did not depend on the model's inputs, it becomes a constant, as importers need some to be.
    """

    def __init__(self, proto: Any, case: Case, fault: Verdict, monitor: Monitor) -> None:
        self.proto, self._fault, self._monitor, graph = proto, fault, monitor, proto.graph
        self._weights = {each.name: each for each in graph.initializer}
        self._reads = [reads_of(node) for node in graph.node]
        typed = onnx.shape_inference.infer_shapes(proto).graph
        self._types = {each.name: each for each in (*typed.value_info, *graph.input, *graph.output)}
        self._rtol = case.rtol
        self.given = self._inputs(case)
        self._has_users_inputs = bool(case.inputs.given)
        self._values, self._varying = dict(self.given), set(self.given)
        with contextlib.suppress(RunError):
            self._values |= run_session(open_session(proto, True), self.given)
        for node, reads in zip(graph.node, self._reads, strict=True):
            self._varying.update(node.output if self._varying.intersection(reads) else ())

    def _inputs(self, case: Case) -> dict[str, Any]:
        """Those that showed the fault. If the importer raises there were none, and any will do."""
        names = input_names(self.proto)
        assert isinstance(case.source, Source)
        if self._fault.kind != "error":
            checker, trial = self._checker(self.proto, case.inputs, case.source.importing)
            arguments = checker.arguments(trial)
            assert isinstance(arguments, dict)
            return dict(zip(names, arguments.values(), strict=True))
        random, found = np.random.default_rng(SEED), {}
        for each in (e for e in self.proto.graph.input if e.name in names and e.type.HasField("tensor_type")):
            tensor = each.type.tensor_type
            shape = [
                dim.dim_value or case.inputs.dims.get(dim.dim_param, DEFAULT_DIM) for dim in tensor.shape.dim
            ]
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            found[each.name] = np.asarray(random.random(shape)).astype(dtype)
        return found

    def cut(self, kept: Sequence[int]) -> tuple[Any, dict[str, Any]]:
        """Raises KeyError if a value at the cut has no known type."""
        graph, nodes = self.proto.graph, [self.proto.graph.node[at] for at in kept]
        made = {name: None for node in nodes for name in node.output if name}
        wanted = {name: None for at in kept for name in self._reads[at]}
        outer = {
            *self._weights,
            *self._types,
            *self._values,
            *(n for node in graph.node for n in node.output),
        }
        needed = [name for name in wanted if name not in made and name in outer]
        fixed = [name for name in needed if name in self._values and name not in self._varying]
        weights = [self._weights[name] for name in needed if name in self._weights]
        weights += [onnx.numpy_helper.from_array(self._values[name], name) for name in fixed]
        inputs = [name for name in needed if name not in self._weights and name not in fixed]
        outputs = [name for name in made if name not in wanted]
        smaller = onnx.helper.make_graph(
            nodes, graph.name or "cut", [*map(self._type, inputs)], [*map(self._type, outputs)], weights
        )
        # Before version 4, weights had to be inputs too.
        version = min(max(self.proto.ir_version, 4), SAFE_IR_VERSION)
        model = onnx.helper.make_model(smaller, opset_imports=self.proto.opset_import, ir_version=version)
        return model, {name: self._values[name] for name in inputs if name in self._values}

    def _type(self, name: str) -> Any:
        value = self._values.get(name)
        if not isinstance(value, np.ndarray):
            return self._types[name]
        kind = onnx.helper.np_dtype_to_tensor_dtype(value.dtype)
        return onnx.helper.make_tensor_value_info(name, kind, value.shape)

    def with_generated_data(self, proto: Any, inputs: dict[str, Any]) -> tuple[Any, dict[str, Any], set[str]]:
        """Replace weights and inputs as far as the fault survives. Also return the real ones' digests."""
        # A value at the cut was computed from the model's inputs and weights, and may give them away.
        is_derived_private = self._has_users_inputs or bool(onnx_data.weights_in(self.proto))
        private = [
            array
            for name, array in inputs.items()
            if isinstance(array, np.ndarray) and stand_ins.is_telling(array)
            if (self._has_users_inputs if name in self.given else is_derived_private)
        ]
        real = list(dict.fromkeys(map(digest, (*private, *onnx_data.weights_in(proto)))))

        def keeping(kept: list[str]) -> tuple[Any, dict[str, Any]]:
            change = stand_ins.replacing({*real} - {*kept})
            return onnx_data.map_weights(proto, change), stand_ins.map_inputs(inputs, change)

        def holds(kept: list[str]) -> bool:
            return self._has_fault(*keeping(kept))

        self._monitor.progress("Trying generated weights and inputs")
        kept = minimise(real, holds) if real and not holds([]) else []
        return *keeping(kept), set(kept)

    def shows_fault(self, kept: list[int]) -> bool:
        self._monitor.progress(f"Trying {len(kept)} nodes")
        try:
            return bool(kept) and self._has_fault(*self.cut(kept))
        except (KeyError, TypeError):
            return False

    def _checker(self, proto: Any, inputs: Inputs, importing: Importing = AS_IT_IS) -> tuple[Checker, Trial]:
        model = OnnxModel(proto, "the smaller model", importing)
        return checker_of(model, inputs, self._rtol, self._monitor, self._fault)

    def _has_fault(self, proto: Any, inputs: dict[str, Any]) -> bool:
        fault, given = self._fault, list(inputs.values()) if len(inputs) == len(input_names(proto)) else None
        try:
            origin = finding_in(
                OnnxModel(proto, "the smaller model"), given, self._rtol, fault, self._monitor
            )
            return origin is not None and origin == fault.origin
        except ImportFailure as failure:
            raised = failure.raised.name if failure.raised else ""
            return fault.kind == "error" and (failure.origin, raised) == (fault.origin, fault.reason)
        except (InputError, RunError):
            return False

    def script(self, proto: Any, inputs: dict[str, Any], real: set[str], message: str) -> Reproducer:
        versions = (
            f"apache-tvm {release.VERSION}, apache-tvm-ffi {release.FFI_VERSION}, onnx {onnx.__version__}"
        )
        imports = ["import onnx", "from tvm.relax.frontend.onnx import from_onnx"]
        body, data = "mod = from_onnx(model)\n" if self._fault.kind == "error" else BY_TYPES, ScriptData()
        if self._fault.compared_with:
            checker, trial = self._checker(proto, Inputs(list(inputs.values())))
            bounds = checker.import_check(trial).script_bounds(checker.arguments(trial))
            rows = (
                f"    {n!r}: {data.expression(each, 'inputs', digest(each) in real)},\n"
                for n, each in inputs.items()
            )
            body = f"inputs = {{\n{''.join(rows)}}}\n{RUN}\n{data.checks(bounds, bool(real))}"
            imports[1:1] = ["import tvm", "from tvm import relax"]
        model = _model_statement(proto, data if _has_real_weights(proto, real) else None)
        return data.reproducer(heading_of(self._fault, message, versions), imports, f"{model}\n\n{body}")


def _model_statement(proto: Any, data: ScriptData | None) -> str:
    """Load the model from `data` if given, or else from text that reads back the same, or from bytes."""
    packed = proto.SerializeToString()
    if data is None and len(packed) < LONGEST_PRINTED:
        text = onnx.printer.to_text(proto)
        with contextlib.suppress(onnx.parser.ParseError):
            parsed = onnx.parser.parse_model(text)
            arrays = [
                [onnx.numpy_helper.to_array(t).tobytes() for t in m.graph.initializer]
                for m in (proto, parsed)
            ]
            attributes = [[node.attribute for node in m.graph.node] for m in (proto, parsed)]
            if (
                onnx.printer.to_text(parsed) == text
                and arrays[0] == arrays[1]
                and attributes[0] == attributes[1]
            ):
                return f"model = onnx.parser.parse_model({as_literal(text)})"
    shown = as_comment(
        "\n".join(f"{', '.join(n.output)} = {n.op_type}({', '.join(n.input)})" for n in proto.graph.node)
    )
    source = data.weights(packed) if data else f"base64.b64decode({base64.b64encode(packed).decode()!r})"
    return f"{shown}\nmodel = onnx.load_from_string({source})"
