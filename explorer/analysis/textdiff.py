"""A line and word diff of printed functions that takes no notice of renumbering."""

import functools
import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate, count

from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.table import RETURN, BindingTable
from explorer.model.annotation import Id
from explorer.model.ir import bindings_of
from explorer.model.trace import Script

WORD = re.compile(r"\w+|\s+|.")
NAME = re.compile(r"\b[A-Za-z_]\w*")
NUMBERING = re.compile(r"(?<=[A-Za-z_])_?\d+(?:_\d+)*\b")
# Numbers in these are meaning, not numbering.
MEANINGFUL = re.compile(r"u?int\d+|b?float\d+\w*|\w*(?:conv|pool)\dd\w*|log\d+|exp\d+|atan2")
OUTPUTS = re.compile(r"\s*R\.output\(")
AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
ONLY_DIGITS = bytes(code if code in b"0123456789" else ord(" ") for code in range(256))
LONGEST_FOR_WORDS, MOST_REMEMBERED = 4000, 4096
# The exact method takes a bit for each pair of lines. The other needs only linear memory.
LARGEST_MATRIX = 2**30

Range = tuple[int, int]
_CHANGED_WORDS: dict[Hashable, tuple[list[Range], list[Range]]] = {}


@dataclass(frozen=True, slots=True)
class Hunk:
    """Lines `old` became lines `new`. Both are half-open ranges."""

    old: Range
    new: Range


def line_of(table: BindingTable, script: Script) -> dict[Id, int]:
    keys = (binding.variable.id for binding in bindings_of(table.function.body))
    lines = {key: line for key, line in zip(keys, script.lines, strict=False) if line >= 0}
    header = re.search(r"^def ", script.text, re.MULTILINE)
    start = script.text.count("\n", 0, header.start()) if header else 0
    return {
        **dict.fromkeys((p.id for p in table.function.params), start),
        **lines,
        RETURN: script.text.count("\n"),
    }


def diff_relax(
    before: BindingTable, old: Script, after: BindingTable, new: Script, diff: FunctionDiff
) -> list[Hunk]:
    """A binding's line is the same line if the binding is unchanged, whatever it is called now."""
    old_lines, new_lines = old.text.split("\n"), new.text.split("\n")
    old_keys: list[Hashable] = [_unnumbered(line) if OUTPUTS.match(line) else line for line in old_lines]
    new_keys: list[Hashable] = [_unnumbered(line) if OUTPUTS.match(line) else line for line in new_lines]
    old_at, new_at = line_of(before, old), line_of(after, new)
    changed = {change.after.id for change in diff.changes if change.after}
    for key, line in old_at.items():
        if key in before.values and key != RETURN:
            old_keys[line] = ("before", key)
    for key, line in new_at.items():
        if key in after.values and key != RETURN:
            new_keys[line] = ("after", key)
    for b, a in diff.matching.pairs.items():
        if b in before.values and b in old_at and a in new_at:
            same_text = old_lines[old_at[b]].strip() == new_lines[new_at[a]].strip()
            if a not in changed or same_text:
                old_keys[old_at[b]] = new_keys[new_at[a]] = ("same", a)
    return _hunks(old_keys, new_keys)


def diff_plain(old: str, new: str) -> list[Hunk]:
    """Lines that differ only by a renumbering that holds throughout count as the same."""
    old_lines, new_lines = old.split("\n"), new.split("\n")
    hunks = _hunks(old_lines, new_lines)
    candidates = [
        (old_lines[b], new_lines[a], hunk)
        for hunk in hunks
        if hunk.old[1] - hunk.old[0] == hunk.new[1] - hunk.new[0]
        for b, a in zip(range(*hunk.old), range(*hunk.new), strict=True)
    ]
    if not any(_unnumbered(b) == _unnumbered(a) for b, a, _ in candidates[:200]):
        return hunks
    return _without_renumbering(old_lines, new_lines)


def changed_words(old: str, new: str) -> tuple[list[Range], list[Range]]:
    """The character ranges that differ between a line and its successor."""
    if len(old) + len(new) > LONGEST_FOR_WORDS:
        return [], []
    # Layers differ in their numbers. All that matters of those is their lengths, and which are equal.
    both = f"{old}\n{new}".encode(errors="surrogatepass")
    numbers = both.translate(ONLY_DIGITS).split()
    key = both.translate(AS_ZEROS), *map(dict(zip(numbers, count())).get, numbers)
    if (found := _CHANGED_WORDS.get(key)) is None:
        if len(_CHANGED_WORDS) > MOST_REMEMBERED:
            _CHANGED_WORDS.clear()
        found = _CHANGED_WORDS[key] = _changed_words(old, new)
    return found


def _changed_words(old: str, new: str) -> tuple[list[Range], list[Range]]:
    words = WORD.findall(old), WORD.findall(new)
    ranges: tuple[list[Range], list[Range]] = [], []
    offsets = [list(accumulate(map(len, each), initial=0)) for each in words]
    for hunk in _hunks(*words):
        for side, (start, end) in enumerate((hunk.old, hunk.new)):
            if start < end:
                ranges[side].append((offsets[side][start], offsets[side][end]))
    return ranges


@functools.lru_cache(2**14)
def _unnumbered(line: str) -> str:
    return NAME.sub(
        lambda name: name[0] if MEANINGFUL.fullmatch(name[0]) else NUMBERING.sub("", name[0]), line
    )


def _without_renumbering(old_lines: list[str], new_lines: list[str]) -> list[Hunk]:
    old_keys: list[Hashable] = [_unnumbered(line) for line in old_lines]
    new_keys: list[Hashable] = [_unnumbered(line) for line in new_lines]
    forward: dict[str, str] = {}
    backward: dict[str, str] = {}
    for b, a, size in _common(old_keys, new_keys):
        for old, new in zip(range(b, b + size), range(a, a + size), strict=True):
            names = zip(NAME.findall(old_lines[old]), NAME.findall(new_lines[new]), strict=False)
            steady = [forward.setdefault(x, y) == y and backward.setdefault(y, x) == x for x, y in names]
            if not all(steady) and old_lines[old] != new_lines[new]:
                old_keys[old], new_keys[new] = ("before", old), ("after", new)
    return _hunks(old_keys, new_keys)


def _hunks(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[Hunk]:
    hunks, done = [], (0, 0)
    for b, a, size in _common(old, new):
        if done != (b, a):
            hunks.append(Hunk((done[0], b), (done[1], a)))
        done = b + size, a + size
    return hunks


def _common(old: Sequence[Hashable], new: Sequence[Hashable]) -> list[tuple[int, int, int]]:
    """Runs that the two share, as two starts and a length, and last an empty run at their ends."""
    # Imported here so that running kernels needs only TVM and NumPy.
    from rapidfuzz.distance import Indel, Levenshtein

    numbers = dict(zip(dict.fromkeys([*old, *new]), count()))
    first, second = (list(map(numbers.__getitem__, side)) for side in (old, new))
    metric = Indel if len(old) * len(new) < LARGEST_MATRIX else Levenshtein
    return [(run.a, run.b, run.size) for run in metric.editops(first, second).as_matching_blocks()]
