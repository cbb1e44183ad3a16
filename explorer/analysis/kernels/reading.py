"""Reads a PrimFunc from its printed TVMScript, which is all that a saved trace holds of it.

The printer writes one statement a line, and a pass leaves most lines alone. So each distinct line
is read once, and the indentation puts them together.
"""

import ast
import contextlib
import functools
from dataclasses import dataclass, field, replace

from explorer.analysis.kernels.expressions import dotted, dtype_of, read_all, read_expression
from explorer.model import tir

ZERO = tir.Imm(0, "int32")
DEEPEST = 150
LOOP_KINDS = {"range": "serial"} | {f"T.{k}": k for k in ("serial", "parallel", "vectorized", "unroll")}
ALLOCATIONS = {
    "T.alloc_buffer": "global", "T.sblock_alloc_buffer": "global", "T.alloc_local": "local",
    "T.alloc_shared": "shared",
}  # fmt: skip
# What a block declares about itself is not trusted, and its statements say the same.
DECLARATIONS = ("#", "@", "T.reads(", "T.writes(", "T.sblock_attr(")


@dataclass
class _Open:
    """A statement whose body is still being read."""

    indent: int
    statement: tir.Compound
    body: list[tir.Stmt] = field(default_factory=list)
    is_else: bool = False
    threads: dict[str, str] = field(default_factory=dict)


def read_kernel(text: str) -> tir.PrimFunc:
    lines = tuple(text.split("\n"))
    first = next((at for at, line in enumerate(lines) if line.startswith("def ")), None)
    header = _read_line(lines[first])[0] if first is not None else None
    if first is None or not isinstance(header, tir.PrimFunc):
        return tir.PrimFunc("", lines=lines, body=(tir.OpaqueStmt(text[:200]),))
    stack = [_Open(0, replace(header, lines=lines, line=first))]
    for number in range(first + 1, len(lines)):
        line = lines[number].lstrip()
        indent = len(lines[number]) - len(line)
        if line and indent and not line.startswith(DECLARATIONS):
            while stack[-1].indent >= indent:
                _close(stack)
            _take(stack, line, indent, number)
    while len(stack) > 1:
        _close(stack)
    function = stack[0].statement
    assert isinstance(function, tir.PrimFunc)
    return replace(function, body=tuple(stack[0].body))


def _take(stack: list[_Open], line: str, indent: int, number: int) -> None:
    if line.startswith(("else:", "elif ")) and stack[-1].body and isinstance(stack[-1].body[-1], tir.IfElse):
        stack.append(_Open(indent, stack[-1].body[-1], is_else=True))
        stack[-2].body.pop()
        if line == "else:":
            return
        line = line[2:]
    if line.startswith("T.func_attr("):
        stack[0].statement = replace(stack[0].statement, attributes=_attributes(line))  # type: ignore[call-arg]
        return
    if len(stack) > DEEPEST:
        stack[-1].body.append(tir.OpaqueStmt(line, line=number))
        return
    for read in _read_line(line):
        statement, outer = replace(read, line=number), stack[-1].statement
        match statement:
            case tir.Let(name, value=tir.Op("env_thread", (tir.Imm(str(tag)),))):
                stack[0].threads[name] = tag
            case tir.Loop(name, kind="env_thread"):
                tagged = replace(statement, kind=stack[0].threads.get(name, name))
                stack.append(_Open(indent - (not line.endswith(":")), tagged))
            case tir.Evaluate(tir.Op("where", (predicate,))) if isinstance(outer, tir.SBlock):
                stack[-1].statement = replace(outer, predicate=predicate)
            case tir.Compound() if line.endswith(":"):
                stack.append(_Open(indent, statement))
            case tir.Loop() | tir.Attr():  # Without `with`, it spans the rest of its scope.
                stack.append(_Open(indent - 1, statement))
            case _:
                stack[-1].body.append(statement)


def _close(stack: list[_Open]) -> None:
    done = stack.pop()
    if done.is_else and isinstance(done.statement, tir.IfElse):
        stack[-1].body.append(_with_else(done.statement, tuple(done.body)))
    else:
        stack[-1].body.append(replace(done.statement, body=tuple(done.body)))


def _with_else(branch: tir.IfElse, body: tuple[tir.Stmt, ...]) -> tir.IfElse:
    """After an `elif`, an `else` belongs to the innermost branch."""
    inner = branch.otherwise[0] if branch.otherwise else None
    return replace(branch, otherwise=(_with_else(inner, body),) if isinstance(inner, tir.IfElse) else body)


@functools.lru_cache(256)
def _attributes(line: str) -> dict[str, object]:
    found = {}
    with contextlib.suppress(SyntaxError):
        if isinstance(given := ast.parse(line[len("T.func_attr") :], mode="eval").body, ast.Dict):
            for key, value in zip(given.keys, given.values, strict=True):
                with contextlib.suppress(ValueError):  # It is an expression.
                    plain = value.args[0] if isinstance(value, ast.Call) and value.args else value
                    found[ast.literal_eval(key or value)] = ast.literal_eval(plain)
    return found


@functools.lru_cache(16_384)
def _read_line(line: str) -> tuple[tir.Stmt, ...]:
    """Statements that have a body come without it, each inside the one before."""
    try:
        return _statements(ast.parse(f"{line} pass" if line.endswith(":") else line).body[0]) or (
            tir.OpaqueStmt(line),
        )
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return (tir.OpaqueStmt(line),)


def _statements(node: ast.stmt) -> tuple[tir.Stmt, ...]:
    match node:
        case ast.Assign(targets=[ast.Subscript(value=ast.Name(id=buffer), slice=indices)]):
            return (tir.Store(buffer, read_all(indices), read_expression(node.value)),)
        case ast.Assign(targets=[target]):
            return _definitions(_names(target), node.value)
        case ast.AnnAssign(target=ast.Name(id=name)):
            dtype, value = dtype_of(node.annotation), read_expression(node.value) if node.value else None
            if isinstance(node.annotation, ast.Subscript) or dtype in (None, "handle"):
                return (tir.Let(name, dtype, value),)
            scalar = tir.Allocate(tir.Buffer(name, (tir.Imm(1, "int32"),), str(dtype), "local"))
            return (scalar, tir.Store(name, (ZERO,), value)) if value else (scalar,)
        case ast.For(iter=ast.Call() as call):
            return _loops(_names(node.target), call)
        case ast.With(items=[ast.withitem(context_expr=ast.Call() as call, optional_vars=target)]):
            return _scope(call, _names(target)[0] if target else "")
        case ast.Expr(value=value):
            scope = _scope(value, "") if isinstance(value, ast.Call) else ()
            match read_expression(value):
                case tir.Op("ret", (result,)):
                    return (tir.Return(result),)
                case tir.Op("evaluate", (inner,)) | inner:
                    return scope or (tir.Evaluate(inner),)
        case ast.If():
            return (tir.IfElse(read_expression(node.test)),)
        case ast.While():
            return (tir.While(read_expression(node.test)),)
        case ast.Assert():
            return (tir.Assert(read_expression(node.test)),)
        case ast.Return(value=ast.expr() as value):
            return (tir.Return(read_expression(value)),)
        case ast.FunctionDef():
            return (tir.PrimFunc(node.name, tuple(map(_parameter, node.args.args))),)
    return ()


def _names(target: ast.expr) -> list[str]:
    return [dotted(each) for each in (target.elts if isinstance(target, ast.Tuple) else [target])]


def _parameter(node: ast.arg) -> tir.Buffer | tir.Let:
    if isinstance(call := node.annotation, ast.Call) and dotted(call.func) == "T.Buffer":
        return _buffer(node.arg, call.args, call)
    return tir.Let(node.arg, dtype_of(call) if call else None, None)


def _buffer(name: str, args: list[ast.expr], call: ast.Call, scope: str = "global") -> tir.Buffer:
    given = dict(zip(("shape", "dtype"), args, strict=False)) | {k.arg: k.value for k in call.keywords}

    def sizes(key: str) -> tuple[tir.PrimExpr, ...]:
        """A symbol is in quotes where it first appears."""
        read = read_all(given[key]) if key in given else ()
        quoted = (each.value if isinstance(each, tir.Imm) else None for each in read)
        return tuple(
            read_expression(ast.parse(text, mode="eval").body) if isinstance(text, str) else each
            for text, each in zip(quoted, read, strict=True)
        )

    dtype = ast.literal_eval(given["dtype"]) if "dtype" in given else "float32"
    scope = ast.literal_eval(given["scope"]) if "scope" in given else scope
    offset, data = (next(iter(sizes(key)), None) for key in ("elem_offset", "data"))
    return tir.Buffer(name, sizes("shape"), dtype, scope, sizes("strides"), offset, data)


def _definitions(names: list[str], value: ast.expr) -> tuple[tir.Stmt, ...]:
    if isinstance(value, ast.Tuple):
        return tuple(
            s for name, each in zip(names, value.elts, strict=True) for s in _definitions([name], each)
        )
    name = names[0]
    if isinstance(value, ast.Subscript) and isinstance(region := read_expression(value), tir.Load):
        ranges = [each.args for each in region.indices if isinstance(each, tir.Op) and each.name == "slice"]
        if ranges:
            shape = tuple(tir.Op("-", each[1::-1]) for each in ranges)
            return (tir.MatchBuffer(tir.Buffer(name, shape, ""), region),)
    if not isinstance(value, ast.Call):
        return (tir.Let(name, None, read_expression(value)),)
    called, args = dotted(value.func), value.args
    if called in ALLOCATIONS:
        return (tir.Allocate(_buffer(name, args, value, ALLOCATIONS[called])),)
    if called in ("T.decl_buffer", "T.Buffer"):
        buffer = _buffer(name, args, value)
        return (tir.Declare(buffer) if buffer.data or called == "T.Buffer" else tir.Allocate(buffer),)
    if called == "T.match_buffer":
        return (tir.MatchBuffer(_buffer(name, args[1:], value), read_expression(args[0])),)
    if called.endswith(".view") and not value.keywords:
        read = tuple(map(read_expression, args))
        dtype = read[0].value if isinstance(read[0], tir.Imm) and isinstance(read[0].value, str) else None
        return (tir.Reshape(name, called.removesuffix(".view"), () if dtype else read, dtype),)
    if called == "T.axis.remap":
        kinds = ast.literal_eval(args[0])
        return tuple(
            tir.Axis(each, kind == "R", bound)
            for each, kind, bound in zip(names, kinds, read_all(args[1]), strict=True)
        )
    if called.startswith("T.axis."):
        start = (ZERO, *read_all(args[0]))[-2]
        return (tir.Axis(name, called.endswith("reduce"), read_expression(args[1]), start),)
    if (dtype := dtype_of(value)) and (not args or dtype == "handle"):
        return (tir.Let(name, dtype, None),)
    return _scope(value, name) or (tir.Let(name, None, read_expression(value)),)


def _loops(names: list[str], call: ast.Call) -> tuple[tir.Stmt, ...]:
    called, args = dotted(call.func), tuple(map(read_expression, call.args))
    keywords = {each.arg: each.value for each in call.keywords}
    if called == "T.grid":
        return tuple(tir.Loop(name, ZERO, stop) for name, stop in zip(names, args, strict=True))
    kind = ast.literal_eval(keywords["thread"]) if "thread" in keywords else LOOP_KINDS.get(called)
    step = read_expression(keywords["step"]) if "step" in keywords else next(iter(args[2:]), None)
    start, stop = (ZERO, *args[:2])[-2:]
    return (tir.Loop(names[0], start, stop, kind, step),) if kind else ()


def _scope(call: ast.Call, name: str) -> tuple[tir.Stmt, ...]:
    match dotted(call.func), call.args:
        case "T.sblock", [ast.Constant(value=str(title)), *_]:
            return (tir.SBlock(title),)
        case "T.init", []:
            return (tir.Init(),)
        case "T.launch_thread", [ast.Constant(value=str(tag)), extent]:
            return (tir.Loop(name, ZERO, read_expression(extent), tag),)
        case "T.launch_thread", [ast.Name(id=variable), extent]:  # `T.env_thread` gave it its tag.
            return (tir.Loop(variable, ZERO, read_expression(extent), "env_thread"),)
        case "T.attr", [node, ast.Constant(value=str(key)), _]:
            return (tir.Attr(read_expression(node), key),)
        case "T.attr", [ast.Dict(keys=[ast.Constant(value=str(key)), *_])]:
            return (tir.Attr(ZERO, key),)
    return ()
