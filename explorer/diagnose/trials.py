"""Chooses the sizes and the inputs to check with, by running the reference on them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from explorer.diagnose.case import Outcome, Trial
from explorer.diagnose.sizes import Sizes

# For a model whose results are not finite on the usual numbers, as after a logarithm or a square root.
RESTRICTED_STYLES = ("positive", "above one", "small")
WIDE_STYLES = ("wide", "large")
MOST_UNSTYLED = 4
# What the VM and the kernels say when their checks of a shape fail.
REJECTION = re.compile(
    r"(?s)(?!.*device_type).*(ErrorContext|match_cast|[Aa]ssert|[Mm]ismatch|constraint|shape)"
)


@dataclass(frozen=True)
class Options:
    """The groups of `sizes`, and the float inputs that are `generated`.

    With `is_fixed`, the user has given inputs or a driver, so one trial is made. `wide_styles` are
    those that make a difference to these inputs.
    """

    sizes: list[list[Sizes]]
    generated: tuple[str, ...] = ()
    is_fixed: bool = False
    notes: tuple[str, ...] = ()
    wide_styles: tuple[str, ...] = ()
    has_integers: bool = False


@dataclass
class Choice:
    """`trials` has the reference's outcome for each. If it is empty, `rejection` may say why."""

    trials: dict[Trial, Outcome] = field(default_factory=dict)
    rejection: str = ""

    @property
    def always_zero(self) -> frozenset[int]:
        """Return the positions of the results that have nothing but zeros in any trial."""
        zero = [each.zero for each in self.trials.values() if not each.failure]
        return frozenset.intersection(*zero) if zero else frozenset()


def choose_trials(base: Trial, options: Options, survey: Callable[[Trial], Outcome]) -> Choice:
    """A size at which the reference raises an error is one that the model rejects, and is left out."""
    usual, odd, small = [*options.sizes, [], []][:3]
    refused: dict[Trial, Outcome] = {}
    for sizes in usual:
        first, outcome = _most_finite(replace(base, dims=sizes), options, survey)
        if outcome.failure != "error":
            break
        refused[first] = outcome
    else:
        faults = [each for each in refused.items() if not (each[0].dims and REJECTION.match(each[1].reason))]
        return Choice(dict(faults[:1]), next((each.reason for each in refused.values()), ""))
    choice = Choice({first: outcome})
    if outcome.failure or options.is_fixed:
        return choice
    # The wide inputs go with the odd size, or with the first size if the model accepts no other.
    for group, styles in (([*odd, first.dims], options.wide_styles), (small, ())):
        for sizes in group:
            trials = [*(replace(base, dims=sizes, style=each) for each in styles), replace(first, dims=sizes)]
            if found := _first_as_finite(trials, outcome, survey, True):
                choice.trials.setdefault(*found)
                break
    # Zeros on both sides, as after a ReLU of negative numbers, would hide a wrong sign or scale.
    for style in RESTRICTED_STYLES if options.generated else ():
        if zero := choice.always_zero:
            found = _first_as_finite([replace(first, style=style, unstyled=())], outcome, survey)
            if found and not zero <= found[1].zero:
                choice.trials.setdefault(*found)
    return choice


def _most_finite(trial: Trial, options: Options, survey: Callable[[Trial], Outcome]) -> tuple[Trial, Outcome]:
    """NaN on both sides is agreement on nothing.

    Inputs that need no restricting keep their negative numbers.
    """
    best, generated = (trial, survey(trial)), options.generated
    styles = ("binary",) * options.has_integers + RESTRICTED_STYLES * bool(generated)
    for style in () if best[1].failure else styles:
        if not best[1].nonfinite:
            break
        outcome = survey(styled := replace(trial, style=style))
        if not outcome.failure and outcome.nonfinite < best[1].nonfinite:
            best = styled, outcome
    for name in (
        generated[:MOST_UNSTYLED] if best[0].style in RESTRICTED_STYLES and len(generated) > 1 else ()
    ):
        best = (
            _first_as_finite([replace(best[0], unstyled=(*best[0].unstyled, name))], best[1], survey) or best
        )
    return best


def _first_as_finite(
    trials: Sequence[Trial], usual: Outcome, survey: Callable[[Trial], Outcome], is_last_resort: bool = False
) -> tuple[Trial, Outcome] | None:
    """With `is_last_resort`, the last trial is taken even if it crashes or gives NaN, as a bad access may."""
    for trial in trials:
        outcome = survey(trial)
        if outcome.failure:
            if outcome.failure == "crash" and is_last_resort and trial is trials[-1]:
                return trial, outcome
        elif outcome.nonfinite <= usual.nonfinite or (is_last_resort and trial is trials[-1]):
            return trial, outcome
    return None
