"""A PrimFunc's loop and block tree."""

from collections.abc import Container

from explorer.analysis.kernels.effects import effects_of
from explorer.analysis.kernels.structure import parts_of
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.notation import annotation_text
from explorer.model import ir, tir
from explorer.views.drawing.spans import Spans
from explorer.views.drawing.vocabulary import Drawing, Node, Wire

MOST_BUFFERS = 12


def draw_kernel(
    kernel: ir.Kernel, function: tir.PrimFunc, diff: FunctionDiff, new_lines: Container[int]
) -> Drawing:
    """Node identities are negative, so they are never taken for variables."""
    nodes: list[Node] = []
    parents: list[int] = []
    everything, effects = parts_of(function), effects_of(function)
    parts = [part for part in everything if part.kind != "buffer"]
    allocated = [f"allocates {part.label}" for part in everything if part.kind == "buffer"]
    for index, part in enumerate(parts):
        del parents[part.depth :]
        node = Node(
            -1 - index,
            part.kind,
            part.label,
            line=part.line,
            change="rewritten" if part.line in new_lines else None,
        )
        node.wires = [Wire(parent) for parent in parents[-1:]]
        is_leaf = index + 1 == len(parts) or parts[index + 1].depth <= part.depth
        if part.kind == "function":
            roles = ("writes", effects.written), ("passes on", effects.passed), ("reads", effects.read)
            node.notes = tuple(
                f"{next((verb for verb, positions in roles if at in positions), 'takes')} "
                f"{param.name}: {annotation_text(param.annotation)}"
                for at, param in enumerate(kernel.params[:MOST_BUFFERS])
            )
            node.notes += tuple(allocated[:MOST_BUFFERS])
        elif part.kind == "block" or is_leaf:
            verbs = (verb for verb in ("reads", "writes", "passes on") if verb in part.buffers)
            node.notes = tuple(f"{verb} {', '.join(part.buffers[verb])}" for verb in verbs)
        nodes.append(node)
        parents.append(node.id)
    return Drawing(nodes, Spans(diff))
