"""A Relax function's graph, with one step's changes on it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from explorer.analysis.names import KnownAs
from explorer.analysis.relax.dataflow import Flow, plain_flow
from explorer.analysis.relax.diff import ANNOTATION_KINDS, KINDS, BindingChange, FunctionDiff
from explorer.analysis.relax.notation import callee_of, operator_name, title, value_text
from explorer.analysis.relax.table import RETURN
from explorer.model import ir
from explorer.model.annotation import Annotation, Id, TupleType
from explorer.model.origins import Origins
from explorer.protocol.graphs import Detail
from explorer.views.drawing.spans import Spans
from explorer.views.drawing.vocabulary import Drawing, Node, Region, Wire

MANY_PARAMETERS = 12
LONGEST_VALUE = 600
KIND_OF = {
    ir.Tuple: "tuple",
    ir.Item: "tuple",
    ir.Variable: "tuple",
    ir.If: "control",
    ir.Function: "control",
    ir.MatchCast: "cast",
}

# Gives a pair of annotations a number, by which the Types view asks for them.
TypesKey = Callable[[Annotation | None, Annotation, FunctionDiff], int]
# Of each variable before the step, and after it.
SideOrigins = tuple[Mapping[Id, Origins], Mapping[Id, Origins]]


def draw_function(
    before: Flow | None,
    after: Flow,
    diff: FunctionDiff,
    raw: bool,
    types: TypesKey,
    origins: SideOrigins,
    known: tuple[KnownAs, KnownAs],
) -> Drawing:
    """With `raw`, allocations and kills are nodes too, and edges are plain def-use."""
    folded = len(after.roles)
    if raw:
        before, after = before and plain_flow(before.table), plain_flow(after.table)
    if before is None or before.table is after.table:
        diff = replace(diff, names=after.table.names)
    painter = _FunctionPainter(before, after, diff, types, origins, known)
    return Drawing(painter.paint(), painter.spans, painter.describe, painter.label_of, folded)


def labels(variables: Iterable[ir.Variable]) -> dict[Id, str]:
    """Names, made distinct for links: the second `lv` is `lv#2`."""
    seen: Counter[str] = Counter()
    found: dict[Id, str] = {}
    for variable in variables:
        if variable.id not in found:
            name = variable.name or "_"
            seen[name] += 1
            found[variable.id] = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return found


def weight_parameters(function: ir.Function) -> tuple[ir.Variable, ...]:
    first = ir.literal_attribute(function, "num_input")
    return function.params[first:] if isinstance(first, int) else ()


def _regions(
    body: ir.Body, outer: tuple[Region, ...], found: dict[Id, tuple[Region, ...]], count: list[int]
) -> None:
    def enter(base: tuple[Region, ...], kind: str, label: str) -> tuple[Region, ...]:
        count[0] += 1
        return (*base, Region(count[0], kind, label))

    for block in body.blocks:
        here = enter(outer, "dataflow", "dataflow") if block.dataflow else outer
        for binding in block.bindings:
            value, variable = binding.value, binding.variable
            found[variable.id] = here
            if type(value) is ir.If:
                _regions(value.then, enter(here, "branch", f"if {value_text(value.condition)}"), found, count)
                _regions(value.otherwise, enter(here, "branch", "else"), found, count)
            elif type(value) is ir.Function:
                inner = enter(here, "function", f"def {variable.name}")
                found.update((param.id, inner) for param in value.params)
                _regions(value.body, inner, found, count)


class _FunctionPainter:
    def __init__(
        self,
        before: Flow | None,
        after: Flow,
        diff: FunctionDiff,
        types: TypesKey,
        origins: SideOrigins,
        known: tuple[KnownAs, KnownAs],
    ) -> None:
        self.before, self.after, self.diff, self.types = before, after, diff, types
        self.spans, self.origins, self.known = Spans(diff), origins, known
        self.changes: dict[Id, BindingChange] = {change.variable.id: change for change in diff.changes}
        self.regions: dict[Id, tuple[Region, ...]] = {}
        _regions(after.table.function.body, (), self.regions, [0])
        self.unpacked = self._unpacked_weights()
        self.chips = self._chip_parameters() | self.unpacked.keys()
        # CallTIRRewrite's new call is the old `call_tir`, which lives on as an alias of its buffer.
        self.replacements = {
            after.hosts.get(key)
            for key, change in self.changes.items()
            if change.kind == "rewritten" and after.roles.get(key) == "alias"
        }
        self.nodes: dict[int, Node] = {}
        self.hosts: dict[int, int] = dict(after.hosts.items())

    def paint(self) -> list[Node]:
        groups, ghosts = self._groups(), self._ghosts()
        for key in ghosts.get(None, ()):
            self._ghost(key)
        for key in self.after.table.variables:
            if key in groups:
                self._group(key, groups[key])
            elif key not in self.after.roles and key not in self.chips and key not in self.nodes:
                self.nodes[key] = self._node(key, self.after, key)
            for ghost in ghosts.get(key, ()):
                self._ghost(ghost)
        self._house_the_rest()
        return list(self.nodes.values())

    @cached_property
    def _labels(self) -> dict[Id, str]:
        paired = self.diff.matching.pairs
        earlier = self.before.table.variables.values() if self.before else ()
        return labels(
            [*self.after.table.variables.values(), *(each for each in earlier if each.id not in paired)]
        )

    def label_of(self, key: int) -> str:
        return self._labels[Id(key)]

    def describe(self, key: int) -> Detail:
        change = self.changes.get(Id(key))
        gone = change is not None and change.after is None
        flow = self.before if gone and self.before else self.after
        variable, value = flow.table.variables[Id(key)], flow.table.values.get(Id(key))
        was = (
            change.before.annotation if change and change.before and change.kind in ANNOTATION_KINDS else None
        )
        name, text = variable.name or "_", "parameter" if value is None else self._text(value)
        old = self._text(change.old_value) if change and change.old_value and not gone else text
        return Detail(
            key,
            name,
            self.spans(variable.annotation, was, gone),
            text,
            self.types(was, variable.annotation, self.diff),
            None if self.label_of(key) == name else self.label_of(key),
            "fused" if gone and key in self.diff.matching.fused else change.kind if change else None,
            self.spans(was, variable.annotation, True) if was else None,
            None if old == text else old,
            self.known[flow is self.after](Id(key)),
        )

    def _text(self, value: ir.Expr) -> str:
        return value_text(value, self.diff.names)[:LONGEST_VALUE]

    def _chip_parameters(self) -> set[Id]:
        """Weights, by num_input or, without that, by being one of many that are each read once."""
        function = self.after.table.function
        uses = Counter(key for operands in self.after.inputs.values() for _, key in operands)
        first_weight = ir.literal_attribute(function, "num_input")
        if isinstance(first_weight, int):
            return {param.id for param in function.params[first_weight:] if uses[param.id]}
        many = len(function.params) > MANY_PARAMETERS
        return {param.id for param in function.params if many and uses[param.id] == 1}

    def _unpacked_weights(self) -> dict[Id, Id]:
        """Each weight that is taken out of a tuple of them and then read, with that tuple."""
        flow = self.after
        tuples = {p.id for p in weight_parameters(flow.table.function) if isinstance(p.annotation, TupleType)}
        if not tuples:
            return {}
        read = {key for operands in flow.inputs.values() for _, key in operands}
        return {
            key: value.source.id
            for key, value in flow.table.values.items()
            if isinstance(value, ir.Item) and isinstance(value.source, ir.Variable)
            if value.source.id in tuples and key in read
        }

    def _node(self, identity: Id, flow: Flow, key: Id) -> Node:
        value, shown = flow.table.values.get(key), flow.holder(key)
        node = Node(
            identity,
            "parameter",
            "parameter",
            shown.name,
            shown.annotation,
            regions=self.regions.get(identity, ()),
        )
        node.members, node.origins = [identity], self.origins[flow is self.after].get(key, ())
        node.known_as = self.known[flow is self.after](shown.id)
        if value is not None:
            callee = callee_of(value) if isinstance(value, ir.Call) else None
            node.kind = "return" if key == RETURN else KIND_OF.get(type(value), "operator")
            node.title = "return" if key == RETURN else title(value)
            node.name = "" if key == RETURN else node.name
            if isinstance(callee, ir.Global):
                node.kind, node.callee = (
                    "kernel" if operator_name(value) or key in flow.outputs else "call",
                    callee.name,
                )
            node.wires = [self._wire(operand, source, flow) for operand, source in flow.inputs.get(key, ())]
        if flow is self.after:
            outputs = flow.outputs.get(key, ())
            node.members = [each for each in outputs if flow.hosts.get(each) == key] + node.members
            found = [change for each in (*outputs, key) if (change := self.changes.get(each))]
            if found:
                self._mark(node, min(found, key=lambda change: KINDS.index(change.kind)))
                if node.change == "added" and key in self.replacements:
                    node.change = "rewritten"
        return node

    def _mark(self, node: Node, change: BindingChange) -> None:
        node.change = change.kind
        if change.kind in ANNOTATION_KINDS and change.before and change.after:
            node.was, node.annotation = change.before.annotation, change.after.annotation

    def _wire(self, operand: ir.Expr, source: Id | None, flow: Flow) -> Wire:
        if source is None or not isinstance(operand, ir.Variable):
            return Wire(
                None, value_text(operand), "constant" if isinstance(operand, ir.Constant) else "literal"
            )
        if flow is not self.after:
            source = self.after.unit(self.diff.matching.pairs.get(source, source))
        if source in self.chips:
            return Wire(None, self.known[True](source) or operand.name, "weight", source)
        if source not in self.nodes:
            return Wire(None, operand.name, "literal")
        return Wire(source, operand.name, variable=source)

    def _groups(self) -> dict[Id, list[Id]]:
        groups: dict[Id, list[Id]] = defaultdict(list)
        fused = self.diff.matching.fused
        for key in self.before.table.values if self.before and fused else ():
            if (
                key in fused
                and self.before
                and key not in self.before.roles
                and fused[key] not in self.after.roles
            ):
                groups[fused[key]].append(key)
        return groups

    def _group(self, host: Id, members: list[Id]) -> None:
        """A call of a newly fused function is drawn as a region around the operators that it took."""
        assert self.before is not None
        call = self._node(host, self.after, host)
        regions = (*call.regions, Region(-host, "group", call.title))
        for key in members:
            identity = self.diff.matching.pairs.get(key, key)
            node = self.nodes[identity] = self._node(identity, self.before, key)
            node.regions, node.callee = regions, call.callee
            if identity != key or identity in self.after.table.variables:
                node.name = self.after.table.variables[identity].name
                node.known_as = self.known[True](identity)
                if change := self.changes.get(identity):
                    self._mark(node, change)
        if host not in self.nodes:
            self.hosts[host] = node.id

    def _ghosts(self) -> dict[Id | None, list[Id]]:
        """Removed bindings, each under the surviving one that it used to follow."""
        ghosts: dict[Id | None, list[Id]] = defaultdict(list)
        matching, last = self.diff.matching, None
        if self.before is None or len(matching.pairs) == len(self.before.table.variables):
            return ghosts
        order = self.after.table.order
        for key in self.before.table.variables:
            partner = matching.fused.get(key, matching.pairs.get(key))
            if partner is not None:
                last = partner if last is None or order[partner] > order[last] else last
            elif key not in self.before.roles:
                ghosts[last].append(key)
        return ghosts

    def _ghost(self, key: Id) -> None:
        assert self.before is not None
        previous = next(reversed(self.nodes.values()), None)
        node = self.nodes[key] = self._node(key, self.before, key)
        node.change, node.callee = "removed", None
        node.regions = tuple(each for each in previous.regions if each.kind != "group") if previous else ()

    def _house_the_rest(self) -> None:
        """Every variable must be found somewhere: chips, bookkeeping, and bookkeeping that was removed."""
        housed = {member for node in self.nodes.values() for member in node.members}
        for key, host in self._lodgers():
            if key not in housed:
                housed.add(key)
                node = (
                    self.nodes.get(host) or self.nodes.get(self.hosts.get(host, RETURN)) or self.nodes[RETURN]
                )
                node.members.append(key)

    def _lodgers(self) -> Iterator[tuple[int, int]]:
        for node in self.nodes.values():
            for key in (w.variable for w in node.wires if w.style == "weight" and w.variable is not None):
                yield key, node.id
                if key in self.unpacked:
                    self.hosts.setdefault(key, node.id)
                    yield self.unpacked[Id(key)], node.id
        yield from self.hosts.items()
        for key, change in self.changes.items():
            host = self.before.hosts.get(key, key) if self.before and change.after is None else key
            yield key, self.after.unit(self.diff.matching.pairs.get(host, host))
