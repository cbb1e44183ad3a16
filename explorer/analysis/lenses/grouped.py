"""For lenses that look at a pass which moves bindings into functions of their own."""

from dataclasses import dataclass
from functools import cached_property

from explorer.analysis.lenses.vocabulary import LensContext
from explorer.analysis.relax.dataflow import Flow
from explorer.analysis.relax.matching import Matching
from explorer.analysis.relax.notation import title
from explorer.analysis.relax.table import BindingTable
from explorer.model.annotation import Id


@dataclass(frozen=True)
class GroupingPass:
    """`before` and `after` are the two sides of the pass, and `viewer` is the module that is looked at."""

    before: LensContext
    after: LensContext
    viewer: LensContext
    function: str
    matching: Matching

    @classmethod
    def at(cls, viewer: LensContext, index: int, function: str) -> "GroupingPass":
        timeline, step = viewer.timeline, viewer.timeline.steps[index]
        before, after = (LensContext(timeline, index, module) for module in (step.before, step.result))
        change = timeline.change(step.before, step.result, function)
        same = {key: key for key in before.tables[function].variables}
        return cls(before, after, viewer, function, change.diff.matching if change else Matching(same))

    def host(self, key: Id) -> Id | None:
        """The binding that computes it after the pass."""
        return self.matching.fused.get(key) or self.matching.pairs.get(key)

    @cached_property
    def _is_just_after(self) -> bool:
        return self.viewer.module.same_code(self.after.module)

    @cached_property
    def _names_after(self) -> set[str]:
        table = self.after.tables.get(self.function)
        return {each.name for each in table.variables.values()} if table else set()

    @cached_property
    def _naming(self) -> tuple[BindingTable, Flow | None, bool]:
        """The function before the pass and on show, and whether the latter was made by way of the pass."""
        viewer, function = self.viewer, self.function
        flow = viewer.flow(function) if function in viewer.tables else None
        return self.before.tables[function], flow, viewer.timeline.leads_to(self.after.module, viewer.module)

    def shown(self, key: Id) -> Id | None:
        """Just after the pass, the graph draws the bindings that were grouped as they were."""
        if self._is_just_after:
            return self.matching.pairs.get(key) or (key if key in self.matching.fused else None)
        return next(iter(self.viewer.counterparts(self.before, self.function, key)), None)

    def name(self, key: Id) -> str:
        """Return what a value from before the pass is called in the module on show, or else a phrase for it.

        Its old name will not do, since a pass may give that to another value.
        """
        (old, flow, is_later), shown = self._naming, self.shown(key)
        if self._is_just_after and shown == key and key not in self.matching.pairs:
            if old.name(key) not in self._names_after:
                return old.name(key)
            shown = self.host(key)
        what = title(old.values[key]) if key in old.values else old.name(key)
        if flow is None or shown not in flow.table.variables:
            return f"the former {what}"
        assert shown is not None
        name = flow.holder(shown).name
        return f"the {what} in {name}" if is_later and key not in self.matching.pairs else name
