"""A worker's job: cuts a PyTorch program down to the nodes that show a fault in its import."""

from typing import Any

import torch

from explorer.compiler.compat import release
from explorer.diagnose.case import Case
from explorer.diagnose.reduce import stand_ins
from explorer.diagnose.reduce.import_trials import checker_of, finding_in
from explorer.diagnose.reduce.reproducer import CutModel, Reproducer, ScriptData, digest, heading_of
from explorer.diagnose.reduce.search import minimise
from explorer.diagnose.verdict import Verdict
from explorer.execution.spec import Inputs
from explorer.frontends.files import ImportFailure
from explorer.frontends.source import Source
from explorer.frontends.torch import cuts
from explorer.frontends.torch.model import TorchProgram, as_array, as_tensor, origin_of, read
from explorer.model.errors import InputError, RunError
from explorer.worker import Monitor

IMPORTS = [
    "import torch",
    "import tvm",
    "from tvm import relax",
    "from tvm.relax.frontend.torch import from_exported_program",
]
IMPORT = "mod = from_exported_program(torch.export.export(Cut(), tuple(map(torch.tensor, inputs))))\n"
RUN = """executable = tvm.compile(mod, "llvm")
result = relax.VirtualMachine(executable, tvm.cpu())["main"](*map(tvm.runtime.tensor, inputs))
"""
BY_TYPES = """results = torch.utils._pytree.tree_leaves(Cut()(*map(torch.tensor, inputs)))
for made, wanted in zip(mod["main"].ret_ty.fields, results, strict=True):
    assert f"torch.{made.dtype}" == str(wanted.dtype), (made.dtype, wanted.dtype)
    assert [int(size) for size in made.shape.values] == list(wanted.shape), (made.shape, wanted.shape)
"""


def cut_model(monitor: Monitor, case: Case, fault: Verdict, message: str, as_model: bool) -> CutModel:
    if as_model:
        raise InputError("A PyTorch program is reduced to a script, so name a .py file for it.")
    cutter = _Cutter(case, fault, monitor)
    blamed = [
        node
        for node in cutter.nodes
        if origin_of(node) == fault.origin or origin_of(node).name == fault.reason
    ]
    start = next((each for each in (blamed, cutter.nodes) if cutter.shows_fault(each)), None)
    if start is None:
        raise RunError("The fault does not show once the program's nodes are written out as a module.")
    kept = minimise(start, cutter.shows_fault)
    return CutModel(len(cutter.nodes), len(kept), cutter.script(kept, message))


class _Cutter:
    """What a dropped node gave becomes an input or a constant, with the value that PyTorch had for it."""

    def __init__(self, case: Case, fault: Verdict, monitor: Monitor) -> None:
        assert isinstance(case.source, Source)
        self._case, self._fault, self._monitor = case, fault, monitor
        whole, given = TorchProgram(read(case.source), case.source.name, case.source.importing.so_far()), None
        if fault.kind != "error":
            checker, trial = checker_of(whole, case.inputs, case.rtol, monitor)
            arguments = checker.arguments(trial)
            assert isinstance(arguments, dict)
            given = list(arguments.values())
        self._values, self._constant = whole.node_values(given), whole.constant_nodes()
        self.nodes = [node for node in self._values if node.op == "call_function"]

    def _cut(self, kept: list[Any]) -> tuple[str, list[Any]]:
        code, inputs = cuts.module_code(kept, self._values, self._constant)
        return code, [as_array(self._values[each]) for each in inputs]

    def _imported(self, code: str, inputs: list[Any]) -> TorchProgram:
        exec(code, names := {"torch": torch})
        return TorchProgram(
            torch.export.export(names["Cut"](), tuple(map(as_tensor, inputs))), "the smaller program"
        )

    def _has_fault(self, code: str, inputs: list[Any]) -> bool:
        """The smaller program has none of the modules' names, so a fault goes by its operator."""
        fault = self._fault
        try:
            origin = finding_in(self._imported(code, inputs), inputs, self._case.rtol, fault, self._monitor)
        except ImportFailure as failure:
            origin = failure.origin if fault.kind == "error" else None
        except Exception:  # PyTorch refuses to export many a cut.
            return False
        return bool(origin and fault.origin and origin.operator == fault.origin.operator)

    def shows_fault(self, kept: list[Any]) -> bool:
        self._monitor.progress(f"Trying {len(kept)} nodes")
        try:
            return bool(kept) and self._has_fault(*self._cut(kept))
        except (AttributeError, KeyError, TypeError):  # A value at the cut is no tensor.
            return False

    def script(self, kept: list[Any], message: str) -> Reproducer:
        code, inputs = self._cut(kept)
        private = [digest(each) for each in inputs if stand_ins.is_telling(each)]

        def keeping(real: list[str]) -> list[Any]:
            return list(map(stand_ins.replacing({*private} - {*real}), inputs))

        def holds(real: list[str]) -> bool:
            return self._has_fault(code, keeping(real))

        real = minimise(private, holds) if private and not holds([]) else []
        inputs, data = keeping(real), ScriptData()
        rows = "".join(f"    {data.expression(each, 'inputs', digest(each) in real)},\n" for each in inputs)
        body = f"{code}\n\n\ninputs = [\n{rows}]\n{IMPORT}"
        if self._fault.kind != "error" and not self._fault.compared_with:
            body += BY_TYPES
        elif self._fault.kind != "error":
            checker, trial = checker_of(
                self._imported(code, inputs), Inputs(inputs), self._case.rtol, self._monitor
            )
            body += RUN + data.checks(
                checker.import_check(trial).script_bounds(checker.arguments(trial)), bool(real)
            )
        versions = (
            f"apache-tvm {release.VERSION}, apache-tvm-ffi {release.FFI_VERSION}, torch {torch.__version__}"
        )
        return data.reproducer(heading_of(self._fault, message, versions), IMPORTS, body)
