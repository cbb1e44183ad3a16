"""The steps taken, as plain TVM Python."""

import functools
import json
import re
from collections.abc import Sequence
from importlib import resources

from explorer.compiler.invocations import Invocation
from explorer.compiler.kernel_edits import KERNEL_ACTIONS
from explorer.compiler.options import split_options
from explorer.model import known_passes
from explorer.model.trace import Action

CPU_FILES = {
    known_passes.PACK_WEIGHTS: ("machine", "packing"),
    known_passes.FAST_MATH: ("fast_math",),
    known_passes.SCHEDULE_FOR_CPU: ("machine", "packing", "blocks", "tiles", "rows"),
}
STOP_AFTER = '''
@tvm.instrument.pass_instrument
class StopAfter:
    """Keeps the module that one pass inside a pipeline leaves, and ends the pipeline there."""

    def __init__(self, path, occurrence):
        self.path, self.left, self.stack = path, occurrence, []

    def run_before_pass(self, mod, info):
        self.stack.append(info.name)

    def run_after_pass(self, mod, info):
        self.left -= self.stack == self.path
        self.stack.pop()
        if self.left == 0:
            self.mod = mod
            raise RuntimeError("stopped on purpose")
'''


def to_python(invocations: Sequence[Invocation]) -> str:
    """Statements that take `mod` through the invocations. A whole build leaves `executable`."""
    body: list[str] = []
    target = None
    for invocation in invocations:
        if invocation.action.target not in (None, target) and invocation.action.kind not in KERNEL_ACTIONS:
            target = invocation.action.target
            body.append(f"target = tvm.target.Target({_target(str(target))!r})")
        body += _statements(invocation)
    code = "\n".join(body)
    stops = any(invocation.path for invocation in invocations)
    head = ["from contextlib import suppress"] * stops + ["import tvm", "from tvm import relax"]
    head += ["from tvm.script import tirx as T"] * bool(re.search(r"^.*sch\..*\bT\.", code, re.MULTILINE))
    head += ["from tvm.s_tir import dlight"] * ("dlight." in code)
    # On TVM 0.27, LazyTransformParams uses this module without importing it.
    head += ["import tvm.relax.op.vm"] * (known_passes.LAZY_PARAMETERS in code)
    definitions = [STOP_AFTER] * stops + _edits(code) + _cpu_passes(code)
    return "\n\n".join(part.strip("\n") + "\n" for part in ["\n".join(head), *definitions, code] if part)


def kernel_script(text: str, schedule: str, target: str) -> str:
    """A program that needs only TVM, and builds one kernel."""
    lines = [
        "import tvm",
        "from tvm.script import tirx as T\n",
        f"kernel = tvm.script.from_source({as_literal(text.strip())})",
        *(
            ["sch = tvm.s_tir.Schedule(kernel)", schedule.strip(), 'kernel = sch.mod["main"]']
            if schedule
            else []
        ),
        f"\ntarget = tvm.target.Target({_target(target)!r})",
        'executable = tvm.compile(kernel.with_attr("global_symbol", "main"), target)',
    ]
    return "\n".join(lines) + "\n"


def _target(text: str) -> object:
    return json.loads(text) if text.startswith("{") else text


def _edits(code: str) -> list[str]:
    source = resources.files(__package__).joinpath("passes/edits.py").read_text(encoding="utf-8")
    definitions = re.findall(r"^def (\w+)(.*?)(?=\n\n\n)", source, re.MULTILINE | re.DOTALL)
    used = [f"def {name}{rest}" for name, rest in definitions if f"{name}(" in code]
    return [re.sub(r": Any| -> Any", "", text) for text in used]


def _cpu_passes(code: str) -> list[str]:
    """Return the source of the files that define the CPU's passes in `code`, without their imports of each
    other.
    """
    names = dict.fromkeys(file for name, files in CPU_FILES.items() if f"{name}(" in code for file in files)
    folder = resources.files(__package__).joinpath("passes/cpu")
    sources = (folder.joinpath(f"{name}.py").read_text(encoding="utf-8") for name in names)
    return [re.sub(r"(?m)^from explorer\S+ import (\([^)]*\)|.*)\n", "", each) for each in sources]


def _call(action: Action) -> str:
    if action.kind == "build":
        return f"tvm.compile(mod, target{', relax_pipeline=None' * (action.text == 'none')})"
    if action.python:
        return f"{action.python}(mod)"
    return f"passes[{action.text!r}](mod)"


def _kernel_statements(action: Action) -> list[str]:
    place, code, mark = (
        f"mod[{action.text!r}]",
        (action.python or "").strip(),
        '.with_attr("tirx.is_scheduled", True)',
    )
    if action.kind == "kernel":
        return [f"{place} = tvm.script.from_source({as_literal(code)}){mark}"]
    if not action.text:
        return ["sch = tvm.s_tir.Schedule(mod)", code, "mod = sch.mod"]
    return [f"sch = tvm.s_tir.Schedule({place})", code, f'{place} = sch.mod["main"]{mark}']


def as_literal(text: str) -> str:
    return repr(text) if "'''" in text or "\\" in text or "\r" in text else f"'''\n{text}\n'''"


@functools.lru_cache(2**12)  # A report has the code of every step, and each repeats that of those before.
def _statements(invocation: Invocation) -> list[str]:
    action = invocation.action
    if action.kind in KERNEL_ACTIONS:
        return _kernel_statements(action)
    own, config = split_options(action.options)
    arguments = [f"{key}={value!r}" for key, value in own.items()]
    arguments += [f"config={config!r}"] * bool(config) + ["instruments=[stop]"] * bool(invocation.path)
    contexts = ["suppress(RuntimeError)"] * bool(invocation.path)
    contexts += ["target"] * (action.target is not None and action.kind != "build")
    contexts += [f"tvm.transform.PassContext({', '.join(arguments)})"] * bool(arguments)
    result = "" if invocation.path else "executable = " if action.kind == "build" else "mod = "
    line = result + _call(action)
    if action.kind != "build" and not action.python:
        line += "  # `passes` holds the pass objects that you made"
    lines = [f"with {', '.join(contexts)}:", f"    {line}"] if contexts else [line]
    if invocation.path:
        return [
            f"stop = StopAfter({list(invocation.path)!r}, {invocation.occurrence})",
            *lines,
            "mod = stop.mod",
        ]
    return lines
