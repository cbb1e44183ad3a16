"""Where each value of a function went in one pass.

Values are the real bindings of `dataflow.Flow`, so a kernel call stands for the buffer it writes.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from explorer.analysis.relax.dataflow import VALUE_ROLES, Flow
from explorer.analysis.relax.diff import BindingChange, FunctionDiff
from explorer.analysis.relax.inlining import GlobalRef
from explorer.analysis.relax.moves import Moves
from explorer.analysis.relax.notation import is_view
from explorer.analysis.relax.table import RETURN, Signatures
from explorer.model import ir
from explorer.model.annotation import Id, ScalarType, ShapeType


@dataclass
class Links:
    """The first of a value's `successors` or `predecessors` is the one that it continues as.

    `fates` says how a value that has no partner ended: fused, merged, moved, rewritten, folded, view or dead.
    `entered` gives the variables that stand for a value in the callee that it was fused into.
    """

    paired: dict[Id, Id] = field(default_factory=dict)
    successors: dict[Id, list[Id]] = field(default_factory=lambda: defaultdict(list))
    predecessors: dict[Id, list[Id]] = field(default_factory=lambda: defaultdict(list))
    fates: dict[Id, str] = field(default_factory=dict)
    changes: dict[Id, list[BindingChange]] = field(default_factory=lambda: defaultdict(list))
    entered: dict[Id, list[GlobalRef]] = field(default_factory=dict)

    def join(self, old: Id, new: Id) -> None:
        if new not in self.successors[old]:
            self.successors[old].append(new)
            self.predecessors[new].append(old)


def link(before: Flow, after: Flow, diff: FunctionDiff, moves: Moves, signatures: Signatures) -> Links:
    links, matching = Links(), diff.matching
    # A kernel call's own pair says more than those of its buffers, so it goes first.
    for old, new in sorted(matching.pairs.items(), key=lambda pair: pair[0] in before.roles):
        if before.is_lent(old) or after.is_lent(new):
            continue
        old, new = before.unit(old), after.unit(new)
        if old not in links.paired:
            links.paired[old] = new
            links.join(old, new)
    for new, old in matching.converted.items():
        links.join(before.unit(old), after.unit(new))
    for old, host in matching.fused.items():
        if old not in links.paired:
            links.fates[old] = "fused"
        links.join(before.unit(old), after.unit(host))
    for new, host in matching.inlined.items():
        links.join(before.unit(host), after.unit(new))
    links.entered = {old: homes for old, homes in matching.entered.items() if old not in before.roles}
    for old in moves.homes:
        links.fates[old] = "moved"
        for new in moves.receivers.get(old, ()):
            links.join(old, new)
    _link_parameters(before, after, links)
    _link_removed(before, after, links, signatures)
    _link_added(after, links)
    for change in diff.changes:
        if change.after and after.roles.get(change.after.id) in (None, *VALUE_ROLES):
            links.changes[after.unit(change.after.id)].append(change)
    return links


def _link_parameters(before: Flow, after: Flow, links: Links) -> None:
    """A parameter that is gone was bound to a constant, or is now taken out of another."""
    lost = {param.id for param in before.table.function.params if _is_lost(links, param.id)}
    for user, operands in before.inputs.items() if lost else ():
        facing = after.inputs.get(links.paired.get(user, user), [])
        for (_, key), (operand, source) in zip(operands, facing, strict=False):
            if key is None or key not in lost or len(facing) != len(operands):
                continue
            if isinstance(operand, ir.Constant | ir.Scalar):
                links.fates[key] = "folded"
            elif (
                source is not None
                and isinstance(after.table.values.get(source), ir.Item)
                and not links.predecessors.get(source)
            ):
                links.fates[key] = "rewritten"
                links.join(key, source)


def _link_removed(before: Flow, after: Flow, links: Links, signatures: Signatures) -> None:
    """Consumers come first: what became of them tells what became of the values that they read."""
    old_values, new_values = before.table.values, after.table.values
    twins = dict(links.paired)
    for user in reversed(before.inputs):
        operands = before.inputs[user]
        lost = [key for _, key in operands if key in before.inputs and _is_lost(links, key)]
        if not lost:
            continue
        partner = twins.get(user)
        facing = after.inputs.get(partner, []) if partner is not None else []
        alike = (
            partner in new_values
            and len(facing) == len(operands)
            and _same_head(old_values[user], new_values[partner], signatures)
        )
        for position, (_, key) in enumerate(operands):
            if key is None or key not in lost:
                continue
            operand, source = facing[position] if len(facing) == len(operands) else (None, None)
            if (
                isinstance(operand, ir.Constant)
                or links.fates.get(user) == "folded"
                or _is_constant(after, partner)
            ):
                links.fates[key] = "folded"
            elif source in new_values and _same_head(old_values[key], new_values[source], signatures):
                links.fates[key], twins[key] = "merged", source  # A duplicate, now computed once.
                links.join(key, source)
            elif not alike and user != RETURN and links.successors.get(user):
                for successor in list(links.successors.get(user, ())):
                    links.fates[key] = "merged"
                    links.join(key, successor)
            elif source is not None and not links.predecessors.get(source):
                links.fates[key] = "merged"
                links.join(key, source)
            elif _is_bypassed(before, links, key, source, user):
                links.fates.setdefault(key, "view")
    for key in before.inputs:
        value = old_values.get(key)
        if (
            not links.successors.get(key)
            and isinstance(value, ir.Variable)
            and links.successors.get(value.id)
        ):
            links.fates[key] = "merged"  # An alias, which is how a duplicate ends.
            links.join(key, links.successors[value.id][0])
        elif not links.successors.get(key) and key not in links.fates:
            links.fates[key] = "folded" if _is_constant(before, key) else "dead"


def _is_lost(links: Links, key: Id) -> bool:
    return not links.successors.get(key) and links.fates.get(key) != "moved"


def _is_bypassed(before: Flow, links: Links, key: Id, source: Id | None, user: Id) -> bool:
    """Whether a value only handed on another, which its user now reads directly."""
    if is_view(before.table.values[key]):
        return source is not None or links.fates.get(user) == "view"
    return any(links.paired.get(each) == source for _, each in before.inputs[key] if each and source)


def _link_added(after: Flow, links: Links) -> None:
    """A new binding is part of how its consumers' values are now computed."""
    added = {key for key in after.inputs if not links.predecessors.get(key)}
    for user in reversed(after.inputs) if added else ():
        for _, key in after.inputs[user]:
            if key in added and user != RETURN and not _is_size(after, key, user):
                for origin in list(links.predecessors.get(user, ())):
                    links.join(origin, key)


def _is_size(flow: Flow, key: Id, user: Id) -> bool:
    """Working out a scalar or a shape that a call is handed is no part of computing the call."""
    sized = isinstance(flow.table.variables[key].annotation, ScalarType | ShapeType)
    return sized and not isinstance(flow.table.values[user], ir.Variable | ir.MatchCast)


def _is_constant(flow: Flow, key: Id | None) -> bool:
    return key is not None and isinstance(flow.table.values.get(key), ir.Constant)


def _same_head(old: ir.Expr, new: ir.Expr, signatures: Signatures) -> bool:
    return signatures.of(old)[0] == signatures.of(new)[0]
