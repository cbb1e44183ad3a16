"""One function before and after a step: its graph and its text. Steps that agree share a view."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from explorer.analysis import textdiff
from explorer.analysis.cache import AnalysisCache, FunctionChange
from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.notation import distinct_names
from explorer.analysis.textdiff import Hunk
from explorer.model.annotation import Annotation, Id
from explorer.model.trace import Entry, Module
from explorer.views.drawing.arrangement import Arrangement
from explorer.views.drawing.function import draw_function
from explorer.views.drawing.kernel import draw_kernel
from explorer.views.drawing.types import draw_types
from explorer.views.drawing.vocabulary import Drawing, Json

WORDS_PAGE = 250


@dataclass
class Views:
    analyses: AnalysisCache
    term: str
    views: list[View] = field(default_factory=list)
    types: list[tuple[Annotation | None, Annotation, FunctionDiff]] = field(default_factory=list)
    _numbers: dict[object, int] = field(default_factory=dict)

    def number(self, before: Module, after: Module, name: str, change: FunctionChange | None) -> int:
        """A function that was added or removed is shown as it is, with nothing to compare it with."""
        both = change if change and change.before and change.after else None
        module = after if name in self.analyses.entries(after) else before
        entry = self.analyses.entries(module)[name]
        key = (entry.function, both and id(both.diff))
        if key not in self._numbers:
            self._numbers[key] = len(self.views)
            self.views.append(
                View(self, before, module, both.before if both else None, entry, both.diff if both else None)
            )
        return self._numbers[key]

    def types_key(self, before: Annotation | None, after: Annotation | None, diff: FunctionDiff) -> int:
        assert after is not None
        key = ("types", id(before), id(after), id(diff) if before or diff.names else None)
        if key not in self._numbers:
            self._numbers[key] = len(self.types)
            self.types.append((before, after, diff))
        return self._numbers[key]

    def types_piece(self, key: int) -> Json:
        drawing = draw_types(*self.types[key], self.term)
        return Arrangement(drawing, whole=True).piece(0)


@dataclass
class View:
    owner: Views
    before: Module
    after: Module
    old: Entry | None
    new: Entry
    given_diff: FunctionDiff | None
    _arranged: dict[bool, Arrangement] = field(default_factory=dict)

    @cached_property
    def diff(self) -> FunctionDiff:
        table = self.owner.analyses.table(self.new)
        return self.given_diff or FunctionDiff(names=distinct_names(table.symbols.values()) if table else {})

    def arrangement(self, raw: bool) -> Arrangement:
        if raw not in self._arranged:
            self._arranged[raw] = Arrangement(self.drawing(raw))
        return self._arranged[raw]

    def forget(self) -> None:
        self._arranged.clear()

    def drawing(self, raw: bool) -> Drawing:
        analyses, name = self.owner.analyses, self.new.name
        if analyses.table(self.new):
            before = analyses.flow(self.before, name) if analyses.table(self.old) else None
            return draw_function(
                before, analyses.flow(self.after, name), self.diff, raw, self.owner.types_key
            )
        if kernel := analyses.kernel(self.new):
            changed = {line for hunk in self.hunks for line in range(*hunk.new)}
            return draw_kernel(kernel, analyses.outline(self.new.function), self.diff, changed)
        return Drawing([])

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
    def _lines(self) -> tuple[dict[Id, int], dict[Id, int]]:
        analyses = self.owner.analyses
        sides = (
            textdiff.line_of(table, analyses.archive.script(entry.function))
            if entry and (table := analyses.table(entry))
            else {}
            for entry in (self.old, self.new)
        )
        return next(sides), next(sides)

    @cached_property
    def _successors(self) -> dict[int, int]:
        """For a changed line, the old line that it replaces."""
        old_at, new_at = self._lines
        matched = {
            new_at[a]: old_at[b] for b, a in self.diff.matching.pairs.items() if a in new_at and b in old_at
        }
        found: dict[int, int] = {}
        for hunk in self.hunks:
            old, new = range(*hunk.old), range(*hunk.new)
            pairs = [(line, matched[line]) for line in new if matched.get(line) in old]
            last = -1
            for line, partner in pairs or (zip(new, old, strict=True) if len(old) == len(new) else ()):
                if partner > last:
                    found[line] = last = partner
        return found

    def text(self) -> Json:
        old_at, new_at = self._lines
        gone = {change.before.id for change in self.diff.changes if change.before and not change.after}
        return {
            "before": self.old and self.old.function,
            "after": self.new.function,
            "hunks": [[*hunk.old, *hunk.new] for hunk in self.hunks],
            "pairs": [[new, old] for new, old in self._successors.items()],
            "oldLines": [[key, line] for key, line in old_at.items() if key in gone],
            "newLines": [[key, line] for key, line in new_at.items()],
        }

    def word_pages(self) -> set[int]:
        return {line // WORDS_PAGE for line in self._successors}

    def words(self, page: int) -> list[object]:
        """For each changed line in a page: its number, and the ranges that differ in its old and new text."""
        assert self.old is not None
        old, new = (self.owner.analyses.lines(entry.function) for entry in (self.old, self.new))
        lines = (
            line for line in range(page * WORDS_PAGE, (page + 1) * WORDS_PAGE) if line in self._successors
        )
        return [[line, *textdiff.changed_words(old[self._successors[line]], new[line])] for line in lines]
