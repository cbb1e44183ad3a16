import pytest
import tvm

import explorer
from tests.kit import changes_between, script, tensor

T = tensor(2, 4)


def with_local(operand, calls):
    local = f"@R.function\ndef f(v: {T}) -> {T}:\n    r = R.multiply(v, {operand})\n    return r"
    return script(f"x: {T}", f"a = R.exp(x)\n{local}\n{calls}")


def kinds(step):
    found = [(each.binding, each.kind) for each in step.changes if each.binding]
    assert "added" not in dict(found).values() and len(dict(found)) == len(found)
    return dict(found)


def test_a_call_of_a_lifted_function_is_the_same_binding():
    found = kinds(explorer.trace("example:branches", "LambdaLift")[1])
    assert found == {"energy": "rewritten", "v": "removed", "squared": "removed", "square": "removed"}


def test_a_local_function_that_becomes_a_closure_is_widened():
    found = kinds(explorer.trace(with_local("a", "y = f(a)"), "LambdaLift")[1])
    assert found == {"f": "widened", "y": "rewritten", "v": "removed", "r": "removed"}


@pytest.mark.parametrize("operand", ["v", "a"])
def test_a_call_that_is_bound_anew_and_loses_its_shape_is_widened(operand):
    source = with_local(operand, "y = f(a); z = R.sin(y)")
    lifted = tvm.relax.transform.LambdaLift()(explorer.load(source)).script()
    vague = 'R.Tensor(dtype="float32", ndim=2)'
    found = changes_between(source, lifted.replace('R.Tensor((2, 4), dtype="float32")', vague))
    assert (found["y"], found["z"]) == ("widened", "widened")
    assert "added" not in found.values()
