"""The statements of a script that a module's names depend on, without its driver code."""

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from explorer.frontends.margins import DECORATOR
from explorer.model.errors import InputError

BUILDS = re.compile(
    r"(?:^|\.)(?:Schedule|transform\.\w+|get_pipeline|VirtualMachine)$|^tvm\.compile$|\.build$"
)
# Calls whose result belongs to one run of the script, or which could set any name.
OF_ONE_RUN = re.compile(
    r"^(?:input|exec|globals|exit|quit|sys\.exit|subprocess\..*|os\.system)$|parse_(known_)?args$"
)
ARGUMENTS = ("argv", "stdin")
CHANGING_METHODS = frozenset(
    [
        "add",
        "append",
        "clear",
        "discard",
        "extend",
        "fill",
        "insert",
        "pop",
        "popitem",
        "remove",
        "reverse",
        "seed",
        "setdefault",
        "sort",
        "update",
    ]
)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
SCOPES = (*FUNCTIONS, ast.ClassDef, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
PLAIN_BINDERS = (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
BLOCKS = (ast.If, ast.For, ast.While, ast.With)


@dataclass(frozen=True, slots=True)
class Scope:
    """A list of statements, and which of them is or holds the module."""

    body: list[ast.stmt]
    index: int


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


def drives(node: ast.AST) -> bool:
    """Whether it schedules, transforms or builds."""
    is_here = isinstance(node, ast.Call) and bool(BUILDS.search(dotted(node.func)))
    return is_here or any(drives(each) for each in ast.iter_child_nodes(node) if not is_definition(each))


def bound_by(node: ast.AST) -> set[str]:
    """In the scope where it stands."""
    if isinstance(node, Unknown):
        return node.names
    found = set()
    for each in _in_scope(node):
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
    for each in _in_scope(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Load):
            found.add(each.id)
        elif isinstance(each, ast.AugAssign):
            found |= bound_by(each.target)
        elif isinstance(each, SCOPES):
            body = getattr(each, "body", None)
            inner = [body] if isinstance(body, ast.expr) else body or list(ast.iter_child_nodes(each))
            heading = [part for part in ast.iter_child_nodes(each) if all(part is not b for b in inner)]
            hidden = set() if isinstance(each, ast.ClassDef) else _own_names(each, inner)
            found |= set().union(*map(free_names, inner)) - hidden
            found = found.union(*map(free_names, heading))
    return found


def _own_names(scope: ast.AST, inner: Sequence[ast.AST]) -> set[str]:
    params = (
        {each.arg for each in ast.walk(scope.args) if isinstance(each, ast.arg)}
        if isinstance(scope, FUNCTIONS)
        else set()
    )
    shared = {
        name
        for part in inner
        for each in _in_scope(part)
        if isinstance(each, ast.Global)
        for name in each.names
    }
    return params.union(*map(bound_by, inner)) - shared


def _in_scope(node: ast.AST) -> Iterator[ast.AST]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += () if isinstance(each, SCOPES) else ast.iter_child_nodes(each)


def prerequisites(scopes: Sequence[Scope], wanted: set[str], known: set[str]) -> list[ast.stmt]:
    """Raises InputError where a value cannot be known without running driver code."""
    statements = list(_run_before(scopes))
    slicer, lasting = _Slicer(statements, known), set[str]()
    while True:  # A helper reads its names when it is called, which may be after they are set anew.
        needed = slicer.slice(statements, (wanted | lasting) - known, lasting)
        helpers = (each for node in needed for each in _in_scope(node) if isinstance(each, SCOPES[:4]))
        if not (more := set().union(*map(free_names, helpers)) - known - lasting):
            break
        lasting |= more
    for node in needed:
        _refuse_driver(node, slicer.reasons.get(id(node), set()))
    return needed


def _run_before(scopes: Sequence[Scope]) -> Iterator[ast.stmt]:
    """What Python has run by the time that it reaches the module."""
    for depth, scope in enumerate(scopes):
        holder, later = scope.body[scope.index], scope.body[scope.index + 1 :]
        outer = scopes[depth - 1].body[scopes[depth - 1].index] if depth else None
        is_last = depth == len(scopes) - 1
        if is_last or not (isinstance(outer, ast.ClassDef) and isinstance(holder, FUNCTIONS)):
            yield from scope.body[: scope.index]  # A method does not see its class's names.
        if is_last:
            return
        if isinstance(holder, ast.FunctionDef | ast.ClassDef):
            calls = [at for at, each in enumerate(later) if holder.name in free_names(each)] or [len(later)]
            yield from () if isinstance(outer, ast.ClassDef) else later[: calls[0]]
            for each in later[calls[0] : calls[-1] + 1]:
                yield Unknown.of(bound_by(each), each.lineno, f"is set by the code that calls {holder.name}")
        if isinstance(holder, ast.FunctionDef):
            params = (each.arg for each in ast.walk(holder.args) if isinstance(each, ast.arg))
            yield Unknown.of(params, holder.lineno, f"is an argument of {holder.name}")
        elif isinstance(holder, ast.For | ast.While):
            inner = scopes[depth + 1]
            changing = [
                *inner.body[inner.index + 1 :],
                *([holder.target] if isinstance(holder, ast.For) else []),
            ]
            changing += [each for each in inner.body[: inner.index] if isinstance(each, ast.AugAssign)]
            yield Unknown.of(
                set().union(*map(bound_by, changing)), holder.lineno, "changes in the loop around the module"
            )
        elif isinstance(holder, ast.With):
            yield Unknown.of(set().union(*map(bound_by, holder.items)), holder.lineno, "is set by a `with`")


class _Slicer:
    """`reasons` has, by each needed statement's identity, the wanted names that it sets."""

    def __init__(self, statements: Sequence[ast.stmt], known: set[str]) -> None:
        self._known = known
        self.reasons: dict[int, set[str]] = {}
        nodes = [each for statement in statements for each in _in_scope(statement)]
        self._helpers = {e.name: e for e in nodes if isinstance(e, ast.FunctionDef) and not is_definition(e)}
        self._aliases: dict[str, set[str]] = defaultdict(set)
        for each in nodes:
            if isinstance(each, ast.Assign):
                names = {
                    root_of(part) for part in (*each.targets, each.value) if not isinstance(part, ast.Call)
                }
                group = set().union(*({name} | self._aliases[name] for name in names if name))
                self._aliases.update(dict.fromkeys(group, group))

    def slice(self, body: Sequence[ast.stmt], wanted: set[str], lasting: set[str]) -> list[ast.stmt]:
        needed = []
        for node in reversed(body):
            sets = self._effects(node) & wanted or (wanted if _sets_anything(node) else set())
            if sets:
                kept, size = node, -1
                while isinstance(node, BLOCKS) and size < len(wanted):
                    size, kept = len(wanted), self._pruned(node, wanted)
                    wanted = wanted | free_names(kept) - self._known
                if isinstance(node, PLAIN_BINDERS):
                    wanted = wanted - (bound_by(node) - lasting)
                wanted = wanted | free_names(kept) - self._known
                self.reasons[id(kept)] = sets
                needed.append(kept)
        return needed[::-1]

    def _pruned(self, block: ast.stmt, wanted: set[str]) -> ast.stmt:
        kept = copy.copy(block)
        for part in (part for part in ("body", "orelse") if getattr(block, part, None)):
            body = [
                self._pruned(each, wanted) if isinstance(each, BLOCKS) else each
                for each in getattr(block, part)
                if self._effects(each) & wanted
                or any(isinstance(n, ast.Break | ast.Continue) for n in _in_scope(each))
            ]
            setattr(kept, part, body or [ast.copy_location(ast.Pass(), block)])
        return kept

    def _effects(self, node: ast.AST) -> set[str]:
        changed = self._changed(node, frozenset())
        return bound_by(node).union(changed, *(self._aliases.get(name, ()) for name in changed))

    def _changed(self, node: ast.AST, calling: frozenset[str]) -> set[str]:
        """The names whose objects it changes in place, and those that the helpers it calls set."""
        roots: set[str | None] = set()
        for each in _in_scope(node):
            if isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
                roots.add(root_of(each))
            elif isinstance(each, ast.AugAssign):
                roots.add(root_of(each.target))
            elif isinstance(each, ast.Call):
                name = dotted(each.func)
                if "." in name and name.rpartition(".")[2] in CHANGING_METHODS and not _is_library(name):
                    roots.add(root_of(each))
                if name in self._helpers and name not in calling:
                    helper = self._helpers[name]
                    inside = set().union(*(self._changed(s, calling | {name}) for s in helper.body))
                    own = _own_names(helper, helper.body)
                    roots |= inside.union(*map(bound_by, helper.body)) - own
                    if inside & {param.arg for param in helper.args.args}:
                        roots |= {root_of(arg) for arg in (*each.args, *(k.value for k in each.keywords))}
        return {name for name in roots if name}


def _is_library(call: str) -> bool:
    """`np.add` changes nothing, though `np.random.seed` does."""
    return call.partition(".")[0] in ("np", "numpy", "torch", "operator", "sys", "os") and "seed" not in call


def _sets_anything(node: ast.stmt) -> bool:
    return any(isinstance(e, ast.Call) and dotted(e.func) in ("exec", "globals") for e in _in_scope(node))


def _refuse_driver(node: ast.stmt, names: set[str]) -> None:
    name = min(names, default="")
    if isinstance(node, Unknown):
        line, why = node.lineno, node.why
    elif (found := next(_driver_parts(node), None)) is not None:
        line, why = found.lineno, f"cannot be known without running driver code, `{ast.unparse(found)[:60]}`"
    else:
        return
    raise InputError(
        f"line {line}: the module needs `{name}`, which {why}. Write its value just above the module, or run "
        "the whole script with `relax-explorer record`.",
        line,
    )


def _driver_parts(node: ast.stmt) -> Iterator[ast.expr]:
    for each in ast.walk(node):
        if (
            isinstance(each, ast.Call)
            and (BUILDS.search(name := dotted(each.func)) or OF_ONE_RUN.search(name))
        ) or (isinstance(each, ast.Attribute | ast.Name) and dotted(each).removeprefix("sys.") in ARGUMENTS):
            yield each
        elif isinstance(each, ast.FunctionDef) and not each.decorator_list:
            # A call whose result a helper throws away is made for its effect.
            calls = (
                s.value for s in ast.walk(each) if isinstance(s, ast.Expr) and isinstance(s.value, ast.Call)
            )
            yield from (
                c
                for c in calls
                if dotted(c.func).rpartition(".")[2] not in (*CHANGING_METHODS, "print", "__init__")
            )
