"""Rewrites the TVMScript of 2022 to 2024, as in courses and old reports. Each form is a row of a table."""

import ast
from collections.abc import Callable

from explorer.compiler.compat.release import Spelling
from explorer.compiler.options import target_spec
from explorer.frontends.tvmscript.python_names import dotted, free_names
from explorer.frontends.tvmscript.source_editor import SourceEditor, last_name

# Names that a Relax function used to have without the dialect's prefix.
BARE_NAMES = ("Tensor", "Tuple", "Shape", "Object", "Callable", "call_tir")
# Types that took their arguments in square brackets.
SUBSCRIPTED = ("Buffer", "Tensor")


class OldForms(SourceEditor):
    """`loose` has the dimensions that are used and never declared."""

    def __init__(self, text: str, spelling: Spelling, tir: set[str], defined: set[str]) -> None:
        super().__init__(text)
        self.spelling, self.tir, self.defined = spelling, tir, defined
        self.loose: set[str] = set()
        self.module, self.kernels, self.dialect = "", set[str](), ""

    def function(self, node: ast.FunctionDef) -> None:
        decorators = (getattr(each, "func", each) for each in node.decorator_list)
        self.dialect = next(
            (dotted(d).rpartition(".")[0] for d in decorators if last_name(d) == "function"), ""
        )
        self._undefined = free_names(node) - self.defined if self.dialect else set()
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and each.id in BARE_NAMES and each.id in self._undefined:
                start, name = self.span(each)[0], f"{self.dialect}.{each.id}"
                self.edit((start, start), f"{self.dialect}.", f"{each.id} → {name}")
            elif isinstance(each, ast.Subscript) and last_name(each.value) in SUBSCRIPTED:
                self._subscript(each)
            elif isinstance(each, ast.Call) and (rule := CALLS.get(last_name(each) or "")):
                rule(self, each)
            elif isinstance(each, ast.Assign | ast.Expr | ast.With):
                call = each.items[0].context_expr if isinstance(each, ast.With) else each.value
                is_tir = isinstance(call, ast.Call) and dotted(call.func).rpartition(".")[0] in self.tir
                if is_tir and (statement_rule := STATEMENTS.get(last_name(call) or "")):
                    assert isinstance(call, ast.Call)
                    statement_rule(self, each, call, node)

    def _subscript(self, node: ast.Subscript) -> None:
        args = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if last_name(node.value) == "Buffer" and not isinstance(
            args[-1], ast.Constant | ast.Name | ast.Tuple
        ):
            return
        name = ast.unparse(node.value)
        inside = self.tensor_arguments(args) if name.endswith("Tensor") else ", ".join(map(ast.unparse, args))
        self.edit((self.span(node.value)[1], self.span(node)[1]), f"({inside})", f"{name}[…] → {name}(…)")

    def tensor_arguments(self, args: list[ast.expr]) -> str:
        """`_` stood for what is not known."""
        dims = getattr(args[0], "elts", [])
        names = {each.id for dim in dims for each in ast.walk(dim) if isinstance(each, ast.Name)}
        self.loose |= (names & self._undefined) - {"_"}
        texts = ["None" if dotted(each) == "_" else ast.unparse(each) for each in args]
        return ", ".join(["None", *texts[1:2], f"ndim={len(dims)}"] if "_" in names else texts)


def _tensor(forms: OldForms, call: ast.Call) -> None:
    if isinstance(call.func, ast.Name) and call.args:
        text = forms.tensor_arguments(call.args)
        if text != ", ".join(map(ast.unparse, call.args)):
            forms.edit(
                (forms.span(call.args[0])[0], forms.span(call.args[-1])[1]), text, "`_` → an unknown shape"
            )


def _call_tir(forms: OldForms, call: ast.Call) -> None:
    callee = call.args[0] if call.args else None
    name = callee.value if isinstance(callee, ast.Constant) else getattr(callee, "id", None)
    is_string, end = isinstance(callee, ast.Constant), forms.span(call.func)[1]
    if callee and name in forms.kernels and (is_string or name not in forms.defined):
        note = f"""call_tir({'"name"' if is_string else "name"}, …) → call_tir({forms.module}.name, …)"""
        forms.edit(forms.span(callee), f"{forms.module}.{name!s}", note)
    elif is_string:
        note = "call_tir of a packed function → call_dps_packed"
        forms.edit((end - len("call_tir"), end), "call_dps_packed", note)
    dtype = next((each.value for each in call.keywords if each.arg == "dtype"), None)
    dtype = dtype or next((each for each in call.args[3:] if isinstance(each, ast.Constant)), None)
    if dtype is None or len(call.args) < 3:
        return
    shape = call.args[2]
    pairs = (
        zip(getattr(shape, "elts", ()), dtype.elts, strict=False)
        if isinstance(dtype, ast.Tuple)
        else [(shape, dtype)]
    )
    types = ", ".join(f"{forms.dialect}.Tensor({ast.unparse(s)}, {ast.unparse(d)})" for s, d in pairs)
    span = forms.span(shape)[0], forms.span(dtype)[1]
    forms.edit(
        span, f"[{types}]" if isinstance(dtype, ast.Tuple) else types, "a shape and a dtype → a Tensor"
    )


def _size_var(forms: OldForms, call: ast.Call) -> None:
    for keyword in call.keywords:
        if keyword.arg == "is_size_var" and not forms.spelling.size_vars:
            forms.edit(forms.span(keyword), "", "is_size_var dropped")


def _var(forms: OldForms, call: ast.Call) -> None:
    dialect, dtype = (
        dotted(call.func).rpartition(".")[0],
        getattr(call.args[0], "value", None) if call.args else None,
    )
    if dialect in forms.tir and dtype in ("int32", "int64"):
        forms.edit(
            forms.span(call), f"{dialect}.{dtype}()", f'{dialect}.var("{dtype}") → {dialect}.{dtype}()'
        )


def _target(forms: OldForms, call: ast.Call) -> None:
    for each in (*call.args, *(keyword.value for keyword in call.keywords)):
        text = each.value if isinstance(each, ast.Constant) else None
        if isinstance(text, str) and (spec := target_spec(text)) != text:
            forms.edit(forms.span(each), repr(spec), "a target string → a dictionary")


def _allocate(forms: OldForms, statement: ast.stmt, call: ast.Call, kernel: ast.FunctionDef) -> None:
    """It gave a pointer, or before that a buffer, to a name or to the body of a `with`."""
    assert isinstance(call.func, ast.Attribute)
    target = (
        statement.items[0].optional_vars
        if isinstance(statement, ast.With)
        else getattr(statement, "targets", [None])[0]
    )
    if not isinstance(target, ast.Name):
        return
    dialect = ast.unparse(call.func.value)
    given = dict(zip(("extents", "dtype", "scope"), call.args, strict=False)) | {
        k.arg: k.value for k in call.keywords
    }
    keywords = (
        f"{key}={ast.unparse(given[key])}" for key in ("dtype", "scope", "annotations") if key in given
    )
    is_buffer = any(
        isinstance(each, ast.Subscript) and dotted(each.value) == target.id for each in ast.walk(kernel)
    )
    arguments = ", ".join([ast.unparse(given["extents"]), *keywords])
    text = f"{dialect}.alloc_buffer({arguments})" + ".data" * (not is_buffer)
    note = f"{dialect}.allocate → {dialect}.alloc_buffer"
    if isinstance(statement, ast.With):  # A branch that is always taken keeps the body's indentation.
        first = statement.body[0]
        forms.edit((forms.span(statement)[0], forms.span(target)[1]), "if True", note)
        start = forms.span(first)[0]
        is_simple = not hasattr(first, "body")
        joint = "; " if is_simple else "\n" + " " * first.col_offset
        forms.edit((start, start), f"{target.id} = {text}{joint}", note)
    else:
        forms.edit(forms.span(call), text, note)


def _view(forms: OldForms, statement: ast.stmt, call: ast.Call, _: ast.FunctionDef) -> None:
    """A buffer over another's memory has to be declared now."""
    assert isinstance(call.func, ast.Attribute)
    if isinstance(statement, ast.Assign) and any(each.arg == "data" for each in call.keywords):
        forms.rename(call.func, "decl_buffer")


def _drop(forms: OldForms, statement: ast.stmt, call: ast.Call, _: ast.FunctionDef) -> None:
    forms.edit(forms.span(statement), "pass", f"{ast.unparse(call.func)} dropped")


CALLS: dict[str, Callable[[OldForms, ast.Call], None]] = {
    "Tensor": _tensor,
    "call_tir": _call_tir,
    "target": _target,
    "var": _var,
    **dict.fromkeys(("int32", "int64"), _size_var),
}
STATEMENTS: dict[str, Callable[[OldForms, ast.stmt, ast.Call, ast.FunctionDef], None]] = {
    "allocate": _allocate,
    "Buffer": _view,
    "buffer_decl": _view,
    "preflattened_buffer": _drop,
}


def rewrite_old_forms(
    text: str, definitions: list[ast.stmt], spelling: Spelling, tir: set[str], defined: set[str]
) -> tuple[SourceEditor, set[str]]:
    """The edits, and the names of the dimensions that have to be supplied."""
    forms = OldForms(text, spelling, tir, defined)
    for node in definitions:
        members = node.body if isinstance(node, ast.ClassDef) else [node]
        functions = [each for each in members if isinstance(each, ast.FunctionDef)]
        forms.module = node.name if isinstance(node, ast.ClassDef) else ""
        forms.kernels = {each.name for each in functions if forms.module}
        for function in functions:
            forms.function(function)
    return forms, forms.loose
