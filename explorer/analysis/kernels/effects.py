"""What a kernel reads and writes, and what the values that it reads decide."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from explorer.model import tir

READ_MASK, WRITE_MASK = 1, 2
DIVISIONS = ("/", "//", "%", "truncmod")


@dataclass(frozen=True, slots=True)
class Effects:
    """Positions of parameters, with accesses through any view of one counted.

    `passed` has those whose address goes to other code, which may read or write them.
    """

    read: frozenset[int]
    written: frozenset[int]
    passed: frozenset[int]


def uses(statement: tir.Stmt) -> Iterator[tuple[str, str]]:
    """Each buffer that the statement itself `reads`, `writes` or `passes on`, after that verb."""
    pending = list(reversed(tir.operands(statement)))
    if isinstance(statement, tir.Let) and pointee(statement.value):
        return
    if isinstance(statement, tir.Store):
        yield "writes", statement.buffer
    while pending:
        current = pending.pop()
        if isinstance(current, tir.Load):
            yield "reads", current.buffer
            pending += reversed(current.indices)
        elif not isinstance(current, tir.Op) or current.name == "isnullptr":
            continue
        elif current.name == "tvm_thread_allreduce":  # A count, the values, a condition, and the results.
            count = int(getattr(current.args[0], "value", 0))
            results = current.args[count + 2 : 2 * count + 2]
            yield from (("writes", each.buffer) for each in results if isinstance(each, tir.Load))
            pending += reversed(current.args[: count + 2])
        elif current.name == "tvm_access_ptr" and (buffer := pointee(current)):
            mask = int(last.value or 0) if isinstance(last := current.args[-1], tir.Imm) else 0
            verbs = ("reads", mask & READ_MASK), ("writes", mask & WRITE_MASK), ("passes on", not mask)
            yield from ((verb, buffer) for verb, applies in verbs if applies)
        elif current.name in ("address_of", ".data") and (buffer := pointee(current)):
            yield "passes on", buffer
        else:
            pending += reversed(current.args)


def pointee(pointer: tir.PrimExpr | None) -> str | None:
    """The buffer that an address points into."""
    match pointer:
        case tir.Op(".data" | "address_of", (tir.Var(name) | tir.Load(name),)):
            return name
        case tir.Op("tvm_access_ptr", (_, inner, *_)) | tir.Op("reinterpret", (_, inner)):
            return (
                inner.name if isinstance(inner, tir.Var) and pointer.name != "reinterpret" else pointee(inner)
            )
    return None


def owners(function: tir.Stmt) -> dict[str, str]:
    """For each view and pointer, the buffer or parameter whose memory it is."""
    found: dict[str, str] = {}
    for statement in tir.statements_in(function):
        match statement:
            case tir.Declare(buffer) | tir.Allocate(buffer):
                name, source = buffer.name, _named(buffer.data)
            case tir.MatchBuffer(buffer, tir.Var(source) | tir.Load(source)):
                name = buffer.name
            case tir.Reshape(name, source):
                pass
            case tir.Let(name, value=value):
                source = pointee(value)
            case _:
                continue
        if source:
            found[name] = found.get(source, source)
    return found


def _named(pointer: tir.PrimExpr | None) -> str | None:
    return pointer.name if isinstance(pointer, tir.Var) else pointee(pointer)


def effects_of(function: tir.PrimFunc) -> Effects:
    owner, found = owners(function), defaultdict[str, set[str]](set)
    for statement in tir.statements_in(function):
        for verb, buffer in uses(statement):
            found[verb].add(owner.get(buffer, buffer))
    return Effects(*(_positions(function, found[verb]) for verb in ("reads", "writes", "passes on")))


def uses_threads(function: tir.Stmt) -> bool:
    return any(isinstance(each, tir.Loop) and each.is_thread for each in tir.statements_in(function))


def names_in(function: tir.PrimFunc) -> set[str]:
    """Return the intrinsics that a kernel calls, and every string in it, such as a callee or a dtype."""
    parts = tir.expressions_in(*(each for s in tir.statements_in(function) for each in tir.operands(s)))
    named = (
        each.name if isinstance(each, tir.Op | tir.Var) else getattr(each, "value", None) for each in parts
    )
    return {each for each in named if isinstance(each, str)}


def calls_packed(function: tir.PrimFunc) -> bool:
    return any("call_packed" in name for name in names_in(function))


def float_dtypes(function: tir.PrimFunc) -> set[str]:
    """Return the float dtypes of a kernel's buffers and casts, without their lanes."""
    buffers = (*function.params, *(getattr(each, "buffer", None) for each in tir.statements_in(function)))
    names = names_in(function) | {each.dtype for each in buffers if isinstance(each, tir.Buffer)}
    return {found[0] for name in names if (found := tir.FLOAT.match(name))}


def integer_uses(function: tir.PrimFunc) -> tuple[frozenset[int], frozenset[int]]:
    """The parameters whose values may become an index, a bound or a divisor; and those taken apart into bits.

    A mask bounds a value, so what is masked steers nothing.
    """
    owner = owners(function)
    feeds, steering, packed = defaultdict[str, set[str]](set), set[str](), set[str]()

    def sources(expression: tir.PrimExpr) -> set[str]:
        match expression:
            case tir.Var(name) | tir.Load(name):
                return {owner.get(name, name)}
            case tir.Op("&" | "%", (_, tir.Imm())):
                return set()
            case tir.Op(args=args):
                return set().union(*map(sources, args))
        return set()

    for statement in tir.statements_in(function):
        match statement:
            case tir.Store(name, indices, value):
                feeds[owner.get(name, name)] |= sources(value)
                steering.update(*map(sources, indices))
            case tir.Let(name, value=value) | tir.Axis(name, value=value) if value:
                feeds[name] |= sources(value)
            case tir.Loop() | tir.While() | tir.Evaluate() | tir.Assert() | tir.MatchBuffer():
                steering.update(*map(sources, tir.operands(statement)))
            case tir.OpaqueStmt():
                return frozenset(range(len(function.params))), frozenset()
        for each in tir.expressions_in(*tir.operands(statement)):
            if isinstance(each, tir.Load):
                steering.update(*map(sources, each.indices))
            elif isinstance(each, tir.Op) and each.name in (*DIVISIONS, ">>", "<<", "&"):
                steering |= sources(each.args[1]) if each.name != "&" else set()
                packed |= sources(each.args[0]) if each.name in (">>", "&", "%") else set()
    for names in (steering, packed):
        pending = list(names)
        while pending:
            pending += (new := feeds[pending.pop()] - names)
            names |= new
    return _positions(function, steering), _positions(function, packed)


def _positions(function: tir.PrimFunc, names: set[str]) -> frozenset[int]:
    return frozenset(at for at, param in enumerate(function.params) if param.name in names)
