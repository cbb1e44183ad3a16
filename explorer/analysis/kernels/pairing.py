"""Which buffer, statement and loop of a kernel became which in its next form."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from dataclasses import dataclass

from explorer.analysis.kernels.expressions import expression_text
from explorer.analysis.kernels.inventory import Inventory, Leaf
from explorer.model import tir

Loops = tuple[tir.Loop, ...]


@dataclass(frozen=True, eq=False)
class LoopPair:
    """One loop on each side, or one that was split into several, or several that were fused."""

    old: Loops
    new: Loops


def pair_buffers(old: Inventory, new: Inventory) -> dict[str, str]:
    """By name. Those left over are renamed ones if they are alike and equally many."""
    pairs = {name: name for name in old.buffers if name in new.buffers}
    for name, each in new.buffers.items():  # As `set_scope` names it.
        stem = name.removesuffix(f"_{each.buffer.scope.replace('.', '_')}")
        if name not in old.buffers and stem in old.buffers and stem not in new.buffers:
            pairs[stem] = name
    alike: dict[Hashable, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, inventory in enumerate((old, new)):
        for name, each in inventory.buffers.items():
            if name not in pairs and name not in pairs.values():
                sizes = tuple(getattr(size, "value", None) for size in each.buffer.shape)
                alike[each.is_parameter, each.buffer.scope, each.buffer.dtype, sizes][side].append(name)
    for first, second in alike.values():
        pairs |= zip(first, second, strict=True) if len(first) == len(second) else {}
    return pairs


def pair_leaves(old: Inventory, new: Inventory, buffers: dict[str, str]) -> dict[Leaf, Leaf]:
    """For each new statement, the old one that it came from. Several may come from one."""

    both = {each.name for each in old.blocks} & {each.name for each in new.blocks} - {"", "root"}

    def in_block(leaf: Leaf, _: dict[str, str]) -> Hashable:
        return (
            leaf.block
            and leaf.block.name in both
            and leaf.noun in ("store", "axis", "guard")
            and (leaf.noun, leaf.block.name)
        )

    def by_target(leaf: Leaf, names: dict[str, str]) -> Hashable:
        return leaf.noun in ("store", "call") and (leaf.noun, names.get(leaf.name, leaf.name))

    def by_buffers(leaf: Leaf, names: dict[str, str]) -> Hashable:
        name = "" if leaf.noun in ("variable", "axis") else names.get(leaf.name, leaf.name)
        home = leaf.noun == "axis" and in_block(leaf, names)
        return leaf.noun, name, home, frozenset(names.get(each, each) for each in leaf.reads)

    origins: dict[Leaf, Leaf] = {}
    for likeness in (in_block, by_buffers, by_target):
        groups: dict[Hashable, tuple[list[Leaf], list[Leaf]]] = defaultdict(lambda: ([], []))
        done = {*origins, *origins.values()}
        for side, (inventory, names) in enumerate(((old, buffers), (new, {}))):
            for leaf in inventory.leaves:
                if leaf not in done and (key := likeness(leaf, names)):
                    groups[key][side].append(leaf)
        for first, second in groups.values():
            if first and second and (likeness is by_buffers or len(first) == len(second)):
                origins |= _pair_alike(first, second)
    return {leaf: origins[leaf] for leaf in new.leaves if leaf in origins}


def _pair_alike(old: list[Leaf], new: list[Leaf]) -> dict[Leaf, Leaf]:
    if len(old) == len(new) == 1:
        return {new[0]: old[0]}
    if len(old) == len(new) and old[0].noun == "axis":
        named, fresh = {each.name: each for each in old}, {each.name for each in new}
        facing = (
            (b, named.get(b.name) or (a.name not in fresh and a)) for a, b in zip(old, new, strict=True)
        )
        is_one_block = len({id(each.block) for each in old}) == 1
        return {b: a for b, a in facing if a} if is_one_block else dict(zip(new, old, strict=True))
    found: dict[Leaf, Leaf] = {}
    is_same = len(old) == len(new) and all(a.text == b.text for a, b in zip(old, new, strict=True))
    keys: list[Callable[[Leaf], Hashable]] = [lambda leaf: (leaf.text, _place(leaf)), lambda leaf: leaf.text]
    left = old
    for key in keys[:1] if is_same else keys:
        waiting: dict[Hashable, list[Leaf]] = defaultdict(list)
        for leaf in reversed(left):
            waiting[key(leaf)].append(leaf)
        found |= {leaf: same.pop() for leaf in new if leaf not in found and (same := waiting[key(leaf)])}
        taken = {*found.values()}
        left = [leaf for leaf in old if leaf not in taken]
    rest = [leaf for leaf in new if leaf not in found]
    if old[0].noun == "axis":
        return found
    if len(left) == len(rest):
        return found | dict(zip(rest, left, strict=True))
    may_be_copies = len(new) > len(old) and all(each.loops for each in left or old)
    if old[0].noun not in ("store", "call", "barrier") and not may_be_copies:
        return found  # Nothing tells which guards or variables are the old ones.
    places: dict[Hashable, list[Leaf]] = defaultdict(list)
    for leaf in left or old:
        places[_place(leaf)].append(leaf)
    taken = set()
    for leaf in rest:
        names = {*_place(leaf)}
        rivals = max(
            places.values(), key=lambda each: (len(names & {*_place(each[0])}), each[0] not in taken)
        )
        found[leaf] = rivals[0]
        taken.add(rivals[0])
        rivals.append(rivals.pop(0))
    return found


def _place(leaf: Leaf) -> tuple[str, ...]:
    return (*(loop.name for loop in leaf.loops), f"block {leaf.block.name if leaf.block else ''}")


def extent_of(loop: tir.Loop) -> str:
    start, stop = map(expression_text, (loop.start, loop.stop))
    return stop if start == "0" else f"{start}…{stop}"


def count_of(*loops: tir.Loop) -> int | None:
    ends = [(getattr(loop.start, "value", None), getattr(loop.stop, "value", None)) for loop in loops]
    counts = [stop - start for start, stop in ends if isinstance(start, int) and isinstance(stop, int)]
    return math.prod(counts) if len(counts) == len(ends) else None


def pair_loops(old: Loops, new: Loops, known: Container[str]) -> list[LoopPair]:
    """Of the loops around one statement. TVM names parts for the loop that they come from.

    `known` has the names of all the loops that the kernel had.
    """
    found: list[LoopPair] = []
    first, second, fresh = list(old), list(new), [each.name for each in new if each.name not in known]

    def take(before: Sequence[tir.Loop], after: Sequence[tir.Loop]) -> None:
        found.append(LoopPair(tuple(before), tuple(after)))
        first[:] = [each for each in first if not any(each is other for other in before)]
        second[:] = [each for each in second if not any(each is other for other in after)]

    def pair_by(key: Callable[[tir.Loop], Hashable]) -> None:
        for loop in list(first):
            if key(loop) and (same := [each for each in second if key(each) == key(loop)]):
                take([loop], same[:1])

    forms = [[(each.kind, extent_of(each)) for each in side] for side in (old, new)]
    if forms[0] == forms[1] and {each.name for each in old} != {each.name for each in new}:
        return [LoopPair((a,), (b,)) for a, b in zip(old, new, strict=True)]
    pair_by(lambda loop: (loop.name, extent_of(loop)))
    # A name is used again when the loop that had it has been split.
    pair_by(lambda loop: not any(name.startswith(f"{loop.name}_") for name in fresh) and loop.name)
    pair_by(lambda loop: "Idx." in loop.kind and loop.kind)
    for loop in list(first):
        parts = [each for each in second if re.fullmatch(rf"{loop.name}(_\d+)+", each.name)]
        whole, product = count_of(loop), count_of(*parts)
        covers = whole <= product if whole and product else whole == product
        if len(parts) > 1 and covers:
            take([loop], sorted(parts, key=lambda each: each.name))
    for start, end in ((a, b) for a in range(len(old)) for b in range(a + 2, len(old) + 1)):
        run, name = old[start:end], "_".join([*(each.name for each in old[start:end]), "fused"])
        if all(any(a is b for b in first) for a in run) and (same := [e for e in second if e.name == name]):
            take(run, same[:1])
    # A loop that the kernel already had, and that was not around this statement, is another's.
    second[:] = [each for each in second if each.name not in known or any(each.name == o.name for o in old)]
    pair_by(lambda loop: count_of(loop) != 1 and extent_of(loop))
    if first and second and 1 in (len(first), len(second)) and count_of(*first) == (count_of(*second) or -1):
        take(list(first), list(second))
    return found
