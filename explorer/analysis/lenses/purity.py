"""Which functions and calls have effects, and the chain of calls down to each."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from explorer.analysis.lenses.vocabulary import Fact, Lens, LensContext, LensFinding, Mark, Reading, finding
from explorer.analysis.relax.caches import caches_of
from explorer.analysis.relax.notation import callee_name, callee_of, operator_name
from explorer.analysis.relax.table import RETURN
from explorer.model import ir, known_passes
from explorer.model.annotation import FunctionType, Id

VOUCHERS = ("call_pure_packed", "invoke_pure_closure", "call_inplace_packed")
KNOWN_EFFECTS = ("relax.run.print", "relax.run.assert_op")
LOWERING = ("vm.", "memory.", "builtin.", "call_builtin_with_ctx")
LONGEST_CHAIN, MOST_OTHERS = 12, 20


class _Call(NamedTuple):
    variable: Id
    value: ir.Call
    in_dataflow: bool


def is_forced(function: ir.Function) -> bool:
    return function.pure and bool(ir.literal_attribute(function, "relax.force_pure"))


def _state(function: ir.Function) -> str:
    return "forced pure" if is_forced(function) else "pure" if function.pure else "impure"


def _calls(body: ir.Body, in_dataflow: bool = False) -> Iterator[_Call]:
    """A local function's calls are its own, and not its definer's."""
    for block in body.blocks:
        for binding in block.bindings:
            value = binding.value
            if type(value) is ir.Call:
                yield _Call(binding.variable.id, value, in_dataflow or block.dataflow)
            elif type(value) is ir.If:
                yield from _calls(value.then, in_dataflow or block.dataflow)
                yield from _calls(value.otherwise, in_dataflow or block.dataflow)


def _distinct_calls(function: ir.Function) -> list[ir.Call]:
    """The first call of each callee. Every layer makes the same ones, with the same effects."""
    found: dict[tuple[int, int], ir.Call] = {}
    for call in _calls(function.body):
        found.setdefault(_likeness(call.value), call.value)
    return list(found.values())


def _likeness(call: ir.Call) -> tuple[int, int]:
    return id(call.callee), id(callee_of(call))


class _Effects:
    def __init__(self, context: LensContext) -> None:
        self.context = context
        self.tables = context.tables
        self.entries = context.analyses.entries(context.module)
        self.locals = {
            key: value
            for table in self.tables.values()
            for key, value in table.values.items()
            if type(value) is ir.Function
        }
        self._next_calls = self._find_effects()

    @classmethod
    def of(cls, context: LensContext) -> "_Effects":
        key = "purity", context.timeline, context.module.id
        return context.analyses.once(key, lambda: cls(context), lambda made: len(made.tables))

    @cached_property
    def functions(self) -> dict[str, list[tuple[Id, str, ir.Function]]]:
        """Under each global function: itself and its local ones, with their bindings and names."""
        return {
            name: [
                (RETURN, name, table.function),
                *((key, table.name(key), self.locals[key]) for key in table.values if key in self.locals),
            ]
            for name, table in self.tables.items()
        }

    def target(self, call: ir.Call) -> ir.Function | None:
        callee = call.callee
        if isinstance(callee, ir.Global) and callee.name in self.tables:
            return self.tables[callee.name].function
        return self.locals.get(callee.id) if isinstance(callee, ir.Variable) else None

    def is_impure(self, call: ir.Call) -> bool:
        callee = call.callee
        if isinstance(callee, ir.Operator):
            return not callee.pure
        if function := self.target(call):
            return not function.pure
        entry = self.entries.get(callee.name) if isinstance(callee, ir.Global) else None
        annotation = entry.declared if entry else getattr(callee, "annotation", None)
        return not (isinstance(annotation, FunctionType) and annotation.pure)

    def is_lowering(self, call: ir.Call) -> bool:
        callee = callee_of(call)
        entry = self.entries.get(callee.name) if isinstance(callee, ir.Global) else None
        return (entry is not None and entry.kind == "tir") or (callee_name(call) or "").startswith(LOWERING)

    def chain(self, call: ir.Call) -> list[str] | None:
        """The names from this call down to the nearest real effect, if there is one."""
        names = [callee_name(call) or "a closure"]
        while (function := self.target(call)) and len(names) < LONGEST_CHAIN:
            if id(function) not in self._next_calls:
                return None
            call = self._next_calls[id(function)]
            names.append(callee_name(call) or "a closure")
        return [*names, "…"] if function else names if self._is_effect(call) else None

    def _is_effect(self, call: ir.Call) -> bool:
        if operator_name(call) in VOUCHERS:
            return callee_name(call) in KNOWN_EFFECTS
        return self.is_impure(call) and not self.is_lowering(call)

    def _find_effects(self) -> dict[int, ir.Call]:
        """For each function that has an effect, the call that leads to it."""
        found: dict[int, ir.Call] = {}
        callers: dict[int, list[tuple[int, ir.Call]]] = defaultdict(list)
        for function in (*(table.function for table in self.tables.values()), *self.locals.values()):
            for call in _distinct_calls(function):
                if callee := self.target(call):
                    callers[id(callee)].append((id(function), call))
                elif self._is_effect(call):
                    found.setdefault(id(function), call)
        for callee_id in (pending := list(found)):
            for caller, call in callers[callee_id]:
                if caller not in found:
                    found[caller] = call
                    pending.append(caller)
        return found

    def facts(self, owner: str, is_shown: bool) -> Iterator[Fact]:
        for key, name, each in self.functions[owner]:
            state = _state(each)
            calls = _distinct_calls(each) if id(each) in self._next_calls else ()
            chains = (" → ".join([name, *chain]) for call in calls if (chain := self.chain(call)))
            lines = [f"Effect: {chain}" for chain in dict.fromkeys(chains)][:8]
            if is_shown or state != "pure" or lines:
                lines += [
                    f"It works on the state of the cache `{self.tables[owner].name(cache)}`. TVM takes "
                    "such calls for pure, so their order is kept only by the values that they use."
                    for cache in (caches_of(self.tables[owner]) if key == RETURN else ())
                ]
                yield Fact(f"{name}: {state}", tuple(lines or ["No effect."]), key if is_shown else None)

    @cached_property
    def notable(self) -> dict[str, list[Fact]]:
        """The first of the functions that are anything but pure."""
        found = ((owner, facts) for owner in self.tables if (facts := list(self.facts(owner, False))))
        return dict(itertools.islice(found, MOST_OTHERS))

    def by_design(self, name: str) -> bool:
        """RemovePurityChecking forces every pure function, and unwraps its packed calls."""
        return self.context.has_run(known_passes.REMOVE_PURITY) or bool(self.context.flow(name).roles)


def findings(context: LensContext) -> Iterator[LensFinding]:
    if context.has_run(known_passes.REMOVE_PURITY):
        return
    effects = _Effects.of(context)
    for owner, (key, name, function) in ((n, e) for n, own in effects.functions.items() for e in own):
        table = effects.tables[owner]
        calls = list(_calls(function.body))
        impure = [call for call in calls if effects.is_impure(call.value)]
        for call in impure:
            if call.in_dataflow or (function.pure and not is_forced(function)):
                where, fix = ("a dataflow block", "Move it out of the block") if call.in_dataflow else (
                    f"the pure function {name}", f"Declare {name} with pure=False"
                )  # fmt: skip
                chain = " → ".join([name, *(effects.chain(call.value) or [callee_name(call.value) or "?"])])
                message = (
                    f"`{table.name(call.variable)}` is an impure call in "
                    f"{where} ({chain}), where passes may drop or "
                    f"reorder it. {fix}, or use call_pure_packed if it has no effect."
                )
                yield finding(table, owner, call.variable, f"an impure call is in {where}", message)
        for call in calls:
            vouched = operator_name(call.value) in VOUCHERS
            if (vouched or (is_forced(function) and call in impure)) and (
                hidden := effects.chain(call.value)
            ):
                if effects.by_design(owner):
                    break
                how = operator_name(call.value) if vouched else "relax.force_pure"
                message = (
                    f"{name} is pure only by {how}, which hides the effect at `{table.name(call.variable)}`: "
                    f"{' → '.join([name, *hidden])}. Callers may drop or "
                    f"repeat it; declare {name} with pure=False."
                )
                yield finding(table, owner, call.variable, "forced purity hides an effect", message)
        if not function.pure and not impure and not any(effects.chain(call.value) for call in calls):
            message = (
                f"{name} is declared impure, but nothing in it has an effect. "
                "Drop pure=False, so that it can be called in a dataflow block and optimised."
            )
            binding = None if key == RETURN else name
            yield LensFinding(owner, key, binding, "an impure function has no effect", message)


def read(context: LensContext, function: str) -> Reading:
    effects, reading = _Effects.of(context), Reading()
    lowered, roles = effects.by_design(function), context.flow(function).roles
    if lowered:
        reading.summary = (
            "RemovePurityChecking marks pure functions as forced pure, so that lowering can use kernels and "
            "allocations that write memory. That is by design."
        )
    for key, name, each in effects.functions[function]:
        marks: dict[tuple[int, int], tuple[str, str]] = {}
        for variable, call, _ in _calls(each.body):
            # An allocation is drawn as part of the kernel that fills it, which must not read as pure.
            if roles.get(variable) != "buffer":
                if (likeness := _likeness(call)) not in marks:
                    marks[likeness] = _mark(effects, call, lowered)
                reading.marks.append(Mark(variable, *marks[likeness]))
        reading.marks.append(
            Mark(key, f"{name} is {_state(each)}", "good" if _state(each) == "pure" else "plain")
        )
    others = (fact for owner, facts in effects.notable.items() if owner != function for fact in facts)
    reading.facts = [*effects.facts(function, True), *others]
    return reading


def _mark(effects: _Effects, call: ir.Call, lowered: bool) -> tuple[str, str]:
    """Return a mark's text and its tone."""
    target, chain = effects.target(call), effects.chain(call)
    if operator_name(call) in VOUCHERS or (target and is_forced(target)):
        return (f"forced pure: {' → '.join(chain)}", "bad") if chain else ("forced pure", "plain")
    if not effects.is_impure(call):
        return "pure", "good"
    if chain:
        return f"impure: {' → '.join(chain)}", "plain" if lowered else "bad"
    return "writes its buffers" if effects.is_lowering(call) else "impure, with no effect", "plain"


LENS = Lens("purity", "Pure, impure and forced pure, down to the effect", read, findings)
