"""Where the user is."""

from typing import Literal

from msgspec import Struct

Mode = Literal["overview", "graph", "text", "types", "kernels", "run"]


class BranchStep(Struct, frozen=True):
    branch: str
    step: int


class FunctionStep(Struct, frozen=True):
    function: str
    step: int


class Location(Struct, frozen=True):
    """The one value that the address, the browser's history, the widget and the report read and write.

    With no `branch` it is the trace's current one, and with no `function` the viewer follows the selection.
    `selection` is a binding's label: here, or else at `origin`, from where it is followed. `base` is the
    step that this one is compared with, and `tab` is what the Kernels view shows of its `kernel`. With
    `beside`, the step's before and after stand side by side.
    """

    branch: str = ""
    step: int = 0
    mode: Mode = "graph"
    function: str | None = None
    selection: str | None = None
    origin: FunctionStep | None = None
    lens: str | None = None
    kernel: str | None = None
    base: BranchStep | None = None
    tab: str | None = None
    beside: bool = False


OVERVIEW = Location(mode="overview")
"""Where a model opens."""


class Pointer(Struct):
    """A binding at a step of the branch that was asked about."""

    step: int
    function: str
    variable: int
