"""A PrimFunc as a picture for the viewer, and as a tree of nodes for Graphviz."""

from collections.abc import Sequence

from explorer.analysis.kernels.effects import effects_of
from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.kernels.outline import OutlineRow
from explorer.analysis.kernels.pairing import extent_of
from explorer.analysis.kernels.wording import KernelChange, shape_text, short
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.notation import annotation_text, short_dtype
from explorer.model import ir, tir
from explorer.protocol.pictures import LoopChip, Picture, PictureBuffer, PictureRow
from explorer.views.drawing.spans import Spans
from explorer.views.drawing.vocabulary import Drawing, Node, Wire

MOST_BUFFERS = 12
PLACES = ("global", "shared", "local")
ROLES = {"blockIdx": "block", "threadIdx": "thread", "vthread": "virtual", "serial": "serial"}


def picture_of(
    inventory: Inventory, outline: list[OutlineRow], changes: Sequence[KernelChange] = ()
) -> Picture:
    at_line = {line: each.kind for each in changes for line in each.lines if not each.marks}
    marked = {(line, name): each.kind for each in changes for line in each.lines for name in each.marks}
    used = {name for leaf in inventory.leaves for name in (*leaf.reads, *leaf.writes)}
    buffers = sorted(
        (
            PictureBuffer(
                name,
                short_dtype(each.buffer.dtype) + shape_text(each.buffer.shape),
                next((place for place in PLACES if each.buffer.scope.startswith(place)), "local"),
                each.line,
                marked.get((each.line, name)),
            )
            for name, each in inventory.buffers.items()
            if name in used
        ),
        key=lambda each: PLACES.index(each.place),
    )
    position = {each.name: at for at, each in enumerate(buffers)}
    rows = []
    for row in outline:
        reads, writes = (
            [position[name] for name in names if name in position]
            for names in ((row.leaf.reads, row.leaf.writes) if row.leaf else ((), ()))
        )
        chips = [_chip(loop, (loop.line, loop.name) in marked) for loop in row.loops]
        change = next((at_line[line] for line in row.lines if line in at_line), None)
        rows.append(
            PictureRow(
                row.label,
                row.kind,
                row.depth,
                row.lines,
                row.text,
                chips,
                row.block,
                row.count,
                reads,
                writes,
                change,
            )
        )
    return Picture(buffers, rows)


def _chip(loop: tir.Loop, changed: bool) -> LoopChip:
    role = ROLES.get(loop.kind.partition(".")[0], "marked")
    return LoopChip(
        loop.name, short(extent_of(loop), 40), role, "" if role == "serial" else loop.kind, changed
    )


def draw_kernel(kernel: ir.Kernel, function: tir.PrimFunc, picture: Picture, diff: FunctionDiff) -> Drawing:
    """Node identities are negative, so they are never taken for variables."""
    effects = effects_of(function)
    roles = ("writes", effects.written), ("passes on", effects.passed), ("reads", effects.read)
    nodes, parents = [Node(-1, "function", function.name, line=function.line)], [-1]
    nodes[0].notes = tuple(
        f"{next((verb for verb, positions in roles if at in positions), 'takes')} "
        f"{param.name}: {annotation_text(param.annotation)}"
        for at, param in enumerate(kernel.params[:MOST_BUFFERS])
    )
    for row in picture.rows:
        del parents[row.depth + 1 :]
        title = ", ".join(f"{each.binding or each.name} × {each.extent}" for each in row.loops) or short(
            row.text
        )
        change = row.change or ("rewritten" if any(each.changed for each in row.loops) else None)
        kind = {"loops": "loop", "guard": "branch"}.get(row.kind, "block")
        nodes.append(
            Node(-1 - len(nodes), kind, title, change=change, wires=[Wire(parents[-1])], line=row.lines[0])
        )
        nodes[-1].notes = tuple(
            f"{verb} {', '.join(picture.buffers[at].name for at in positions)}"
            for verb, positions in (("reads", row.reads), ("writes", row.writes))
            if positions
        )
        parents.append(nodes[-1].id)
    return Drawing(nodes, Spans(diff))
