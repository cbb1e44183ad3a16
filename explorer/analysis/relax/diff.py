"""What changed in one function."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from explorer.analysis.relax.dims import dims_by_path, substitute, symbols_in
from explorer.analysis.relax.matching import Matching
from explorer.analysis.relax.notation import annotation_text, distinct_names, value_text
from explorer.analysis.relax.subtyping import classify
from explorer.analysis.relax.table import BindingTable, Signatures
from explorer.model import ir
from explorer.model.annotation import Annotation, Dim, Id, Symbol

# Most telling first.
KINDS = ("changed", "widened", "specialized", "refined", "rewritten", "added", "removed")
ANNOTATION_KINDS = KINDS[:4]


@dataclass(frozen=True, slots=True)
class BindingChange:
    kind: str
    before: ir.Variable | None
    after: ir.Variable | None
    old_value: ir.Expr | None = None
    new_value: ir.Expr | None = None

    @property
    def variable(self) -> ir.Variable:
        variable = self.after or self.before
        assert variable is not None
        return variable


@dataclass(frozen=True, slots=True)
class Note:
    """A change to the function itself, such as an attribute or its purity."""

    kind: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class FunctionDiff:
    """`renamed` maps a symbol to the fresh one that merely stands in for it."""

    changes: tuple[BindingChange, ...] = ()
    notes: tuple[Note, ...] = ()
    matching: Matching = field(default_factory=lambda: Matching({}))
    renamed: dict[Id, Symbol] = field(default_factory=dict)
    names: dict[Id, str] = field(default_factory=dict)

    def text(self, annotation: Annotation) -> str:
        return annotation_text(annotation, self.names)

    def sides(self, change: BindingChange) -> tuple[str | None, str | None]:
        """Values for a rewritten binding, and annotations for any other."""
        if change.kind == "rewritten":
            values = change.old_value, change.new_value
            old, new = (value_text(each, self.names) if each else "parameter" for each in values)
            return old, new
        before, after = change.before, change.after
        return self.text(before.annotation) if before else None, self.text(
            after.annotation
        ) if after else None


class _Classifier:
    def __init__(
        self, pairs: Iterable[tuple[Annotation, Annotation]], old: dict[Id, Symbol], new: dict[Id, Symbol]
    ) -> None:
        self.renamed: dict[Id, Symbol] = {}
        self._replaced: dict[Id, Dim | None] = dict.fromkeys(old.keys() - new.keys())
        self._kinds: dict[tuple[int, int], str | None] = {}
        fresh = new.keys() - old.keys()
        for before, after in pairs if self._replaced else ():
            facing = dict(dims_by_path(after))
            for path, dim in dims_by_path(before):
                if isinstance(dim, Symbol) and path in facing and self._replaced.get(dim.id, dim) is None:
                    other = facing[path]
                    if isinstance(other, Symbol) and other.id in fresh:
                        fresh.remove(other.id)
                        self.renamed[dim.id] = other
                        del self._replaced[dim.id]
                    else:
                        self._replaced[dim.id] = other
        # A symbol that occurs only inside formulas has no position of its own to go by.
        for key in [key for key, dim in self._replaced.items() if dim is None]:
            namesakes = [new[other] for other in fresh if new[other].name == old[key].name]
            if len(namesakes) == 1:
                fresh.remove(namesakes[0].id)
                self.renamed[key] = namesakes[0]
                del self._replaced[key]
        self.names = distinct_names(
            [*new.values(), *(s for key, s in old.items() if key not in self.renamed)]
        )
        self.names |= {key: self.names.get(other.id, other.name) for key, other in self.renamed.items()}

    def kind(self, before: Annotation, after: Annotation) -> str | None:
        key = (id(before), id(after))
        if key not in self._kinds:
            self._kinds[key] = classify(substitute(before, self.renamed), after, self._replaced)
        return self._kinds[key]


def diff_functions(
    before: BindingTable, after: BindingTable, matching: Matching, signatures: Signatures
) -> FunctionDiff:
    pairs = matching.pairs
    back = {new: old for old, new in pairs.items()}
    facing = [
        (before.variables[back[key]].annotation, new.annotation)
        for key, new in after.variables.items()
        if key in back
    ]
    distinct = {(id(old), id(new)): (old, new) for old, new in facing if old is not new}
    classifier = _Classifier(distinct.values(), before.symbols, after.symbols)
    moved = pairs | {key: symbol.id for key, symbol in classifier.renamed.items() if key not in pairs}
    changes = []
    for key, new in after.variables.items():
        new_value = after.values.get(key)
        if key not in back:
            changes.append(BindingChange("added", None, new, None, new_value))
            continue
        old, old_value = before.variables[back[key]], before.values.get(back[key])
        kind = None if old.annotation is new.annotation else classifier.kind(old.annotation, new.annotation)
        if kind is None and old_value is not new_value and _differs(old_value, new_value, moved, signatures):
            kind = "rewritten"
        if kind:
            changes.append(BindingChange(kind, old, new, old_value, new_value))
    changes += [
        BindingChange("removed", old, None, before.values.get(key))
        for key, old in before.variables.items()
        if key not in pairs
    ]
    notes = tuple(_function_notes(before.function, after.function))
    if not changes and [pairs[key] for key in before.variables] != after.keys:
        notes += (Note("rewritten", "bindings in one order", "the same bindings in another"),)
    return FunctionDiff(tuple(changes), notes, matching, classifier.renamed, classifier.names)


def diff_kernels(before: ir.Kernel, after: ir.Kernel) -> FunctionDiff:
    facing = [
        (old, new) for old, new in zip(before.params, after.params, strict=False) if old.name == new.name
    ]
    old_symbols, new_symbols = (
        {symbol.id: symbol for param in kernel.params for symbol in symbols_in(param.annotation)}
        for kernel in (before, after)
    )
    classifier = _Classifier([(b.annotation, a.annotation) for b, a in facing], old_symbols, new_symbols)
    kinds = ((classifier.kind(old.annotation, new.annotation), old, new) for old, new in facing)
    changes = tuple(BindingChange(kind, old, new) for kind, old, new in kinds if kind)
    notes = tuple(attribute_notes(before.attributes, after.attributes))
    return FunctionDiff(changes, notes, renamed=classifier.renamed, names=classifier.names)


def attribute_notes(before: tuple[ir.Attribute, ...], after: tuple[ir.Attribute, ...]) -> Iterator[Note]:
    old, new = ({each.name: f"{each.name} = {each.text}" for each in side} for side in (before, after))
    for name in old | new:
        if old.get(name) != new.get(name):
            yield Note("rewritten", old.get(name), new.get(name))


def _differs(old: ir.Expr | None, new: ir.Expr | None, moved: dict[Id, Id], signatures: Signatures) -> bool:
    if old is None or new is None:
        return True
    (old_head, old_operands), (new_head, new_operands) = signatures.of(old), signatures.of(new)
    return old_head != new_head or tuple([moved.get(each, each) for each in old_operands]) != new_operands


def _function_notes(before: ir.Function, after: ir.Function) -> Iterator[Note]:
    if before.pure != after.pure:
        words = ("pure", "impure") if before.pure else ("impure", "pure")
        yield Note("widened" if before.pure else "refined", *words)
    yield from attribute_notes(before.attributes, after.attributes)
    old, new = (sum(block.dataflow for block in each.body.blocks) for each in (before, after))
    if old != new:
        yield Note("rewritten", *(f"{count} dataflow block{'s' * (count != 1)}" for count in (old, new)))
