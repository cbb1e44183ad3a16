"""A kernel's expressions: from the syntax tree of printed TVMScript, and back to short text."""

import ast
import re

from explorer.model import tir

DTYPE = re.compile(r"(?:u?int\d+|b?float\d+(?:_[a-z0-9]+?)?|bool)(?:x\d+)?")
WRAPPED_NUMBER = re.compile(r"T\.u?int(?:32|64)\((-?\d+)\)")
SIGNS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^",
    ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!=",
    ast.And: "and", ast.Or: "or", ast.Not: "not", ast.Invert: "~", ast.USub: "neg",
}  # fmt: skip
# The printer writes an operator as a call where Python would fold it, and older releases always do.
SPELLED_OUT = {
    "Add": "+", "Sub": "-", "Mul": "*", "Div": "/", "FloorDiv": "//", "FloorMod": "%", "Mod": "truncmod",
    "LT": "<", "LE": "<=", "GT": ">", "GE": ">=", "EQ": "==", "NE": "!=", "And": "and", "Or": "or",
    "Not": "not", "Min": "min", "Max": "max", "shift_left": "<<", "shift_right": ">>", "LShift": "<<",
    "RShift": ">>", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "bitwise_not": "~",
    "BitwiseAnd": "&", "BitwiseOr": "|", "BitwiseXor": "^", "BitwiseNot": "~",
}  # fmt: skip
LEVELS = ("or", "and", "< <= > >= == !=", "|", "^", "&", "<< >>", "+ -", "* / // %")
PRECEDENCE = {sign: level for level, signs in enumerate(LEVELS) for sign in signs.split()}


def dotted(node: ast.expr) -> str:
    """`T.axis.spatial` for that attribute, and nothing for what is not a chain of names."""
    if isinstance(node, ast.Name):
        return node.id
    owner = dotted(node.value) if isinstance(node, ast.Attribute) else ""
    return f"{owner}.{node.attr}" if owner and isinstance(node, ast.Attribute) else ""


def read_expression(node: ast.expr) -> tir.PrimExpr:
    match node:
        case ast.Name():
            return tir.Var(node.id)
        case ast.BinOp() if type(node.op) in SIGNS:
            return tir.Op(SIGNS[type(node.op)], (read_expression(node.left), read_expression(node.right)))
        case ast.Call():
            return _call(node)
        case ast.Constant(value=bool() | int() | float() | str() | None as value):
            return tir.Imm(value, {bool: "bool", int: "int32", float: "float32"}.get(type(value)))
        case ast.Subscript(value=ast.Name(id=buffer)):
            return tir.Load(buffer, read_all(node.slice))
        case ast.Subscript(value=ast.Attribute(value=ast.Name(id=buffer), attr=field)):
            return tir.Op(f".{field}", (tir.Var(buffer), read_expression(node.slice)))
        case ast.Compare(ops=[sign], comparators=[right]) if type(sign) in SIGNS:
            return tir.Op(SIGNS[type(sign)], (read_expression(node.left), read_expression(right)))
        case ast.BoolOp():
            result, *rest = map(read_expression, node.values)
            for each in rest:
                result = tir.Op(SIGNS[type(node.op)], (result, each))
            return result
        case ast.UnaryOp() if type(node.op) in SIGNS:
            operand = read_expression(node.operand)
            if isinstance(node.op, ast.USub) and isinstance(operand, tir.Imm):
                return tir.Imm(-operand.value, operand.dtype)  # type: ignore[operator]
            return tir.Op(SIGNS[type(node.op)], (operand,))
        case ast.Attribute(attr="ty"):
            return tir.Imm(dtype_of(node.value))
        case ast.Attribute(value=ast.Name(id=buffer)) if buffer != "T":
            return tir.Op(f".{node.attr}", (tir.Var(buffer),))
        case ast.Tuple() | ast.List():
            return tir.Op("list", read_all(node))
        case ast.Slice(lower=ast.expr() as lower, upper=ast.expr() as upper):
            return tir.Op("slice", tuple(read_expression(each) for each in (lower, upper, node.step) if each))
        case ast.Lambda():
            names = tir.Op("list", tuple(tir.Var(each.arg) for each in node.args.args))
            return tir.Op("lambda", (names, read_expression(node.body)))
    return tir.OpaqueExpr(ast.unparse(node))


def read_all(node: ast.expr) -> tuple[tir.PrimExpr, ...]:
    return tuple(map(read_expression, node.elts if isinstance(node, ast.Tuple | ast.List) else [node]))


def dtype_of(annotation: ast.expr) -> str | None:
    """Of `T.int64`, `T.let[T.int64]` or `T.handle("float32")`. Every pointer is a handle."""
    if isinstance(annotation, ast.Subscript):
        return dtype_of(annotation.slice)
    name = dotted(annotation.func if isinstance(annotation, ast.Call) else annotation).removeprefix("T.")
    return name if name == "handle" or DTYPE.fullmatch(name) else None


def _call(node: ast.Call) -> tir.PrimExpr:
    full = dotted(node.func)
    args, name = tuple(map(read_expression, node.args)), full[2:]
    keywords = {each.arg: each.value for each in node.keywords}
    if not full or keywords.keys() & {"predicate"}:
        return tir.OpaqueExpr(ast.unparse(node))
    if not full.startswith("T."):
        return tir.Op("call", (tir.Imm(full.rpartition(".")[2]), *args))
    if len(args) == 1 and isinstance(only := args[0], tir.Imm) and DTYPE.fullmatch(name):
        return tir.Imm(float(only.value) if isinstance(only.value, str) else only.value, name)
    if name == "Let" and isinstance(where := keywords.get("where"), ast.Dict) and where.keys[0]:
        return tir.Op(name, (read_expression(where.keys[0]), read_expression(where.values[0]), *args))
    return tir.Op(SPELLED_OUT.get(name, name), args)


def expression_text(expression: tir.PrimExpr, outer: int = 0) -> str:
    # The common cases come before the `match`, whose patterns take several times as long.
    if type(expression) is tir.Var:
        return expression.name
    if type(expression) is tir.Imm:
        return repr(expression.value)
    if type(expression) is tir.Op and expression.name in PRECEDENCE and len(expression.args) == 2:
        level, (left, right) = PRECEDENCE[expression.name], expression.args
        text = f"{expression_text(left, level)} {expression.name} {expression_text(right, level + 1)}"
        return f"({text})" if level < outer else text
    match expression:
        case tir.OpaqueExpr(name):
            return name
        case tir.Load(buffer, indices):
            return f"{buffer}[{', '.join(map(expression_text, indices))}]"
        case tir.Op("slice", args):
            return ":".join(map(expression_text, args))
        case tir.Op(field, (buffer, *index)) if field.startswith("."):
            return f"{expression_text(buffer)}{field}" + "".join(f"[{expression_text(i)}]" for i in index)
        case tir.Op("Cast", (tir.Imm(str(dtype)), operand)):
            return f"{dtype}({expression_text(operand)})"
    assert isinstance(expression, tir.Op)
    return f"{expression.name}({', '.join(map(expression_text, expression.args))})"
