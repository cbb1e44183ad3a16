"""Writes a fault as a script that needs only TVM and NumPy."""

import base64
import hashlib
import io
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.compiler.export import to_python
from explorer.compiler.invocations import Invocation
from explorer.diagnose.verdict import Verdict
from explorer.model import known_passes
from explorer.model.text import printable
from explorer.model.trace import Action
from explorer.numerics.tolerance import SCRIPT, Bound
from explorer.tracefile.file_kinds import REPRODUCER_DATA_MEMBER
from explorer.tracefile.redaction import redact_text

LARGEST_LITERAL = 256
DATA_SUFFIX = ".data.npz"


@dataclass(frozen=True)
class Reproducer:
    """A script or a model, and the `.npz` that a script reads if the fault needs some of the user's data.

    `real` names the kinds of that data, such as inputs and weights.
    """

    content: bytes
    data: bytes | None = None
    real: tuple[str, ...] = ()


@dataclass(frozen=True)
class CutModel:
    """The counts are of nodes."""

    before: int
    after: int
    reproducer: Reproducer


def digest(array: Any) -> str:
    return hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).hexdigest()


class ScriptData:
    """Gives Python expressions for arrays: literals for generated ones, and lookups for the user's own."""

    def __init__(self) -> None:
        self._arrays: dict[str, Any] = {}
        self._kinds: dict[str, None] = {}

    def expression(self, array: Any, kind: str, is_real: bool) -> str:
        if not is_real:
            return array_literal(array)
        name = f"{kind.replace(' ', '_')}_{len(self._arrays)}"
        self._kinds[kind] = None
        is_native = array.dtype.isbuiltin == 1
        self._arrays[name] = array if is_native else array.view(f"u{array.itemsize}")
        return f"data[{name!r}]" if is_native else f"data[{name!r}].view({array.dtype.name!r})"

    def checks(self, bounds: Sequence[Bound], is_real: bool) -> str:
        """Return code that holds `result` to the bounds, by the same rule as `check`."""
        rows = []
        for each in bounds:
            scale = self.expression(np.array(each.scale), "outputs", True) if is_real else repr(each.scale)
            expected = self.expression(each.expected, "outputs", is_real)
            rows.append(f"    ({expected}, {scale}, {each.largest!r}, {each.mean!r}),\n")
        return CHECKS.format(rule=SCRIPT, rows="".join(rows))

    def weights(self, serialised: bytes) -> str:
        """Store a whole model that has real weights, and return an expression for its bytes."""
        return f"{self.expression(np.frombuffer(serialised, np.uint8), 'weights', True)}.tobytes()"

    def reproducer(self, heading: str, imports: list[str], code: str) -> Reproducer:
        if self._arrays:
            code = f"data = np.load(Path(__file__).with_suffix({DATA_SUFFIX!r}))\n\n{code}"
        uses = {
            "import base64": "base64.b64decode(",
            "import io": "io.BytesIO(",
            "from pathlib import Path": "Path(__file__)",
            "import numpy as np": "np.",
        }
        imports = [*(line for line, sign in uses.items() if sign in code), *imports]
        script = "\n\n".join([as_comment(heading), "\n".join(imports), code.rstrip()]) + "\n"
        if not self._arrays:
            return Reproducer(script.encode())
        about: Any = np.array("The script beside this file reads these real inputs and weights.")
        np.savez_compressed(stream := io.BytesIO(), **self._arrays, **{REPRODUCER_DATA_MEMBER: about})
        return Reproducer(script.encode(), stream.getvalue(), tuple(self._kinds))


def heading_of(fault: Verdict, message: str, versions: str) -> str:
    return "\n".join([*textwrap.wrap(f"{fault.kind}: {redact_text(message)}", 100), "", versions])


@dataclass(frozen=True)
class Material:
    """`json` is set where the printed `script` would not parse back to the module, as `unfaithful` says.

    If `function` is a PrimFunc, `written` has the positions of the parameters that hold its results.
    `real` has the digests of the user's own arrays among the inputs and the weights.
    """

    tvm: str
    ffi: str
    script: str
    json: str | None
    actions: tuple[Action, ...]
    unfaithful: str | None
    function: str = "main"
    inputs: dict[str, Any] = field(default_factory=dict)
    bounds: list[Bound] | None = None
    device: str = "cpu"
    written: list[int] | None = None
    real: frozenset[str] = frozenset()
    has_real_weights: bool = False
    has_given_outputs: bool = False


def write_script(material: Material, fault: Verdict, message: str) -> Reproducer:
    versions = f"apache-tvm {material.tvm}, apache-tvm-ffi {material.ffi}, numpy {np.__version__}"
    data = ScriptData()
    blames_build = fault.kind != "ill-formed" or not any(
        str(fault.pass_name) in action.text for action in material.actions
    )
    invocations = [
        Invocation(action) for action in material.actions if action.kind != "build" or blames_build
    ]
    if fault.kind == "ill-formed" and blames_build:
        invocations = [
            *invocations[:-1],
            *(
                [
                    Invocation(
                        invocations[-1].action,
                        (known_passes.PIPELINE, known_passes.SEQUENTIAL, fault.guilty),
                        1,
                    )
                ]
                if fault.guilty
                else []
            ),
        ]
    imports, _, steps = to_python(invocations).partition("\n\n\n" if invocations else "\0")
    body = [_module(material, data), steps.strip()]
    if fault.kind == "ill-formed":
        body.append("relax.analysis.well_formed(mod)")
    if fault.kind == "hazard":
        body.append(SHOW_CODE)
    elif fault.stage != "passes":
        body.append(_run(material, data))
    return data.reproducer(
        heading_of(fault, message, versions), [imports.strip()], "\n\n".join(filter(None, body))
    )


def as_comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in printable(text).splitlines())


def _module(material: Material, data: ScriptData) -> str:
    if material.has_real_weights:
        assert material.json is not None
        shown = f"{material.script}\n\nThe fault needs the real weights, so the module is loaded with them."
        return f"{as_comment(shown)}\nmod = tvm.ir.load_json({data.weights(material.json.encode())}.decode())"
    if material.json is not None:
        shown = f"{material.script}\n\nThis text {material.unfaithful}, so the module is loaded from JSON."
        return f"{as_comment(shown)}\nmod = tvm.ir.load_json({material.json!r})"
    text = "\n".join(line for line in material.script.split("\n") if not line.startswith("# from")).strip()
    quoted = text.replace("\\", "\\\\").replace("'''", "\\'\\'\\'")
    return f"SOURCE = '''\n{quoted}\n'''\nmod = tvm.script.from_source(SOURCE, check_well_formed=False)"


def array_literal(array: Any) -> str:
    if array.size <= LARGEST_LITERAL and np.isfinite(array.astype(np.float64)).all() and array.size:
        return f"np.array({array.tolist()!r}, {array.dtype.name!r})"
    packed = io.BytesIO()
    np.savez_compressed(packed, np.frombuffer(array.tobytes(), np.uint8))
    data = f"np.load(io.BytesIO(base64.b64decode({base64.b64encode(packed.getvalue()).decode()!r})))"
    return f"{data}['arr_0'].view({array.dtype.name!r}).reshape({array.shape!r})"


def _argument(value: Any, real: frozenset[str], data: ScriptData) -> str:
    if isinstance(value, np.ndarray):
        return f"tvm.runtime.tensor({data.expression(value, 'inputs', digest(value) in real)}, device)"
    if isinstance(value, list):
        return f"({''.join(f'{_argument(each, real, data)}, ' for each in value)})"
    return f"tvm.runtime.ShapeTuple({tuple(value)!r})" if isinstance(value, tuple) else repr(value)


def _run(material: Material, data: ScriptData) -> str:
    lines = [f"device = tvm.device({material.device!r})", "inputs = ["]
    lines += [
        f"    {_argument(value, material.real, data)},  # {name!r}" for name, value in material.inputs.items()
    ]
    if material.written is None:
        lines += ["]", f"result = relax.VirtualMachine(executable, device)[{material.function!r}](*inputs)"]
    else:
        lines += ["]", f"executable[{material.function!r}](*inputs)"]
        lines.append(f"result = [inputs[at] for at in {material.written}]")
    if material.bounds is not None:
        lines.append(data.checks(material.bounds, bool(material.real) or material.has_given_outputs))
    return "\n".join(lines)


CHECKS = """

def flatten(value):
    if isinstance(value, (list, tvm.ir.Array)):
        return [array for each in value for array in flatten(each)]
    return [value.numpy() if hasattr(value, "numpy") else np.array(value)]

{rule}

# Each result, the typical size of its numbers, and the largest and the mean relative error that it may have.
expected = [
{rows}]
for actual, bound in zip(flatten(result), expected, strict=True):
    check(actual, *bound)"""

SHOW_CODE = """# Running it may or may not show the hazard. The code that has it is this:
built = executable.mod
while built.imports:
    built = built.imports[0]
print(built.inspect_source())"""
