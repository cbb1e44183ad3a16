"""A plain sentence to put before an error that TVM, Python or a device raised."""

import re

from explorer.compiler.invocations import CODEGEN
from explorer.model import known_passes
from explorer.model.errors import Cancelled
from explorer.model.trace import StepRecord
from explorer.protocol import app, kernels, runs, workbench

RAW = re.compile(r"line \d+:|[\w.]*(Error|Exception)\b")
LEADS: dict[type, str] = {
    app.Open: "The model could not be opened.",
    workbench.EditKernel: "The edit could not be applied.",
    kernels.GenerateCode: "TVM could not generate this kernel's code.",
    runs.RunStep: "The run failed.",
}
# By a part of the error. The first that fits is told.
CAUSES = {
    "Stopped at the time limit": "It took longer than is allowed, and was stopped.",
    "The process ": "The process that was running it died. The steps before it are kept.",
    "not work for local functions": f"A local function needs {known_passes.LIFT_LAMBDAS} to run first.",
    "CodeGenVM cannot": "An operator was never lowered, so the VM cannot run it.",
    "Did you forget to bind": "A kernel's loops are not mapped to the GPU's threads. It needs a schedule.",
}


def with_lead(request: object, message: str) -> str:
    lead = LEADS.get(type(request), "That could not be done.")
    return f"{lead}\n{message}" if RAW.match(message) else message


def trouble_of(step: StepRecord, has_threads_for_a_cpu: bool = False) -> str | None:
    if step.error is None:
        return None
    if step.error == str(Cancelled()):
        return "It was cancelled before it finished."
    if cause := next((said for part, said in CAUSES.items() if part in step.error), None):
        return cause
    if has_threads_for_a_cpu and not step.before.has_relax:
        return "A kernel is written for a GPU's threads, and this build is for a CPU. Choose a GPU's target."
    if step.name == CODEGEN:
        return "The passes before it finished, but TVM could not generate code from what they left."
    if known_passes.purpose(step.name):
        return f"{known_passes.short_name(step.name)} raised an error on this module, and so gave no result."
    return "This step raised an error, and so gave no result."
