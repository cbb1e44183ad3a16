"""VMShapeLower gives the check of each field of a tuple a message that spells out the whole tuple.

For packed weights that is text in the square of their number, so such a message is cut short.
"""

from typing import Any

from tvm import relax

from explorer.compiler.compat import release

LEAD = "ErrorContext("
LONGEST = 1000
KEPT = 200
FEWEST_FIELDS = 16


def shortened(text: str) -> str:
    is_long = len(text) > LONGEST and text.startswith(LEAD)
    return f"{text[:KEPT]}… ({len(text):,} characters)" if is_long else str(text)


def with_short_contexts(function: Any) -> Any:
    """For printing only. The bindings keep their order."""
    fields = (getattr(release.annotation_of(each), "fields", ()) for each in function.params)
    if all(len(each) < FEWEST_FIELDS for each in fields) or not isinstance(function.body, relax.SeqExpr):
        return function
    blocks = [type(block)([_short(each) for each in block.bindings]) for block in function.body.blocks]
    return release.with_body(function, relax.SeqExpr(blocks, function.body.body))


def _short(binding: Any) -> Any:
    call = binding.value
    if not isinstance(call, relax.Call) or not isinstance(call.op, relax.ExternFunc) or not len(call.args):
        return binding
    *others, last = call.args
    text = getattr(last, "value", None)
    if not isinstance(text, str) or (short := shortened(text)) == text:
        return binding
    args = [*others, relax.utils.convert_to_expr(short)]
    return relax.VarBinding(
        binding.var, relax.Call(call.op, args, call.attrs, release.call_annotations(call))
    )
