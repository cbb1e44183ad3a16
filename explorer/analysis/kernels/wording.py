"""A change inside a kernel, and the short forms of text that describe one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from explorer.analysis.kernels.expressions import expression_text
from explorer.model import tir

LONGEST = 70
MOST_NAMED = 5


@dataclass(frozen=True, slots=True)
class KernelChange:
    """`kind` is added, removed or rewritten. `subject` is a loop, a block or a buffer.

    `lines` are where it shows in the new text, and `marks` the loops and buffers there that it is about.
    """

    kind: str
    subject: str | None
    message: str
    before: str | None = None
    after: str | None = None
    lines: tuple[int, ...] = ()
    marks: tuple[str, ...] = ()


def short(expression: tir.PrimExpr | str, most: int = LONGEST) -> str:
    text = expression if isinstance(expression, str) else expression_text(expression)
    return text if len(text) <= most else f"{text[: most - 1]}…"


def contrasted(old: str, new: str) -> tuple[str, str]:
    """Both short, and starting near where they part."""
    shared = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    start = old.rfind(" ", 0, max(shared - 15, 0)) + 1 if max(len(old), len(new)) > LONGEST else 0
    return short("…" * bool(start) + old[start:]), short("…" * bool(start) + new[start:])


def quoted(names: Iterable[str]) -> str:
    distinct = [f"`{short(name, 40)}`" for name in dict.fromkeys(names)]
    more = len(distinct[MOST_NAMED:])
    return ", ".join(distinct[:MOST_NAMED]) + f" and {more} more" * bool(more)


def shape_text(shape: Sequence[tir.PrimExpr]) -> str:
    return f"[{', '.join(short(size, 30) for size in shape)}]"
