"""Shapes of module that once cost far more than their size. `benchmarks/growth.py` has the times."""

import pytest
from tvm import relax

import explorer
from benchmarks import growth
from explorer.compiler.compat import release
from explorer.model.nesting import MOST_BRANCHES
from tests import kit


def test_effects_are_followed_through_deep_and_doubling_calls(tmp_path):
    lines = [
        f"    @R.function(pure=False)\n    def f{at}(x: {kit.tensor(2)}):\n"
        + ("        R.print(x)\n" if not at else f"        a = Module.f{at - 1}(x)\n" * 2)
        + "        return x\n"
        for at in range(40)
    ]
    step = explorer.trace("@I.ir_module\nclass Module:\n" + "".join(lines), [])[0]
    assert "Effect: f2 → f1 → f0 → print" in step.explain("purity", "f2")
    assert "f39 → f38 → " in step.explain("purity", "f39") and not step.findings
    assert "No effect." in explorer.trace(growth.chained_calls(400)[0], [])[0].explain("purity")


def test_a_long_elif_chain_is_traced_and_opens_and_a_longer_one_is_refused(tmp_path):
    explorer.trace(growth.nested_ifs(200)[0], "LegalizeOps").save(tmp_path / "t.rxtrace")
    done = kit.command("trace", tmp_path / "t.rxtrace", "--html", tmp_path / "t.html")
    assert done.returncode == 0 and "LegalizeOps" in done.stdout, done.stderr
    with pytest.raises(explorer.InputError, match=f"nested more than {MOST_BRANCHES} deep"):
        explorer.trace(growth.nested_ifs(MOST_BRANCHES + 1)[0], []).save(tmp_path / "deeper.rxtrace")
    assert not (tmp_path / "deeper.rxtrace").exists()


@pytest.mark.releases
def test_packed_weights_are_not_spelled_out_for_each_of_their_fields(tmp_path):
    sizes = []
    for count in (40, 80):
        explorer.trace(growth.tuple_fields(count)[0], "default").save(tmp_path / "t.rxtrace")
        text = explorer.open_trace(tmp_path / "t.rxtrace")["VMShapeLower"].after["main"]
        assert text.count("vm.builtin.check_tensor_info") == count + 1
        sizes.append(len(text))
    assert sizes[1] < 2.1 * sizes[0]


@pytest.mark.releases
def test_a_wrong_annotation_is_found_in_a_function_of_any_size():
    def with_wrong_call(count):
        function = growth.tuple_fields(count)[0]["main"]
        (block,) = function.body.blocks
        wrong = relax.op.exp(function.params[0])
        stated = release.annotation_class("Tensor")((5,), "float32")
        (getattr(relax.expr, "_update_type", None) or relax.expr._update_struct_info)(wrong, stated)
        bindings = [relax.VarBinding(relax.DataflowVar("spoilt", stated), wrong), *block.bindings]
        body = relax.SeqExpr([relax.DataflowBlock(bindings)], function.body.body)
        return release.with_body(function, body)

    for count in (2, 1100):
        (finding,) = explorer.trace(with_wrong_call(count), [])[0].findings
        assert (finding.lens, finding.binding) == (
            "soundness",
            "spoilt",
        ) and "annotated as" in finding.message
