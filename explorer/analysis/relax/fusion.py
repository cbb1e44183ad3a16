"""Goes through FuseOps' decisions for one function, and keeps the reason for each refusal.

A binding can join only the first binding that all its paths lead to, along with everything on those paths.
Whether it does depends on the kinds of the operators there, and on what their groups already hold.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple

from explorer.analysis.relax.notation import callee_name, operator_name
from explorer.analysis.relax.table import leaves
from explorer.model import ir
from explorer.model.annotation import Id

KERNEL_CALLS = ("call_tir", "call_tir_inplace")


class OperatorKind(IntEnum):
    """The values of a kernel's `op_pattern`. A heavy one, such as a matmul, is TVM's OutEWiseFusable."""

    ELEMENTWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    REDUCTION = 3
    HEAVY = 4
    OPAQUE = 8


class Obstruction(NamedTuple):
    """`binding` is of a `kind` that cannot be joined. `heavy` is the operator that makes it so, if any."""

    binding: Id
    kind: OperatorKind
    heavy: Id | None = None


class Stop(NamedTuple):
    """Why a value is not fused with one of its users.

    `cause` is producer, consumer, block, user or depth. With user, `meeting` is where the paths meet again.
    """

    cause: str
    obstruction: Obstruction | None = None
    meeting: Id | None = None


class FusionModel:
    """`patterns` has the `op_pattern` of each kernel that has one."""

    def __init__(self, function: ir.Function, patterns: Mapping[str, int], most: int) -> None:
        self.values = {
            each.variable.id: each.value for block in function.body.blocks for each in block.bindings
        }
        self.users: dict[Id, list[Id]] = {key: [] for key in self.values}
        self._order = {key: at for at, key in enumerate(self.values)}
        first_weight = ir.literal_attribute(function, "num_input")
        weights = {each.id for each in (() if first_weight is None else function.params[first_weight:])}
        self.kinds = {key: _kind(value, patterns, weights) for key, value in self.values.items()}
        self.outside = {e.variable.id for b in function.body.blocks if not b.dataflow for e in b.bindings}
        self.outputs = _block_outputs(function)
        self._seen: dict[Id, list[Id]] = {key: [] for key in self.values}
        for key, value in self.values.items():
            for operand in dict.fromkeys(_operands(value)):
                if operand in self.users:
                    self.users[operand].append(key)
                    # FuseOps does not count a match_cast among a value's users.
                    self._seen[operand] += [key] * (not isinstance(value, ir.MatchCast))
        self._most = most
        self._meetings = self._find_meetings()
        self._leader = {key: key for key in self.values}
        self._size = dict.fromkeys(self.values, 1)
        self._heavy = {key: key for key, kind in self.kinds.items() if kind == OperatorKind.HEAVY}
        self._refusals: dict[Id, tuple[Stop, dict[Id, Obstruction]]] = {}
        for is_second in (False, True):
            for key in self.values:
                self._attempt(key, is_second)

    def group(self, key: Id) -> Id:
        while (leader := self._leader[key]) != key:
            self._leader[key] = self._leader[leader]
            key = leader
        return key

    def heavy_of(self, key: Id) -> Id | None:
        """The heavy operator that had joined this binding's group by the time that it had its turn."""
        return self._heavy.get(key)

    def stop(self, producer: Id, consumer: Id) -> Stop | None:
        """The nearest cause comes first: one that holds whatever else uses the value."""
        kind = self._acting_kind(producer)
        if self.group(producer) == self.group(consumer):
            return None
        if kind in (OperatorKind.OPAQUE, OperatorKind.REDUCTION) and producer not in self.outside:
            return Stop("producer", Obstruction(producer, kind))
        if producer in self.outside or (
            producer in self.outputs and not self._same_block(producer, consumer)
        ):
            return Stop("block")
        whole, direct = self._refusals.get(producer, (None, {}))
        if consumer in direct or self.kinds[consumer] == OperatorKind.OPAQUE:
            return Stop("consumer", direct.get(consumer) or Obstruction(consumer, OperatorKind.OPAQUE))
        return Stop("block") if producer in self.outputs else whole

    def _same_block(self, first: Id, second: Id) -> bool:
        return second in self.outputs[first]

    def _acting_kind(self, key: Id) -> OperatorKind:
        return OperatorKind.HEAVY if key in self._heavy else self.kinds[key]

    def _find_meetings(self) -> dict[Id, Id | None]:
        """A meeting comes after its value, so of two candidates it is the earlier that moves on."""
        meetings: dict[Id, Id | None] = {}
        for key in reversed(self.values):
            users = [] if key in self.outputs or key in self.outside else self._seen[key]
            found: Id | None = next(iter(users), None)
            for user in users[1:]:
                other: Id | None = user
                while found is not None and other is not None and found != other:
                    if self._order[found] < self._order[other]:
                        found = meetings[found]
                    else:
                        other = meetings[other]
                found = found if found == other else None
            meetings[key] = found
        return meetings

    def _attempt(self, key: Id, is_second: bool) -> None:
        """Heavy operators have only the first round, and injective ones only the second."""
        kind, meeting = self._acting_kind(key), self._meetings[key]
        sits_out = OperatorKind.HEAVY if is_second else OperatorKind.INJECTIVE
        if kind in (OperatorKind.OPAQUE, OperatorKind.REDUCTION, sits_out):
            return
        if meeting is not None and self.group(key) == self.group(meeting):
            return
        obstructs = self._rule(kind)
        direct = {user: found for user in self._seen[key] if (found := obstructs(user, True))}
        if meeting is None:
            self._refusals[key] = Stop("user"), direct
            return
        between = self._between(key, meeting)
        on_paths = (obstructs(each, each == meeting) for each in (*between, meeting))
        if obstruction := next(filter(None, on_paths), None):
            self._refusals[key] = Stop("user", obstruction, meeting), direct
        elif self._size[self.group(meeting)] + sum(self._size[each] for each in (key, *between)) > self._most:
            self._refusals[key] = Stop("depth"), direct
        else:
            for each in (key, *between):
                self._join(self.group(each), self.group(meeting))

    def _rule(self, kind: OperatorKind) -> Callable[[Id, bool], Obstruction | None]:
        """What a binding of this kind cannot take in, on its paths or at their end."""

        def obstructs(key: Id, is_end: bool) -> Obstruction | None:
            own, heavy = self.kinds[key], self._heavy.get(self.group(key))
            takes_any_end = is_end and kind <= OperatorKind.BROADCAST
            highest = (
                OperatorKind.ELEMENTWISE
                if kind == OperatorKind.HEAVY
                else OperatorKind.REDUCTION
                if takes_any_end
                else OperatorKind.INJECTIVE
            )
            if own > highest:
                return Obstruction(key, own)
            if heavy is not None and not takes_any_end:
                return Obstruction(key, OperatorKind.HEAVY, heavy)
            if kind == OperatorKind.HEAVY or not takes_any_end:
                leader = self.group(key)
                if self.kinds[leader] > max(highest, OperatorKind.BROADCAST):
                    return Obstruction(leader, self.kinds[leader])
            return None

        return obstructs

    def _between(self, key: Id, meeting: Id) -> list[Id]:
        found, pending = set[Id](), list(self._seen[key])
        while pending:
            if (each := pending.pop()) != meeting and each not in found:
                found.add(each)
                pending += self._seen[each]
        return sorted(found, key=self._order.__getitem__)

    def _join(self, child: Id, leader: Id) -> None:
        if child != leader:
            self._leader[child] = leader
            self._size[leader] += self._size[child]
            if child in self._heavy:
                self._heavy[leader] = self._heavy[child]


def _kind(value: ir.Expr, patterns: Mapping[str, int], weights: set[Id]) -> OperatorKind:
    if isinstance(value, ir.Item):
        is_weight = isinstance(value.source, ir.Variable) and value.source.id in weights
        return OperatorKind.OPAQUE if is_weight else OperatorKind.INJECTIVE
    pattern = patterns.get(callee_name(value) or "") if operator_name(value) in KERNEL_CALLS else None
    return next((each for each in OperatorKind if each == pattern), OperatorKind.OPAQUE)


def _operands(value: ir.Expr) -> list[Id]:
    """With what a branch or a local function takes from outside."""
    bodies = (value.then, value.otherwise) if isinstance(value, ir.If) else ()
    inner = (
        each.value
        for body in (*bodies, *filter(None, [getattr(value, "body", None)]))
        for each in ir.bindings_of(body)
    )
    return [each.id for part in (value, *inner) for each in leaves(part) if isinstance(each, ir.Variable)]


def _block_outputs(function: ir.Function) -> dict[Id, set[Id]]:
    """The variables of dataflow blocks that are used after them, each with the variables of its block."""
    homes: dict[Id, set[Id]] = {}
    outputs: dict[Id, set[Id]] = {}
    for block in function.body.blocks:
        own = {each.variable.id for each in block.bindings}
        for binding in block.bindings:
            outputs |= {key: homes[key] for key in _operands(binding.value) if key in homes}
        homes |= dict.fromkeys(own if block.dataflow else (), own)
    return outputs | {key: homes[key] for key in _operands(function.body.result) if key in homes}
