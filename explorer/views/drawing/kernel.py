"""A PrimFunc's loop and block tree."""

from collections.abc import Container

from explorer.analysis.kernels.outline import Outline
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.notation import annotation_text
from explorer.model import ir
from explorer.views.drawing.spans import Spans
from explorer.views.drawing.vocabulary import Drawing, Node, Wire

MOST_BUFFERS = 12


def draw_kernel(
    kernel: ir.Kernel, outline: Outline, diff: FunctionDiff, new_lines: Container[int]
) -> Drawing:
    """Node identities are negative, so they are never taken for variables."""
    nodes: list[Node] = []
    parents: list[int] = []
    parts = [part for part in outline.parts if part.kind != "buffer"]
    allocated = [f"allocates {part.label}" for part in outline.parts if part.kind == "buffer"]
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
            roles = [
                "writes" if position in outline.written else "reads" for position in range(len(kernel.params))
            ]
            node.notes = tuple(
                f"{role if part.writes else 'takes'} {param.name}: {annotation_text(param.annotation)}"
                for role, param in zip(roles, kernel.params[:MOST_BUFFERS], strict=False)
            )
            node.notes += tuple(allocated[:MOST_BUFFERS])
        elif part.kind == "block" or is_leaf:
            accesses = (("reads", part.reads), ("writes", part.writes))
            node.notes = tuple(f"{verb} {', '.join(names)}" for verb, names in accesses if names)
        nodes.append(node)
        parents.append(node.id)
    return Drawing(nodes, Spans(diff))
