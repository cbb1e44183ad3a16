"""A kernel as rows: nests of loops, guards and statements, with what unrolling repeats folded."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from explorer.analysis.kernels.expressions import expression_text
from explorer.analysis.kernels.inventory import Inventory, Leaf
from explorer.model import tir

FEWEST_FOLDED = 4


@dataclass(slots=True)
class OutlineRow:
    """`kind` is loops, guard, store, barrier, call or other. It stands for `count` like statements.

    `label` tells it from every other row, as a binding's name does.
    """

    kind: str
    depth: int
    lines: list[int]
    text: str = ""
    loops: tuple[tir.Loop, ...] = ()
    leaf: Leaf | None = None
    block: str = ""
    count: int = 1
    label: str = ""
    inner: list["OutlineRow"] = field(default_factory=list)


def outline_of(inventory: Inventory) -> list[OutlineRow]:
    leaves = {leaf.line: leaf for leaf in inventory.leaves}
    rows = list(_flattened(_rows(inventory.function.body, leaves, ""), 0))
    seen: Counter[str] = Counter()
    for row in rows:
        name = row.loops[0].name if row.loops else (row.leaf.name if row.leaf else "") or row.kind
        row.text = row.text or (_text(row.leaf) if row.leaf else "")
        seen[name] += 1
        row.label = name if seen[name] == 1 else f"{name}#{seen[name]}"
    return rows


def _flattened(rows: Sequence[OutlineRow], depth: int) -> Iterator[OutlineRow]:
    for row in rows:
        row.depth = depth
        yield row
        yield from _flattened(row.inner, depth + 1)


def _rows(body: Sequence[tir.Stmt], leaves: dict[int, Leaf], block: str) -> list[OutlineRow]:
    """Variables and declarations get no row, and a block only lends its name to its statements."""
    found: list[OutlineRow] = []
    for statement in body:
        line, leaf = statement.line, leaves.get(statement.line)
        block_here = statement.name or block if isinstance(statement, tir.SBlock) else block
        inner = _rows(statement.body, leaves, block_here) if isinstance(statement, tir.Compound) else []
        match statement:
            case tir.Loop() if (
                len(inner) == 1 and inner[0].loops and inner[0].loops[0].is_thread == statement.is_thread
            ):
                inner[0].loops, inner[0].lines = (statement, *inner[0].loops), [line, *inner[0].lines]
                found += inner
            case tir.Loop():
                found.append(OutlineRow("loops", 0, [line], loops=(statement,), inner=inner))
            case tir.IfElse(test) | tir.While(test) | tir.SBlock(predicate=test) if test:
                text = f"{'while' if isinstance(statement, tir.While) else 'if'} {expression_text(test)}"
                found.append(OutlineRow("guard", 0, [line], text, leaf=leaf, inner=inner))
                if otherwise := _rows(getattr(statement, "otherwise", ()), leaves, block):
                    found.append(OutlineRow("guard", 0, [otherwise[0].lines[0] - 1], "else", inner=otherwise))
            case tir.Init():
                found.append(OutlineRow("guard", 0, [line], "at first", inner=inner))
            case tir.OpaqueStmt(text):
                found.append(OutlineRow("other", 0, [line], text, leaf=leaf, inner=inner))
            case tir.Compound():
                found += inner
            case tir.Store() | tir.Evaluate() | tir.Assert() | tir.Return() if leaf:
                kind = leaf.noun if leaf.noun in ("store", "barrier", "call") else "other"
                found.append(OutlineRow(kind, 0, [line], leaf=leaf, block=block))
            case tir.Let() if leaf and leaf.reads and not leaf.name.startswith("cse_"):
                found.append(OutlineRow("other", 0, [line], leaf=leaf, block=block))
    return _folded(found)


def _text(leaf: Leaf) -> str:
    if leaf.noun == "barrier":
        return "barrier" + " for a warp" * ("warp" in expression_text(leaf.expressions[0]))
    lead = {"assertion": "assert ", "statement": "return ", "variable": f"{leaf.name} = "}.get(leaf.noun, "")
    return lead + " = ".join(map(expression_text, leaf.expressions))


def _folded(rows: list[OutlineRow]) -> list[OutlineRow]:
    """Between two barriers, rows that touch the same buffers in the same way are one, if there are many."""
    groups: dict[Hashable, list[OutlineRow]] = {}
    keys, phase = [], 0
    for row in rows if len(rows) >= FEWEST_FOLDED else ():
        phase += row.kind == "barrier" or any(each.kind == "barrier" for each in _flattened(row.inner, 0))
        keys.append((phase, _likeness(row)))
        groups.setdefault(keys[-1], []).append(row)
    kept = []
    for row, key in zip(rows, keys, strict=False):
        if len(groups[key]) < FEWEST_FOLDED or row is groups[key][0]:
            kept.append(row)
        else:
            first = groups[key][0]
            first.count += row.count
            first.lines += row.lines
            for ours, theirs in zip(_flattened(first.inner, 0), _flattened(row.inner, 0), strict=True):
                ours.lines += theirs.lines
    return kept if keys else rows


def _likeness(row: OutlineRow) -> Hashable:
    touches = row.leaf and (row.leaf.noun, row.kind == "other" or row.leaf.name, frozenset(row.leaf.reads))
    loops = tuple((each.kind, each.stop) for each in row.loops)
    return row.kind, row.text == "else", touches, loops, tuple(map(_likeness, row.inner))
