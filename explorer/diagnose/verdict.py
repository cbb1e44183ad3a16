"""What `check` answers. It is data, and `views.verdicts` puts it into words."""

from dataclasses import dataclass, replace
from typing import Any

from explorer.diagnose.case import Trial
from explorer.model.annotation import Id
from explorer.model.origins import ValueOrigin

IMPORT = "import"


class Fact:
    """One thing that was established, or that could not be. Its `topic` chooses the sentence."""

    def __init__(self, topic: str, /, **values: Any) -> None:
        self.topic, self.values = topic, values


@dataclass(frozen=True)
class Tried:
    """Sizes and inputs that were used. `inputs` is given, driver, or the style of the generated ones."""

    dims: dict[str, int]
    inputs: str


@dataclass(frozen=True)
class Verdict:
    """`kind` is ok, inconclusive, error, crash, timeout, ill-formed, wrong-result or hazard.

    `guilty` is TVM's label for the pass, and `pass_name` what the user called it. `stage` is import,
    passes, kernel or run. `reason` is the fault in TVM's words, and `trial` the inputs that show it.
    `step` and `variable` say where to open the viewer. The variable is of that step, unless it is `in_input`.
    `converter` is the code of one to fill in, for a node that is imported wrongly or not at all.
    """

    kind: str
    facts: tuple[Fact, ...]
    guilty: str | None = None
    step: int | None = None
    function: str | None = None
    variable: Id | None = None
    binding: str | None = None
    stage: str = "passes"
    reason: str = ""
    in_input: bool = False
    origin: ValueOrigin | None = None
    trial: Trial | None = None
    pass_name: str | None = None
    builds: int = 0
    compared_with: tuple[str, ...] = ()
    tried: tuple[Tried, ...] = ()
    max_error: float | None = None
    kernel: str | None = None
    converter: str | None = None

    @property
    def is_fault(self) -> bool:
        return self.kind not in ("ok", "inconclusive")

    def adding(self, *facts: Fact, **changes: Any) -> "Verdict":
        return replace(self, facts=(*self.facts, *facts), **changes)
