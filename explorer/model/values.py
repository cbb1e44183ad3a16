"""What a run saw of the values inside a module."""

from dataclasses import dataclass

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
