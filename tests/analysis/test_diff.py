from collections import Counter

import pytest
import tvm

import explorer
from explorer.analysis import textdiff
from explorer.compiler.compat import release
from tests.kit import changes_between, script, tensor

X = f"x: {tensor('n', 4)}"


def kinds(step, function="main"):
    return Counter(change.kind for change in step.changes if change.function == function and change.binding)


def test_vm_shape_lower_widens_195_bindings_of_the_decoder(decoder):
    assert kinds(decoder["VMShapeLower"])["widened"] == 195
    assert "195 widened: lost seq" in repr(decoder["VMShapeLower"])


def test_fuse_ops_changes_no_annotation_although_it_renumbers(decoder):
    assert kinds(decoder["FuseOps"]) == {"rewritten": 72, "removed": 300}


def test_to_non_dataflow_changes_the_function_and_no_binding(decoder):
    assert decoder["ToNonDataflow"].changed and not kinds(decoder["ToNonDataflow"])


def test_a_pass_that_mutates_in_place_gets_the_credit_and_one_that_rebuilds_does_not(decoder):
    assert decoder["ApplyDefaultSchedule"].changed
    assert not decoder["DispatchSampling"].changed and not decoder["DispatchSampling"].changes


def test_a_whole_pipeline_is_diffed_by_following_its_passes(decoder):
    assert kinds(decoder[1])["widened"] == 195 and not kinds(decoder[1])["changed"]


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ('R.Tensor(dtype="float32", ndim=2)', tensor("n", 4), "refined"),
        (tensor("n", 4), 'R.Tensor(dtype="float32", ndim=2)', "widened"),
        (tensor("n", 4), tensor(8, 4), "specialized"),
        (tensor("n", "n"), tensor(8, 4), "changed"),
        (tensor(2, 3), tensor(2, 3, dtype="float16"), "changed"),
        ('R.Shape(["n"])', "R.Shape(ndim=1)", "widened"),
        (f"R.Tuple({tensor(2)}, R.Object)", f"R.Tuple({tensor(2)}, {tensor(3)})", "refined"),
        (f"R.Callable(({tensor(2)},), {tensor(2)})", "R.Object", "widened"),
        (
            f"R.Callable(({tensor(2)},), {tensor(2)}, False)",
            f"R.Callable(({tensor(2)},), {tensor(2)})",
            "refined",
        ),
    ],
)
@pytest.mark.releases
def test_parameters_and_returns_are_classified(before, after, kind):
    assert changes_between(script(f"x: {before}", "y = x"), script(f"x: {after}", "y = x")) == dict.fromkeys(
        ["x", "y", "return"], kind
    )


@pytest.mark.releases
def test_renaming_and_respelling_are_no_change():
    before = script(f"{X}, z: {tensor('n * 2')}", "a = R.exp(x); b = R.sin(z); c = (a, b)")
    after = script(f"{X}, z: {tensor('n + n')}", "b = R.exp(x); a = R.sin(z); d = (b, a)")
    assert changes_between(before, after) == {}


@pytest.mark.releases
def test_two_symbols_with_one_name_are_told_apart():
    def module(shared):
        first = tvm.tirx.Var("n", "int64")
        dims = first, first if shared else tvm.tirx.Var("n", "int64")
        params = [
            tvm.relax.Var(name, release.annotation_class("Tensor")([dim], "float32"))
            for name, dim in zip("xy", dims, strict=True)
        ]
        builder = tvm.relax.BlockBuilder()
        with builder.function("main", params):
            builder.emit_func_output(params[0])
        return builder.get()

    (change,) = explorer.trace(module(False), [lambda _: module(True)])[1].changes
    assert (change.binding, change.kind, change.before, change.after) == (
        "y",
        "specialized",
        "f32[n′]",
        "f32[n]",
    )


def test_an_inserted_binding_does_not_shift_the_pairs():
    before = script(X, "lv = R.exp(x); lv1 = R.sin(lv); lv2 = R.cos(lv1)")
    after = script(X, "lv = R.exp(x); lv1 = R.abs(lv); lv2 = R.sin(lv1); lv3 = R.cos(lv2)")
    assert changes_between(before, after) == {"lv1": "added", "lv2": "rewritten"}


def test_a_name_alone_pairs_nothing():
    before = script(f"{X}, w: {tensor(3)}", "t = R.exp(x); y = R.cos(x)")
    for body, kinds in [
        ("t = R.sin(w); y = R.cos(x)", ["added", "removed"]),
        ("y = R.cos(x); t = R.exp(w); z = y", ["added", "added", "removed"]),
        ("other = R.exp(w); y = R.cos(x)", ["changed"]),  # The same operator in the same place does.
    ]:
        after = explorer.load(script(f"{X}, w: {tensor(3)}", body))
        step = explorer.trace(before, [lambda _, after=after: after])[1]
        assert sorted(each.kind for each in step.changes if each.binding != "return") == kinds


def test_a_new_operator_in_the_same_position_is_a_rewrite():
    before, after = (script(X, f"a = R.exp(x); b = R.{op}(a); c = R.cos(b)") for op in ("sin", "tanh"))
    assert changes_between(before, after) == {"b": "rewritten"}


@pytest.mark.releases
def test_a_change_inside_a_branch_or_local_function_is_found():
    text = explorer.examples.text("branches")
    edited = text.replace("R.sigmoid", "R.tanh").replace("R.multiply", "R.add")
    assert sorted(changes_between(text, edited).values()) == ["rewritten", "rewritten"]


def test_functions_are_listed_when_added_removed_or_changed(attention):
    whole = {(c.function, c.kind) for c in attention["FuseTIR"].changes if c.binding is None}
    assert {("fused_matmul1_multiply", "rewritten"), ("multiply", "removed")} <= whole
    assert ("softmax", "added") in {(c.function, c.kind) for c in attention["LegalizeOps"].changes}


def test_any_two_steps_can_be_diffed_across_traces(attention):
    other = explorer.trace("example:attention", target="llvm")
    assert attention["LegalizeOps"].diff(other["LegalizeOps"]) == []
    changes = other["LegalizeOps"].diff(attention["FuseTIR"])
    assert Counter(each.kind for each in changes if each.binding) == {
        "rewritten": 4,
        "removed": 4,
    }


def test_compare_points_to_where_two_traces_part(attention):
    parting = explorer.trace("example:attention", target="llvm").compare(attention)
    assert (parting.first.name, parting.second.name) == ("ToNonDataflow", "AnnotateTIROpPattern")
    assert explorer.trace("example:attention", target="cuda").compare(attention).same


def test_the_text_diff_ignores_a_consistent_renumbering_and_nothing_else():
    old = "cse_v1 = a + 1\ncse_v2 = b\nout[0] = cse_v1 * cse_v2\nT.float32(1)"
    assert textdiff.diff_plain(old, old.replace("v2", "v7").replace("v1", "v2")) == []
    assert [h.new for h in textdiff.diff_plain(old, old.replace("cse_v1 * cse_v2", "cse_v2 * cse_v1"))] == [
        (2, 3)
    ]
    assert [h.new for h in textdiff.diff_plain(old, old.replace("float32", "float16"))] == [(3, 4)]
    assert textdiff.changed_words("y = R.exp(x)", "y = R.log(x)") == ([(6, 9)], [(6, 9)])
    assert textdiff.changed_words("f(lv1, lv2)", "f(lv1, lv3)") == ([(7, 10)], [(7, 10)])
    assert textdiff.changed_words("f(lv4, lv5)", "f(lv6, lv5)") == ([(2, 5)], [(2, 5)])
