"""Cuts a drawing into pieces that are each quick to lay out, and folds the ones that repeat."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from explorer.analysis.relax.dims import symbols_in
from explorer.analysis.relax.notation import annotation_text
from explorer.views.drawing import repeats
from explorer.views.drawing.vocabulary import Drawing, Json, Node, Region, Wire

WHOLE_UP_TO = 90
SHARED_USERS = 4
SHARED_SPAN = 100


@dataclass(frozen=True, slots=True)
class Section:
    """One or more like instances, each a list of pieces."""

    instances: list[list[int]]


class Arrangement:
    def __init__(self, drawing: Drawing, whole: bool = False) -> None:
        self.drawing = drawing
        nodes = drawing.nodes
        self.position = {node.id: index for index, node in enumerate(nodes)}
        self.starts: list[int] = []
        self.sections: list[Section] = []
        self.shared: set[int] = set()
        self.bands: set[int] = set()
        if whole or len(nodes) <= WHOLE_UP_TO:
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

    def overview(self) -> Json:
        pieces = []
        for piece in range(self.count):
            nodes = self.nodes_of(piece)
            band = next(
                (region.label for node in nodes[:1] for region in node.regions if region.id in self.bands),
                None,
            )
            pieces.append(
                {"size": len(nodes), "changed": sum(1 for node in nodes if node.change), "band": band}
            )
        return {
            "pieces": pieces,
            "sections": [section.instances for section in self.sections],
            "folded": self.drawing.folded,
        }

    def homes(self) -> list[list[int]]:
        """For each piece, the variables that a selection finds in it."""
        return [[key for node in self.nodes_of(piece) for key in node.members] for piece in range(self.count)]

    def index(self) -> list[list[object]]:
        """For each node: its identity, its piece, its members' names, words to search, and its sources."""
        words: dict[int, str] = {}
        rows: list[list[object]] = []
        for piece in range(self.count):
            for node in self.nodes_of(piece):
                if node.annotation and id(node.annotation) not in words:
                    dtype = getattr(node.annotation, "dtype", None) or ""
                    symbols = " ".join(symbol.name for symbol in symbols_in(node.annotation))
                    words[id(node.annotation)] = f"{annotation_text(node.annotation)} {dtype} {symbols}"
                text = f"{node.title} {words.get(id(node.annotation), '')} {node.change or ''}"
                sources = [
                    wire.source
                    for wire in node.wires
                    if wire.source is not None and wire.source not in self.shared
                ]
                names = [[key, self.drawing.name_of(key)] for key in node.members]
                rows.append([node.id, piece, names, text, sources])
        return rows

    def piece(self, piece: int) -> Json:
        nodes = self.nodes_of(piece)
        regions: dict[int, Region] = {}
        entries = {key: order for order, key in enumerate(self._exits(piece - 1))}
        own = {node.id for node in nodes}
        describe = self.drawing.describe
        return {
            "nodes": [self._node(node, own, entries, regions) for node in nodes],
            "regions": [{"id": each.id, "kind": each.kind, "label": each.label} for each in regions.values()],
            "entries": list(entries),
            "exits": self._exits(piece),
            "details": [describe(key) for node in nodes for key in node.members] if describe else [],
        }

    def _exits(self, piece: int) -> list[int]:
        """The nodes of a piece whose edges go on into the next one."""
        wanted = {wire.source for node in self.nodes_of(piece + 1) for wire in node.wires} - self.shared
        return [node.id for node in self.nodes_of(piece) if node.id in wanted]

    def _node(self, node: Node, own: set[int], entries: dict[int, int], regions: dict[int, Region]) -> Json:
        record: Json = {"id": node.id, "kind": node.kind, "title": node.title}
        record["wires"] = [self._wire(wire, own, entries) for wire in node.wires]
        within = [region for region in node.regions if region.id not in self.bands]
        regions.update((region.id, region) for region in within)
        spans = self.drawing.spans
        optional = {
            "name": node.name,
            "annotation": node.annotation and spans(node.annotation, node.was, node.change == "removed"),
            "was": node.was and spans(node.was, node.annotation, True),
            "change": node.change,
            "regions": [region.id for region in within],
            "members": node.members,
            "callee": node.callee,
            "notes": node.notes,
            "line": node.line,
        }
        return record | {key: value for key, value in optional.items() if value}

    def _wire(self, wire: Wire, own: set[int], entries: dict[int, int]) -> Json:
        if wire.source is None:
            return {"text": wire.text, "style": wire.style} | (
                {} if wire.variable is None else {"variable": wire.variable}
            )
        if wire.source not in self.shared and (wire.source in own or wire.source in entries):
            return {"source": wire.source}
        source = self.drawing.nodes[self.position[wire.source]]
        return {
            "text": source.name or source.title,
            "style": "stub",
            "variable": next(iter(source.members), source.id),
        }

    def _add(self, instances: list[list[int]]) -> None:
        numbered = []
        for starts in instances:
            numbered.append(list(range(len(self.starts), len(self.starts) + len(starts))))
            self.starts += starts
        self.sections.append(Section(numbered))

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
        sizes = Counter(region.id for node in nodes for region in node.regions)
        self.bands = {key for key, size in sizes.items() if size > repeats.LARGEST_PIECE}
        width = repeats.crossings(edges)
        looks: dict[object, int] = {}
        tokens, borders, previous = [], [0], None
        for index, node in enumerate(nodes):
            small = (
                tuple(region for region in node.regions if region.id not in self.bands)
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
            band = node.regions[: len(node.regions) - len(small)]
            borders += [index] if index and band != previous else []
            previous = band
        for start, end in zip(borders, [*borders[1:], len(nodes)], strict=True):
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
