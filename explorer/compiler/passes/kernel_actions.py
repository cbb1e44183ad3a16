"""The actions on one kernel: a schedule, whose every primitive is a step, and an edit of its TIR."""

import re
from typing import Any

import tvm

from explorer.compiler.compat import release
from explorer.compiler.passes import schedules
from explorer.compiler.recording import hooks
from explorer.model.errors import InputError, describe
from explorer.model.trace import Action

SCHEDULED = "tirx.is_scheduled"


def apply_schedule(action: Action, mod: Any) -> Any:
    """The last primitive marks the kernel as scheduled, so that DLight leaves it alone."""
    start = schedules.alone(mod, action.text)
    found = list(schedules.primitives(start, schedules.run(start, action.python or "").trace))
    if not found:
        raise InputError("The schedule applies no primitive.")
    for each in found:
        after = each.after
        if action.text:
            after = mod.clone()
            after[action.text] = (
                each.after["main"].with_attr(SCHEDULED, True) if each is found[-1] else each.after["main"]
            )
        mod = _as_step(each.name, mod, after, code=each.code, seconds=each.seconds)
    return mod


def apply_edit(action: Action, mod: Any) -> Any:
    after = mod.clone()
    after[action.text] = edited_kernel(action.python or "", schedules.alone(mod, action.text)["main"])
    return _as_step("edit", mod, after)


def _as_step(name: str, before: Any, after: Any, **facts: Any) -> Any:
    def give(*_: Any) -> Any:
        hooks.attach(**facts)
        return after

    return tvm.transform.module_pass(give, opt_level=0, name=name)(before)


def edited_kernel(text: str, original: Any) -> Any:
    try:
        kernel = tvm.script.from_source(text)
    except SyntaxError as error:
        raise InputError(f"line {error.lineno}: {error.msg}", error.lineno) from None
    except Exception as error:
        message = describe(error)
        line = int(found[1]) if (found := re.search(r"--> \S+:(\d+):", message)) else None
        reason = message.split("-->")[0].strip().removeprefix("DiagnosticError: ").removeprefix("error: ")
        raise InputError(f"line {line}: {reason}" if line else reason, line) from None
    if not release.is_kernel(kernel):
        raise InputError("The text must be one `@T.prim_func`.")
    wanted, given = (_signature(each) for each in (original, kernel))
    if wanted != given:
        raise InputError(f"Its callers need the parameters ({wanted}), and it takes ({given}).")
    symbol = original.attrs.get("global_symbol")
    kernel = kernel.with_attr("global_symbol", symbol) if symbol else kernel.without_attr("global_symbol")
    return kernel.with_attr(SCHEDULED, True)


def _signature(kernel: Any) -> str:
    return ", ".join(
        f"{dtype}"
        + ("" if shape is None else f"[{', '.join(str(getattr(each, 'value', '?')) for each in shape)}]")
        for _, _, dtype, shape in release.kernel_params(kernel)
    )
