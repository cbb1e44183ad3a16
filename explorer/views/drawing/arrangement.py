"""Cuts a drawing into pieces that are each quick to lay out, and folds the ones that repeat."""

import itertools
import re
from collections import Counter, defaultdict

from explorer.analysis.relax.dims import symbols_in
from explorer.analysis.relax.notation import annotation_text
from explorer.protocol.graphs import (
    GraphNode,
    GraphPiece,
    GraphPlan,
    GraphRegion,
    IndexRow,
    Operand,
    PieceSummary,
    Repeat,
)
from explorer.views.drawing import repeats
from explorer.views.drawing.vocabulary import Drawing, Node, Region, Wire

WHOLE_UP_TO = 90
SHARED_USERS = 4
SHARED_SPAN = 100

NUMBERED = re.compile(r"\d+")


class Arrangement:
    def __init__(self, drawing: Drawing, whole: bool = False) -> None:
        self.drawing = drawing
        nodes = drawing.nodes
        self.position = {node.id: index for index, node in enumerate(nodes)}
        self.starts: list[int] = []
        self.sections: list[list[list[int]]] = []
        self.shared: set[int] = set()
        self.bands: set[int] = set()
        self.layers: dict[int, list[str]] = {}
        if whole or (len(nodes) <= WHOLE_UP_TO and not any(node.layer for node in nodes)):
            self._add([[0]])
        else:
            self._cut()
        self.starts.append(len(nodes))

    def nodes_of(self, piece: int) -> list[Node]:
        return (
            self.drawing.nodes[self.starts[piece] : self.starts[piece + 1]] if 0 <= piece < self.count else []
        )

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def plan(self) -> GraphPlan:
        pieces = []
        for piece in range(self.count):
            nodes = self.nodes_of(piece)
            band = next(
                (region.label for node in nodes[:1] for region in node.regions if region.id in self.bands),
                None,
            )
            pieces.append(PieceSummary(len(nodes), sum(1 for node in nodes if node.change), band))
        sections = [
            Repeat(instances, self.layers.get(at) or self._labels(instances), at in self.layers)
            for at, instances in enumerate(self.sections)
        ]
        return GraphPlan(pieces, sections, self.drawing.folded)

    def _labels(self, instances: list[list[int]]) -> list[str]:
        """Layers go by the number in their weights' names, as `layers.7`, or else are counted from 1."""
        weights = [
            [
                w.text
                for piece in pieces
                for node in self.nodes_of(piece)
                for w in node.wires
                if w.style == "weight"
            ]
            for pieces in (instances if len(instances) > 1 else ())
        ]
        # An instance may begin with the last weights of the layer before it, so most weights decide.
        votes: Counter[tuple[str, ...]] = Counter()
        for names in zip(*weights, strict=False):
            for numbers in zip(*map(NUMBERED.finditer, names), strict=False):
                if [int(each[0]) - at for at, each in enumerate(numbers)] == [int(numbers[0][0])] * len(
                    numbers
                ):
                    votes[tuple(each.string[: each.end()] for each in numbers)] += 1
                    break
        counted = [f"repeat {number}" for number in range(1, len(instances) + 1)]
        return list(votes.most_common(1)[0][0]) if votes else counted

    def homes(self) -> list[list[int]]:
        """For each piece, the variables that a selection finds in it."""
        return [[key for node in self.nodes_of(piece) for key in node.members] for piece in range(self.count)]

    def index(self) -> list[IndexRow]:
        annotations: dict[int, str] = {}
        rows = []
        for piece in range(self.count):
            for node in self.nodes_of(piece):
                if node.annotation and id(node.annotation) not in annotations:
                    dtype = getattr(node.annotation, "dtype", None) or ""
                    symbols = " ".join(symbol.name for symbol in symbols_in(node.annotation))
                    annotations[id(node.annotation)] = f"{annotation_text(node.annotation)} {dtype} {symbols}"
                regions = (
                    region.label for region in node.regions if region.kind not in ("dataflow", "module")
                )
                origins = (f"{o.name} {f'({o.position})' * bool(o.file)}" for o in node.origins)
                typed = annotations.get(id(node.annotation))
                words = (node.known_as, node.title, typed, node.change, *node.notes, *regions)
                rows.append(
                    IndexRow(
                        node.id,
                        piece,
                        [(key, self.drawing.label_of(key)) for key in node.members],
                        " ".join(filter(None, words)),
                        [wire.source for wire in node.wires if wire.source is not None],
                        node.id in self.shared,
                        node.line,
                        " ".join(origins),
                    )
                )
        return rows

    def piece(self, piece: int) -> GraphPiece:
        nodes = self.nodes_of(piece)
        regions: dict[int, Region] = {}
        entries = self._exits(piece - 1)
        reachable = {*entries, *(node.id for node in nodes)}
        describe = self.drawing.describe
        return GraphPiece(
            [self._node(node, reachable, regions) for node in nodes],
            [GraphRegion(each.id, each.kind, each.label) for each in regions.values()],
            entries,
            self._exits(piece),
            [describe(key) for node in nodes for key in node.members] if describe else [],
        )

    def _exits(self, piece: int) -> list[int]:
        """The nodes of a piece whose edges go on into the next one."""
        wanted = {wire.source for node in self.nodes_of(piece + 1) for wire in node.wires} - self.shared
        return [node.id for node in self.nodes_of(piece) if node.id in wanted]

    def _node(self, node: Node, reachable: set[int], regions: dict[int, Region]) -> GraphNode:
        within = [region for region in node.regions if region.id not in self.bands]
        regions.update((region.id, region) for region in within)
        spans = self.drawing.spans
        return GraphNode(
            node.id,
            node.kind,
            node.title,
            [self._wire(wire, reachable) for wire in node.wires],
            node.name or None,
            spans(node.annotation, node.was, node.change == "removed") if node.annotation else None,
            spans(node.was, node.annotation, True) if node.was else None,
            node.change,
            [region.id for region in within] or None,
            node.members or None,
            node.callee,
            node.notes or None,
            node.line,
            node.origin_label,
            node.known_as,
        )

    def _wire(self, wire: Wire, reachable: set[int]) -> Operand:
        if wire.source is None:
            return Operand(None, wire.text, wire.style, wire.variable)
        if wire.source not in self.shared and wire.source in reachable:
            return Operand(wire.source)
        source = self.drawing.nodes[self.position[wire.source]]
        text = source.known_as if source.known_as and not source.origins else source.name or source.title
        return Operand(None, text, "stub", next(iter(source.members), source.id))

    def _add(self, instances: list[list[int]]) -> None:
        numbered = []
        for starts in instances:
            numbered.append(list(range(len(self.starts), len(self.starts) + len(starts))))
            self.starts += starts
        self.sections.append(numbered)

    def _cut(self) -> None:
        nodes, position = self.drawing.nodes, self.position
        users: dict[int, list[int]] = defaultdict(list)
        for index, node in enumerate(nodes):
            for wire in node.wires:
                if wire.source is not None:
                    users[wire.source].append(index)
        self.shared = {
            key
            for key, at in users.items()
            if len(at) >= SHARED_USERS and at[-1] - position[key] > SHARED_SPAN
        }
        edges = [
            [position[w.source] for w in node.wires if w.source is not None and w.source not in self.shared]
            for node in nodes
        ]
        sizes = Counter(region.id for node in nodes for region in node.regions if region.kind != "module")
        self.bands = {key for key, size in sizes.items() if size > repeats.LARGEST_PIECE}
        self.bands |= {r.id for node in nodes if node.layer for r in node.regions if r.kind == "dataflow"}
        width = repeats.crossings(edges)
        looks: dict[object, int] = {}
        tokens, borders, previous = [], [0], None
        for index, node in enumerate(nodes):
            small = (
                tuple(each for each in node.regions if each.id not in self.bands and each.kind != "module")
                if node.regions
                else ()
            )
            look = (
                node.title,
                id(node.annotation),
                id(node.was),
                node.change,
                node.notes,
                len(node.wires),
                len(small),
            )
            tokens.append(looks.setdefault(look, len(looks)))
            if index and small and small[0] in nodes[index - 1].regions:
                width[index] += len(nodes)  # Cutting through a region is the last resort.
            band = [region for region in node.regions if region.id in self.bands]
            borders += [index] if index and band != previous else []
            previous = band
        for start, end in zip(borders, [*borders[1:], len(nodes)], strict=True):
            runs = [[*run] for _, run in itertools.groupby(range(start, end), lambda at: nodes[at].layer)]

            def shape(run: list[int]) -> object:
                first, last = run[0], run[-1] + 1
                return nodes[first].layer and (tokens[first:last], repeats.wiring(edges, first, last))

            for like, group in itertools.groupby(runs, shape):
                spans = [(run[0], run[-1] + 1) for run in group]
                if like:
                    self._add_layers(spans, width)
                else:
                    self._add_stretch(*spans[0], tokens, edges, width)

    def _add_layers(self, spans: list[tuple[int, int]], width: repeats.Counts) -> None:
        """Modules that follow one another and look alike are one section, if that saves enough."""
        (start, end), nodes = spans[0], self.drawing.nodes
        cuts = [at - start for at in repeats.cut(start, end, width)]
        is_worth_it = (len(spans) - 1) * (end - start) >= repeats.LEAST_SAVING
        for together in [spans] if is_worth_it else [[each] for each in spans]:
            self.layers[len(self.sections)] = [str(nodes[first].layer) for first, _ in together]
            self._add([[first + at for at in cuts] for first, _ in together])

    def _add_stretch(
        self, start: int, end: int, tokens: list[int], edges: list[list[int]], width: repeats.Counts
    ) -> None:
        local = [[at - start for at in sources] for sources in edges[start:end]] if start else edges[:end]
        done = start
        for found in repeats.find_repeats(tokens[start:end], local, width[start : end + 1]):
            first = start + found.start
            if done < first:
                self._add([repeats.cut(done, first, width)])
            cuts = repeats.cut(first, first + found.period, width)
            self._add([[at + n * found.period for at in cuts] for n in range(found.count)])
            done = start + found.end
        if done < end:
            self._add([repeats.cut(done, end, width)])
