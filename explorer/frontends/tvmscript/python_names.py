"""Which names a Python statement binds and reads."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from explorer.frontends.tvmscript.margins import DECORATOR

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Unknown(ast.Pass):
    """Stands where `names` get values that cannot be told. `why` goes after a name, in a sentence."""

    names: set[str]
    why: str

    @classmethod
    def of(cls, names: Iterable[str], line: int, why: str) -> "Unknown":
        made = cls(lineno=line, col_offset=0)
        made.names, made.why = set(names), why
        return made


def is_definition(node: ast.AST) -> bool:
    decorators = getattr(node, "decorator_list", ())
    return any(re.match(DECORATOR, f"@{dotted(getattr(each, 'func', each))}") for each in decorators)


def dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f"{dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def root_of(node: ast.AST) -> str | None:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def bound_by(node: ast.AST) -> set[str]:
    """In the scope where it stands."""
    if isinstance(node, Unknown):
        return node.names
    found = set()
    for each in in_scope(node):
        if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load):
            found.add(each.id)
        elif isinstance(each, ast.alias):
            found.add((each.asname or each.name).partition(".")[0])
        elif name := getattr(each, "name", None):
            found.add(name)
    return set() if isinstance(node, ast.AnnAssign) and node.value is None else found


def free_names(node: ast.AST) -> set[str]:
    """What it reads from the scope where it stands."""
    found = set()
    for each in in_scope(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load):
            found.add(each.id)
        elif isinstance(each, ast.AugAssign):
            found |= bound_by(each.target)
        elif isinstance(each, SCOPES):
            body = getattr(each, "body", None)
            inner = [body] if isinstance(body, ast.expr) else body or list(ast.iter_child_nodes(each))
            heading = set(ast.iter_child_nodes(each)).difference(inner)
            hidden = set() if isinstance(each, ast.ClassDef) else own_names(each, inner)
            found |= set().union(*map(free_names, inner)) - hidden
            found = found.union(*map(free_names, heading))
    return found


def own_names(scope: ast.AST, inner: Sequence[ast.AST]) -> set[str]:
    params = (
        {each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)}
        if isinstance(scope, FUNCTIONS)
        else set()
    )
    shared = {
        name
        for part in inner
        for each in in_scope(part)
        if isinstance(each, ast.Global)
        for name in each.names
    }
    return params.union(*map(bound_by, inner)) - shared


def walk_until(node: ast.AST, is_closed: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    """As `ast.walk`, but a node that is closed is given without its parts."""
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += () if is_closed(each) else ast.iter_child_nodes(each)


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    return walk_until(node, lambda each: isinstance(each, SCOPES))
