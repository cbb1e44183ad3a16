"""What changed inside a kernel, in the words of those who schedule them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from explorer.analysis.kernels.expression_changes import ExpressionChanges, noun_of
from explorer.analysis.kernels.expressions import WRAPPED_NUMBER
from explorer.analysis.kernels.inventory import Inventory, Leaf
from explorer.analysis.kernels.loop_changes import LoopChanges
from explorer.analysis.kernels.pairing import pair_buffers, pair_leaves
from explorer.analysis.kernels.wording import KernelChange, contrasted, quoted, shape_text, short
from explorer.model import tir

ANNOTATIONS = re.compile(r"(?:annotations=|T\.sblock_attr\()\{(.*)\}|^ *(?:with )?T\.attr\(.*?, (\".*)\)")
ENTRY = re.compile(r', (?="[\w.]+": )')
OWN_NAME = re.compile(r'(?<![\w."])(?!T\b)[A-Za-z_]\w*(?![\w=("])|(?<=sblock\(")\w+|(?<=^def )\w+')
HEADER = ("@", "T.func_attr(", "#")
PLURALS = {"axis": "block variables"}


def kernel_changes(old: Inventory, new: Inventory) -> tuple[KernelChange, ...]:
    """Empty if the two differ in nothing but names and the function's attributes."""
    buffers = pair_buffers(old, new)
    loops = LoopChanges(pair_leaves(old, new, buffers))
    kept = {*loops.real.values()}
    removed, added = [e for e in old.leaves if e not in kept], [e for e in new.leaves if e not in loops.real]
    expressions = ExpressionChanges(old, new, buffers)
    expressions.gone, expressions.fresh = (
        {each.name for each in side if each.noun in ("variable", "axis")} for side in (removed, added)
    )
    for leaf, origin in loops.real.items():
        if leaf not in loops.copied:
            expressions.compare(origin, leaf, loops.renamed(origin, leaf))
    of_loops = [*loops.changes()]
    found = [
        *of_loops,
        *_of_buffers(old, new, buffers),
        *(() if of_loops else _of_placement(old, new, buffers)),
        *_of_blocks(old, new, loops.real),
        *_of_leaves("added", added),
        *_of_leaves("removed", removed),
        *_of_order(loops, {each.noun for each in (*added, *removed)}),
        *_of_widths(loops.real),
        *expressions.changes(),
        *_of_annotations(old.function, new.function),
    ]
    return _merged(found or [*_of_text(old.function, new.function)])


def _merged(changes: list[KernelChange]) -> tuple[KernelChange, ...]:
    """The same thing said of several places is one change."""
    found: dict[str, KernelChange] = {}
    for each in changes:
        first = found.setdefault(each.message, each)
        lines, marks = (
            tuple(dict.fromkeys(a + b)) for a, b in ((first.lines, each.lines), (first.marks, each.marks))
        )
        found[each.message] = replace(first, lines=lines, marks=marks)  # type: ignore[arg-type]
    return tuple(found.values())


def _of_buffers(old: Inventory, new: Inventory, pairs: dict[str, str]) -> Iterator[KernelChange]:
    for first, name in pairs.items():
        before, after, line = old.buffers[first].buffer, new.buffers[name].buffer, new.buffers[name].line
        sizes = [_size(each) if before.dtype == after.dtype else None for each in (before, after)]
        outlines = [[getattr(size, "value", None) for size in each.shape] for each in (before, after)]
        if outlines[0] != outlines[1]:
            verb = "was flattened" if len(after.shape) == 1 < len(before.shape) else "was reshaped"
            if (
                sizes[0]
                and sizes[1]
                and sizes[0] != sizes[1]
                and (verb == "was reshaped" or sizes[1] < sizes[0])
            ):
                verb = "shrank" if sizes[1] < sizes[0] else "grew"
            elif sizes[1] and not sizes[0] and not new.buffers[name].is_parameter:
                verb = "was resized"
            yield _between(name, verb, shape_text(before.shape), shape_text(after.shape), line)
        if before.scope != after.scope:
            yield _between(name, "moved", before.scope, after.scope, line)
        if before.dtype != after.dtype and before.dtype and after.dtype:
            yield _between(name, "changed", before.dtype, after.dtype, line)
    for kind, side, known in (("added", new, {*pairs.values()}), ("removed", old, {*pairs})):
        scopes: dict[str, list[str]] = defaultdict(list)
        for name, each in side.buffers.items():
            if name not in known:
                scopes[each.buffer.scope].append(name)
        for scope, names in scopes.items():
            shape = f" {shape_text(side.buffers[names[0]].buffer.shape)}" * (len(names) == 1)
            message = f"{scope} buffer{'s' * (len(names) > 1)} {quoted(names)}{shape} {kind}"
            lines = [side.buffers[name].line for name in names]
            yield _one_sided(kind, names[0], message, ", ".join(names) + shape, lines, names)


def _of_placement(old: Inventory, new: Inventory, pairs: dict[str, str]) -> Iterator[KernelChange]:
    for first, name in pairs.items():
        sides = old.buffers[first].loops, new.buffers[name].loops
        if len(sides[0]) != len(sides[1]) and not new.buffers[name].is_parameter:
            before, after = (f"inside `{loops[-1].name}`" if loops else "at the top" for loops in sides)
            message, line = f"`{name}` is allocated {after}, not {before}", new.buffers[name].line
            yield KernelChange("rewritten", name, message, before, after, (line,), (name,))


def _of_widths(origins: dict[Leaf, Leaf]) -> Iterator[KernelChange]:
    widths = {
        (a.stop.dtype, b.stop.dtype)
        for leaf, origin in origins.items()
        for a, b in zip(origin.loops, leaf.loops, strict=False)
        if a.name == b.name and isinstance(a.stop, tir.Imm) and isinstance(b.stop, tir.Imm)
    }
    for before, after in sorted(each for each in widths if each[0] != each[1]):
        yield KernelChange("rewritten", None, f"indices went from {before} to {after}", before, after)


def _size(buffer: tir.Buffer) -> int | None:
    sizes = [each.value for each in buffer.shape if isinstance(each, tir.Imm) and isinstance(each.value, int)]
    return math.prod(sizes) if len(sizes) == len(buffer.shape) else None


def _between(name: str, verb: str, before: str, after: str, line: int) -> KernelChange:
    message = f"`{name}` {verb} from {before} to {after}"
    return KernelChange("rewritten", name, message, before, after, (line,), (name,))


def _one_sided(
    kind: str, subject: str | None, message: str, text: str, lines: Sequence[int], marks: Sequence[str] = ()
) -> KernelChange:
    if kind == "added":
        return KernelChange(kind, subject, message, None, text, tuple(lines), tuple(marks))
    return KernelChange(kind, subject, message, text)


def _of_blocks(old: Inventory, new: Inventory, origins: dict[Leaf, Leaf]) -> Iterator[KernelChange]:
    names = [{each.name for each in side.blocks} for side in (old, new)]
    for leaf, origin in reversed(origins.items()):  # A reduction goes on as its update, not its init.
        if (
            leaf.block
            and origin.block
            and leaf.block.name not in names[0]
            and origin.block.name not in names[1]
        ):
            names[0].add(leaf.block.name)
            names[1].add(origin.block.name)
    for kind, side, others in (("added", new, names[0]), ("removed", old, names[1])):
        if blocks := [each for each in side.blocks if each.name not in {*others, "root", ""}]:
            listed = [each.name for each in blocks]
            message = f"block{'s' * (len(blocks) > 1)} {quoted(listed)} {kind}"
            yield _one_sided(kind, listed[0], message, ", ".join(listed), [each.line for each in blocks])


def _of_leaves(kind: str, leaves: list[Leaf]) -> Iterator[KernelChange]:
    nouns: dict[str, list[Leaf]] = defaultdict(list)
    whole = {id(each.block) for each in leaves if each.noun == "store"}
    for leaf in leaves:
        # The variables of a block come and go with it, and an attribute is told with its value.
        if leaf.noun != "attribute" and not (leaf.noun == "axis" and id(leaf.block) in whole):
            nouns[leaf.noun].append(leaf)
    for noun, (first, *others) in nouns.items():
        text = " = ".join(map(short, first.expressions))
        if others:
            names = quoted(each.name for each in (first, *others) if each.name and noun in ("store", "call"))
            joint = f" {'to' if noun == 'store' else 'of'} {names}" * bool(names)
            what = f"{len(others) + 1} {PLURALS.get(noun, f'{noun}s')}{joint}"
        else:
            what = noun_of(first) if first.name or noun == "barrier" else f"{noun} `{text}`"
        lines = [each.line for each in (first, *others)]
        yield _one_sided(kind, first.name or None, f"{what} {kind}", text, lines)


def _of_order(loops: LoopChanges, added_or_removed: set[str]) -> Iterator[KernelChange]:
    nouns = {"store", "call"} | ({"barrier"} - added_or_removed)
    acting = {e: origin for e, origin in loops.real.items() if e.noun in nouns}
    latest: Leaf | None = None
    for leaf, origin in acting.items() if not (loops.copied or loops.has_moves) else ():
        if latest and origin.line < acting[latest].line:
            message = f"`{_statement(leaf)}` now comes after `{_statement(latest)}`"
            yield KernelChange(
                "rewritten", leaf.name or None, message, "before", "after", (leaf.line, latest.line)
            )
            break
        latest = leaf
    for leaf, origin in acting.items() if "guard" not in added_or_removed else ():
        if leaf.guards != origin.guards:
            message = (
                f"the {noun_of(leaf)} moved {'under' if leaf.guards > origin.guards else 'out of'} a guard"
            )
            sides = (f"under {each.guards} guards" for each in (origin, leaf))
            yield KernelChange(
                "rewritten", leaf.name or None, message, next(sides), next(sides), (leaf.line,)
            )


def _statement(leaf: Leaf) -> str:
    return "barrier" if leaf.noun == "barrier" else short(" = ".join(map(short, leaf.expressions)), 50)


def _of_annotations(old: tir.PrimFunc, new: tir.PrimFunc) -> Iterator[KernelChange]:
    def entries(function: tir.PrimFunc) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, line in enumerate(function.lines):
            if ("attr(" in line or "annotations=" in line) and (given := ANNOTATIONS.search(line)):
                for entry in (
                    ENTRY.split(given[1]) if given[1] else [(given[2] or "").replace('", ', '": ', 1)]
                ):
                    found[short(WRAPPED_NUMBER.sub(r"\1", entry).replace('"', ""))].append(at)
        return found

    before, after = entries(old), entries(new)
    for kind, side, other in (("added", after, before), ("removed", before, after)):
        if texts := [text for text, lines in side.items() if len(lines) > len(other.get(text, ()))]:
            message = f"annotation{'s' * (len(texts) > 1)} {quoted(texts)} {kind}"
            yield _one_sided(kind, None, message, ", ".join(texts), [at for t in texts for at in side[t]])


def _of_text(old: tir.PrimFunc, new: tir.PrimFunc) -> Iterator[KernelChange]:
    """For what the model of a kernel leaves out, such as the regions that a block declares."""
    sides = [
        {
            at: line.strip()
            for at, line in enumerate(each.lines)
            if at >= each.line and not line.strip().startswith(HEADER)
        }
        for each in (old, new)
    ]
    wide = [sum(line.count("int64") for line in side.values()) for side in sides]
    masked = [
        {at: OWN_NAME.sub("_", WRAPPED_NUMBER.sub(r"\1", line)) for at, line in side.items()}
        for side in sides
    ]
    counts = [Counter(side.values()) for side in masked]
    gone, fresh = (
        [at for at, line in masked[n].items() if counts[n][line] > counts[1 - n][line]] for n in (0, 1)
    )
    if wide[0] != wide[1] and (not gone + fresh or wide[1] == 0):
        before, after = ("int64", "int32") if wide[1] < wide[0] else ("int32", "int64")
        yield KernelChange("rewritten", None, f"indices went from {before} to {after}", before, after)
    elif gone or fresh:
        texts = [
            WRAPPED_NUMBER.sub(r"\1", side[at[0]]) if at else ""
            for side, at in zip(sides, (gone, fresh), strict=True)
        ]
        before, after = contrasted(*texts)
        kind = "rewritten" if gone and fresh else "added" if fresh else "removed"
        more = max(len(gone), len(fresh)) - 1
        message = f"`{before}` → `{after}`" if gone and fresh else f"`{before or after}` {kind}"
        message += f", and {more} more line{'s' * (more > 1)}" * bool(more)
        yield KernelChange(kind, None, message, before or None, after or None, tuple(fresh))
    elif [*masked[0].values()] != [*masked[1].values()]:
        yield KernelChange("rewritten", None, "the same lines come in another order")
