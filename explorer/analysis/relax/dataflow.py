"""The real dataflow of a function, through the buffers that kernels write.

After CallTIRRewrite a kernel returns nothing and writes into an argument, so def-use edges lead to
allocations. Here each use leads to the call that last wrote the buffer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeGuard

from explorer.analysis.relax.notation import callee_name, callee_of, operator_name
from explorer.analysis.relax.table import RETURN, BindingTable, leaves
from explorer.model import ir
from explorer.model.annotation import Id, OtherType, TopType, TupleType

ROLES = {
    **dict.fromkeys(("builtin.alloc_tensor", "memory.alloc_tensor", "vm.alloc_tensor"), "buffer"),
    **dict.fromkeys(("memory.alloc_storage", "vm.alloc_storage"), "storage"),
    "vm.builtin.cuda_graph.get_cached_alloc": "storage",
    **dict.fromkeys(("memory.kill_tensor", "memory.kill_storage", "vm.kill_object"), "kill"),
    "vm.builtin.alloc_shape_heap": "heap",
    **dict.fromkeys(("vm.builtin.make_shape", "vm.builtin.make_prim_value"), "shape"),
    **dict.fromkeys(("vm.builtin.match_shape", "vm.builtin.match_prim_value"), "check"),
    **{
        f"vm.builtin.check_{what}_info": "check"
        for what in ("tensor", "shape", "prim_value", "tuple", "func")
    },
}
# These two stand for a kernel's result. The other roles only keep the VM's books.
VALUE_ROLES = ("buffer", "alias")

Written = Callable[[str], frozenset[int] | None]


@dataclass
class Flow:
    """`roles` has the bookkeeping bindings, and `hosts` the real binding that each one serves.

    `inputs` gives a real binding's operands, each with the binding that produced it if it is a
    variable. `outputs` gives the buffers that a call writes in place of returning a result.
    `borrowers` are the calls that fill buffers on the way to a result of their own.
    """

    table: BindingTable
    roles: dict[Id, str] = field(default_factory=dict)
    hosts: dict[Id, Id] = field(default_factory=dict)
    inputs: dict[Id, list[tuple[ir.Expr, Id | None]]] = field(default_factory=dict)
    outputs: dict[Id, list[Id]] = field(default_factory=dict)
    borrowers: set[Id] = field(default_factory=set)

    @cached_property
    def needed(self) -> set[Id]:
        """The bindings and parameters that the result depends on."""
        found = {RETURN}
        for key in reversed(self.table.values):
            if key in found:
                found.update(source for _, source in self.inputs.get(key, ()) if source is not None)
        return found

    def unit(self, variable: Id) -> Id:
        """The binding that computes the value which `variable` holds."""
        return self.hosts.get(variable, variable) if self.roles.get(variable) in VALUE_ROLES else variable

    def is_lent(self, variable: Id) -> bool:
        """Whether it is a buffer that a call fills, and yet not that call's result."""
        return variable in self.roles and self.unit(variable) in self.borrowers

    def holder(self, unit: Id) -> ir.Variable:
        """The variable that names a binding's result: for a kernel call, its first buffer."""
        return self.table.variables[self.outputs.get(unit, [unit])[0]]


def trace_flow(table: BindingTable, written: Written) -> Flow:
    flow = Flow(table)
    producers: dict[Id, Id] = {}
    buffers: dict[Id, Id] = {}
    unwritten: set[Id] = set()
    for key, value in table.values.items():
        operands = _operands(value)
        role = _role(value, operands, flow.roles) if key != RETURN else None
        if isinstance(value, ir.Variable) and value.id in buffers and key != RETURN:
            flow.roles[key], buffers[key] = "alias", buffers[value.id]
            flow.hosts[key] = producers.get(buffers[key], value.id)
        elif role:
            flow.roles[key] = role
            if role == "buffer":
                buffers[key] = key
                unwritten.add(key)
        else:
            targets = _targets(value, operands, table, unwritten, written)
            flow.inputs[key] = [
                (operand, _producer(operand, buffers, producers))
                for operand in operands
                if not (
                    isinstance(operand, ir.Variable) and operand.id in targets and operand.id in unwritten
                )
            ]
            for target in targets:
                buffer = buffers.setdefault(target, target)
                producers[buffer] = key
                if buffer in unwritten:
                    unwritten.remove(buffer)
                    flow.hosts[buffer] = key
            if targets and _has_result(value, table.variables[key]):
                flow.borrowers.add(key)
            elif targets:
                flow.outputs[key] = targets
    for key in unwritten:  # Nothing fills it, so it is a value in its own right.
        del flow.roles[key]
        flow.inputs[key] = []
    _host_bookkeeping(flow)
    return flow


def direct_callees(table: BindingTable) -> set[str]:
    """The global functions that are handed their outputs as arguments, if they are kernels."""
    callees = (callee_of(value) for value in table.values.values() if _passes_outputs(value))
    return {callee.name for callee in callees if isinstance(callee, ir.Global)}


def _passes_outputs(value: ir.Expr) -> TypeGuard[ir.Call]:
    wrappers = (None, "vm.call_tir_dyn", "call_builtin_with_ctx")
    return isinstance(value, ir.Call) and operator_name(value) in wrappers


def _has_result(call: ir.Expr, variable: ir.Variable) -> bool:
    """A kernel returns nothing, and nothing is known of what a lowered `call_dps_packed` returns."""
    nothing = variable.annotation == TupleType(()) or isinstance(variable.annotation, TopType | OtherType)
    return operator_name(call) == "call_builtin_with_ctx" or not nothing


def _producer(operand: ir.Expr, buffers: dict[Id, Id], producers: dict[Id, Id]) -> Id | None:
    if not isinstance(operand, ir.Variable):
        return None
    buffer = buffers.get(operand.id, operand.id)
    return producers.get(buffer, buffer)


def _role(value: ir.Expr, operands: list[ir.Expr], roles: dict[Id, str]) -> str | None:
    name = callee_name(value)
    if name in ROLES:
        return ROLES[name]
    if isinstance(value, ir.Item) and isinstance(value.source, ir.Variable):
        return "storage" if roles.get(value.source.id) == "storage" else None
    first = operands[0] if name and len(operands) == 1 else None
    return "check" if isinstance(first, ir.Variable) and roles.get(first.id) == "heap" else None


def _targets(
    value: ir.Expr,
    operands: list[ir.Expr],
    table: BindingTable,
    unwritten: set[Id],
    written: Written,
) -> list[Id]:
    if not _passes_outputs(value):
        return []
    callee = callee_of(value)
    positions = (written(callee.name) if isinstance(callee, ir.Global) else None) or ()
    return [
        operand.id
        for index, operand in enumerate(operands)
        if isinstance(operand, ir.Variable)
        and operand.id in table.variables
        and (operand.id in unwritten or index in positions)
    ]


def _host_bookkeeping(flow: Flow) -> None:
    """A kill or a check belongs with its subject, and storage or a shape with its first user."""
    if not flow.roles:
        return
    values, hosts = flow.table.values, flow.hosts
    for key, value in reversed(values.items()):
        host = hosts.get(key) if key in flow.roles else key
        if host is not None and flow.roles.get(key) not in ("kill", "check"):
            for operand in leaves(value):
                if isinstance(operand, ir.Variable) and flow.roles.get(operand.id) in (
                    "storage",
                    "shape",
                    "heap",
                ):
                    hosts[operand.id] = host
    for key in flow.roles:
        if key not in hosts:
            subject = next((each.id for each in leaves(values[key]) if isinstance(each, ir.Variable)), RETURN)
            fallback = RETURN if subject in flow.roles or subject not in flow.table.variables else subject
            hosts[key] = hosts.get(subject, fallback)


def plain_flow(table: BindingTable) -> Flow:
    """Def-use edges, with nothing folded away."""
    flow = Flow(table)
    for key, value in table.values.items():
        flow.inputs[key] = [
            (each, each.id if isinstance(each, ir.Variable) else None) for each in _operands(value)
        ]
    return flow


def _operands(value: ir.Expr) -> list[ir.Expr]:
    """A kernel that is named as `call_tir`'s first argument is the callee, and no operand."""
    operands = list(leaves(value))
    named = isinstance(value, ir.Call) and operands and operands[0] is callee_of(value)
    return operands[1:] if named and not isinstance(operands[0], ir.Variable) else operands
