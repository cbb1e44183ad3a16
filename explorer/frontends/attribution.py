"""Gives each binding that an importer made the origin of the node that it was made for."""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tvm import relax

from explorer.compiler.extraction import origins
from explorer.compiler.extraction.printing import bindings_in
from explorer.model.origins import Origins, ValueOrigin
from explorer.model.text import printable

# A node, and what the importer gave as its result: an expression, which may be unbound, or several.
Claim = tuple[ValueOrigin, Any]


def file_label(path: str) -> str:
    """Return a source file's path, or for a notebook's cell its label, such as `In[3]`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    cell = shell and shell.compile.format_code_name(path)
    return printable(cell[1] if cell else path)


class BindingIndex:
    """The bindings of a function, by their variables and by the expressions that they bind."""

    def __init__(self, function: Any) -> None:
        self.bindings = list(bindings_in(function.body))
        self._positions: dict[int, list[int]] = defaultdict(list)
        for position, binding in enumerate(self.bindings):
            self._positions[binding.var.__chandle__()].append(position)
            if not isinstance(binding.value, relax.Var) and not isinstance(binding, relax.MatchCast):
                self._positions[binding.value.__chandle__()].append(position)

    def positions(self, expr: Any) -> list[int]:
        return self._positions.get(expr.__chandle__(), []) if hasattr(expr, "__chandle__") else []


def attribute(function: Any, claims: Sequence[Claim]) -> None:
    """In the order of the claims, each takes what its result needs and no earlier one took."""
    index = BindingIndex(function)
    found: list[Origins] = [()] * len(index.bindings)
    for origin, result in claims:
        pending, seen = [result], dict[int, Any]()
        while pending:
            expr = pending.pop()
            if hasattr(expr, "__chandle__") and seen.setdefault(expr.__chandle__(), expr) is not expr:
                continue
            free = [position for position in index.positions(expr) if not found[position]]
            for position in free:
                found[position] = (origin,)
                pending += _operands(index.bindings[position].value, whole=True)
            if not index.positions(expr):
                pending += _operands(expr)
    for position, binding in enumerate(index.bindings):
        if not found[position] and not isinstance(binding.value, relax.Call):  # An alias, or an unused item.
            around = {found[at] for each in _operands(binding.value, True) for at in index.positions(each)}
            found[position] = around.pop() if len(around) == 1 else ()
    origins.remember(function, found)


def attribute_as_built(builder: Any, claims: Sequence[Claim]) -> None:
    """Each function as the builder finishes it, which is before the importer runs any pass on it."""
    plain = builder.add_func

    def add_func(function: Any, *args: Any, **keywords: Any) -> Any:
        if isinstance(function, relax.Function):
            attribute(function, claims)
        return plain(function, *args, **keywords)

    builder.add_func = add_func


def _operands(expr: Any, whole: bool = False) -> Iterator[Any]:
    """With `whole`, a variable is its own operand, as it is where a binding is an alias."""
    if isinstance(expr, relax.Call):
        yield from expr.args
    elif isinstance(expr, relax.Tuple):
        yield from expr.fields
    elif isinstance(expr, relax.TupleGetItem):
        yield expr.tuple_value
    elif isinstance(expr, relax.If):
        yield from (expr.cond, expr.true_branch, expr.false_branch)
    elif isinstance(expr, relax.SeqExpr):
        yield from (*(each.var for block in expr.blocks for each in block.bindings), expr.body)
    elif isinstance(expr, list | tuple):
        yield from expr
    elif whole:
        yield expr
