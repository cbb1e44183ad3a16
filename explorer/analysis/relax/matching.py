"""Pairs the bindings of a function before a pass with those after it.

Identity comes first. From those anchors, pairs spread along the dataflow, by the surest rule that
still applies. A name only breaks ties, and a binding with no good partner is left alone.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field

from explorer.analysis.relax.conversions import align
from explorer.analysis.relax.inlining import GlobalRef, Inlined, Lookup, inline
from explorer.analysis.relax.lifting import closures, respell
from explorer.analysis.relax.notation import annotation_text, callee_name
from explorer.analysis.relax.table import RETURN, BindingTable, Signatures
from explorer.model import ir
from explorer.model.annotation import Id

Pair = tuple[Id, Id]
Bucket = tuple[list[Id], list[Id]]


@dataclass(frozen=True)
class Matching:
    """`fused` maps a binding to the call that took it in; `inlined` maps one to the call it came out of.

    `entered` and `left` give the callee's variables for each of those. `lifted` names the global
    function that a local one became. `converted` maps an inserted cast or transpose to the value it is of.
    """

    pairs: dict[Id, Id]
    fused: dict[Id, Id] = field(default_factory=dict)
    inlined: dict[Id, Id] = field(default_factory=dict)
    lifted: Mapping[Id, str] = field(default_factory=dict)
    entered: dict[Id, list[GlobalRef]] = field(default_factory=dict)
    left: dict[Id, list[GlobalRef]] = field(default_factory=dict)
    converted: dict[Id, Id] = field(default_factory=dict)


def match(
    before: BindingTable,
    after: BindingTable,
    signatures: Signatures,
    anchors: Mapping[Id, Id],
    vanished: Lookup | None = None,
    appeared: Lookup | None = None,
    lifted: Mapping[Id, str] | None = None,
) -> Matching:
    """`vanished` and `appeared` find the Relax functions that only one of the two modules has.

    Those in `lifted` were functions already, so their calls took in no bindings.
    """
    lifted = lifted or {}
    pairs = {RETURN: RETURN, **anchors}
    _pair_params(before, after, pairs)
    if len(pairs) == len(after.variables) and not (vanished or appeared):
        return Matching(pairs)
    params = {key: pairs[key] for key in pairs if key not in before.values}
    if not (vanished or appeared) and (aligned := align(before, after, params)):
        return Matching({RETURN: RETURN} | params | aligned.pairs, converted=aligned.converted)
    if len(pairs) == len(before.variables) and not (vanished or appeared):
        return Matching(pairs)
    old, new = inline(before, vanished), inline(after, appeared, set(lifted.values()))
    if lifted:
        bound, taken = closures(after, lifted), set(pairs.values())
        pairs |= {b: a for b, a in bound.items() if b not in pairs and a not in taken}
        old, new = respell(old, new, {key: name for key, name in lifted.items() if key not in bound})
    _Matcher(old, new, signatures, pairs).solve()
    if not (vanished or appeared):
        _pair_in_step(before, after, pairs)
    return Matching(
        {b: a for b, a in pairs.items() if b in before.variables and a in after.variables},
        {b: new.hosts[a] for b, a in pairs.items() if a in new.hosts and b in before.variables},
        {a: old.hosts[b] for b, a in pairs.items() if b in old.hosts and a in after.variables},
        lifted,
        {b: new.homes[a] for b, a in pairs.items() if a in new.homes and b in before.variables},
        {a: old.homes[b] for b, a in pairs.items() if b in old.homes and a in after.variables},
    )


def _pair_in_step(before: BindingTable, after: BindingTable, pairs: dict[Id, Id]) -> None:
    """Where every pair so far has kept its place, so has what lies between and calls the same thing.

    Several edits in one chain, as in a test's expected module, leave the dataflow nothing to go by.
    """
    if len(pairs) == len(before.keys) or len(before.keys) != len(after.keys):
        return
    facing = dict(zip(before.keys, after.keys, strict=True))
    if all(facing.get(old) == new for old, new in pairs.items()):
        for old, new in facing.items():
            callees = {
                callee_name(e.values[k]) if k in e.values else None for e, k in ((before, old), (after, new))
            }
            if old not in pairs and len(callees) == 1 and None not in callees:
                pairs[old] = new


def _pair_params(first: BindingTable, second: BindingTable, pairs: dict[Id, Id]) -> None:
    before, after, taken = first.function.params, second.function.params, set(pairs.values())
    old, new = [p for p in before if p.id not in pairs], [p for p in after if p.id not in taken]
    reordered = sorted(p.name for p in old) == sorted(p.name for p in new)
    if len(before) == len(after) and not reordered and not _displaced(first, after, taken):
        pairs.update(
            (b.id, a.id)
            for b, a in zip(before, after, strict=True)
            if b.id not in pairs and a.id not in taken
        )
    elif [p.name for p in old] == [p.name for p in new]:
        pairs.update((b.id, a.id) for b, a in zip(old, new, strict=True))
    else:
        pairs.update(_by_unique_name(old, new))
        _pair_handed_in(first, second, pairs)


def _pair_handed_in(before: BindingTable, after: BindingTable, pairs: dict[Id, Id]) -> None:
    """A value that is now computed elsewhere comes in as a parameter, with its name and annotation."""
    fresh = {param.id for param in after.function.params} - set(pairs.values())
    for b, a in _by_unique_name([*before.variables.values()], [*after.variables.values()]) if fresh else ():
        if a in fresh and b not in pairs:
            old, new = before.variables[b].annotation, after.variables[a].annotation
            if annotation_text(old) == annotation_text(new):
                pairs[b] = a


def _displaced(table: BindingTable, after: tuple[ir.Variable, ...], taken: set[Id]) -> bool:
    """Whether a parameter has the name and annotation of a variable that stood elsewhere.

    Positions then prove nothing: LiftTransformParams puts a computed weight where another one was.
    """
    facing = zip(table.function.params, after, strict=True)
    renamed = {a.name: a for b, a in facing if a.name != b.name and a.id not in taken}
    return bool(renamed) and any(
        each.name in renamed
        and annotation_text(each.annotation) == annotation_text(renamed[each.name].annotation)
        for each in table.variables.values()
    )


def _by_unique_name(before: list[ir.Variable], after: list[ir.Variable]) -> list[Pair]:
    counts = Counter(each.name for each in before), Counter(each.name for each in after)
    named = {each.name: each.id for each in after}
    return [
        (each.id, named[each.name]) for each in before if counts[0][each.name] == counts[1][each.name] == 1
    ]


class _Side:
    def __init__(self, graph: Inlined, signatures: Signatures, paired: Iterable[Id]) -> None:
        self.variables, self.values = graph.variables, graph.values
        self.paired = set(paired)
        self.head: dict[Id, Hashable] = {}
        self.operands: dict[Id, tuple[Id, ...]] = {}
        self.users: dict[Id, list[Id]] = defaultdict(list)
        self.waiting: dict[Id, int] = {}
        aliases: dict[Id, Id] = {}
        for key, value in graph.values.items():
            self.head[key], operands = signatures.of(value)
            if aliases:
                operands = tuple([aliases.get(each, each) for each in operands])
            self.operands[key] = operands
            if type(value) is ir.Variable and key not in self.paired:
                aliases[key] = operands[0]
            elif type(value) is ir.Function:
                for index, param in enumerate(value.params):
                    self.head[param.id], self.operands[param.id] = ("parameter", index), (key,)
        for key, operands in self.operands.items():
            if key not in self.paired:
                missing = {each for each in operands if each not in self.paired and each in self.variables}
                self.waiting[key] = len(missing)
                for operand in missing:
                    self.users[operand].append(key)

    def free(self, keys: Iterable[Id]) -> list[Id]:
        return [key for key in keys if key not in self.paired]


class _Matcher:
    def __init__(self, before: Inlined, after: Inlined, signatures: Signatures, pairs: dict[Id, Id]) -> None:
        self.pairs = pairs
        self.back = {a: b for b, a in pairs.items()}
        self.sides = _Side(before, signatures, pairs), _Side(after, signatures, self.back)
        self.exact: dict[Hashable, Bucket] = defaultdict(lambda: ([], []))
        self.loose: dict[Hashable, Bucket] = defaultdict(lambda: ([], []))
        self.fresh: dict[Hashable, None] = {}
        self.ties: deque[Hashable] = deque()
        self.guesses: deque[Hashable] = deque()
        self.consumers: deque[Pair] = deque(pairs.items())
        self.positions: deque[Pair] = deque()
        for number, side in enumerate(self.sides):
            for key, waiting in side.waiting.items():
                if not waiting:
                    self._ready(number, key)

    def solve(self) -> None:
        while True:
            if self.fresh:
                keys, self.fresh = self.fresh, {}
                for key in keys:
                    self._same_computation(key)
            elif self.consumers:
                self._same_operand(*self.consumers.popleft())
            elif self.ties:
                self._break_tie(self.ties.popleft())
            elif self.positions:
                self._same_position(*self.positions.popleft())
            elif self.guesses:
                self._same_inputs(self.guesses.popleft())
            else:
                return

    def _pair(self, old: Id, new: Id) -> None:
        if old in self.pairs or new in self.back:
            return
        self.pairs[old], self.back[new] = new, old
        self.consumers.append((old, new))
        for number, key in enumerate((old, new)):
            side = self.sides[number]
            side.paired.add(key)
            for user in side.users.pop(key, ()):
                side.waiting[user] -= 1
                if not side.waiting[user]:
                    self._ready(number, user)

    def _ready(self, number: int, key: Id) -> None:
        """All of a binding's operands are paired, so it can be compared with the other side."""
        side = self.sides[number]
        operands = side.operands[key]
        if number:
            operands = tuple([self.back.get(each, each) for each in operands])
        self.exact[side.head[key], operands][number].append(key)
        self.fresh[side.head[key], operands] = None
        if operands:
            bucket = self.loose[operands]
            if not bucket[number]:
                self.guesses.append(operands)
            bucket[number].append(key)

    def _free(self, bucket: Bucket) -> Bucket:
        return self.sides[0].free(bucket[0]), self.sides[1].free(bucket[1])

    def _same_computation(self, key: Hashable) -> None:
        old, new = self._free(self.exact[key])
        if len(old) == len(new) == 1:
            self._pair(old[0], new[0])
        elif old and new:
            self.ties.append(key)

    def _break_tie(self, key: Hashable) -> None:
        old, new = self._free(self.exact[key])
        for pair in zip(old, new, strict=True) if len(old) == len(new) else self._named(old, new):
            self._pair(*pair)

    def _named(self, old: list[Id], new: list[Id]) -> list[Pair]:
        before, after = self.sides
        return _by_unique_name([before.variables[key] for key in old], [after.variables[key] for key in new])

    def _open_operands(self, old: Id, new: Id) -> list[Pair] | None:
        """The operands that face each other unpaired, or None if the two sets of operands disagree."""
        before, after = self.sides
        first, second = before.operands.get(old, ()), after.operands.get(new, ())
        if len(first) != len(second):
            return None
        facing = []
        for b, a in zip(first, second, strict=True):
            if b in self.pairs or a in self.back:
                if self.pairs.get(b) != a:
                    return None
            elif b in before.head and a in after.head:
                facing.append((b, a))
        return facing

    def _same_operand(self, old: Id, new: Id) -> None:
        """Paired consumers are fed by the same kind of thing in the same position."""
        before, after = self.sides
        facing = self._open_operands(old, new)
        if facing:
            self.positions.append((old, new))
            for b, a in facing if before.head[old] == after.head[new] else ():
                if before.head[b] == after.head[a] and self._open_operands(b, a) is not None:
                    self._pair(b, a)

    def _same_position(self, old: Id, new: Id) -> None:
        """Paired consumers are fed, in the same position, by something that was rewritten."""
        before, after = self.sides
        for b, a in self._open_operands(old, new) or ():
            if before.head[old] == after.head[new] or self._same_annotation(b, a):
                self._pair(b, a)

    def _same_inputs(self, operands: Hashable) -> None:
        """Two bindings read the same values, and something else about them agrees too."""
        before, after = self.sides
        old, new = self._free(self.loose[operands])
        for b, a in self._named(old, new):
            if self._same_annotation(b, a):
                self._pair(b, a)
        if len(old) == len(new) == 1 and old[0] in before.values and new[0] in after.values:
            callee = callee_name(before.values[old[0]])
            if callee and callee == callee_name(after.values[new[0]]):
                self._pair(old[0], new[0])

    def _same_annotation(self, old: Id, new: Id) -> bool:
        first, second = self.sides[0].variables[old].annotation, self.sides[1].variables[new].annotation
        return first is second or annotation_text(first) == annotation_text(second)
