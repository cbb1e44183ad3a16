"""What a run saw of the values inside a module."""

from dataclasses import dataclass

from explorer.model.origins import ValueOrigin

# A function, and the position of one of its variables.
Place = tuple[str, int]


@dataclass(frozen=True)
class Value:
    """A binding's value in one run. The range and histogram cover its finite numbers."""

    place: Place
    binding: str
    annotation: str
    actual: str
    minimum: float | None = None
    maximum: float | None = None
    nans: int = 0
    infinities: int = 0
    histogram: tuple[int, ...] = ()
    corner: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Fit:
    """How a value's numbers suit the dtype that it is kept in, whose sizes run from `least` to `most`.

    The histograms count sizes by powers of two, for the reference and for the value. The shares are of the
    reference's numbers: `too_large` overflow or, if it is quantized, are clipped, and `too_small` underflow.
    """

    dtype: str
    least: float
    most: float
    too_large: float
    too_small: float
    reference: tuple[int, ...]
    own: tuple[int, ...]


@dataclass(frozen=True)
class ValueDrift:
    """How far a value is from the reference's. `binding`, `operator` and `origin` are the reference's.

    `error` has all that came before in it, and `own_error` only this operator's. Either is infinite if the
    value is not finite where the reference is. `sums_in` is set if it adds its terms up in a narrow float.
    """

    place: Place
    reference: Place
    binding: str
    operator: str
    origin: ValueOrigin | None
    error: float
    own_error: float
    fit: Fit
    sums_in: str | None

    @property
    def name(self) -> str:
        return self.origin.name if self.origin else self.binding


@dataclass(frozen=True)
class Drift:
    """`error` is the largest among the outputs. `unpaired` names the reference's values that have no partner.

    With `is_fused`, some of the values are the results of fused kernels, and not of single operators.
    """

    error: float
    values: tuple[ValueDrift, ...]
    first_nonfinite: ValueDrift | None
    unpaired: tuple[str, ...]
    is_fused: bool
    kept: tuple[str, ...] = ()
