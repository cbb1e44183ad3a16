"""Where each value of a function went in one pass.

Values are the real bindings of `dataflow.Flow`, so a kernel call stands for the buffer it writes.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from explorer.analysis.relax.dataflow import VALUE_ROLES, Flow
from explorer.analysis.relax.diff import BindingChange, FunctionDiff
from explorer.analysis.relax.table import RETURN, Signatures
from explorer.model import ir
from explorer.model.annotation import Id


@dataclass
class Links:
    """The first of a value's `successors` or `predecessors` is the one that it continues as.

    `fates` says how a value that has no partner ended: fused, merged, folded or dead.
    """

    paired: dict[Id, Id] = field(default_factory=dict)
    successors: dict[Id, list[Id]] = field(default_factory=lambda: defaultdict(list))
    predecessors: dict[Id, list[Id]] = field(default_factory=lambda: defaultdict(list))
    fates: dict[Id, str] = field(default_factory=dict)
    changes: dict[Id, list[BindingChange]] = field(default_factory=lambda: defaultdict(list))

    def join(self, old: Id, new: Id) -> None:
        if new not in self.successors[old]:
            self.successors[old].append(new)
            self.predecessors[new].append(old)


def link(before: Flow, after: Flow, diff: FunctionDiff, signatures: Signatures) -> Links:
    links, matching = Links(), diff.matching
    # A kernel call's own pair says more than those of its buffers, so it goes first.
    for old, new in sorted(matching.pairs.items(), key=lambda pair: pair[0] in before.roles):
        if before.is_lent(old) or after.is_lent(new):
            continue
        old, new = before.unit(old), after.unit(new)
        if old not in links.paired:
            links.paired[old] = new
            links.join(old, new)
    for old, host in matching.fused.items():
        if old not in links.paired:
            links.fates[old] = "fused"
        links.join(before.unit(old), after.unit(host))
    for new, host in matching.inlined.items():
        links.join(before.unit(host), after.unit(new))
    _link_removed(before, after, links, signatures)
    _link_added(after, links)
    for change in diff.changes:
        if change.after and after.roles.get(change.after.id) in (None, *VALUE_ROLES):
            links.changes[after.unit(change.after.id)].append(change)
    return links


def _link_removed(before: Flow, after: Flow, links: Links, signatures: Signatures) -> None:
    """Consumers come first: what became of them tells what became of the values that they read."""
    old_values, new_values = before.table.values, after.table.values
    twins = dict(links.paired)
    for user in reversed(before.inputs):
        operands = before.inputs[user]
        lost = [key for _, key in operands if key in before.inputs and not links.successors.get(key)]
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
            elif not alike and user != RETURN:
                for successor in list(links.successors.get(user, ())):
                    links.fates[key] = "merged"
                    links.join(key, successor)
            elif source is not None and not links.predecessors.get(source):
                links.fates[key] = "merged"
                links.join(key, source)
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


def _link_added(after: Flow, links: Links) -> None:
    """A new binding is part of how its consumers' values are now computed."""
    added = {key for key in after.inputs if not links.predecessors.get(key)}
    for user in reversed(after.inputs) if added else ():
        for _, key in after.inputs[user]:
            if key in added and user != RETURN:
                for origin in list(links.predecessors.get(user, ())):
                    links.join(origin, key)


def _is_constant(flow: Flow, key: Id | None) -> bool:
    return key is not None and isinstance(flow.table.values.get(key), ir.Constant)


def _same_head(old: ir.Expr, new: ir.Expr, signatures: Signatures) -> bool:
    return signatures.of(old)[0] == signatures.of(new)[0]
