"""One function before and after a step: its graph and its text. Steps that agree share a view."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from explorer.analysis import textdiff
from explorer.analysis.cache import AnalysisCache, FunctionChange
from explorer.analysis.kernels.wording import KernelChange
from explorer.analysis.names import known_names
from explorer.analysis.origins import origins_in
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.notation import distinct_names
from explorer.analysis.textdiff import Hunk
from explorer.analysis.timeline import Timeline
from explorer.model.annotation import Annotation, Id
from explorer.model.errors import InputError
from explorer.model.identity import fresh_id
from explorer.model.trace import Entry, Module
from explorer.protocol.graphs import GraphPiece
from explorer.protocol.pictures import Picture
from explorer.views.drawing.arrangement import Arrangement
from explorer.views.drawing.function import draw_function
from explorer.views.drawing.kernel import draw_kernel, picture_of
from explorer.views.drawing.modules import group_by_module
from explorer.views.drawing.types import draw_types
from explorer.views.drawing.vocabulary import Drawing

KEPT_ARRANGEMENTS = 24


class FunctionViews:
    """Views and pairs of annotations get identities as they are met, by which the viewer asks for them."""

    def __init__(self, analyses: AnalysisCache) -> None:
        self.analyses = analyses
        self.views: dict[int, FunctionView] = {}
        self.types: dict[int, tuple[Annotation | None, Annotation, FunctionDiff, str]] = {}
        self.arrangement = lru_cache(KEPT_ARRANGEMENTS)(lambda view, raw: Arrangement(view.drawing(raw)))
        self._identities: dict[object, int] = defaultdict(fresh_id)

    def __getitem__(self, identity: int) -> FunctionView:
        if identity not in self.views:
            raise InputError("That function is no longer in the trace.")
        return self.views[identity]

    def view(
        self,
        timeline: Timeline,
        before: Module,
        after: Module,
        name: str,
        change: FunctionChange | None,
        term: str,
        identity: int | None = None,
    ) -> FunctionView:
        """A function that was added or removed is shown as it is, with nothing to compare it with.

        `identity` is the one that the view has in another process.
        """
        old, diff = (
            (change.before, change.diff) if change and change.before and change.after else (None, None)
        )
        module = after if name in self.analyses.entries(after) else before
        entry = self.analyses.entries(module)[name]
        sides = ((module, entry), (before, old))
        flows = (self.analyses.flow_key(each, name) for each, held in sides if self.analyses.table(held))
        identity = identity or self._identities[entry.function, id(diff), *flows]
        return self.views.setdefault(
            identity,
            FunctionView(
                identity,
                self,
                timeline,
                term,
                before,
                module,
                old,
                entry,
                diff,
                change.details if change else tuple,
            ),
        )

    def types_key(self, term: str, before: Annotation | None, after: Annotation, diff: FunctionDiff) -> int:
        identity = self._identities[
            "types", id(before), id(after), id(diff) if before or diff.names else None
        ]
        self.types.setdefault(identity, (before, after, diff, term))
        return identity

    def types_piece(self, identity: int) -> GraphPiece:
        return Arrangement(draw_types(*self.types[identity]), whole=True).piece(0)


@dataclass(eq=False)
class FunctionView:
    id: int
    owner: FunctionViews
    timeline: Timeline
    term: str
    before: Module
    after: Module
    old: Entry | None
    new: Entry
    given_diff: FunctionDiff | None
    details: Callable[[], tuple[KernelChange, ...]]

    @cached_property
    def diff(self) -> FunctionDiff:
        table = self.owner.analyses.table(self.new)
        return self.given_diff or FunctionDiff(names=distinct_names(table.symbols.values()) if table else {})

    def arrangement(self, raw: bool) -> Arrangement:
        return self.owner.arrangement(self, raw)

    def drawing(self, raw: bool) -> Drawing:
        analyses, name = self.owner.analyses, self.new.name
        if analyses.table(self.new):
            before = analyses.flow(self.before, name) if analyses.table(self.old) else None
            origins = origins_in(self.timeline, self.after, name)
            earlier = origins_in(self.timeline, self.before, name) if before else {}
            known = known_names(self.timeline, self.after, name)
            drawing = draw_function(
                before,
                analyses.flow(self.after, name),
                self.diff,
                raw,
                partial(self.owner.types_key, self.term),
                (earlier, origins),
                (known_names(self.timeline, self.before, name) if before else known, known),
            )
            place = self.timeline.place(self.after)
            group_by_module(drawing.nodes, is_shared=not (place and place[0].states[0].module.entry(name)))
            return drawing
        if kernel := analyses.kernel(self.new):
            return draw_kernel(kernel, analyses.prim_func(self.new.function), self.picture(), self.diff)
        return Drawing([])

    def picture(self) -> Picture:
        analyses, function = self.owner.analyses, self.new.function
        return picture_of(analyses.inventory(function), analyses.outline(function), self.details())

    @cached_property
    def hunks(self) -> list[Hunk]:
        analyses = self.owner.analyses
        if self.old is None:
            return []
        old, new = (analyses.archive.script(entry.function) for entry in (self.old, self.new))
        first, second = analyses.table(self.old), analyses.table(self.new)
        if first and second:
            return textdiff.diff_relax(first, old, second, new, self.diff)
        return textdiff.diff_plain(old.text, new.text)

    @cached_property
    def binding_lines(self) -> tuple[dict[Id, int], dict[Id, int]]:
        analyses = self.owner.analyses
        sides = (
            textdiff.line_of(table, analyses.archive.script(entry.function))
            if entry and (table := analyses.table(entry))
            else {}
            for entry in (self.old, self.new)
        )
        return next(sides), next(sides)

    @cached_property
    def replaced(self) -> dict[int, int]:
        """For a changed line, the old line that it replaces."""
        old_at, new_at = self.binding_lines
        matched = {
            new_at[a]: old_at[b] for b, a in self.diff.matching.pairs.items() if a in new_at and b in old_at
        }
        found: dict[int, int] = {}
        for hunk in self.hunks:
            old, new = range(*hunk.old), range(*hunk.new)
            pairs = [(line, matched[line]) for line in new if matched.get(line, -1) in old]
            last = -1
            for line, partner in pairs or (zip(new, old, strict=True) if len(old) == len(new) else ()):
                if partner > last:
                    found[line] = last = partner
        return found
