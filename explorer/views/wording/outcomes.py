"""What a step did, what each kind of change means, and what happened to a value, in plain words."""

import functools
import re
from collections import Counter
from collections.abc import Iterator

from explorer.analysis.cache import ModuleDiff
from explorer.analysis.relax.dataflow import ROLES
from explorer.analysis.relax.notation import VIEWS, callee_name, operator_name
from explorer.model import ir, known_passes
from explorer.model.text import counted
from explorer.model.trace import StepRecord

UNKNOWN_SHAPE = re.compile(r"[\[(](?:\?[,\])]|\.\.\.|\*)")
MEANINGS = {
    "changed": "The type is a different one now, such as another dtype or shape.",
    "widened": "The type says less than it did, so later passes know less.",
    "specialized": "A symbolic size was replaced, usually with a number.",
    "refined": "The type says more than it did.",
    "rewritten": "The type is the same, but the code is written another way.",
    "added": "These are new: nothing before this pass corresponds to them.",
    "removed": "These are gone from where they were: nothing after this pass corresponds to them.",
}
VERBS = {
    "changed": "changed the type of",
    "specialized": "replaced symbolic sizes in",
    "refined": "learned more about the type of",
    "rewritten": "rewrote",
    "added": "added",
    "removed": "removed",
}
EVENTS = {
    "added": "was created",
    "changed": "got another type",
    "specialized": "had a symbolic size replaced",
    "refined": "got a more exact type",
    "fused": "was grouped with other operators",
    "merged": "was merged into another value",
    "moved": "moved to another function",
    "folded": "was folded into a constant",
    "view": "was bypassed, since it only handed on another value",
    "dead": "was removed, since nothing needed it",
}


def step_summary(step: StepRecord, diff: ModuleDiff) -> str:
    if step.error is not None:
        return "Here, it did not finish, so the module is shown as it received it."
    if not step.changed:
        return "It changed nothing here."
    changes = [(f.diff, each) for f in diff.functions for each in f.diff.changes]
    kinds = Counter(each.kind for _, each in changes)
    lost = kinds.pop("widened", 0)
    did = next(_particular(step, diff), None)
    if lost:
        widened = ((d, each, each.before) for d, each in changes if each.kind == "widened" and each.before)
        pairs = {(id(old.annotation), id(each.variable.annotation)): (d, each) for d, each, old in widened}
        whose = "its" if lost == 1 else "their"
        are_shapes = all(_loses_shape(*d.sides(each)) for d, each in pairs.values())
        loss = f"{counted(lost, 'value')} lost {f'{whose} shape' if are_shapes else f'part of {whose} type'}"
        return f"Here, it {did}, and {loss}." if did else f"Here, {loss}."
    general = [f"{verb} {counted(kinds[kind], 'value')}" for kind, verb in VERBS.items() if kinds[kind]]
    *most, last = [did] if did else general or _of_functions(diff) or ["changed the module's attributes"]
    in_both = {f.before and f.after and f.after.kind for f in diff.functions}
    caveat = ", but none of the values" if in_both == {"relax"} and not changes else ""
    return f"Here, it {', '.join(most)}{' and ' if most else ''}{last}{caveat}."


def _of_functions(diff: ModuleDiff) -> list[str]:
    names: dict[tuple[str, str], list[str]] = {}
    for each in diff.functions:
        noun = "kernel" if (entry := each.after or each.before) and entry.kind == "tir" else "function"
        names.setdefault((each.status.replace("rewritten", "changed"), noun), []).append(each.name)
    return [
        f"{verb} {f'the {noun} {found[0]}' if len(found) == 1 else counted(len(found), noun)}"
        for (verb, noun), found in names.items()
    ]


def _particular(step: StepRecord, diff: ModuleDiff) -> Iterator[str]:
    """Each of these is counted from the changes, and is left unsaid where there are none of its kind."""
    changes = [each for function in diff.functions for each in function.diff.changes]
    added = (each.new_value for each in changes if each.kind == "added" and each.new_value)
    match step.name:
        case known_passes.LEGALIZE:
            lowered = [
                callee_name(each.new_value)
                for each in changes
                if each.new_value and operator_name(each.new_value) == "call_tir"
                if each.old_value and operator_name(each.old_value) not in (None, "call_tir")
            ]
            if lowered:
                kernels = counted(len(set(lowered)), "kernel")
                yield f"turned {counted(len(lowered), 'operator')} into calls of {kernels}"
        case known_passes.FUSE | known_passes.FUSE_BY_PATTERN:
            fused = [(f.name, f.diff.matching.fused, each) for f in diff.functions for each in f.diff.changes]
            hosts = [
                (name, taken[each.before.id])
                for name, taken, each in fused
                if each.before and each.before.id in taken and isinstance(each.old_value, ir.Call)
            ]
            groups, made = len(set(hosts)), sum(each.status == "added" for each in diff.functions)
            if hosts and made:
                calls = "" if groups == made else f"{counted(groups, 'call')} of "
                yield f"grouped {counted(len(hosts), 'operator')} into {calls}{counted(made, 'function')}"
        case known_passes.FUSE_KERNELS:
            kinds = [(f.before.kind, f.after.kind) for f in diff.functions if f.before and f.after]
            if count := kinds.count(("relax", "tir")):
                yield f"merged {counted(count, 'group')} into one kernel{' each' if count > 1 else ''}"
        case known_passes.RESHAPES_AS_VIEWS:
            values = (each.new_value for each in changes if each.new_value)
            if count := sum(callee_name(value) in VIEWS for value in values):
                yield f"turned {counted(count, 'kernel call')} into {'views' if count > 1 else 'a view'}"
        case known_passes.ALLOCATE_OUTPUTS:
            if count := sum(ROLES.get(callee_name(value) or "") == "buffer" for value in added):
                yield f"added {counted(count, 'allocation')} for kernels to write into"
        case known_passes.PLAN_MEMORY | known_passes.LOWER_ALLOCATIONS:
            roles = Counter(ROLES.get(callee_name(c.new_value) or "") for c in changes if c.new_value)
            if roles["buffer"] and roles["storage"]:
                yield f"placed {counted(roles['buffer'], 'tensor')} in {counted(roles['storage'], 'storage')}"
        case known_passes.RELEASE_MEMORY:
            if count := sum(ROLES.get(callee_name(value) or "") == "kill" for value in added):
                yield f"added {counted(count, 'statement')} to release memory"
        case known_passes.FILTER:
            yield f"kept {len(step.result.entries)} of {counted(len(step.before.entries), 'function')}"


def _loses_shape(before: str | None, after: str | None) -> bool:
    return len(UNKNOWN_SHAPE.findall(after or "")) > len(UNKNOWN_SHAPE.findall(before or ""))


@functools.lru_cache(4096)
def event_words(kind: str, before: str | None, after: str | None, step: str) -> str:
    """`before` and `after` are the event's, and `step` is the name of its pass."""
    if kind == "widened":
        return "lost its shape" if _loses_shape(before, after) else "lost part of its type"
    if kind == "removed":
        return EVENTS.get(after or "", "was removed")
    if step == known_passes.FUSE_BY_PATTERN and kind in ("fused", "rewritten"):
        return "was matched by a pattern"
    if kind != "rewritten":
        return EVENTS.get(kind, kind)
    old, new = (each or "" for each in (before, after))
    if step == known_passes.FUSE and new.startswith("fused_"):
        return EVENTS["fused"]
    if new.startswith("call_tir ") and not old.startswith("call_tir "):
        is_group = step == known_passes.FUSE_KERNELS
        return "became one kernel with its group" if is_group else "became a call to a kernel"
    if new in VIEWS and old not in VIEWS:
        return "became a view, which copies nothing"
    if old == f"call_tir {new}":
        return "got a buffer of its own"
    if (old, new) == ("builtin.alloc_tensor", "memory.alloc_tensor"):
        return "was placed in a storage"
    if new.startswith("vm."):
        return "became one of the VM's operations"
    return EVENTS["folded"] if new == "constant" else "was rewritten"
