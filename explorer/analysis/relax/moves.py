"""Finds the values that one pass took out of a function, in the functions that now compute them."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from explorer.analysis.relax.dataflow import Flow
from explorer.analysis.relax.inlining import GlobalRef
from explorer.analysis.relax.lifting import own_bindings
from explorer.analysis.relax.matching import Matching
from explorer.analysis.relax.notation import annotation_text, callee_name
from explorer.analysis.relax.table import RETURN, BindingTable, Signatures
from explorer.model import ir
from explorer.model.annotation import Id, TupleType

CAPTURE = "vm.builtin.cuda_graph.run_or_capture"
TRANSFORM_PARAMS = "transform_params"


@dataclass
class Moves:
    """`homes` says where each value went. `receivers` are the bindings that stay behind in its stead."""

    homes: dict[Id, GlobalRef] = field(default_factory=dict)
    receivers: dict[Id, list[Id]] = field(default_factory=lambda: defaultdict(list))


def find_moves(
    name: str,
    before: Flow,
    after: Flow | None,
    matching: Matching,
    made: Callable[[str], Flow | None],
    owners: Mapping[Id, str],
    signatures: Signatures,
) -> Moves:
    """`made` finds the functions that the pass added, and `owners` which function now binds a variable.

    A value that was fused into a callee has not moved: it goes on as the call.
    """
    kept = after.table.variables if after else {}
    moves = Moves()
    for key in before.inputs:
        if key in owners and key not in kept and key not in matching.fused:
            moves.homes[key] = GlobalRef(owners[key], key)
    for key, function in matching.lifted.items():
        if flow := made(function):
            _lift(before, key, function, flow, moves)
            if key not in matching.pairs:
                moves.homes[key] = GlobalRef(function, RETURN)
    if after:
        search = _Search(before, after, matching, signatures, moves)
        for key, value in after.table.values.items():
            match value:
                case ir.Call(args=(_, ir.Tuple((ir.Global(function), *_)))) if callee_name(value) == CAPTURE:
                    if flow := made(function):
                        search.capture(key, function, flow)
        for function in (f"{name}_{TRANSFORM_PARAMS}", TRANSFORM_PARAMS):
            if flow := made(function):
                search.transform(function, flow)
    return moves


def _lift(before: Flow, key: Id, function: str, flow: Flow, moves: Moves) -> None:
    local, lifted = before.table.values[key], flow.table.function
    assert isinstance(local, ir.Function)
    old, new = ([binding.variable for binding in own_bindings(each.body)] for each in (local, lifted))
    for first, second in [*zip(local.params, lifted.params, strict=False), *zip(old, new, strict=True)]:
        if first.id not in before.roles:
            moves.homes[first.id] = GlobalRef(function, flow.unit(second.id))


class _Search:
    """From what is handed to a new function, finds the bindings there that compute what old ones did."""

    def __init__(
        self, before: Flow, after: Flow, matching: Matching, signatures: Signatures, moves: Moves
    ) -> None:
        self.before, self.after, self.matching = before, after, matching
        self.signatures, self.moves = signatures, moves
        self._claimed: set[Id] = set()

    @cached_property
    def _items(self) -> dict[tuple[Id, int], list[Id]]:
        return _items_of(self.after.table)

    @cached_property
    def _roots(self) -> dict[Id, Id]:
        """What each old alias stands for."""
        roots: dict[Id, Id] = {}
        for key, operands in self.before.inputs.items():
            if isinstance(self.before.table.values[key], ir.Variable) and operands[0][1] is not None:
                roots[key] = roots.get(operands[0][1], operands[0][1])
        return roots

    @cached_property
    def _origins(self) -> dict[Id, Id]:
        """The old value that each binding left in the function is."""
        pairs = self.matching.pairs.items()
        units = {a: self.before.unit(b) for b, a in pairs if a not in self.after.roles}
        return {key: self._roots.get(old, old) for key, old in units.items()}

    @cached_property
    def _unclaimed(self) -> dict[Hashable, deque[Id]]:
        """The old values that the function no longer computes, by what they compute from what."""
        found: dict[Hashable, deque[Id]] = defaultdict(deque)
        for key in self.before.inputs:
            head = self.signatures.of(self.before.table.values[key])[0]
            partner = self.after.table.values.get(self.matching.pairs.get(key, key))
            if partner is None or self.signatures.of(partner)[0] != head:
                sources = (self._roots.get(source, source) for source in _sources(self.before, key))
                found[head, tuple(sources)].append(key)
        return found

    def capture(self, call: Id, function: str, flow: Flow) -> None:
        """The call's operands are the function, its arguments, and then the key of the graph."""
        value = self.after.table.values[call]
        assert isinstance(value, ir.Call) and isinstance(value.args[1], ir.Tuple)
        producers = {each.id: key for each, key in self.after.inputs[call] if isinstance(each, ir.Variable)}
        known: dict[Id, Id] = {}
        args = getattr(value.args[1].fields[1], "fields", ())
        for param, arg in zip(flow.table.function.params, args, strict=False):
            producer = producers.get(arg.id) if isinstance(arg, ir.Variable) else None
            if producer is not None and producer in self._origins:
                known[param.id] = self._origins[producer]
        for old in self._follow(function, flow, known):
            self.moves.receivers[old].append(call)
        for index, old in _results(flow, known).items():
            for item in self._items[call, index]:
                self._origins[item] = old
                self.moves.receivers[old].append(item)

    def transform(self, function: str, flow: Flow) -> None:
        """It takes the old weights as one tuple, and returns the new ones."""
        count = ir.literal_attribute(self.before.table.function, "num_input")
        params = flow.table.function.params
        if not isinstance(count, int) or not params or not isinstance(params[0].annotation, TupleType):
            return
        old, new = (each.table.function.params[count:] for each in (self.before, self.after))
        if annotation_text(params[0].annotation) != annotation_text(
            TupleType(tuple(p.annotation for p in old))
        ):
            return
        known: dict[Id, Id] = {}
        for (source, index), items in _items_of(flow.table).items():
            if source == params[0].id and 0 <= index < len(old):
                known |= dict.fromkeys(items, old[index].id)
                if old[index].id not in self.matching.pairs:
                    self.moves.homes[old[index].id] = GlobalRef(function, items[0])
        self._follow(function, flow, known)
        for index, key in _results(flow, known).items():
            if index < len(new) and key in self.moves.homes:
                self.moves.receivers[key].append(new[index].id)

    def _follow(self, function: str, flow: Flow, known: dict[Id, Id]) -> list[Id]:
        """Adds to `known` the old value that each binding is, and returns those that moved."""
        moved = []
        for key in flow.inputs:
            value = flow.table.values[key]
            sources = tuple(known.get(source) for source in _sources(flow, key))
            if key == RETURN or key in known:
                continue
            if isinstance(value, ir.Variable):
                known.update((key, source) for source in sources if source is not None)
                continue
            # Like regions share one function, which has the variables of only the first of them.
            alike = self._unclaimed.get((self.signatures.of(value)[0], sources))
            old = alike.popleft() if alike else key
            if old in self.before.inputs and old not in self._claimed:
                known[key], self.moves.homes[old] = old, GlobalRef(function, key)
                self._claimed.add(old)
                moved.append(old)
        return moved


def _sources(flow: Flow, key: Id) -> list[Id]:
    """The bindings that one reads. A buffer that it writes may be its own, or a parameter."""
    written = flow.outputs.get(key, ())
    read = (source for each, source in flow.inputs[key] if getattr(each, "id", None) not in written)
    return [source for source in read if source is not None and source in flow.table.variables]


def _results(flow: Flow, known: Mapping[Id, Id]) -> dict[int, Id]:
    """The old values that the fields of a function's result are, by position."""
    key = RETURN
    while isinstance(value := flow.table.values.get(key), ir.Variable) and key in flow.inputs:
        key = value.id
    if not isinstance(value, ir.Tuple) or len(value.fields) != len(flow.inputs[key]):
        return {}
    sources = enumerate(source for _, source in flow.inputs[key])
    return {index: known[source] for index, source in sources if source is not None and source in known}


def _items_of(table: BindingTable) -> dict[tuple[Id, int], list[Id]]:
    items: dict[tuple[Id, int], list[Id]] = defaultdict(list)
    for key, value in table.values.items():
        if isinstance(value, ir.Item) and isinstance(value.source, ir.Variable):
            items[value.source.id, value.index].append(key)
    return items
