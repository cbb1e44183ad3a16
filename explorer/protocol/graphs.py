"""A function's graph, in pieces; what a lens says of it; and where its values come from and go.

A `view` is one function before and after a step. With `raw`, bookkeeping is drawn as nodes.
"""

from msgspec import Struct

from explorer.analysis.lenses.vocabulary import Reading
from explorer.protocol.location import Pointer
from explorer.protocol.messages import Query

# A part of an annotation: its text, its role, and whether it differs from the other side's.
TextRun = tuple[str, str, bool]


class PieceSummary(Struct):
    size: int
    changed: int
    band: str | None


class Repeat(Struct):
    """One or more like instances, each a list of pieces, and what each instance is called.

    Instances that `are_modules` of the user's model can be folded away altogether.
    """

    instances: list[list[int]]
    labels: list[str]
    are_modules: bool


class GraphPlan(Struct):
    """`folded` counts the bookkeeping bindings."""

    pieces: list[PieceSummary]
    sections: list[Repeat]
    folded: int


class GetGraph(Query[GraphPlan], frozen=True):
    view: int
    raw: bool


class Operand(Struct, omit_defaults=True):
    """An edge from the node `source`, or else a chip."""

    source: int | None = None
    text: str | None = None
    style: str | None = None
    variable: int | None = None


class GraphNode(Struct, omit_defaults=True):
    """`known_as` is what the user's model calls the value, where that is not its `name`."""

    id: int
    kind: str
    title: str
    wires: list[Operand]
    name: str | None = None
    annotation: list[TextRun] | None = None
    was: list[TextRun] | None = None
    change: str | None = None
    regions: list[int] | None = None
    members: list[int] | None = None
    callee: str | None = None
    notes: tuple[str, ...] | None = None
    line: int | None = None
    origin: str | None = None
    known_as: str | None = None


class GraphRegion(Struct):
    id: int
    kind: str
    label: str


class Detail(Struct, omit_defaults=True):
    """`label` is given where the name alone would not tell the binding from another."""

    id: int
    name: str
    annotation: list[TextRun]
    value: str
    types: int
    label: str | None = None
    change: str | None = None
    was: list[TextRun] | None = None
    old_value: str | None = None
    known_as: str | None = None


class GraphPiece(Struct):
    """`entries` and `exits` are the nodes whose edges cross from the piece above, and into the one below."""

    nodes: list[GraphNode]
    regions: list[GraphRegion]
    entries: list[int]
    exits: list[int]
    details: list[Detail]


class GetPiece(Query[GraphPiece], frozen=True):
    view: int
    raw: bool
    piece: int


class GetHomes(Query[list[list[int]]], frozen=True):
    """For each piece, the variables that a selection finds in it."""

    view: int
    raw: bool


class GetPairs(Query[list[tuple[int, int]]], frozen=True):
    """Each variable that the step replaced, with the one that took its place."""

    view: int


class IndexRow(Struct, array_like=True):
    """A node's labelled variables, words to search, and sources. Many far nodes read a `shared` one."""

    node: int
    piece: int
    members: list[tuple[int, str]]
    words: str
    sources: list[int]
    shared: bool
    line: int | None
    origins: str


class GetIndex(Query[list[IndexRow]], frozen=True):
    view: int
    raw: bool


class GetTypes(Query[GraphPiece], frozen=True):
    types: int


class GetReading(Query[Reading], frozen=True):
    branch: int
    step: int
    function: str
    lens: str
    run: int | None


class GetKernelReading(Query[Reading], frozen=True):
    """Its marks and facts have a line of the kernel in the place of a variable."""

    script: int
    lens: str


class SourceBinding(Pointer):
    name: str
    title: str


class OriginRow(Struct):
    """A line of the user's model and the nodes or modules that ran it. Without a file, it is one node."""

    names: list[str]
    operators: list[str]
    file: str | None
    position: str | None
    code: str | None


class HistoryRow(Struct):
    step: int
    kind: str
    before: str | None
    after: str | None
    what: str


class Whereabouts(Struct, array_like=True):
    """From `step` to the next of these, a value is in `function`: as `module`'s `variable`, if as any."""

    step: int
    function: str | None
    variable: int | None
    module: int | None


class ValueHistory(Struct):
    """`inside` has the variables that stand for the value in the fused functions that took it in."""

    events: list[HistoryRow]
    lost_at: int | None
    places: list[Whereabouts]
    inside: list[tuple[str, int]]
    sources: list[SourceBinding]
    kernels: tuple[str, ...]
    fate: str
    origins: list[OriginRow]


class GetHistory(Query[ValueHistory], frozen=True):
    """For a variable that is drawn at a step which leaves `module`, even one that the step removed."""

    branch: int
    module: int
    function: str
    variable: int
