"""Smaller forms of a kernel's text: with a statement less, a loop less, or smaller extents."""

import io
import tokenize
from collections.abc import Iterator, Sequence

from explorer.analysis.kernels.reading import read_kernel
from explorer.frontends.tvmscript.margins import indent_of
from explorer.model import tir


def smaller_kernels(text: str, may_resize: bool) -> Iterator[str]:
    """The boldest come first. One that `may_resize` has no caller, so its buffers can shrink too."""
    function = read_kernel(text)
    statements = list(tir.statements_in(function))[1:]
    loops = [each for each in statements if isinstance(each, tir.Loop)]
    lines = function.lines
    for line in dict.fromkeys(each.line for each in statements if not isinstance(each, tir.Axis | tir.Let)):
        yield "\n".join((*lines[:line], *lines[_end(lines, line) :]))
    for loop in loops:
        yield _without_loop(lines, loop)
    extents = {each.stop.value for each in loops if isinstance(each.stop, tir.Imm)}
    for extent in sorted((each for each in extents if isinstance(each, int) and each > 2), reverse=True):
        for smaller in dict.fromkeys((2, (extent + 1) // 2)):
            if may_resize:  # An index that counts down starts one below the extent.
                yield _renumbered(text, {extent: smaller, extent - 1: smaller - 1})
                yield _renumbered(text, {extent: smaller})
            for line in dict.fromkeys(
                each.line for each in loops if getattr(each.stop, "value", 0) == extent
            ):
                yield "\n".join(
                    (*lines[:line], _renumbered(lines[line], {extent: smaller}), *lines[line + 1 :])
                )


def _end(lines: Sequence[str], start: int) -> int:
    """The line after a statement and its body."""
    indent = indent_of(lines[start])
    return next((at for at in range(start + 1, len(lines)) if indent_of(lines[at]) <= indent), len(lines))


def _without_loop(lines: Sequence[str], loop: tir.Loop) -> str:
    """Its first iteration stays. A loop of a grid, or one that a block remaps, is cut to that iteration."""
    header, body = lines[loop.line], lines[loop.line + 1 : _end(lines, loop.line)]
    dtype = getattr(loop.stop, "dtype", None) or "int64"
    if "T.grid(" in header or any("T.axis.remap" in line for line in body):
        extent = getattr(loop.stop, "value", None)
        cut = [_renumbered(header, {extent: 1}, 1) if isinstance(extent, int) else header, *body]
    else:
        zero = "0" if dtype == "int32" else f"T.{dtype}(0)"
        cut = [_with_tokens(line[4:], {loop.name: zero}) for line in body]
    return "\n".join((*lines[: loop.line], *cut, *lines[loop.line + 1 + len(body) :]))


def _renumbered(text: str, numbers: dict[int, int], count: int | None = None) -> str:
    return _with_tokens(text, {str(old): str(new) for old, new in numbers.items()}, count)


def _with_tokens(text: str, replacements: dict[str, str], count: int | None = None) -> str:
    """Replace whole names and numbers, or only the first `count`. Strings and attributes stay as they are."""
    tokens, lines = list(tokenize.generate_tokens(io.StringIO(text).readline)), text.split("\n")
    found = [
        each
        for last, each in zip([tokens[-1], *tokens], tokens, strict=False)
        if each.string in replacements and last.string != "."
    ]
    for token in reversed(found[:count]):
        (row, start), line = token.start, lines[token.start[0] - 1]
        lines[row - 1] = line[:start] + replacements[token.string] + line[token.end[1] :]
    return "\n".join(lines)
