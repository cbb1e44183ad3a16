"""A model at a glance."""

from collections import Counter

from explorer.analysis.lenses.memory import size_text
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.memory import bytes_of
from explorer.analysis.relax.notation import callee_name, operator_name
from explorer.analysis.relax.table import BindingTable, leaves
from explorer.model import ir
from explorer.model.annotation import Annotation, TensorType, TupleType
from explorer.model.text import counted
from explorer.protocol import summary as protocol
from explorer.views.drawing.function import weight_parameters
from explorer.views.drawing.spans import Spans
from explorer.views.kernel_list import last_whole_step
from explorer.views.session import Session, asked_of_branch, handles
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

MOST_INPUTS = 12

asked_of_branch(lambda branch: [protocol.GetModelSummary(branch.id), protocol.GetAllFindings(branch.id)])


@handles
def summary(session: Session, request: protocol.GetModelSummary, _: Monitor) -> protocol.ModelSummary:
    """It reads only the first module and the last, so it does not wait for any step's changes."""
    branch = session.branch(request.branch)
    analyses, first = branch.analyses, branch.steps[0].result
    tables = dict(sorted(analyses.tables(first).items(), key=lambda each: (each[0] != "main", each[0])))
    public = {name: t for name, t in tables.items() if ir.attribute(t.function, "global_symbol")} or tables
    functions = [_of_function(name, table) for name, table in public.items()] or [
        _of_kernel(entry.name, kernel, analyses.effects(entry.function).written)
        for entry in first.entries
        if (kernel := analyses.kernel(entry))
    ]
    last = branch.steps[last_whole_step(branch)].result
    kernels = {entry.name for entry in last.entries if entry.kind == "tir"}
    called = Counter(
        callee_name(v) for table in analyses.tables(last).values() for v in table.values.values()
    )
    calls = sum(called[name] for name in kernels)
    return protocol.ModelSummary(
        functions,
        _operators(branch).most_common(),
        len(kernels) or None,
        calls or None,
        max(map(_weights, public.values()), default=(0, ""))[1] or None,
        sum(step.seconds for step in branch.steps[1:] if step.depth == 0),
    )


@handles
def all_findings(
    session: Session, request: protocol.GetAllFindings, _: Monitor
) -> list[protocol.SummaryFinding]:
    branch = session.branch(request.branch)
    return [
        protocol.SummaryFinding(index, lens, cause, len(found))
        for index in branch.timeline.atoms()
        for (lens, cause), found in branch.finding_groups(index).items()
    ]


def input_sentence(branch: BranchAnalysis) -> str:
    kinds = Counter(entry.kind for entry in branch.steps[0].result.entries)
    parts = []
    if kinds["relax"]:
        operators = counted(_operators(branch).total(), "operator")
        parts.append(f"{operators} in {counted(kinds['relax'], 'function')}")
    if kinds["tir"]:
        parts.append(counted(kinds["tir"], "kernel"))
    return f"Here, the module has {', and '.join(parts) or counted(kinds.total(), 'function')}."


def _operators(branch: BranchAnalysis) -> Counter[str]:
    """A kernel that is called counts as an operator, under its own name."""
    values = (v for table in branch.context(0).tables.values() for v in table.values.values())
    return Counter(callee_name(value) or "call" for value in values if operator_name(value))


def _ports(variables: list[ir.Variable], spans: Spans) -> list[protocol.Port]:
    return [protocol.Port(each.name, spans(each.annotation, None, False), each.id) for each in variables]


def _of_function(name: str, table: BindingTable) -> protocol.EntrySummary:
    function, spans = table.function, Spans(FunctionDiff(names=table.names))
    weights = {each.id for each in weight_parameters(function)}
    inputs = [each for each in function.params if each.id not in weights][:MOST_INPUTS]
    result = function.body.result
    while isinstance(result, ir.Variable) and isinstance(held := table.values.get(result.id), ir.Tuple):
        result = held
    fields = result.fields if isinstance(result, ir.Tuple) else (result,)
    named = [each for each in fields if isinstance(each, ir.Variable)]
    outputs = (
        _ports(named, spans)
        if len(named) == len(fields)
        else [protocol.Port("result", spans(function.result, None, False), None)]
    )
    if not isinstance(result, ir.Tuple):  # A caller knows only what the function is declared to return.
        outputs[0].annotation = spans(function.result, None, False)
    return protocol.EntrySummary(name, _ports(inputs, spans), outputs, len(function.params) - len(inputs))


def _of_kernel(name: str, kernel: ir.Kernel, written: frozenset[int] | None) -> protocol.EntrySummary:
    spans, outputs = Spans(FunctionDiff()), [p for at, p in enumerate(kernel.params) if at in (written or ())]
    inputs = [each for each in kernel.params if each not in outputs]
    return protocol.EntrySummary(name, _ports(inputs, spans), _ports(outputs, spans), 0)


def _weights(table: BindingTable) -> tuple[int, str]:
    """Count and describe the parameters past `num_input` and the constant arrays, but not int64 indices."""
    operands = (each for value in table.values.values() for each in leaves(value))
    constants = {c.digest: c.annotation for c in operands if isinstance(c, ir.Constant) and c.text is None}
    given: list[Annotation] = [each.annotation for each in weight_parameters(table.function)]
    parts = [part for each in given for part in (each.fields if isinstance(each, TupleType) else (each,))]
    tensors = [
        each
        for each in (*parts, *constants.values())
        if isinstance(each, TensorType) and each.dtype != "int64"
    ]
    sizes = [bytes_of(each, {}) for each in tensors]
    size = "" if None in sizes else f", {size_text(sum(filter(None, sizes)))}"
    return len(tensors), counted(len(tensors), "weight") + size if tensors else ""
