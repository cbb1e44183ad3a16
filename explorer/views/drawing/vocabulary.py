"""What any graph is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

from explorer.model.annotation import Annotation
from explorer.model.origins import Origins
from explorer.protocol.graphs import Detail, TextRun


@dataclass(frozen=True, slots=True)
class Region:
    """`kind` is dataflow, branch, function, group, module or side."""

    id: int
    kind: str
    label: str


@dataclass(slots=True)
class Wire:
    """An operand: an edge from the node `source`, or else a chip that says `text`."""

    source: int | None
    text: str = ""
    style: str = "literal"
    variable: int | None = None


@dataclass(slots=True)
class Node:
    """`members` are the variables that a selection finds here, the one it shows first.

    `layer` is the module that it is folded away with, and `origin_label` names it within its boxes.
    """

    id: int
    kind: str
    title: str
    name: str = ""
    annotation: Annotation | None = None
    was: Annotation | None = None
    change: str | None = None
    wires: list[Wire] = field(default_factory=list)
    regions: tuple[Region, ...] = ()
    members: list[int] = field(default_factory=list)
    callee: str | None = None
    notes: tuple[str, ...] = ()
    line: int | None = None
    origins: Origins = ()
    layer: str | None = None
    origin_label: str | None = None
    known_as: str | None = None


@dataclass
class Drawing:
    """Nodes come after those that feed them. `describe` gives the inspector's record of a member."""

    nodes: list[Node]
    spans: Callable[[Annotation, Annotation | None, bool], list[TextRun]] = lambda *_: []
    describe: Callable[[int], Detail] | None = None
    label_of: Callable[[int], str] = str
    folded: int = 0
