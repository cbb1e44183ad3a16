"""Where each symbol is defined, checked and used, and where shapes decay."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from explorer.analysis.lenses.inside_kernels import read_symbols
from explorer.analysis.lenses.vocabulary import (
    Fact,
    Lens,
    LensContext,
    LensFinding,
    Mark,
    Offer,
    Reading,
    finding,
    listed,
)
from explorer.analysis.relax.dims import dims_by_path, symbols_in, symbols_in_dim
from explorer.analysis.relax.notation import Names, callee_name, dim_text, plain_name, value_text
from explorer.analysis.relax.table import RETURN, BindingTable, leaves
from explorer.model import ir, known_passes
from explorer.model.annotation import Annotation, Id, ScalarType, ShapeType, Symbol, TensorType, TupleType

HEAP = "vm.builtin.alloc_shape_heap"

SIZES = (ir.Shape, ir.Scalar)
Operand = ir.Variable | ir.Constant


@dataclass
class Account:
    """`ahead` lists the parameters that use the symbol before the one that defines it."""

    symbol: Symbol
    definer: Id | None = None
    definition: str | None = None
    checks: list[tuple[Id, str]] = field(default_factory=list)
    ahead: list[str] = field(default_factory=list)
    uses: list[Id] = field(default_factory=list)


def accounts(table: BindingTable, names: Names) -> dict[Id, Account]:
    found: dict[Id, Account] = {}

    def account(symbol: Symbol) -> Account:
        return found.get(symbol.id) or found.setdefault(symbol.id, Account(symbol))

    for key, variable in table.variables.items():
        value, annotation = table.values.get(key), variable.annotation
        if value is not None and not isinstance(value, ir.MatchCast):
            inputs = [each for each in leaves(value) if isinstance(each, SIZES)]
            dims = [
                dim for each in inputs for dim in (each.dims if isinstance(each, ir.Shape) else (each.value,))
            ]
            for symbol in {*table.symbols_of(annotation), *(s for dim in dims for s in symbols_in_dim(dim))}:
                account(symbol).uses.append(key)
            continue
        if (
            value is None
            and isinstance(annotation, ScalarType)
            and annotation.value is None
            and "int" in annotation.dtype
        ):
            own = account(Symbol(key, variable.name))
            own.definer, own.definition = key, f"the scalar parameter `{variable.name}`"
        places = [
            (_where(variable, value, path), dim)
            for path, dim in dims_by_path(annotation)
            if path[-1:] != (-2,)
        ]
        for where, dim in places:
            if isinstance(dim, Symbol) and account(dim).definer is None:
                account(dim).definer, account(dim).definition = key, where
        for where, dim in places:
            for symbol in dict.fromkeys(symbols_in_dim(dim)):
                own = account(symbol)
                if own.definition != where:
                    own.checks.append((key, f"{where} is {dim_text(dim, names)}"))
                if own.definer is None:
                    own.ahead.append(variable.name)
    return found


def _where(variable: ir.Variable, value: ir.Expr | None, path: tuple[int, ...]) -> str:
    owner = f"`{variable.name}`" if value is None else f"the match_cast `{variable.name}`"
    if isinstance(variable.annotation, ScalarType):
        return f"the scalar {'parameter ' * (value is None)}{owner}"
    return (
        f"{'element' if isinstance(variable.annotation, ShapeType) else 'axis'} {path[-1]} of {owner}"
        if path
        else owner
    )


def _known(annotation: Annotation) -> bool | None:
    """Whether a shape is known, or None for something that has none."""
    if isinstance(annotation, TensorType | ShapeType):
        return annotation.dims is not None or annotation.ndim == 0
    if isinstance(annotation, TupleType):
        fields = [known for each in annotation.fields if (known := _known(each)) is not None]
        return all(fields) if fields else None
    return None


def _shaping(value: ir.Expr) -> list[Operand]:
    """The operands that a value's shape comes from. An `if`'s condition only chooses between two."""
    if isinstance(value, ir.If):
        return [each for each in (value.then.result, value.otherwise.result) if isinstance(each, Operand)]
    return [each for each in leaves(value) if isinstance(each, ir.Variable)]


def decays(table: BindingTable) -> Iterator[tuple[Id, list[Operand]]]:
    """The bindings whose shape is unknown although those of all their operands are known."""
    if not any(_known(each) is False for each in table.annotations) or _is_lowered(table):
        return
    for key, value in table.values.items():
        if _known(table.variables[key].annotation) is False:
            shaped = [each for each in _shaping(value) if _known(each.annotation) is not None]
            if shaped and all(_known(each.annotation) for each in shaped):
                yield key, shaped


def _is_lowered(table: BindingTable) -> bool:
    return any(callee_name(value) == HEAP for value, _ in zip(table.values.values(), range(4), strict=False))


def _lost(table: BindingTable, operands: list[Operand]) -> str:
    return listed(table.symbol_name(symbol) for each in operands for symbol in symbols_in(each.annotation))


def _decay_message(function: str, table: BindingTable, key: Id, operands: list[Operand]) -> str:
    def described(operand: Operand) -> str:
        return f"`{value_text(operand)}` is {table.text(operand.annotation)}"

    was = described(next((each for each in operands if symbols_in(each.annotation)), operands[0]))
    now = table.text(table.variables[key].annotation)
    lost = f", which loses {names}" if (names := _lost(table, operands)) else ""
    if key == RETURN:
        return (
            f"Information is lost at the return: {was}, but {function} is declared to "
            f"return {now}{lost}. A return annotation can name only symbols that a parameter's shape "
            "defines; bind the symbol, or let callers match_cast the result."
        )
    why = f"although {was}{lost}"
    if isinstance(table.values[key], ir.If) and len({each.annotation for each in operands}) > 1:
        why = f"because its branches differ: {' and '.join(map(described, operands))}"
    return f"`{table.name(key)}` is only {now}, {why}. Follow it with a match_cast to name its dimensions."


def findings(context: LensContext) -> Iterator[LensFinding]:
    for name, table in context.tables.items():
        found = list(decays(table))
        casts = (
            (value.source for value in table.values.values() if isinstance(value, ir.MatchCast))
            if found
            else ()
        )
        recovered = {source.id for source in casts if isinstance(source, ir.Variable)}
        for key, operands in found:
            if key in recovered:
                continue
            message = _decay_message(name, table, key, operands)
            yield finding(
                table,
                name,
                key,
                "the return loses a shape" if key == RETURN else "a shape decays to a rank",
                message,
            )
        header = BindingTable(table.function, {param.id: param for param in table.function.params}, {})
        for each in accounts(header, table.names).values():
            if each.definer is None and each.checks:
                (key, where), symbol = each.checks[0], table.symbol_name(each.symbol)
                message = (
                    f"{symbol} is never defined: {where}, and TVM solves no equations. "
                    f"Add a parameter with {symbol} alone as a dimension."
                )
                yield finding(table, name, key, "a symbol is never defined", message)


def read(context: LensContext, function: str) -> Reading:
    table = context.tables[function]
    found = accounts(table, table.names)
    # BindSymbolicVars goes by name, and refuses one that two symbols share.
    shared = {plain_name(name) for name in table.names.values()}
    reading = Reading(
        f"{len(found)} symbol{'s' * (len(found) != 1)}." if found else "Every known dimension is a number."
    )
    if _is_lowered(table):
        reading.summary += (
            " VMShapeLower has moved them into the shape heap, so annotations lose them by design."
        )
    upper, lower = (
        ir.literal_attribute(table.function, f"tir_var_{side}_bound") or {} for side in ("upper", "lower")
    )
    used: dict[Id, list[str]] = {}
    for each in found.values():
        name = table.symbol_name(each.symbol)
        lines = [f"Defined by {each.definition}." if each.definition else "Never defined."]
        if each.checks:
            lines.append(f"Checked at run time: {listed((where for _, where in each.checks), 4)}.")
        if each.ahead and each.definition:
            lines.append(f"`{each.ahead[0]}` uses it before its definition, which is legal in a signature.")
        if each.uses:
            lines.append(f"Used by {listed(map(table.name, each.uses))}.")
        bounds = [
            f"at {word} {table[each.symbol.name]}"
            for word, table in (("least", lower), ("most", upper))
            if each.symbol.name in table
        ]
        lines.append(f"Bounds: {' and '.join(bounds) or 'none given'}.")
        bindable = (
            each.definer is not None and each.definer not in table.values and each.symbol.name not in shared
        )
        offer = Offer(
            f"{name} =", f"{known_passes.BIND_SYMBOLS}({{{each.symbol.name!r}: {{}}}}, {function!r})", "16"
        )
        reading.facts.append(Fact(name, tuple(lines), each.definer, offer if bindable else None))
        if each.definer is not None:
            reading.marks.append(Mark(each.definer, f"defines {name}", "good"))
        reading.marks += [Mark(key, f"checks {name}") for key in dict.fromkeys(key for key, _ in each.checks)]
        for key in each.uses:
            used.setdefault(key, []).append(name)
    reading.marks += [Mark(key, f"uses {listed(symbols)}") for key, symbols in used.items()]
    for key, operands in decays(table):
        reading.marks.append(Mark(key, f"loses {_lost(table, operands) or 'its shape'}", "bad"))
    return reading


LENS = Lens(
    "symbols",
    "Where each symbolic dimension is defined, checked, used and lost",
    read,
    findings,
    read_kernel=read_symbols,
)
