"""What `check` is asked, and the plain data with which it directs its worker."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from explorer.compiler.loadable import Loadable
from explorer.execution.spec import BuildSpec, Inputs
from explorer.model.errors import InputError
from explorer.numerics.tolerance import Difference


@dataclass(frozen=True)
class Case:
    """`passes` is what `explorer.trace` takes. With no `target`, one is chosen that suits the kernels.

    `expected` is a list of arrays, or a dictionary of them by the names of the results.
    """

    source: Loadable
    passes: Any = None
    target: str | None = None
    options: str = "{}"
    inputs: Inputs = field(default_factory=Inputs)
    expected: Any = None
    function: str | None = None
    rtol: float | None = None
    quick: bool = False

    def __post_init__(self) -> None:
        if self.rtol is not None and not (isinstance(self.rtol, int | float) and 0 <= self.rtol < math.inf):
            raise InputError(f"`rtol` is a relative error, such as 1e-3, and {self.rtol!r} is not one.")


@dataclass(frozen=True)
class Trial:
    """One set of arguments for the function of `signature`. Those named `unstyled` have the usual numbers.

    `uses_given` is false where the user's inputs are for another signature.
    """

    signature: BuildSpec
    dims: tuple[tuple[str, int], ...] = ()
    style: str = "usual"
    unstyled: tuple[str, ...] = ()
    uses_given: bool = True

    def inputs(self, given: Inputs) -> Inputs:
        base = given if self.uses_given else Inputs()
        return replace(base, dims=base.dims | dict(self.dims), style=self.style, unstyled=self.unstyled)


@dataclass(frozen=True)
class Layout:
    """A schedule's call of `transform_layout` that moved the elements of the parameter at `position`."""

    position: int
    code: str


@dataclass(frozen=True)
class Candidate:
    """The module after `step`, finished with the essential passes and the first few `optional` TIR passes.

    `lowering` has the modules after each pass so far that brought in coarser floats.
    """

    spec: BuildSpec
    step: int = 0
    optional: int = 0
    layouts: tuple[Layout, ...] = ()
    lowering: tuple[BuildSpec, ...] = ()


@dataclass(frozen=True)
class Outcome:
    """How one run went. A `failure` is error, crash, timeout, unbuilt or unsimulated, with its `reason`.

    `kernel` was running at a crash or a time-out. `nonfinite` is the share of such numbers in the results,
    `blank` has the positions of the results that are all NaN, and `zero` of those that are all zero.
    """

    failure: str | None = None
    reason: str = ""
    kernel: str | None = None
    difference: Difference = field(default_factory=Difference)
    nonfinite: float = 0.0
    blank: frozenset[int] = frozenset()
    zero: frozenset[int] = frozenset()

    @property
    def fault(self) -> str | None:
        """Return the kind of verdict that it earns. What the simulator lacks is no fault of the module."""
        if self.failure:
            return {"unbuilt": "error", "unsimulated": None}.get(self.failure, self.failure)
        return "wrong-result" if self.difference else None
