"""A function's TVMScript, and the line on which each binding stands."""

import re
from collections.abc import Iterator
from typing import Any

from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.extraction.error_contexts import with_short_contexts
from explorer.model.errors import describe
from explorer.model.trace import Script

TAG = "  # rx:"
IMPORT_COMMENTS = re.compile(r"\A(?:# (?:from|import) .*\n)+\n*")


def bindings_in(body: Any) -> Iterator[Any]:
    """In the order of `model.ir.bindings_of`."""
    while isinstance(body, relax.SeqExpr):
        for block in body.blocks:
            for binding in release.items(block.bindings):
                # `isinstance` is slow on TVM's classes, and these have no subclasses.
                value: Any = None if type(binding) is relax.MatchCast else binding.value
                if type(value) is relax.If:
                    yield from bindings_in(value.true_branch)
                    yield from bindings_in(value.false_branch)
                elif type(value) is relax.Function:
                    yield from bindings_in(value.body)
                yield binding
        body = body.body


def print_function(function: Any, name: str) -> Script:
    bindings = []
    if isinstance(function, relax.Function):
        function = with_short_contexts(function)
        bindings = list(bindings_in(function.body))
    lines = [-1] * len(bindings)
    # The printer cannot annotate a local function, which is left without a line.
    tags = {
        each: f"rx:{index}" for index, each in enumerate(bindings) if type(each.value) is not relax.Function
    }
    try:
        text = function.script(name=re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII), obj_to_annotate=tags)
    except Exception as error:  # Ill-formed IR can defeat the printer, and its graph is still worth seeing.
        reason = describe(error).replace("\n", "\n# ")
        return Script(f"# TVM cannot print this function:\n# {reason}", tuple(lines))
    text = IMPORT_COMMENTS.sub("", text)
    if not bindings:
        return Script(text)
    kept: list[str] = []
    for line in text.split("\n"):
        code, tag, index = line.rpartition(TAG)
        if not (tag and index.isdigit() and int(index) < len(lines)):
            kept.append(line)
            continue
        lines[int(index)] = len(kept)
        # A branch has its tag on a line of its own, above it.
        if code.strip():
            kept.append(code)
    return Script("\n".join(kept), tuple(lines))
