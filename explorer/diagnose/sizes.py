"""The sizes to try for a function's symbolic dimensions, within what the function allows."""

import itertools
import math
import re
from collections.abc import Collection

from explorer.analysis.relax.dims import dims_by_path, evaluate
from explorer.analysis.relax.notation import title
from explorer.analysis.relax.table import BindingTable, leaves
from explorer.execution.inputs.arguments import free_symbols
from explorer.model import ir
from explorer.model.annotation import Id, Number

Sizes = tuple[tuple[str, int], ...]
# One trial is made from each group: the first pattern that the model accepts. A short pattern repeats.
USUAL = [(8, 6, 10, 4, 12, 14), (8,), (16, 24, 32), (16,), (12,), (32,), (64,), (4,), (2,), (1,)]
ODD = [(37, 3, 7, 5, 11, 9), (13, 3, 7, 5, 11, 9), (3, 13, 7), (13,), (33,), (7,), (5,), (24,), (12,)]
SMALL = [(1, 2, 3), (3, 2, 4), (2,), (4,)]
# These read from a table, whose length may limit a size although nothing in the module says so.
LOOKS_UP = re.compile(r"take|gather|index_|scatter|embed")


def sizes_for(table: BindingTable, fixed: dict[str, int]) -> list[list[Sizes]]:
    """Return the groups of sizes that the annotations allow. The user's own are `fixed` in all of them."""
    symbols = free_symbols(table)
    names = list(dict.fromkeys(each.name for each in symbols.values() if each.name not in fixed))
    lowest, highest = (
        ir.literal_attribute(table.function, f"tir_var_{end}_bound") or {} for end in ("lower", "upper")
    )

    def within_bounds(pattern: tuple[int, ...]) -> Sizes:
        found = dict(fixed)
        for at, (name, size) in enumerate(zip(names, itertools.cycle(pattern))):
            low, high, apart = max(lowest.get(name, 1), 1), highest.get(name, math.inf), at % len(pattern)
            size = size + low - 1 if size < low else size
            found[name] = int(size if size <= high else max(high - (size + apart) % 2 - apart, low))
        return tuple(found.items())

    def allowed(patterns: Collection[tuple[int, ...]], least: int) -> list[Sizes]:
        return [
            sizes
            for sizes in dict.fromkeys(map(within_bounds, patterns))
            if not symbols
            or _is_valid(table, {key: dict(sizes)[s.name] for key, s in symbols.items()}, least)
        ]

    operators = " ".join(title(each) for each in table.values.values() if isinstance(each, ir.Call))
    odd = ODD[1:] if LOOKS_UP.search(operators) or "slice" in operators else ODD
    return [allowed(USUAL, 1) or allowed(USUAL, 0), allowed(odd, 1), allowed(SMALL, 1)]


def _is_valid(table: BindingTable, sizes: dict[Id, int], least: int) -> bool:
    """No computed dimension may fall below `least`, and a reshape has to keep its number of elements."""

    def count(holder: object) -> int | None:
        dims = getattr(getattr(holder, "annotation", None), "dims", None)
        values = [evaluate(each, sizes) for each in dims or ()]
        return None if dims is None or None in values else math.prod(each or 0 for each in values)

    for key, variable in table.variables.items():
        for _, dim in dims_by_path(variable.annotation):
            if not isinstance(dim, Number) and (size := evaluate(dim, sizes)) is not None and size < least:
                return False
        if isinstance(value := table.values.get(key), ir.Call) and "reshape" in title(value).split(".")[-1:]:
            source = next((each for each in leaves(value) if isinstance(each, ir.Variable)), None)
            if len({count(source), count(variable)} - {None}) > 1:
                return False
    return True
