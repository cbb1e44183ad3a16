"""The smallest parts in which paired statements differ, once names are accounted for."""

import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from explorer.analysis.kernels.expressions import expression_text
from explorer.analysis.kernels.inventory import Inventory, Leaf
from explorer.analysis.kernels.wording import KernelChange, contrasted, quoted, short
from explorer.model import tir

MOST_SPELLED_OUT = 3
VECTORS = ("Broadcast", "Ramp", "slice")


class Disparity(NamedTuple):
    """`buffer` is given for a difference inside one of its indices."""

    old: tir.PrimExpr
    new: tir.PrimExpr
    buffer: str | None
    leaf: Leaf


class ExpressionChanges:
    """Arithmetic on a variable that has gone, or that is new, differs because of that, and is not listed."""

    def __init__(self, old: Inventory, new: Inventory, buffers: dict[str, str]) -> None:
        self._old, self._new, self._buffers = old, new, buffers
        self._found: list[Disparity] = []
        self.names: dict[str, str] = {}
        self.gone: set[str] = set()
        self.fresh: set[str] = set()
        self._loops: dict[str, str] = {}
        self._unpaired: tuple[set[str], set[str]] = set(), set()
        self._is_vectorized = False

    @functools.cached_property
    def _words(self) -> list[set[str]]:
        return [{*re.findall(r"\w+", "\n".join(each.function.lines))} for each in (self._old, self._new)]

    def compare(self, old: Leaf, new: Leaf, loops: dict[str, str]) -> None:
        if old.text != new.text:
            self._loops, self._leaf = loops, new
            self._unpaired = (
                self.gone | {each.name for each in old.loops} - loops.keys(),
                self.fresh | {each.name for each in new.loops} - {*loops.values()},
            )
            self._is_vectorized = any(e.kind == "vectorized" and e.name not in loops for e in old.loops)
            for first, second in zip(old.expressions, new.expressions, strict=False):
                self._found += self._between(first, second, None)
        if new.noun in ("variable", "axis"):
            self.names[old.name] = new.name

    def _between(self, old: tir.PrimExpr, new: tir.PrimExpr, buffer: str | None) -> list[Disparity]:
        if old is new:
            return []
        whole = [Disparity(old, new, buffer, self._leaf)]
        match old, new:
            case tir.Var(first), tir.Var(second) if self._is_same(first, second):
                return []
            case tir.Imm(first), tir.Imm(second) if first == second or repr(first) == repr(second):
                is_float = "float" in f"{old.dtype}{new.dtype}"
                return whole * (is_float and old != new and first == first)
            case tir.Load(first, before), tir.Load(second, after) if self._is_same_buffer(first, second):
                name = self._new.name_of(second)
                if len(before) != len(after):
                    return [Disparity(old, new, name, self._leaf)]
                return [d for a, b in zip(before, after, strict=True) for d in self._between(a, b, name)]
            case _, tir.Op(name, (inner, _, *_)) if self._is_vectorized and name in VECTORS:
                return self._between(old, inner, buffer)
            case tir.Op(first, before), tir.Op(second, after) if (first, len(before)) == (second, len(after)):
                found = [d for a, b in zip(before, after, strict=True) for d in self._between(a, b, buffer)]
                if not found or not self._is_arithmetic(old, new):
                    return found
                return [] if self._is_implied(old, new) else found if len(found) == 1 else whole
        return [] if old == new != tir.Var(getattr(old, "name", "")) or self._is_implied(old, new) else whole

    def _is_arithmetic(self, *sides: tir.PrimExpr) -> bool:
        return not any(
            isinstance(each, tir.Load) or (isinstance(each, tir.Imm) and not isinstance(each.value, int))
            for each in tir.expressions_in(*sides)
        )

    def _is_implied(self, old: tir.PrimExpr, new: tir.PrimExpr) -> bool:
        return any(
            isinstance(each, tir.Var) and each.name in names and (each is side or self._is_arithmetic(side))
            for side, names in zip((old, new), self._unpaired, strict=True)
            for each in (tir.expressions_in(side) if names else ())
        )

    def _is_same(self, old: str, new: str) -> bool:
        if old in self._loops or old in self.names:
            return self._loops.get(old, self.names.get(old)) == new
        if old == new or self._is_same_buffer(old, new):
            return True
        is_renamed = old not in self._words[1] and new not in self._words[0] and old not in self._unpaired[0]
        return is_renamed and self.names.setdefault(old, new) == new

    def _is_same_buffer(self, old: str, new: str) -> bool:
        name = self._old.name_of(old)
        return old == new or self._buffers.get(name, name) == self._new.name_of(new)

    def changes(self) -> Iterator[KernelChange]:
        alike: dict[tuple[str, str], list[Disparity]] = defaultdict(list)
        for each in self._found:
            sides = contrasted(expression_text(each.old), expression_text(each.new))
            if sides[0] == sides[1] and isinstance(each.old, tir.Imm) and isinstance(each.new, tir.Imm):
                sides = f"{each.old.dtype}({sides[0]})", f"{each.new.dtype}({sides[1]})"
            alike[sides].append(each)
        kinds: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
        for sides, (first, *_) in alike.items():
            kinds[_kind_of(first) if len(alike) > MOST_SPELLED_OUT else sides].append(sides)
        for kind, ((before, after), *others) in sorted(kinds.items(), key=lambda item: -len(item[1])):
            found = [each for sides in kinds[kind] for each in alike[sides]]
            lines, leaf = tuple(dict.fromkeys(each.leaf.line for each in found)), found[0].leaf
            buffers = quoted(each.buffer for each in found if each.buffer)
            if others and found[0].buffer:
                message = f"indices of {buffers} {kind[1]}, such as {before} → {after}"
            elif others:
                message = f"{before} → {after}, and {len(others)} more like it"
            else:
                where = f"{len(lines)} statements" if lines[1:] else f"the {noun_of(leaf)}"
                message = f"{before} → {after} in {f'an index of {buffers}' if buffers else where}"
            yield KernelChange(
                "rewritten", found[0].buffer or leaf.name or None, message, before, after, lines
            )


def noun_of(leaf: Leaf) -> str:
    joint = {"store": "to ", "call": "of "}.get(leaf.noun, "")
    return f"{leaf.noun} {joint}`{leaf.name}`" if leaf.name else leaf.noun


def _kind_of(difference: Disparity) -> tuple[str, str]:
    old, new = difference.old, difference.new
    if difference.buffer:
        is_flat = isinstance(old, tir.Load) and isinstance(new, tir.Load) and len(new.indices) == 1
        return "indices", "flattened" if is_flat else "rewritten"
    head = old.name if isinstance(old, tir.Op) and old.name[0].isalpha() else type(old).__name__
    return "value", head if not isinstance(old, tir.Imm) else short(old)
