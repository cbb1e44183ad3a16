"""A drawing as a `graphviz.Digraph`."""

import shutil
from collections.abc import Sequence
from typing import Any

import graphviz

from explorer.analysis.relax.notation import annotation_text
from explorer.model.text import printable
from explorer.views.drawing.vocabulary import Drawing, Node

COLOURS = {
    "changed": "#c2255c", "widened": "#c2410c", "specialized": "#7048e8", "refined": "#0b7285",
    "rewritten": "#1864ab", "added": "#2b8a3e", "removed": "#868e96",
}  # fmt: skip


class Graph(graphviz.Digraph):
    def _repr_mimebundle_(self, *args: Any, **kwargs: Any) -> Any:
        if shutil.which("dot"):
            return super()._repr_mimebundle_(*args, **kwargs)
        hint = (
            "// Drawing this needs Graphviz's `dot`. `explorer.explore` draws it, and exports SVG, without."
        )
        return {"text/plain": f"{hint}\n{self.source}"}


def to_digraph(drawing: Drawing, name: str) -> graphviz.Digraph:
    graph = Graph(
        graph_attr={"label": _label([name]), "labelloc": "t", "fontname": "Helvetica"},
        node_attr={"shape": "box", "style": "rounded", "fontname": "Helvetica", "fontsize": "11"},
        edge_attr={"fontname": "Helvetica", "fontsize": "9", "color": "#868e96"},
    )
    names = {node.id: f"n{number}" for number, node in enumerate(drawing.nodes)}
    _add_nodes(graph, drawing.nodes, 0, names)
    for node in drawing.nodes:
        for position, wire in enumerate(node.wires):
            if wire.source is not None:
                graph.edge(
                    names[wire.source],
                    names[node.id],
                    headlabel=str(position) if len(node.wires) > 1 else None,
                )
    return graph


def _label(lines: Sequence[str]) -> str:
    """Backslashes and angle brackets mean something to Graphviz, and a user's text must not."""
    return graphviz.nohtml(
        r"\n".join(graphviz.escape(printable(line)).replace("&", "&amp;") for line in lines if line)
    )


def _add_nodes(graph: Any, nodes: Sequence[Node], depth: int, names: dict[int, str]) -> None:
    inner: dict[Any, list[Node]] = {}
    for node in nodes:
        if len(node.regions) > depth:
            inner.setdefault(node.regions[depth], []).append(node)
            continue
        chips = "  ".join(
            f"[{position}: {wire.text}]" for position, wire in enumerate(node.wires) if wire.source is None
        )
        typed = ": ".join(
            filter(None, [node.name, annotation_text(node.annotation) if node.annotation else ""])
        )
        change = (
            f"{node.change}{f' from {annotation_text(node.was)}' if node.was else ''}" if node.change else ""
        )
        style = "rounded,dashed" if node.change == "removed" else None
        graph.node(
            names[node.id],
            _label([chips, node.title, typed, node.origin_label or "", *node.notes, change]),
            color=COLOURS.get(node.change or ""),
            style=style,
        )
    for region, members in inner.items():
        with graph.subgraph(name=f"cluster_{names[members[0].id]}_{depth}") as cluster:
            cluster.attr(label=_label([region.label]), style="rounded,dashed", color="#adb5bd", labeljust="l")
            _add_nodes(cluster, members, depth + 1, names)
