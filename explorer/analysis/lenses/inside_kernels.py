"""What the memory and symbols lenses say of a PrimFunc."""

import math
import re
from collections import defaultdict

from explorer.analysis.kernels.inventory import Inventory
from explorer.analysis.kernels.wording import shape_text
from explorer.analysis.lenses.vocabulary import Fact, Mark, Reading, listed
from explorer.model import tir
from explorer.model.annotation import Id

HOLDERS = {"global": "for the call", "shared": "for each block", "local": "for each thread"}


def _bytes(buffer: tir.Buffer) -> int | None:
    sizes = [each.value for each in buffer.shape if isinstance(each, tir.Imm) and isinstance(each.value, int)]
    bits, lanes = re.fullmatch(r"\D*(\d*).*?(?:x(\d+))?", buffer.dtype).groups()  # type: ignore[union-attr]
    width = int(bits or 8) * int(lanes or 1)
    return -(-math.prod(sizes) * width // 8) if len(sizes) == len(buffer.shape) else None


def read_memory(inventory: Inventory) -> Reading:
    totals: dict[str, list[int | None]] = defaultdict(list)
    facts = []
    for name, each in inventory.buffers.items():
        if not each.is_parameter:
            size, scope = _bytes(each.buffer), each.buffer.scope
            totals[scope].append(size)
            writer = next((Id(leaf.line) for leaf in inventory.leaves if name in leaf.writes), None)
            what = (
                f"{size:,} bytes"
                if size is not None
                else f"{each.buffer.dtype}{shape_text(each.buffer.shape)}"
            )
            facts.append(Fact(name, (f"{what} of {scope} memory",), writer))
    parts = [
        (f"{sum(filter(None, sizes)):,} bytes" if all(sizes) else "a symbolic size")
        + f" of {scope} memory {HOLDERS.get(scope.partition('.')[0], 'for each warp')}"
        for scope, sizes in totals.items()
    ]
    summary = f"It allocates {'; '.join(parts)}." if parts else "It allocates nothing."
    is_early = parts and any(isinstance(s, tir.Axis) for s in tir.statements_in(inventory.function))
    later = " Lowering will shrink these to what is in use at one time." * bool(is_early)
    return Reading(summary + later, facts=facts)


def read_symbols(inventory: Inventory) -> Reading:
    def names_in(*expressions: tir.PrimExpr) -> list[str]:
        return [each.name for each in tir.expressions_in(*expressions) if isinstance(each, tir.Var)]

    sized: dict[str, list[str]] = defaultdict(list)
    for param in inventory.function.params:
        if isinstance(param, tir.Let) and "int" in (param.dtype or ""):
            sized[param.name] = []
    for name, each in inventory.buffers.items():
        for symbol in names_in(*each.buffer.shape) if each.is_parameter else ():
            sized[symbol].append(name)
    loops = [each for each in tir.statements_in(inventory.function) if isinstance(each, tir.Loop)]
    reading = Reading(f"Its symbols are {listed(sized)}." if sized else "It has no symbolic size.")
    for symbol, buffers in sized.items():
        bounded = [each for each in loops if symbol in names_in(each.stop)]
        guards = [e for e in inventory.leaves if e.noun == "guard" and symbol in names_in(*e.expressions)]
        lines = [f"It sizes {listed(buffers)}."] * bool(buffers)
        lines += [f"It bounds {listed(each.name for each in bounded)}."] * bool(bounded)
        lines += [f"Guards that test it: {len(guards)}."] * bool(guards)
        reading.facts.append(Fact(symbol, tuple(lines), Id(bounded[0].line) if bounded else None))
        marked = {each.line for each in bounded} | {each.line for each in guards}
        reading.marks += [Mark(Id(line), f"needs {symbol}") for line in marked]
    return reading
