"""The product's patches to TVM, and how much of TVM's kernels it can read."""

import pytest

import explorer
from explorer.analysis.kernels.reading import read_kernel
from explorer.compiler.compat import patches
from explorer.model import tir
from tests.kit import script, tensor

pytestmark = pytest.mark.releases


def test_a_patch_for_recording_is_in_place_only_while_passes_are_recorded():
    explorer.trace("example:mlp", [])
    table = [each for each in patches.TABLE if each.scope is patches.Scope.RECORDING]
    before, during = [each.read() for each in table], []
    assert None not in before and patches.notices() == ()

    def look(mod):
        during.extend(each.read() for each in table)
        return mod

    explorer.trace("example:mlp", [look])
    assert all(old is not new for old, new in zip(before, during, strict=True))
    assert [each.read() for each in table] == before


def test_a_pattern_keeps_its_own_check_when_nothing_is_recorded():
    from tvm import relax

    def check(context):
        return True

    assert relax.transform.FusionPattern("any", relax.dpl.wildcard(), {}, check).check(None) is True


def test_a_renamed_private_name_costs_its_own_feature_and_says_so(monkeypatch):
    from tvm.relax.dpl import _ffi

    monkeypatch.delattr(_ffi, "rewrite_call")
    trace = explorer.trace("example:mlp", target="llvm")
    assert "LegalizeOps" in trace and not any(step.error for step in trace)
    assert [each for each in trace.notices if "the patterns lens on rewrite_call" in each]


@pytest.mark.parametrize("target", ["llvm", "cuda"])
def test_every_form_of_a_corpus_of_kernels_is_read_with_nothing_opaque(target):
    parameters = (
        f"x: {tensor('n', 4, 8, 8)}, w: {tensor(4, 4, 3, 3)}, g: {tensor(8)}, i: {tensor(3, dtype='int64')}"
    )
    body = """
        c = R.nn.max_pool2d(R.nn.conv2d(x, w, padding=[1, 1]), [1, 1])
        s = R.nn.softmax(R.nn.layer_norm(R.nn.gelu(c), g, g, axes=[3]))
        m = R.astype(R.matmul(s, R.take(c, i, axis=3)), "int32")
        y = R.argmax(R.concat([m, m], axis=2), axis=2)
    """
    trace = explorer.trace(script(parameters, body, dataflow=True), target=target)
    assert not any(step.error for step in trace)
    archive, seen = trace._branch.analyses.archive, 0
    for function in {
        e.function for step in trace._branch.steps for e in step.result.entries if e.kind == "tir"
    }:
        statements = list(tir.statements_in(read_kernel(archive.script(function).text)))
        parts = [
            *statements,
            *(part for each in statements for part in tir.expressions_in(*tir.operands(each))),
        ]
        assert [each for each in parts if isinstance(each, tir.OpaqueStmt | tir.OpaqueExpr)] == []
        seen += 1
    assert seen > 50
