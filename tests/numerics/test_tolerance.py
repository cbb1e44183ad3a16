import numpy as np
import pytest

from explorer.numerics.tolerance import SCRIPT, Spread, Tolerance


@pytest.mark.parametrize(
    ("expected", "actual", "dtype", "agrees"),
    [
        ([1.0, 0.0], [1.00001, 1e-7], "float32", True),
        ([1.0, 0.0], [1.00001, 1e-7], "float64", False),
        ([1.0, 2.0], [1.001, 2.0], "float16", True),
        ([1.0, 2.0], [1.001, 2.0], "float32", False),
        ([1e-6, 2e-6], [-1e-6, -2e-6], "float32", False),
        ([np.nan, np.inf], [np.nan, np.inf], "float32", True),
        ([1.0, 2.0], [1.0, np.nan], "float32", False),
        ([-3e38, 1.0, 1.0], [-3e38, 1.0, 2.0], "float32", False),
        ([-1e9, -1e9, -1e9, 1.0], [-1e9, -1e9, -1e9, 2.0], "float32", False),
        ([2**60], [2**60 + 1], "int64", False),
        ([50_000], [50_001], "int32", False),
        ([True], [True], "bool", True),
    ],
)
def test_the_rule_forgives_rounding_and_nothing_else_and_so_does_its_script(expected, actual, dtype, agrees):
    expected, actual = np.array(expected, dtype), np.array(actual, dtype)
    assert bool(Tolerance().compare([expected], [actual])) != agrees
    exec(SCRIPT, script := {"np": np})
    bound = Tolerance().bound(expected)
    try:
        script["check"](actual, bound.expected, bound.scale, bound.largest, bound.mean)
    except AssertionError:
        assert not agrees
    else:
        assert agrees


def test_one_tie_allows_another_but_not_a_step_in_every_element():
    exact = np.arange(100, 200, dtype="int32")
    spread = Spread.of(exact, [(exact, exact + (exact == 150))])
    assert not Tolerance().compare([exact], [exact - (exact == 120)], [spread])
    assert Tolerance().compare([exact], [exact + 1], [spread])


def test_rtol_replaces_the_rule():
    one = np.ones(4, "float32")
    assert not Tolerance(0.1).compare([one], [one * 1.05])
    assert Tolerance(1e-7).compare([one], [one * 1.00001], [Spread(one, 1.0, 1.0, 1.0)])
