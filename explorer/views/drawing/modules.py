"""Groups a drawing's nodes by the modules of the user's model: into layers, and boxes inside those."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from explorer.model.origins import shared_modules
from explorer.views.drawing.vocabulary import Node, Region

SMALLEST_BOX = 3
SMALLEST_LAYER = 4
DEEPEST_BOXES = 2
# A layer has at most this share of the nodes, and takes in at most this many that are not its own.
LARGEST_SHARE = 0.6
MOST_STRAYS = 8
LAYERED_ABOVE = 24
FIRST_REGION = 10**8


def group_by_module(nodes: Sequence[Node], is_shared: bool) -> None:
    """A function that `is_shared` between calls lies in no one module, so its nodes are only named."""
    if not any(node.origins for node in nodes):
        return
    is_straight = all(region.kind in ("dataflow", "group") for node in nodes for region in node.regions)
    if not is_shared and is_straight and len(nodes) > LAYERED_ABOVE:
        _assign_layers(nodes)
    units = [] if is_shared else _units(nodes)
    paths = [shared_modules(origin for node in unit for origin in node.origins) for unit in units]
    sizes = Counter(path for unit, around in zip(units, paths, strict=True) for _ in unit for path in around)
    numbers: dict[object, int] = defaultdict(itertools.count(FIRST_REGION).__next__)
    innermost: dict[int, str] = {}
    for unit, around in zip(units, paths, strict=True):
        layer, own = unit[0].layer or "", unit[0].regions
        outer = tuple(each for each in own if each.kind != "group")
        inside = around[around.index(layer) + 1 :] if layer in around else () if layer else around
        boxes, last = list[Region](), layer
        for path in inside:
            is_telling = SMALLEST_BOX <= sizes[path] < sizes.get(last, LARGEST_SHARE * len(nodes))
            if is_telling and len(boxes) < DEEPEST_BOXES:
                boxes.append(Region(numbers[outer, layer, path], "module", _relative(path, last)))
                last = path
        for node in unit:
            node.regions, innermost[node.id] = (*outer, *boxes, *own[len(outer) :]), last
    for node in nodes:
        names = [*dict.fromkeys(_relative(each.name, innermost.get(node.id, "")) for each in node.origins)]
        names = [name for name in names if name]
        node.origin_label = f"{names[0]} and {len(names) - 1} more" if names[1:] else next(iter(names), None)


def _relative(path: str, outer: str) -> str:
    is_inside = outer and path.startswith(outer) and path[len(outer) :][:1] in ("", ".", "/")
    rest = path[len(outer) + 1 :] if is_inside else path
    return ".".join(path.split(".")[-2:]) if rest.isdigit() else rest  # A bare number would say nothing.


def _units(nodes: Sequence[Node]) -> list[list[Node]]:
    """The operators of a fused group stay together."""

    def group(node: Node) -> int:
        return next((region.id for region in node.regions if region.kind == "group"), node.id)

    return [list(members) for _, members in itertools.groupby(nodes, group)]


def _assign_layers(nodes: Sequence[Node]) -> None:
    """A layer is the outermost numbered module, as `blocks.1`. A fused call is where its result is."""
    units = _units(nodes)
    homes = [next((n.origins[-1].modules for n in reversed(unit) if n.origins), None) for unit in units]
    sizes = Counter(
        path for unit, home in zip(units, homes, strict=True) for _ in unit for path in home or ()
    )

    def layer_in(home: tuple[str, ...]) -> str | None:
        small = [path for path in home if sizes[path] <= LARGEST_SHARE * len(nodes)]
        return next((path for path in small if path[-1].isdigit()), next(iter(small), None))

    # What has no origin, such as a shape that lowering works out, is there for the operator after it.
    layers: list[str | None] = []
    for home in reversed(homes):
        layers.append(layer_in(home) if home is not None else layers[-1] if layers else None)
    runs: list[tuple[str | None, list[Node]]] = []
    for layer, unit in zip(reversed(layers), units, strict=True):
        has_parameter = unit[0].kind == "parameter"
        layer = None if has_parameter else layer
        strays = itertools.accumulate(len(members) for _, members in reversed(runs[-MOST_STRAYS - 1 :]))
        near = 1 + sum(count <= MOST_STRAYS for count in strays) if layer else 1
        back = next((n for n in range(1, min(near, len(runs)) + 1) if runs[-n][0] == layer), 0)
        if not back:
            runs.append((layer, []))
        for _ in range(back - 1):
            taken = runs.pop()[1]
            runs[-1][1].extend(taken)
        runs[-1][1].extend(unit)
    kept = [(layer, members) for layer, members in runs if layer and len(members) >= SMALLEST_LAYER]
    for layer, members in kept if len(kept) > 1 else ():
        for node in members:
            node.layer = layer
