import pytest

import explorer
from explorer.analysis.lenses import LENSES
from tests.kit import script, tensor

ALL_CLEAR = "TVM finds this module well-formed"


@pytest.mark.parametrize(
    ("body", "passes"),
    [
        ("y = R.sort(x)", "LegalizeOps"),
        ("y = R.sort(x)", "Normalize,LegalizeOps,LegalizeOps,ToNonDataflow"),
        ("e = R.exp(x); y = R.sort(e)", "LegalizeOps,AnnotateTIROpPattern,FuseOps,FuseTIR,ToNonDataflow"),
    ],
)
def test_no_all_clear_is_given_while_an_operator_survives_legalization(body, passes):
    trace = explorer.trace(script(f"x: {tensor(4)}", body, dataflow=True), passes)
    legalize = trace["LegalizeOps"]
    (found,) = legalize.findings
    for step in list(trace)[legalize.index if legalize.changed else 0 :]:
        said = step.explain("soundness")
        assert found.message in said and ALL_CLEAR not in said, step.name


def test_an_operator_is_no_survivor_before_legalization_or_once_it_is_dispatched():
    source = script(f"x: {tensor(4)}", "e = R.exp(x); y = R.sort(e)")
    trace = explorer.trace(source, "LegalizeOps,DispatchSortScan", "llvm")
    steps = trace[0], trace["LegalizeOps"], trace["DispatchSortScan"]
    assert [ALL_CLEAR in step.explain("soundness") for step in steps] == [True, False, True]


def test_every_step_with_one_module_has_one_reading(attention):
    readings = {}
    for step in list(attention)[: attention["AttachGlobalSymbol"].index]:
        if (module := step._record.result).entry("main"):
            said = [step.explain(lens) for lens in LENSES]
            assert readings.setdefault(module.id, said) == said, step.name
