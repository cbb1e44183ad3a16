"""Which of a script's names a statement may give another value, by binding them or in place."""

import ast
import builtins
import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence

from explorer.frontends.tvmscript.python_names import (
    FUNCTIONS,
    bound_by,
    dotted,
    free_names,
    in_scope,
    is_definition,
    own_names,
    root_of,
    walk_until,
)

# The state of the seeded generators that libraries share. It is no name, so nothing can hide it.
RANDOM = "the random state"
SEEDS = re.compile(r"(?:^|[._])seed(?:_all)?$")
DRAWS = re.compile(r"(?:^|\.)(?:random\.|rand|init\.|shuffle|choice|uniform|normal)|^(?:torch\.)?nn\.[A-Z]")
# Methods that change their object even where their result is used.
CHANGES = re.compile(r"add|append|pop|popitem|popleft|read\w*|send|setdefault|\w*[^_]_")
GENERATORS = re.compile(r"rng|Random|Generator")
# Called for their effect, these change the first argument, as a library's function may.
CHANGES_ARGUMENT = ("next", "setattr", "delattr")


class ScriptEffects:
    """It errs toward an effect, since a statement that is left out gives a wrong value without a word."""

    def __init__(self, statements: Sequence[ast.stmt]) -> None:
        nodes = [each for statement in statements for each in in_scope(statement)]
        defined = (e for e in nodes if isinstance(e, ast.FunctionDef | ast.ClassDef) and not is_definition(e))
        self.helpers = {each.name: each for each in defined}
        self._bound = set(vars(builtins)).union(*map(bound_by, statements))
        self._imported = set().union(*(bound_by(each) for each in nodes if isinstance(each, ast.alias)))
        self._is_seeded = any(isinstance(e, ast.Call) and SEEDS.search(dotted(e.func)) for e in nodes)
        self._aliases: dict[str, set[str]] = defaultdict(set)
        self._stateful: set[str] = set()
        self._known: dict[ast.AST, set[str]] = {}
        for each in nodes:
            if isinstance(each, ast.For):
                self._join(
                    bound_by(each.target) | free_names(each.iter) - self._imported - vars(builtins).keys()
                )
            elif isinstance(each, ast.Assign) and isinstance(each.value, ast.Call):
                made = dotted(each.value.func)
                if GENERATORS.search(made) or isinstance(self.helpers.get(made), ast.ClassDef):
                    self._stateful |= bound_by(each)
            elif isinstance(each, ast.Assign):
                parts = (*each.targets, each.value, *getattr(each.value, "elts", ()))
                self._join({name for part in parts if (name := root_of(part))})

    def on(self, node: ast.stmt, wanted: set[str]) -> set[str]:
        """Those of the names that it may set."""
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*":
            is_plain = (node.module or "").partition(".")[0] in (*sys.stdlib_module_names, "numpy")
            return wanted - self._bound - {RANDOM} if is_plain else set()
        if node not in self._known:
            changed = self._changed(node, frozenset())
            self._known[node] = bound_by(node).union(changed, *(self._aliases.get(n, ()) for n in changed))
        return self._known[node] & wanted

    def reads(self, node: ast.stmt) -> set[str]:
        return free_names(node) | self._changed(node, frozenset()) & {RANDOM}

    def is_inward(self, call: ast.Call) -> bool:
        """Whether a call that is made for its effect works on the script's own objects."""
        name = dotted(call.func)
        is_method = "." in name and "?" not in name and root_of(call) not in self._imported
        return (
            is_method or name in (*self.helpers, "print", "?.__init__", *CHANGES_ARGUMENT) or _is_random(name)
        )

    def _join(self, names: set[str]) -> None:
        group = names.union(*(self._aliases[name] for name in names))
        self._aliases.update(dict.fromkeys(group, group))

    def _changed(self, node: ast.AST, calling: frozenset[str]) -> set[str]:
        roots: set[str | None] = set()
        for each in _run_now(node):
            if isinstance(each, ast.Attribute | ast.Subscript) and not isinstance(each.ctx, ast.Load):
                roots.add(root_of(each))
            elif isinstance(each, ast.AugAssign):
                roots.add(root_of(each.target))
            elif isinstance(each, ast.Expr) and isinstance(each.value, ast.Call):
                roots.update(self._for_its_effect(each.value))
            elif isinstance(each, ast.Call):
                roots.update(self._by_call(each, calling))
            for decorator in getattr(each, "decorator_list", ()):
                roots.update(self._by_helper(root_of(decorator), [], calling))
        return {name for name in roots if name}

    def _for_its_effect(self, call: ast.Call) -> Iterator[str | None]:
        root, name = root_of(call), dotted(call.func)
        if root not in self._imported:
            yield root if "." in name else None
        elif name.startswith("os.environ."):
            yield root
        elif root not in ("tvm", "logging", "pprint") and not re.search(r"save|dump|assert|show|plot", name):
            yield from map(root_of, call.args[:1])

    def _by_call(self, call: ast.Call, calling: frozenset[str]) -> Iterator[str | None]:
        root, name = root_of(call), dotted(call.func)
        is_method = "." in name and root not in self._imported
        if is_method and (root in self._stateful or CHANGES.fullmatch(name.rpartition(".")[2])):
            yield root
        if self._is_seeded and _is_random(name) and root not in self._stateful:
            yield RANDOM
        yield from map(root_of, call.args[:1] if name in CHANGES_ARGUMENT else ())
        yield from (root_of(each.value) for each in call.keywords if each.arg == "out")
        yield from self._by_helper(root, [*call.args, *(each.value for each in call.keywords)], calling)

    def _by_helper(
        self, name: str | None, args: list[ast.expr], calling: frozenset[str]
    ) -> Iterator[str | None]:
        if name not in self.helpers or name in calling:
            return
        for function in (each for each in ast.walk(self.helpers[name]) if isinstance(each, ast.FunctionDef)):
            inside = set().union(*(self._changed(each, calling | {name}) for each in function.body))
            yield from inside.union(*map(bound_by, function.body)) - own_names(function, function.body)
            if inside & {param.arg for param in function.args.args}:
                yield from map(root_of, args)


def _is_random(call: str) -> bool:
    return bool(SEEDS.search(call) or DRAWS.search(call))


def _run_now(node: ast.AST) -> Iterator[ast.AST]:
    """What a comprehension holds runs at once, and what a function holds does not."""
    return walk_until(node, lambda each: isinstance(each, FUNCTIONS) or is_definition(each))
