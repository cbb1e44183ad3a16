"""Finds the examples in a page of the manual, and compares what they print with what the page shows."""

import contextlib
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A block of code, and its output if a `text` block with no title comes straight after it.
EXAMPLE = re.compile(
    r'^```(python|sh|text)(?: title="([\w.]+)")?\n((?s:.*?))^```\n(?:\n```text\n((?s:.*?))^```$)?',
    re.MULTILINE,
)
# Times, TVM's release, and how closely two right results agree.
INCIDENTAL = re.compile(r"\b[\d.]+ (?:µs|ms|s)\b|\bTVM \d[\w.]+|\bexactly\b|\bto\s+within\s+[\d.]+e-0[5-9]")
FRACTION = re.compile(r"(-?\d+(?:\.\d+)?e[-+]\d+|-?\d+\.\d+)")
# Errors below this are rounding, which differs from one CPU to the next.
ROUNDING = 1e-5


@dataclass(frozen=True)
class Example:
    """A block with a `file` is saved under that name, and is not run."""

    language: str
    file: str | None
    code: str
    output: str | None


def examples_in(markdown: str) -> Iterator[Example]:
    return (Example(match[1], match[2], match[3], match[4]) for match in EXAMPLE.finditer(markdown))


def carry_out(example: Example, variables: dict[str, Any]) -> str:
    """Save the example's file in the current folder, or run its Python, and return what that printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if example.file:
            Path(example.file).write_text(example.code, encoding="utf-8")
        elif example.language == "python":
            exec(example.code, variables)
    return printed.getvalue()


def shows(shown: str, printed: str) -> bool:
    """Return True if the page's text is what was printed.

    Line breaks and what is incidental may differ, and a fraction may be off by a tenth.
    A last line of `...` stands for the rest.
    """
    start = shown.removesuffix("\n...\n")
    wanted, found = (FRACTION.split(" ".join(INCIDENTAL.sub("", s).split())) for s in (start, printed))
    if start != shown and len(found) >= len(wanted):
        found = [*found[: len(wanted) - 1], found[len(wanted) - 1][: len(wanted[-1])]]
    return wanted[::2] == found[::2] and all(
        math.isclose(float(a), float(b), rel_tol=0.1, abs_tol=ROUNDING)
        for a, b in zip(wanted[1::2], found[1::2], strict=True)
    )
