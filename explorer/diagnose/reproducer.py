"""Writes a fault as a script that needs only TVM and NumPy."""

import base64
import io
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from explorer.compiler.export import to_python
from explorer.compiler.invocations import Invocation
from explorer.diagnose.verdict import Verdict
from explorer.model import known_passes
from explorer.model.text import printable
from explorer.model.trace import Action

LARGEST_LITERAL = 256


@dataclass(frozen=True)
class Material:
    """`json` is set where the printed `script` would not parse back to the module, as `unfaithful` says.

    If `function` is a PrimFunc, `written` has the positions of the parameters that hold its results.
    """

    tvm: str
    ffi: str
    script: str
    json: str | None
    actions: tuple[Action, ...]
    unfaithful: str | None
    function: str = "main"
    inputs: dict[str, Any] = field(default_factory=dict)
    expected: list[Any] | None = None
    tolerance: float = 0.0
    device: str = "cpu"
    written: list[int] | None = None


def write_script(material: Material, fault: Verdict) -> str:
    heading = [
        *textwrap.wrap(f"{fault.kind}: {fault.message}", 100),
        "",
        f"apache-tvm {material.tvm}, apache-tvm-ffi {material.ffi}, numpy {np.__version__}",
    ]
    blames_build = fault.kind != "ill-formed" or not any(
        str(fault.guilty) in action.text for action in material.actions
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
    body = [steps.strip()]
    if fault.kind == "ill-formed":
        body.append("relax.analysis.well_formed(mod)")
    if fault.kind == "hazard":
        body.append(SHOW_CODE)
    elif fault.stage != "passes":
        body.append(_run(material))
    code = "\n\n".join(filter(None, body))
    extra = ["import base64", "import io"] * ("base64." in code) + ["import numpy as np"] * ("np." in code)
    parts = [as_comment("\n".join(heading)), "\n".join([*extra, imports.strip()]), _module(material), code]
    return "\n\n".join(parts) + "\n"


def as_comment(text: str) -> str:
    return "\n".join(f"# {line}".rstrip() for line in printable(text).splitlines())


def _module(material: Material) -> str:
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


def _argument(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"tvm.runtime.tensor({array_literal(value)}, device)"
    if isinstance(value, list):
        return f"({''.join(f'{_argument(each)}, ' for each in value)})"
    return f"tvm.runtime.ShapeTuple({tuple(value)!r})" if isinstance(value, tuple) else repr(value)


def _run(material: Material) -> str:
    lines = [f"device = tvm.device({material.device!r})", "inputs = ["]
    lines += [f"    {_argument(value)},  # {name!r}" for name, value in material.inputs.items()]
    if material.written is None:
        lines += ["]", f"result = relax.VirtualMachine(executable, device)[{material.function!r}](*inputs)"]
    else:
        lines += ["]", f"executable[{material.function!r}](*inputs)"]
        lines.append(f"result = [inputs[at] for at in {material.written}]")
    if material.expected is not None:
        lines += [
            "expected = [",
            *(f"    {array_literal(each)}," for each in material.expected),
            "]",
            FLATTEN,
        ]
        lines += [
            "for actual, wanted in zip(flatten(result), expected, strict=True):",
            "    np.testing.assert_allclose(actual, wanted, "
            f"rtol={material.tolerance!r}, atol={material.tolerance / 100!r})",
        ]
    return "\n".join(lines)


FLATTEN = """

def flatten(value):
    if isinstance(value, (list, tvm.ir.Array)):
        return [array for each in value for array in flatten(each)]
    return [value.numpy() if hasattr(value, "numpy") else np.array(value)]

"""

SHOW_CODE = """# Running it may or may not show the hazard. The code that has it is this:
built = executable.mod
while built.imports:
    built = built.imports[0]
print(built.inspect_source())"""
