"""FuseOps' groups, and why fusion stopped at each edge between two of them."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from explorer.analysis.lenses.grouped import GroupingPass
from explorer.analysis.lenses.memory import assumed_sizes, size_text
from explorer.analysis.lenses.vocabulary import (
    Fact,
    Lens,
    LensContext,
    Mark,
    MarkedRegion,
    Offer,
    Reading,
    listed,
)
from explorer.analysis.relax.fusion import KERNEL_CALLS, FusionModel, Obstruction, OperatorKind, Stop
from explorer.analysis.relax.memory import bytes_of
from explorer.analysis.relax.notation import operator_name, title
from explorer.model import ir, known_passes
from explorer.model.annotation import Id

MOST_FACTS = 40
UNKNOWN = "unknown"
WORDS = {
    OperatorKind.ELEMENTWISE: "element-wise",
    OperatorKind.BROADCAST: "broadcast",
    OperatorKind.INJECTIVE: "injective",
    OperatorKind.REDUCTION: "a reduction",
    OperatorKind.HEAVY: "heavy",
    OperatorKind.OPAQUE: "opaque",
}


@dataclass(frozen=True)
class Boundary:
    """`cause` is the reason in a few words, and `stop` is None if it is unknown."""

    producer: Id
    consumer: Id
    bytes: int | None
    stop: Stop | None
    cause: str


class FusionStory:
    """The groups are the pass's own. A reason is given only where the model comes to those very groups."""

    def __init__(self, run: GroupingPass) -> None:
        context, self.table = run.before, run.before.tables[run.function]
        entries = context.analyses.entries(context.module)
        kernels = ((name, context.analyses.kernel(entries.get(name))) for name in self.table.callees)
        self.patterns = {
            name: int(text)
            for name, k in kernels
            if k and (text := ir.attribute(k, "op_pattern") or "").isdecimal()
        }
        self.most = context.step.observed.fusion_depth
        self.model = model = FusionModel(self.table.function, self.patterns, self.most)
        real, expected = defaultdict[Id, list[Id]](list), defaultdict[Id, list[Id]](list)
        self._hosts = {key: run.matching.fused.get(key) or run.host(key) or key for key in model.values}
        for key in model.values:
            real[self._hosts[key]].append(key)
            expected[model.group(key)].append(key)
        self.groups = [members for members in real.values() if any(map(self._is_call, members))]
        self._agreed = {
            key
            for members in expected.values()
            if real[self._hosts[members[0]]] == members or not any(map(self._is_call, members))
            for key in members
        }
        self.sizes = assumed_sizes(self.table)
        self.boundaries = sorted(self._boundaries(), key=lambda each: -(each.bytes or 0))
        self.alike: dict[tuple[object, ...], list[Boundary]] = defaultdict(list)
        for each in self.boundaries:
            ends = (title(model.values[key]) for key in (each.producer, each.consumer))
            self.alike[each.cause, each.bytes, *ends].append(each)

    def _is_call(self, key: Id) -> bool:
        return isinstance(self.model.values[key], ir.Call)

    def _boundaries(self) -> Iterator[Boundary]:
        """Only between work: from what some call has computed, to what some call will use."""
        model, computed, wanted = self.model, set[Id](), set[Id]()
        wording = _Wording(self, self.table.name)
        sizes = {id(each): bytes_of(each, self.sizes) for each in self.table.annotations}
        for key in model.values:
            if key in computed or self._is_call(key):
                computed |= {key, *model.users[key]}
        for key in reversed(model.values):
            if self._is_call(key) or wanted.intersection(model.users[key]):
                wanted.add(key)
        for producer in (key for key in model.values if key in computed):
            for consumer in model.users[producer]:
                if consumer in wanted and self._hosts[producer] != self._hosts[consumer]:
                    stop = model.stop(producer, consumer) if {producer, consumer} <= self._agreed else None
                    size = sizes[id(self.table.variables[producer].annotation)]
                    yield Boundary(producer, consumer, size, stop, wording.of(producer, consumer, stop)[0])


class _Wording:
    """Gives a boundary's cause and its reason, with the names that values have in the module on show."""

    def __init__(self, story: FusionStory, name: Callable[[Id], str]) -> None:
        self.model, self._patterns, self._most, self.name = story.model, story.patterns, story.most, name

    def named(self, key: Id) -> str:
        name = self._quoted(key)
        return name if " " in name else f"{name} ({title(self.model.values[key])})"

    def _quoted(self, key: Id) -> str:
        name = self.name(key)
        return name if " " in name else f"`{name}`"

    def of(self, producer: Id, consumer: Id, stop: Stop | None) -> tuple[str, str]:
        model, named = self.model, self.named
        match stop:
            case Stop("producer", Obstruction(kind=OperatorKind.REDUCTION)):
                return "a reduction", f"{named(producer)} is a reduction, which takes no consumer"
            case Stop("producer"):
                return "opaque", self._obstruction(Obstruction(producer, OperatorKind.OPAQUE))
            case Stop("consumer", Obstruction() as obstruction):
                return self._refused_by(producer, obstruction)
            case Stop("block"):
                return self._at_block(producer, consumer)
            case Stop("depth"):
                if not self._most:
                    return "switched off", "nothing is fused at opt_level 0"
                return (
                    "the depth limit",
                    f"the group would pass relax.FuseOps.max_depth, which is {self._most}",
                )
            case Stop("user", obstruction, meeting):
                others = listed((self._quoted(e) for e in model.users[producer] if e != consumer), 3)
                lead = f"{self._quoted(producer)} has another user, {others}"
                if obstruction is None or meeting is None:
                    return "another user", f"{lead}, and its paths do not meet again in this dataflow block"
                where = "end at" if obstruction.binding == meeting else "cross"
                return "another user", (
                    f"{lead}. Its paths to {self._quoted(meeting)} would have to be fused whole, and "
                    f"they {where} {named(obstruction.binding)}, which {self._nature(obstruction)}"
                )
        return UNKNOWN, "the reason is unknown, since FuseOps grouped these otherwise than its rules predict"

    def _refused_by(self, producer: Id, obstruction: Obstruction) -> tuple[str, str]:
        own, said = self.model.heavy_of(producer), self._obstruction(obstruction)
        if obstruction.kind == OperatorKind.OPAQUE:
            return "opaque", said
        if obstruction.kind == OperatorKind.HEAVY and own is not None:
            both = f"{self.named(own)} and {self.named(obstruction.heavy or obstruction.binding)}"
            return "two heavy operators", f"{both} are two heavy operators, and a kernel holds only one"
        if own is not None:
            return "not element-wise", f"{said}, and the heavy {self.named(own)} takes only element-wise ones"
        if obstruction.kind == OperatorKind.HEAVY and obstruction.heavy is None:
            return "a heavy consumer", f"{said}, and takes in no producer"
        cause = "a reduction" if obstruction.kind == OperatorKind.REDUCTION else "a heavy consumer"
        return cause, f"{said}, and the injective {self.named(producer)} cannot join that"

    def _at_block(self, producer: Id, consumer: Id) -> tuple[str, str]:
        for key in (producer, consumer):
            callee = getattr(self.model.values[key], "callee", None)
            if isinstance(callee, ir.Extern) or (isinstance(callee, ir.Operator) and not callee.pure):
                return "an impure call", f"{self.named(key)} is an impure call, outside any dataflow block"
        name = self._quoted(producer)
        if producer in self.model.outside:
            return "no dataflow block", f"{name} is outside any dataflow block"
        return "a block's edge", f"{name} is an output of its dataflow block"

    def _obstruction(self, obstruction: Obstruction) -> str:
        return f"{self.named(obstruction.binding)} {self._nature(obstruction)}"

    def _nature(self, obstruction: Obstruction) -> str:
        value = self.model.values[obstruction.binding]
        if obstruction.heavy is not None:
            return f"is fused with the heavy {self.named(obstruction.heavy)}"
        if obstruction.kind != OperatorKind.OPAQUE:
            return f"is {WORDS[obstruction.kind]}"
        if operator_name(value) in KERNEL_CALLS and title(value) not in self._patterns:
            return f"is opaque, since {known_passes.ANNOTATE_KINDS} has not given its kernel a kind"
        if isinstance(value, ir.Call) and getattr(value.callee, "legalizable", False):
            return f"is opaque, since {known_passes.LEGALIZE} has not made it a kernel"
        return "is opaque" if operator_name(value) in KERNEL_CALLS else "is opaque, since it is no kernel"


def story_at(context: LensContext, function: str) -> tuple[GroupingPass, FusionStory] | None:
    """Of the last FuseOps that led here, or else of the next."""
    found = context.latest_run(known_passes.FUSE) or context.after_pass(known_passes.FUSE)
    table = found and context.analyses.tables(found.step.before).get(function)
    if not found or not table or any(ir.attribute(table.function, each) for each in ("Primitive", "Codegen")):
        return None
    run, step = GroupingPass.at(context, found.index, function), found.step
    key = "fusion", step.before.id, step.result.id, step.observed.fusion_depth, function
    return run, context.analyses.once(key, lambda: FusionStory(run), lambda made: len(made.model.values))


def read(context: LensContext, function: str) -> Reading:
    if (found := story_at(context, function)) is None:
        if context.after_pass(known_passes.FUSE):
            return Reading(f"{known_passes.FUSE} did not work on this function. Look at one that calls it.")
        passes = ",".join((known_passes.LEGALIZE, known_passes.ANNOTATE_KINDS, known_passes.FUSE))
        offer = Fact("Not fused", (), None, Offer("Fuse from here", passes))
        return Reading(f"{known_passes.FUSE} does not run in this branch.", facts=[offer])
    run, story = found
    name = functools.cache(run.name)
    table, boundaries = story.table, story.boundaries
    written = sum({each.producer: each.bytes or 0 for each in boundaries}.values())
    at = listed(f"{table.symbol_name(table.symbols[key])} = {size}" for key, size in story.sizes.items())
    unknown = sum(each.stop is None for each in boundaries)
    reading = Reading(
        f"{known_passes.FUSE} makes {len(story.groups)} groups, which end at "
        f"{listed((name(members[-1]) for members in story.groups), 8)}. At the "
        f"{'boundary' if len(boundaries) == 1 else f'{len(boundaries)} boundaries'} "
        f"between them, {size_text(written)} is written and read again{f', at {at}' * bool(at)}."
        + f" The reason for {unknown} of them is unknown."
        * bool(unknown),
        facts=_facts(run, story, name),
    )
    if context.timeline.leads_to(context.module, run.after.module):
        _mark(reading, run, story, name)
    return reading


def _size(boundary: Boundary) -> str:
    return "size unknown" if boundary.bytes is None else size_text(boundary.bytes)


def _facts(run: GroupingPass, story: FusionStory, name: Callable[[Id], str]) -> list[Fact]:
    """The largest first. A boundary that every layer has is told once."""
    facts, alike = [], story.alike
    for first, *others in list(alike.values())[:MOST_FACTS]:
        names = [f"{name(e.producer)} → {name(e.consumer)}" for e in (first, *others)]
        _, reason = _Wording(story, name).of(first.producer, first.consumer, first.stop)
        lines = [f"{reason[0].upper()}{reason[1:]}."]
        lines += [f"Likewise {listed(names[1:], 3)}."] * bool(others)
        count = f" × {len(names)}" * bool(others)
        facts.append(Fact(f"{names[0]}: {_size(first)}{count}", tuple(lines), run.shown(first.producer)))
    rest = sum(map(len, list(alike.values())[MOST_FACTS:]))
    return facts + [Fact(f"{rest} smaller boundaries are marked only on the graph", ())] * bool(rest)


def _mark(reading: Reading, run: GroupingPass, story: FusionStory, name: Callable[[Id], str]) -> None:
    for key, kind in story.model.kinds.items():
        if isinstance(story.model.values[key], ir.Call) and (shown := run.shown(key)) is not None:
            reading.marks.append(
                Mark(
                    shown,
                    WORDS[kind].removeprefix("a ") + " (OutEWiseFusable)" * (kind == OperatorKind.HEAVY),
                )
            )
    largest = max((each.bytes or 0 for each in story.boundaries), default=0) or 1
    for each in story.boundaries:
        if (shown := run.shown(each.producer)) is not None:
            text = f"to {name(each.consumer)}: {each.cause}, {_size(each)}"
            reading.marks.append(Mark(shown, text, "bad", heat=(each.bytes or 0) / largest / 2))
    if not run.viewer.module.same_code(run.after.module):  # After the pass, the graph has its own regions.
        for number, members in enumerate(story.groups, 1):
            there = tuple(dict.fromkeys(filter(None, map(run.shown, members))))
            reading.regions += [MarkedRegion(f"group {number}", there)] * (len(there) > 1)


LENS = Lens("fusion", "The groups, and why fusion stopped between them", read)
