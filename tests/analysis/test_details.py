"""What changed inside a kernel."""

import copy

import pytest
import tvm

import explorer
from tests import kit
from tests.simulator.kit import PRODUCT, kernel_text, parsed

BODY = """
for i, j in T.grid(128, 8):
    with T.sblock("scale"):
        vi, vj = T.axis.remap("SS", [i, j])
        y[vi, vj] = x[vi, vj] * T.float32(0.5) + x[vi, 3]
"""
TEXT = kernel_text(BODY, x=(128, 8), y=(128, 8))


def said(step):
    return [each.message for each in step.changes[0].details]


def between(before, after):
    return explorer.trace(before, [lambda _: explorer.load(after)])[1]


def scheduled(*statements):
    names = {"sch": (sch := tvm.s_tir.Schedule(explorer.load(TEXT)))}
    exec(
        "\n".join(["block = sch.get_sblock('scale', 'kernel'); i, j = sch.get_loops(block)", *statements]),
        names,
    )
    return explorer.trace(sch)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("sch.split(i, [4, 32])", ["`i` split into 4 × 32"]),
        (
            "sch.split(i, [None, 48])",
            ["`i` split into 3 × 48, which is 144 for 128", "guard `i_0 * 48 + i_1 < 128` added"],
        ),
        ("sch.fuse(i, j)", ["`i`, `j` fused into one loop of 1024"]),
        ("sch.reorder(j, i)", ["loops reordered to `j`, `i`"]),
        ("sch.bind(i, 'threadIdx.x')", ["`i` bound to threadIdx.x"]),
        ("sch.vectorize(j)", ["`j` marked for vectorizing"]),
        ("sch.annotate(i, 'hint', 2)", ["annotation `hint: 2` added"]),
    ],
)
@pytest.mark.releases
def test_a_primitive_is_told_in_its_own_words(statement, expected):
    assert said(scheduled(statement)[1]) == expected


@pytest.mark.parametrize(
    ("old", "new", "sides"),
    [
        ("0.5", "0.25", ("0.5", "0.25")),
        ("x[vi, 3]", "x[vi, 4]", ("3", "4")),
        ("grid(128", "grid(64", ("i: 128", "i: 64")),
    ],
)
def test_one_edit_is_one_detail_whatever_else_is_renamed(old, new, sides):
    edited = TEXT.replace(old, new).replace("vj", "column").replace("j", "inner").replace("scale", "other")
    (detail,) = between(TEXT, edited).changes[0].details
    assert (detail.before, detail.after, detail.kind) == (*sides, "rewritten")
    assert detail.message in repr(between(TEXT, edited).changes[0])


SPLIT = "k_0, k_1 = sch.split(k, [None, 8]); "
CACHED = "copy = sch.cache_read(block, 0, 'shared'); "


@pytest.mark.parametrize(
    ("statements", "present", "absent"),
    [
        (
            f"{SPLIT}{CACHED}sch.compute_at(copy, k_0)",
            ["moved under `k_0`", "guard `k_0 * 8 + ax"],
            ["reordered", "k_1 <"],
        ),
        (
            f"{CACHED}sch.compute_at(copy, k); sch.decompose_reduction(block, k)",
            ["block `product_init` added"],
            ["after"],
        ),
        (f"{SPLIT}sch.split(j, [None, 8])", ["guard `j_0 * 8 + j_1 < 30` added"], ["k_0"]),
        ("sch.rfactor(sch.split(k, [5, 6])[1], 0)", ["block `product_rf` added"], ["in the axis `vi`"]),
        (f"{CACHED}sch.set_scope(copy, 0, 'local')", ["moved from shared to local"], ["added"]),
    ],
)
def test_a_primitive_among_others_is_not_mistaken_for_them(statements, present, absent):
    sch = tvm.s_tir.Schedule(
        parsed(kernel_text(PRODUCT.format(30, 30, 30), x=(30, 30), w=(30, 30), y=(30, 30)))
    )
    exec(f"block = sch.get_sblock('product'); i, j, k = sch.get_loops(block); {statements}", {"sch": sch})
    text = "; ".join(said(explorer.trace(sch)[-1]))
    assert all(each in text for each in present) and not any(each in text for each in absent), text


def test_two_nests_that_become_one_and_two_stores_that_swap_are_told():
    loop, first, second = "for i in range(8):\n    ", "y[i] = x[i]", "y[0] = x[1] + x[i]"
    apart, joined, swapped = (
        kernel_text(body, x=8, y=8)
        for body in (
            f"{loop}{first}\n{loop}{second}",
            f"{loop}{first}\n    {second}",
            f"{loop}{second}\n    {first}",
        )
    )
    assert said(between(apart, joined)) == ["the statements of `y` now share the loop `i`"]
    assert said(between(joined, swapped)) == [f"`{first}` now comes after `{second}`"]


def test_renaming_is_no_change():
    step = between(TEXT, TEXT.replace("vj", "column").replace("j", "inner").replace("scale", "other"))
    assert [each for change in step.changes for each in change.details] == []


def test_unrolling_is_one_change_and_a_constant_inside_a_split_still_shows():
    trace = scheduled("sch.unroll(i)", "sch.unroll(j)")
    trace.apply("ConvertBlocksToOpaque,LowerOpaqueBlock,UnrollLoop")
    assert said(trace[-1]) == ["`i` (128), `j` (8) unrolled"]
    both = scheduled("sch.split(i, [4, 32])")[-1].after.script().replace("0.5", "0.25")
    assert said(between(TEXT, both)) == ["`i` split into 4 × 32", "0.5 → 0.25 in the store to `y`"]


def test_lowering_is_told_as_buffers_that_shrink_and_barriers_that_are_added():
    trace = explorer.trace(
        kit.script(f"x: {kit.tensor(128, 256)}, w: {kit.tensor(256, 64)}", "y = R.matmul(x, w)"),
        target="cuda",
    )
    assert "`x_reindex_shared` shrank from [1, 128, 256] to [1, 32, 16]" in said(
        trace["CompactBufferAllocation"]
    )
    assert said(trace["ThreadSync"]) == ["2 barriers added"]


def test_no_kernel_of_the_decoder_is_only_a_new_body(decoder):
    bodies = [
        (decoder[at], change)
        for at in decoder._branch.timeline.atoms()
        for change in decoder[at].changes
        if change.after == "a new body"
    ]
    assert len(bodies) > 300 and all(
        change.details and "a new body" not in repr(change) for _, change in bodies
    )
    for step, change in bodies:
        if "does not show" in change.details[0].message:
            assert step.before[change.function].script() == step.after[change.function].script()


def test_a_trace_of_format_1_has_details_and_they_survive_a_copy():
    trace = explorer.open_trace(kit.ROOT / "tests/fixtures/format-1.rxtrace")
    change = trace["SpecializePrimFunc"].changes[0]
    assert change.details and copy.deepcopy(change).details == change.details


def test_an_all_reduce_writes_its_result(attention):
    drawn = attention["LowerCrossThreadReduction"].graph("softmax").source
    assert "writes cross_thread_T_softmax_maxelem_shared" in drawn


def test_lenses_look_at_kernels(attention):
    step = attention["CompactBufferAllocation"]
    assert "bytes of shared memory for each block" in step.explain("memory", "matmul")
    assert "It sizes" in step.explain("symbols", "softmax") and "memory" in step.explain("purity", "softmax")
