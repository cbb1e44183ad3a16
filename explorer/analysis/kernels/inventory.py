"""A kernel as flat lists: its buffers, and its statements with the loops and the block around each."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from explorer.analysis.kernels.effects import owners, uses
from explorer.analysis.kernels.expressions import DTYPE, expression_text
from explorer.model import tir

BARRIER = re.compile(r"tvm_storage_sync|cuda\.(?:__syncthreads|cta_sync|__syncwarp|warp_sync)")
MOST_LINES = 16_384
_USES: dict[str, tuple[tuple[str, str], ...]] = {}
CALLS = re.compile(r"call(?:_\w+)?")


@dataclass(frozen=True, slots=True)
class KernelBuffer:
    """A parameter or an allocation, under the name that the kernel's statements use for it."""

    buffer: tir.Buffer
    line: int
    is_parameter: bool
    loops: tuple[tir.Loop, ...]


@dataclass(eq=False, slots=True)
class Leaf:
    """`noun` is store, barrier, call, guard, assertion, variable, axis, attribute or statement.

    `name` is the buffer that it stores to, the function that it calls, or what it defines. `text` is
    what it evaluates, as printed.
    """

    noun: str
    name: str
    expressions: tuple[tir.PrimExpr, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]
    line: int
    text: str
    loops: tuple[tir.Loop, ...]
    guards: int
    block: tir.SBlock | None


class Inventory:
    def __init__(self, function: tir.PrimFunc) -> None:
        self.function = function
        self.leaves: list[Leaf] = []
        self.blocks: list[tir.SBlock] = []
        self.buffers: dict[str, KernelBuffer] = {}
        self._owners = owners(function)
        self._names: dict[str, str] = {}
        for param in function.params:
            if isinstance(param, tir.Buffer):
                self._declare(param, function.line, True, ())
        self._visit(function.body, (), 0, None)

    def name_of(self, view: str) -> str:
        """All the views of one piece of memory go by the first name that it has as a buffer."""
        return self._names.get(self._owners.get(view, view), view)

    def _uses(self, statement: tir.Stmt) -> Iterable[tuple[str, str]]:
        """A pass leaves most lines alone, and a plain store's uses follow from its line."""
        if not isinstance(statement, tir.Store):
            return uses(statement)
        line = self.function.lines[statement.line].lstrip()
        if (found := _USES.get(line)) is None:
            if len(_USES) > MOST_LINES:
                _USES.clear()
            found = _USES[line] = tuple(uses(statement))
        return found

    def _declare(
        self, buffer: tir.Buffer, line: int, is_parameter: bool, loops: tuple[tir.Loop, ...]
    ) -> None:
        root = self._owners.get(buffer.name, buffer.name)
        if root not in self._names:
            self._names[root] = buffer.name
            self.buffers[buffer.name] = KernelBuffer(buffer, line, is_parameter, loops)

    def _visit(
        self, body: Iterable[tir.Stmt], loops: tuple[tir.Loop, ...], guards: int, block: tir.SBlock | None
    ) -> None:
        for statement in body:
            if isinstance(statement, tir.Allocate | tir.Declare | tir.MatchBuffer):
                self._declare(
                    statement.buffer, statement.line, not isinstance(statement, tir.Allocate), loops
                )
            if isinstance(statement, tir.SBlock):
                self.blocks.append(statement)
            inner = statement if isinstance(statement, tir.SBlock) else block
            if role := _role(statement):
                used = [(verb, self.name_of(name)) for verb, name in self._uses(statement)]
                reads, writes = (
                    tuple(dict.fromkeys(name for verb, name in used if verb == wanted))
                    for wanted in ("reads", "writes")
                )
                noun, name, expressions = role
                name = self.name_of(name) if noun == "store" else name
                for parts in (
                    [(each,) for each in _terms(expressions[0])] if noun == "guard" else [expressions]
                ):
                    text = self.function.lines[statement.line].strip()
                    if noun in ("variable", "axis", "guard"):  # Its line has a name too, or other things.
                        text = expression_text(parts[0])
                    self.leaves.append(
                        Leaf(noun, name, parts, reads, writes, statement.line, text, loops, guards, inner)
                    )
            if isinstance(statement, tir.Compound):
                around = (*loops, statement) if isinstance(statement, tir.Loop) else loops
                is_guard = bool(role and role[0] == "guard")
                self._visit(tir.children(statement), around, guards + is_guard, inner)


def _terms(condition: tir.PrimExpr) -> list[tir.PrimExpr]:
    """Each term of a conjunction is a guard of its own."""
    is_both = isinstance(condition, tir.Op) and condition.name == "and"
    return [term for each in condition.args for term in _terms(each)] if is_both else [condition]  # type: ignore[union-attr]


def _role(statement: tir.Stmt) -> tuple[str, str, tuple[tir.PrimExpr, ...]] | None:
    match statement:
        case tir.Store(name, indices, value):
            return "store", name, (tir.Load(name, indices), value)
        case tir.Let(name, _, value) if value:
            return "variable", name, (value,)
        case tir.Axis(name, value=value):
            return "axis", name, (value,)
        case tir.Evaluate(tir.Op(name, args) as call):
            if BARRIER.fullmatch(name):
                return "barrier", "", (call,)
            named = (each.value for each in args if isinstance(each, tir.Imm) and CALLS.fullmatch(name))
            texts = [each for each in named if isinstance(each, str) and not DTYPE.fullmatch(each)]
            return "call", (*texts, name)[0], (call,)
        case tir.IfElse(condition) | tir.While(condition) | tir.SBlock(predicate=condition) if condition:
            return "guard", "", (condition,)
        case tir.Assert(condition):
            return "assertion", "", (condition,)
        case tir.Attr(_, key):
            return "attribute", key, ()
        case tir.Return(value):
            return "statement", "return", (value,)
        case tir.OpaqueStmt(text):
            return "statement", "", (tir.OpaqueExpr(text),)
    return None
