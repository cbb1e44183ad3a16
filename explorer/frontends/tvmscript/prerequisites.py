"""The statements of a script that a module's names depend on, without its driver code."""

import ast
import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from explorer.frontends.tvmscript.python_names import (
    FUNCTIONS,
    SCOPES,
    Unknown,
    bound_by,
    dotted,
    free_names,
    in_scope,
    is_definition,
    walk_until,
)
from explorer.frontends.tvmscript.script_effects import ScriptEffects
from explorer.model.errors import InputError

BUILDS = re.compile(
    r"(?:^|\.)(?:Schedule|transform\.\w+|get_pipeline|VirtualMachine)$|^tvm\.compile$|\.build$"
)
# Calls whose result belongs to one run of the script, or which could set any name.
OF_ONE_RUN = re.compile(
    r"^(?:input|exec|globals|exit|quit|sys\.exit|subprocess\..*|os\.system)$|parse_(known_)?args$"
)
ARGUMENTS = ("argv", "stdin")
PLAIN_BINDERS = (ast.Assign, ast.AnnAssign, ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef)
BLOCKS = (ast.If, ast.For, ast.While, ast.With)


@dataclass(frozen=True, slots=True)
class Enclosure:
    """A list of statements, and which of them is or holds the module."""

    body: list[ast.stmt]
    index: int


def drives(node: ast.AST) -> bool:
    """Whether it schedules, transforms or builds."""
    calls = (each for each in walk_until(node, is_definition) if isinstance(each, ast.Call))
    return any(BUILDS.search(dotted(each.func)) for each in calls)


def prerequisites(scopes: Sequence[Enclosure], wanted: set[str], known: set[str]) -> list[ast.stmt]:
    """Raises InputError where a value cannot be known without running driver code."""
    statements = list(_run_before(scopes))
    effects = ScriptEffects(statements)
    slicer, lasting = _Slicer(effects, known), set[str]()
    while True:  # A helper reads its names when it is called, which may be after they are set anew.
        needed = slicer.slice(statements, (wanted | lasting) - known, lasting)
        helpers = (each for node in needed for each in in_scope(node) if isinstance(each, SCOPES[:4]))
        if not (more := set().union(*map(free_names, helpers)) - known - lasting):
            break
        lasting |= more
    for node in needed:
        _refuse_driver(node, slicer.reasons.get(id(node), set()), effects)
    return needed


def _run_before(scopes: Sequence[Enclosure]) -> Iterator[ast.stmt]:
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

    def __init__(self, effects: ScriptEffects, known: set[str]) -> None:
        self._effects, self._known = effects, known
        self.reasons: dict[int, set[str]] = {}

    def slice(self, body: Sequence[ast.stmt], wanted: set[str], lasting: set[str]) -> list[ast.stmt]:
        needed = []
        for node in reversed(body):
            sets = self._effects.on(node, wanted) or (wanted if _sets_anything(node) else set())
            if sets:
                kept, size = node, -1
                while isinstance(node, BLOCKS) and size < len(wanted):
                    size, kept = len(wanted), self._pruned(node, wanted)
                    wanted = wanted | self._effects.reads(kept) - self._known
                if isinstance(node, PLAIN_BINDERS):
                    wanted = wanted - (bound_by(node) - lasting)
                wanted = wanted | self._effects.reads(kept) - self._known
                self.reasons[id(kept)] = sets
                needed.append(kept)
        return needed[::-1]

    def _pruned(self, block: ast.stmt, wanted: set[str]) -> ast.stmt:
        kept = copy.copy(block)
        for part in (part for part in ("body", "orelse") if getattr(block, part, None)):
            body = [
                self._pruned(each, wanted) if isinstance(each, BLOCKS) else each
                for each in getattr(block, part)
                if self._effects.on(each, wanted)
                or any(isinstance(n, ast.Break | ast.Continue) for n in in_scope(each))
            ]
            setattr(kept, part, body or [ast.copy_location(ast.Pass(), block)])
        return kept


def _sets_anything(node: ast.stmt) -> bool:
    return any(isinstance(e, ast.Call) and dotted(e.func) in ("exec", "globals") for e in in_scope(node))


def _refuse_driver(node: ast.stmt, names: set[str], effects: ScriptEffects) -> None:
    name = min(names, default="")
    if isinstance(node, Unknown):
        line, why = node.lineno, node.why
    elif (found := next(_driver_parts(node, effects), None)) is not None:
        line, why = found.lineno, f"cannot be known without running driver code, `{ast.unparse(found)[:60]}`"
    else:
        return
    raise InputError(
        f"line {line}: the module needs `{name}`, which {why}. Write its value just above the module, or run "
        "the whole script with `relax-explorer record`.",
        line,
    )


def _driver_parts(node: ast.stmt, effects: ScriptEffects) -> Iterator[ast.expr]:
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
            yield from (call for call in calls if not effects.is_inward(call))
