"""What became of a kernel's loops, judged by the statements that they surround."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from explorer.analysis.kernels.inventory import Leaf
from explorer.analysis.kernels.pairing import LoopPair, Loops, count_of, extent_of, pair_loops
from explorer.analysis.kernels.wording import KernelChange, quoted, short
from explorer.model import tir

MARKINGS = {
    "serial": "made serial", "unroll": "marked for unrolling", "vectorized": "marked for vectorizing",
    "parallel": "made parallel",
}  # fmt: skip


class LoopChanges:
    """`real` has the first statement from each origin, and the copies that a vanished loop explains."""

    def __init__(self, origins: dict[Leaf, Leaf]) -> None:
        self._aligned: dict[tuple[int, int], tuple[Leaf, Leaf, list[LoopPair]]] = {}
        self._kept: set[int] = set()
        self._known = {loop.name for old in origins.values() for loop in old.loops}
        self.real: dict[Leaf, Leaf] = {}
        self.copied: set[Leaf] = set()
        self.has_moves = False
        firsts: dict[Leaf, Leaf] = {}
        for new, old in sorted(origins.items(), key=lambda pair: -_resemblance(*pair)):
            firsts.setdefault(old, new)
        for old, new in sorted(firsts.items(), key=lambda pair: pair[1].line):
            self._align(old, new)
        for new, old in origins.items():
            if firsts[old] is not new and any(count_of(each) != 1 for each in self.vanished(old)):
                self.copied.add(new)
            if firsts[old] is new or new in self.copied:
                self.real[new] = old
        for new in sorted(self.copied, key=lambda leaf: leaf.line):
            self._align(origins[new], new)

    def vanished(self, old: Leaf) -> Loops:
        return tuple(loop for loop in old.loops if id(loop) not in self._kept)

    def renamed(self, old: Leaf, new: Leaf) -> dict[str, str]:
        """The loops that are still one loop. A use of any other is bound to have changed."""
        pairs = self._align(old, new)
        return {each.old[0].name: each.new[0].name for each in pairs if len(each.old) == len(each.new)}

    def changes(self) -> Iterator[KernelChange]:
        moved: dict[tuple[str, str], list[Leaf]] = defaultdict(list)
        fresh: dict[int, tir.Loop] = {}
        within: list[KernelChange] = []
        for old, new, pairs in self._aligned.values():
            within += [each for pair in pairs for each in _of_pair(pair)]
            within += _reordering(new, pairs, old)
            here = {id(loop) for pair in pairs for loop in (*pair.old, *pair.new)}
            fresh |= {id(loop): loop for loop in new.loops if id(loop) not in self._kept}
            left, entered = (
                [e for e in side.loops if id(e) in self._kept and id(e) not in here] for side in (old, new)
            )
            if entered or left:
                moved[("under", entered[-1].name) if entered else ("out of", left[0].name)].append(new)
        self.has_moves = bool(moved)
        yield from () if moved or self.copied else self._of_sharing()
        for (way, name), leaves in moved.items():
            what = _named(leaves)
            message, lines = f"{what} moved {way} `{name}`", tuple(leaf.line for leaf in leaves)
            yield KernelChange("rewritten", name, message, None, f"{way} {name}", lines)
        yield from within
        yield from self._of_vanished()
        if loops := [*fresh.values()]:
            message = f"loop{'s' * (len(loops) > 1)} {_with_extents(loops)} added"
            yield _change("added", loops[0].name, message, (), loops)
            yield from (_marking(each) for each in loops if each.kind != "serial")

    def _of_sharing(self) -> Iterator[KernelChange]:
        """Nests that were apart and are one, or the reverse."""
        for joined in (True, False):
            users: dict[int, tuple[tir.Loop, dict[int, Leaf]]] = {}
            for _, new, pairs in self._aligned.values():
                for pair in pairs if new.noun == "store" else ():
                    one, other = (pair.new[0], pair.old[0]) if joined else (pair.old[0], pair.new[0])
                    users.setdefault(id(one), (one, {}))[1].setdefault(id(other), new)
            if shared := [(loop, [*found.values()]) for loop, found in users.values() if len(found) > 1]:
                (loop, leaves), when = shared[-1], "now" if joined else "no longer"
                message = f"the statements of {_named(leaves)} {when} share the loop `{loop.name}`"
                sides = ("apart", "together") if joined else ("together", "apart")
                yield KernelChange(
                    "rewritten", loop.name, message, *sides, tuple(each.line for each in leaves)
                )

    def _align(self, old: Leaf, new: Leaf) -> list[LoopPair]:
        key = id(old.loops and old.loops[-1]), id(new.loops and new.loops[-1])
        if key not in self._aligned:
            self._aligned[key] = old, new, pair_loops(old.loops, new.loops, self._known)
            self._kept.update(id(each) for pair in self._aligned[key][2] for each in (*pair.old, *pair.new))
        elif new.noun == "store" and self._aligned[key][1].noun != "store":
            self._aligned[key] = old, new, self._aligned[key][2]
        return self._aligned[key][2]

    def _of_vanished(self) -> Iterator[KernelChange]:
        copies = Counter(self.real.values())
        repeated = {id(loop) for old, count in copies.items() if count > 1 for loop in old.loops}
        fates: dict[str, tuple[dict[int, tir.Loop], list[int]]] = defaultdict(lambda: ({}, []))
        for new, old in self.real.items():
            for loop in self.vanished(old):
                fate = (
                    "removed, having one iteration" if count_of(loop) == 1
                    else "vectorized" if loop.kind == "vectorized"
                    else "expanded from virtual threads" if loop.kind.startswith("vthread")
                    else "unrolled" if id(loop) in repeated
                    else "removed"
                )  # fmt: skip
                fates[fate][0][id(loop)] = loop
                fates[fate][1].append(new.line)
        for fate, (found, lines) in fates.items():
            loops, is_trivial = [*found.values()], fate.startswith("removed,")
            message = f"{quoted(each.name for each in loops) if is_trivial else _with_extents(loops)} {fate}"
            message = f"loop{'s' * (len(loops) > 1)} {message}" if fate.startswith("removed") else message
            kind = "removed" if fate.startswith("removed") else "rewritten"
            marked = () if kind == "removed" else tuple(dict.fromkeys(lines))
            yield KernelChange(
                kind, loops[0].name, message, _nest(loops), None if kind == "removed" else fate, marked
            )


def _named(leaves: Iterable[Leaf]) -> str:
    return quoted((leaf.block.name if leaf.block else "") or leaf.name or leaf.noun for leaf in leaves)


def _resemblance(new: Leaf, old: Leaf) -> int:
    return 2 * (getattr(new.block, "name", "") == getattr(old.block, "name", "")) + (new.text == old.text)


def _of_pair(pair: LoopPair) -> Iterator[KernelChange]:
    (old, *others), (new, *parts) = pair.old, pair.new
    if parts:
        whole, covered = count_of(old), count_of(*pair.new)
        excess = f", which is {covered} for {whole}" * bool(whole and covered and covered != whole)
        message = f"`{old.name}` split into {_product(pair.new)}{excess}"
        yield _change("rewritten", old.name, message, pair.old, pair.new)
    elif others:
        message = f"{quoted(each.name for each in pair.old)} fused into one loop of {_product(pair.new)}"
        yield _change("rewritten", old.name, message, pair.old, pair.new)
    elif extent_of(old) != extent_of(new):
        what = "range" if "…" in extent_of(old) + extent_of(new) else "extent"
        message = f"the {what} of `{new.name}` went from {_product(pair.old)} to {_product(pair.new)}"
        yield _change("rewritten", new.name, message, pair.old, pair.new)
    yield from (_marking(each, old.kind) for each in pair.new if each.kind != old.kind)


def _marking(loop: tir.Loop, was: str = "serial") -> KernelChange:
    message = f"`{loop.name}` {MARKINGS.get(loop.kind, f'bound to {loop.kind}')}"
    return KernelChange("rewritten", loop.name, message, was, loop.kind, (loop.line,), (loop.name,))


def _reordering(new: Leaf, pairs: list[LoopPair], old: Leaf) -> Iterator[KernelChange]:
    before, after = ({id(loop): at for at, loop in enumerate(leaf.loops)} for leaf in (old, new))
    expected = [loop for pair in sorted(pairs, key=lambda p: before[id(p.old[0])]) for loop in pair.new]
    actual = sorted(expected, key=lambda loop: after[id(loop)])
    if moved := [at for at, loop in enumerate(actual) if loop is not expected[at]]:
        were, are = (side[moved[0] : moved[-1] + 1] for side in (expected, actual))
        message = f"loops reordered to {', '.join(f'`{each.name}`' for each in are)}"
        yield _change("rewritten", are[0].name, message, were, are)


def _change(
    kind: str, subject: str, message: str, old: Iterable[tir.Loop], new: Iterable[tir.Loop]
) -> KernelChange:
    lines, marks = tuple(dict.fromkeys(each.line for each in new)), tuple(each.name for each in new)
    return KernelChange(kind, subject, message, _nest(old) or None, _nest(new), lines, marks)


def _nest(loops: Iterable[tir.Loop]) -> str:
    return ", ".join(f"{each.name}: {short(extent_of(each), 30)}" for each in loops)


def _product(loops: Loops) -> str:
    texts = [short(extent_of(each), 40) for each in loops]
    return " × ".join(f"({text})" if " " in text and len(texts) > 1 else text for text in texts)


def _with_extents(loops: list[tir.Loop]) -> str:
    texts = [*dict.fromkeys(f"`{each.name}` ({short(extent_of(each), 30)})" for each in loops)]
    return ", ".join(texts[:6]) + f" and {len(texts) - 6} more" * (len(texts) > 6)
