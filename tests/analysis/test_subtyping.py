"""`refined` and `widened`, held against TVM's own subtype check."""

import pytest
import tvm
from hypothesis import given, settings
from hypothesis import strategies as st
from tvm import relax, tirx

from explorer.analysis.relax.dims import canonical, evaluate
from explorer.analysis.relax.subtyping import classify
from explorer.compiler.compat import release
from explorer.compiler.extraction.extract import Extractor
from explorer.model.annotation import Formula, Number, Symbol

N, M, OTHER_N = (tirx.Var(name, "int64") for name in "nmn")
DIMS = [tirx.const(2, "int64"), tirx.const(4, "int64"), N, M, OTHER_N, N * 2, N + N, N * M, M * N + 1]
VDevice = getattr(relax, "VDevice", None) or tvm.ir.VDevice
DEVICES = [None, VDevice(tvm.target.Target("llvm"), 0), VDevice(tvm.target.Target("llvm"), 1)]
Tensor, Shape, Prim, Tuple, Func, Top = map(
    release.annotation_class, ("Tensor", "Shape", "Prim", "Tuple", "Func", "Top")
)
RETURNS = {(True, True): None, (True, False): "refined", (False, True): "widened", (False, False): "changed"}


@st.composite
def related(draw, depth=2):
    """Two annotations of like form, since two unrelated ones nearly always just differ."""

    def twice(strategy):
        first = draw(strategy)
        return first, draw(st.one_of(st.just(first), st.just(first), strategy))

    def shapes():
        axes = [twice(st.sampled_from(range(len(DIMS)))) for _ in range(draw(st.integers(0, 2)))]
        detail = twice(st.sampled_from(["dims", "dims", "rank", "nothing"]))
        dims = [[DIMS[axis[side]] for axis in axes] for side in (0, 1)]
        return [
            (d if known == "dims" else None, len(d) if known == "rank" else -1)
            for d, known in zip(dims, detail, strict=True)
        ]

    kind = draw(st.sampled_from(["tensor", "tensor", "shape", "scalar"] + ["tuple", "function"] * depth))
    if kind == "tensor":
        parts = zip(
            shapes(),
            twice(st.sampled_from(["float32", "float16", None])),
            twice(st.sampled_from(range(3))),
            strict=True,
        )
        pair = [Tensor(dims, dtype, DEVICES[device], ndim) for (dims, ndim), dtype, device in parts]
    elif kind == "shape":
        pair = [Shape(dims, ndim) for dims, ndim in shapes()]
    elif kind == "scalar":
        pair = [Prim(dtype) for dtype in twice(st.sampled_from(["int64", "float32"]))]
        if release.HAS_STRUCT_INFO:
            values = twice(st.sampled_from([None, *range(len(DIMS))]))
            pair = [
                plain if at is None else Prim(value=DIMS[at]) for plain, at in zip(pair, values, strict=True)
            ]
    else:
        fields, result = draw(st.lists(related(depth - 1), max_size=2)), draw(related(depth - 1))
        sides = [[field[side] for field in fields] for side in (0, 1)]
        flags = zip(twice(st.booleans()), twice(st.sampled_from([False, False, True])), strict=True)
        pair = [
            Tuple(each)
            if kind == "tuple"
            else Func.opaque_func(ret=ret, purity=pure)
            if opaque
            else Func(each, ret, pure)
            for each, ret, (pure, opaque) in zip(sides, result, flags, strict=True)
        ]
    return [Top() if draw(st.integers(0, 9)) == 5 else each for each in pair]


@settings(max_examples=200)
@given(related())
@pytest.mark.releases
def test_the_kind_of_change_is_what_tvms_subtype_check_implies(pair):
    before, after = pair
    extractor = Extractor()
    passes = [release.base_check(a, b) == relax.analysis.BaseCheckResult.PASS for a, b in (pair, pair[::-1])]
    assert classify(extractor.annotation(before), extractor.annotation(after), {}) == RETURNS[tuple(passes)]


n, m = Symbol(1, "n"), Symbol(2, "m")
formulas = st.recursive(
    st.sampled_from([n, m, *map(Number, (1, 2, 3, 4))]),
    lambda inner: st.builds(
        Formula, st.sampled_from(["+", "-", "*", "//", "%", "min", "max"]), st.tuples(inner, inner)
    ),
    max_leaves=6,
)


def value_of(dim, sizes):
    if not isinstance(dim, Formula):
        return sizes[dim.id] if isinstance(dim, Symbol) else dim.value
    a, b = (value_of(arg, sizes) for arg in dim.args)
    return {"min": min, "max": max}[dim.op](a, b) if dim.op.isalpha() else eval(f"a {dim.op} b")


@settings(max_examples=500)
@given(formulas, st.integers(1, 9), st.integers(1, 9))
def test_dimensions_evaluate_as_python_does(dim, first, second):
    sizes = {1: first, 2: second}
    try:
        expected = value_of(dim, sizes)
    except ZeroDivisionError:
        return
    assert evaluate(dim, sizes) == expected
    assert not isinstance(canonical(dim), int) or canonical(dim) == expected


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        (Formula("*", (n, Number(2))), Formula("+", (n, n)), True),
        (Formula("//", (Formula("*", (n, Number(4))), Number(2))), Formula("+", (n, n)), True),
        (Formula("//", (Formula("*", (n, m)), m)), n, True),
        (Formula("*", (Formula("//", (n, Number(2))), Number(2))), n, False),
        (Symbol(3, "n"), n, False),
    ],
)
def test_dimensions_are_compared_by_meaning(first, second, same):
    assert (canonical(first) == canonical(second)) is same
