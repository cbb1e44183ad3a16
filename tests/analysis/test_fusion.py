"""The fusion lens, held against what FuseOps really does."""

import functools
from collections import Counter
from random import Random

import pytest
from tvm import relax, te

import explorer
from explorer.analysis.lenses import fusion
from explorer.analysis.relax.fusion import OperatorKind
from explorer.compiler.compat import release
from tests import kit
from tests.kit import script, tensor

DEPTH = "relax.FuseOps.max_depth"
FUSING = "LegalizeOps,AnnotateTIROpPattern,FuseOps"
VECTOR = release.annotation_class("Tensor")((4,), "float32")


def story_of(trace):
    return fusion.story_at(trace._branch.context(trace["FuseOps"].index), "main")[1]


def causes(story):
    return {(story.table.name(e.producer), story.table.name(e.consumer)): e.cause for e in story.boundaries}


@pytest.mark.releases
def test_the_case_has_its_groups_and_reasons():
    trace = explorer.trace(kit.CASES / "lenses/fusion.py", "zero")
    assert causes(story_of(trace)) == {
        ("first_active", "second"): "two heavy operators",
        ("second_biased", "second_active"): "another user",
        ("second_biased", "gated"): "another user",
        ("second_active", "shares"): "a heavy consumer",
        ("gated", "total"): "not element-wise",
        ("total", "result"): "a reduction",
    }
    said = trace["input"].explain("fusion")
    assert "6 groups, which end at first_active, second_biased, second_active, gated, total, result" in said
    assert "another user, `gated`. Its paths to `gated`" in said and "cross `shares` (softmax)" in said
    assert said.index("first_active → second: 512 B") < said.index("total → result: 32 B")
    # Afterwards, each value has the name that the module on show gives it.
    for step, softmax in (("FuseOps", "`shares` (softmax)"), ("FuseTIR", "the softmax in lv2")):
        said = trace[step].explain("fusion")
        assert "6 groups, which end at lv, lv1, second_active, lv2, total, result" in said
        assert "`lv1` has another user, `lv2`" in said and f"cross {softmax}, which is heavy" in said
    before = trace._branch.reading(0, "main", "fusion")
    assert [len(each.variables) for each in before.regions] == [3, 2, 2]


@pytest.mark.parametrize("model", ["decoder", pytest.param("minilm", marks=pytest.mark.download)])
def test_every_boundary_of_a_real_model_has_a_reason(model, request):
    boundaries = story_of(request.getfixturevalue(model)).boundaries
    assert len(boundaries) > 100 and all(each.stop for each in boundaries)


IMPURE = f"""
@R.function(pure=False)
def main(x: {tensor(4)}):
    with R.dataflow():
        a = R.exp(x)
        R.output(a)
    b = R.call_packed("mine", a, ty_args={tensor(4)})
    with R.dataflow():
        c = R.sin(b)
        d = R.add(c, a)
        R.output(d)
    return d
"""
CHAIN = script(f"x: {tensor(4)}", "a = R.exp(x); b = R.sin(a); c = R.cos(b)", dataflow=True)


@pytest.mark.parametrize(
    ("source", "passes", "options", "said"),
    [
        (IMPURE, FUSING, {}, "`b` (mine) is an impure call"),
        (IMPURE, FUSING, {}, "`a` is an output of its dataflow block"),
        (CHAIN, FUSING, {DEPTH: 2}, f"{DEPTH}, which is 2"),
        (CHAIN, "FuseOps", {}, "LegalizeOps has not made it a kernel"),
        (CHAIN, "LegalizeOps,FuseOps", {}, "AnnotateTIROpPattern has not given its kernel a kind"),
        (CHAIN, FUSING, {"opt_level": 0}, "Nothing is fused at opt_level 0"),
        (CHAIN, FUSING.replace("FuseOps", "FuseOps(0)"), {}, "The reason for 2 of them is unknown"),
    ],
)
def test_each_other_cause_is_named_and_survives_saving(source, passes, options, said, tmp_path):
    explorer.trace(source, passes, options=options).save(tmp_path / "t.rxtrace")
    assert said in explorer.open_trace(tmp_path / "t.rxtrace")["FuseOps"].explain("fusion")


@functools.cache
def kernel(kind, operands):
    inputs = [te.placeholder((4,), "float32") for _ in range(operands)]
    made = te.create_prim_func([*inputs, te.compute((4,), lambda i: sum(each[i] for each in inputs))])
    return made.without_attr("global_symbol").with_attr("op_pattern", int(kind))


def fused(graph, depth=256):
    """Each binding is a kind and its operands' distances back. Those that nothing uses are returned."""
    builder, values = relax.BlockBuilder(), [relax.Var("x", VECTOR)]
    unused = set(range(1, len(graph) + 1))
    with builder.function("main", values[:1]):
        with builder.dataflow():
            for kind, back in graph:
                operands = [max(len(values) - each, 0) for each in back]
                unused -= set(operands)
                callee = builder.add_func(kernel(kind, len(back)), f"k{int(kind)}_{len(back)}")
                call = relax.call_tir(callee, [values[at] for at in operands], VECTOR)
                values.append(builder.emit(call, f"v{len(values)}_"))
            result = builder.emit_output(relax.Tuple([values[at] for at in sorted(unused)]))
        builder.emit_func_output(result)
    return story_of(explorer.trace(builder.get(), "FuseOps", options={DEPTH: depth}))


@functools.cache
def fuse_alone(first, second):
    return len(fused([(first, [1]), (second, [1])]).groups) == 1


KINDS = [*OperatorKind, *[OperatorKind.ELEMENTWISE] * 4, OperatorKind.INJECTIVE]


def test_on_random_graphs_the_groups_are_tvms_and_each_reason_bears_a_trial():
    seen, random = Counter(), Random(0)
    for _ in range(300):
        graph = [
            (random.choice(KINDS), random.choices([1, 1, 1, 2, 3], k=random.choice([1, 1, 2])))
            for _ in range(random.randint(2, 12))
        ]
        depth = random.choice([256, 256, 3])
        story = fused(graph, depth)
        model = story.model
        for each in story.boundaries:
            stop, producer, consumer = each.stop, each.producer, each.consumer
            assert stop is not None
            seen[stop.cause] += 1
            acting = OperatorKind.HEAVY if model.heavy_of(producer) else model.kinds[producer]
            if stop.cause == "producer":
                assert not fuse_alone(acting, OperatorKind.ELEMENTWISE)
            elif stop.cause == "consumer":
                assert not fuse_alone(acting, stop.obstruction.kind)
                blamed = stop.obstruction.heavy or stop.obstruction.binding
                assert model.kinds[blamed] == stop.obstruction.kind
                assert any({blamed, consumer} <= {*group} for group in story.groups)
            else:
                assert fuse_alone(acting, model.kinds[consumer])
                assert len(model.users[producer]) > 1 if stop.cause == "user" else depth == 3
                assert stop.cause == "user" or causes(fused(graph)).keys() != causes(story).keys()
    assert min(seen[cause] for cause in ("producer", "consumer", "user", "depth")) >= 5, seen
