"""Rewrites TVMScript from another release's spelling into the installed one's.

Edits are found on the syntax tree and made in place, so every line keeps its number.
"""

import ast
import contextlib
import re
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.compiler.compat.release import Spelling
from explorer.frontends.tvmscript.old_forms import rewrite_old_forms
from explorer.frontends.tvmscript.python_names import is_definition
from explorer.frontends.tvmscript.source_editor import SourceEditor, last_name
from explorer.model.errors import InputError

OLD_TIR_NAMES = {"block": "sblock", "block_attr": "sblock_attr"}
KEYWORDS = {"out_sinfo": "out_ty", "sinfo_args": "ty_args"}
KERNEL_CALLS = ("call_tir", "call_tir_inplace")


@dataclass
class Respelled:
    """`symbols` maps a Python name in `text` to the name of a symbol that the caller must supply."""

    text: str
    changes: list[str]
    symbols: dict[str, str]


def respell(
    text: str,
    tree: ast.Module,
    spelling: Spelling,
    tir: set[str],
    type_vars: dict[str, str],
    defined: set[str],
) -> Respelled:
    """`tir` holds the names of the TIR dialect, and `type_vars` the symbols declared above the text.

    `defined` has every name that the text can see. Only its modules and TVMScript functions are touched.
    """
    older, loose = rewrite_old_forms(text, _definitions(tree), spelling, tir, defined)
    if older.changes:
        tree = ast.parse(text := older.text())
    editor, tree = _Editor(text, spelling, tir), ast.Module(_definitions(tree), [])
    kernels = {node.name: node for node in ast.walk(tree) if _is_kernel(node)}  # type: ignore[attr-defined]
    for kernel in kernels.values():
        assert isinstance(kernel, ast.FunctionDef)
        editor.kernel(kernel)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            editor.call(node, kernels)
        elif isinstance(node, ast.Attribute) and node.attr == "Any" and spelling.struct_info:
            editor.rename(node, "Object")
    for number, function in enumerate(_outer_functions(tree)):
        editor.own_symbols(function, number, type_vars, loose)
    return Respelled(editor.text(), [*older.changes, *editor.changes], editor.symbols)


def _definitions(tree: ast.AST) -> list[ast.stmt]:
    inner = (each for each in ast.iter_child_nodes(tree) if not isinstance(each, ast.expr))
    return (
        [tree]
        if isinstance(tree, ast.stmt) and is_definition(tree)
        else [d for each in inner for d in _definitions(each)]
    )


def _is_kernel(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef) and "prim_func" in map(last_name, node.decorator_list)


def _outer_functions(tree: ast.Module) -> Iterator[ast.FunctionDef]:
    for node in tree.body:
        inner = node.body if isinstance(node, ast.ClassDef) else [node]
        yield from (each for each in inner if isinstance(each, ast.FunctionDef))


def _declarations(function: ast.FunctionDef) -> dict[str, ast.Assign]:
    """The statements of the form `n = T.int64()`."""
    return {
        node.targets[0].id: node
        for node in function.body
        if isinstance(node, ast.Assign)
        and isinstance(node.targets[0], ast.Name)
        and re.fullmatch(r"\w+\.int64\(\)", ast.unparse(node.value))
    }


def _quoted_dims(function: ast.FunctionDef) -> dict[ast.expr, ast.expr]:
    """Each string in a shape in the signature, and the expression that it holds."""
    found: dict[ast.expr, ast.expr] = {}
    for part in filter(None, (function.args, function.returns)):
        for shape in ast.walk(part):
            for dim in shape.elts if isinstance(shape, ast.Tuple | ast.List) else ():
                if isinstance(dim, ast.Constant) and isinstance(dim.value, str):
                    with contextlib.suppress(SyntaxError, ValueError):  # TVM's parser reports it.
                        found[dim] = ast.parse(dim.value, mode="eval").body
    return found


def _names(dim: ast.expr) -> set[str]:
    """The symbols in a dimension: its names, except those such as the `T` of `T.max`."""
    owners = {node.value for node in ast.walk(dim) if isinstance(node, ast.Attribute)}
    return {node.id for node in ast.walk(dim) if isinstance(node, ast.Name) and node not in owners}


class _Editor(SourceEditor):
    def __init__(self, text: str, spelling: Spelling, tir: set[str]) -> None:
        super().__init__(text)
        self._spelling, self._tir = spelling, tir
        self.symbols: dict[str, str] = {}

    def kernel(self, function: ast.FunctionDef) -> None:
        used = [
            node
            for node in ast.walk(function)
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) in self._tir
        ]
        decorator = next(each for each in function.decorator_list if last_name(each) == "prim_func")
        marked = isinstance(decorator, ast.Call) and any(each.arg == "s_tir" for each in decorator.keywords)
        old = any(node.attr in OLD_TIR_NAMES for node in used)
        names = OLD_TIR_NAMES | ({"alloc_buffer": "sblock_alloc_buffer"} if old else {})
        pointers = {
            getattr(n.value, "func", None) for n in ast.walk(function) if isinstance(n, ast.Attribute)
        }
        for node in used:
            if node.attr in names and node not in pointers:  # What `T.allocate` became is in no block.
                self.rename(node, names[node.attr])
        if not marked and (old or any(node.attr == "sblock" for node in used)):
            self._add_keyword(decorator, "s_tir=True", "@T.prim_func → @T.prim_func(s_tir=True)")

    def call(self, node: ast.Call, kernels: dict[str, ast.AST]) -> None:
        name = last_name(node)
        if name == "func_attr" and node.args and isinstance(node.args[0], ast.Dict):
            self._attributes(node.args[0])
        keywords = {new: old for old, new in KEYWORDS.items()} if self._spelling.struct_info else KEYWORDS
        for keyword in node.keywords:
            start = self.span(keyword)[0]
            if keyword.arg in keywords:
                note = f"{keyword.arg} → {keywords[keyword.arg]}"
                self.edit((start, start + len(keyword.arg)), keywords[keyword.arg], note)
            elif self._spelling.struct_info:
                continue
            elif keyword.arg == "out_dtype" and getattr(keyword.value, "value", None) in ("void", ""):
                self.edit(self.span(keyword.value), "None", 'out_dtype="void" → None')
            elif keyword.arg == "value" and name == "Prim":
                raise InputError(
                    f"line {node.lineno}: R.Prim(value=...) exists only up to TVM 0.25. Make the parameter "
                    "the symbol itself, as in `n: T.int64`, or install relax-explorer[tvm25].",
                    node.lineno,
                )
            elif keyword.arg == "tir_vars" and name in KERNEL_CALLS and not self._spelling.tir_vars:
                self._tir_vars(node, keyword, kernels)

    def own_symbols(
        self, function: ast.FunctionDef, number: int, type_vars: dict[str, str], loose: set[str]
    ) -> None:
        """Gives the function symbols of its own, made outside it, where the parser cannot make them."""
        declared, quoted = _declarations(function), _quoted_dims(function)
        # Before TypeVar, a symbol could not be shared between functions. TVM 0.27 prints a symbol as a
        # TypeVar and then declares it again where a match_cast defines it, which its parser refuses.
        names = {
            name: own for name, own in type_vars.items() if name in declared or not self._spelling.type_vars
        }
        note = "TypeVar → a symbol in each function"
        scalar = next((param for param in function.args.args if param.arg in names), None)
        if scalar and _is_kernel(function):
            raise InputError(
                f"line {scalar.lineno}: `{scalar.arg}` is both a TypeVar and a parameter of {function.name}, "
                "which needs TVM 0.27. Install that release.",
                scalar.lineno,
            )
        if loose and not _is_kernel(function):
            names, note = names | {name: name for name in loose}, "undeclared dimensions → symbols"
        if _is_kernel(function) and quoted:
            # TVM 0.26 prints a buffer's symbol in quotes. Every parser takes that as int32, or not at all.
            names |= {name: name for dim in quoted.values() for name in _names(dim) if name in declared}
            note = "quoted buffer dimensions → symbols"

        def own(name: str) -> str:
            self.symbols[f"{name}_of_{number}"] = names[name]
            return f"{name}_of_{number}"

        for name in declared.keys() & names:
            self.edit(self.span(declared[name]), "", note)
        for node in ast.walk(function):
            if (
                isinstance(node, ast.Name)
                and node.id in names
                and not (node.id in declared and declared[node.id].targets[0] is node)
            ):
                self.edit(self.span(node), own(node.id), note)
        for text, dim in quoted.items():
            if (used := _names(dim)) and used <= names.keys():
                for node in ast.walk(dim):
                    if isinstance(node, ast.Name) and node.id in used:
                        node.id = own(node.id)
                self.edit(self.span(text), ast.unparse(dim), note)

    def _attributes(self, table: ast.Dict) -> None:
        for key, value in zip(table.keys, table.values, strict=True):
            if not (isinstance(key, ast.Constant) and str(key.value).startswith(("tir.", "tirx."))):
                continue
            if str(key.value).startswith("tir."):
                new = f'"tirx.{str(key.value)[4:]}"'
                self.edit(self.span(key), new, f'"{key.value!s}" → {new}')
            if isinstance(value, ast.Call) and last_name(value) == "bool" and len(value.args) == 1:
                plain = ast.unparse(value.args[0])
                self.edit(self.span(value), plain, f"{ast.unparse(value)} → {plain}")

    def _tir_vars(self, call: ast.Call, keyword: ast.keyword, kernels: dict[str, ast.AST]) -> None:
        """Scalars came after a kernel's outputs. Now they are arguments like any other, before them."""
        held = keyword.value.args[0] if isinstance(keyword.value, ast.Call) else keyword.value
        kernel = kernels.get(str(last_name(call.args[0]))) if len(call.args) > 1 else None
        if not isinstance(kernel, ast.FunctionDef) or not isinstance(held, ast.List | ast.Tuple):
            return
        given = call.args[1]
        inputs = given.elts if isinstance(given, ast.List | ast.Tuple) else [given]
        note = "tir_vars → scalar arguments"
        self.edit(self.span(given), f"({', '.join(map(ast.unparse, [*inputs, *held.elts]))},)", note)
        self.edit(self.span(keyword), "**{}", note)
        rest = kernel.args.args[len(inputs) :]
        for place, param in zip(rest, rest[-len(held.elts) :] + rest[: -len(held.elts)], strict=False):
            self.edit(self.span(place), ast.unparse(param), note)

    def _add_keyword(self, decorator: ast.expr, keyword: str, note: str) -> None:
        if isinstance(decorator, ast.Call):
            given = [*map(ast.unparse, decorator.keywords), keyword]
            self.edit(self.span(decorator), f"{ast.unparse(decorator.func)}({', '.join(given)})", note)
        else:
            self.edit(self.span(decorator), f"{ast.unparse(decorator)}({keyword})", note)
