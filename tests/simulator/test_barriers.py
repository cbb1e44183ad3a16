"""Each barrier of DLight's kernels is taken out in turn."""

import numpy as np
import pytest
from tvm.s_tir.dlight import gpu

from tests.kit import tensor
from tests.simulator import kit, one_by_one

# The operator, its rule, and how many of its barriers matter.
KERNELS = {
    "matmul": (f"x: {tensor(20, 24)}, w: {tensor(24, 20)}", "R.matmul(x, w)", gpu.Matmul, 2),
    "gemv": (f"x: {tensor(1, 1, 600)}, w: {tensor(6, 600)}", "R.einsum((x, w), 'abk,nk->abn')", gpu.GEMV, 1),
    "softmax": (f"x: {tensor(2, 300)}", "R.nn.softmax(x)", gpu.GeneralReduction, 4),
}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", KERNELS)
def test_a_missing_barrier_is_a_race_exactly_when_another_order_changes_the_result(name):
    params, call, rule, needed = KERNELS[name]
    plain = kit.legalized(params, f"y = {call}")
    kernel, arrays = kit.scheduled(plain, rule()), kit.arrays_for(plain)
    texts, right = kit.texts_of(kernel, kit.CUDA), kit.on_cpu(plain, *arrays)[-1]
    named = {each[1]: array for each, array in zip(kit.release.kernel_params(plain), arrays, strict=True)}
    lines = texts["kernel_kernel"].splitlines()

    def outcome(without):
        text = "\n".join(line for at, line in enumerate(lines) if at != without)
        results = ([*one_by_one.run(text, named, order).values()][-1] for order in (list, reversed))
        found = kit.simulate(
            kernel, *map(np.copy, arrays), target=kit.CUDA, texts=texts | {"kernel_kernel": text}
        )
        return any(h.kind == "race" for h in found.hazards), not all(
            np.allclose(each, right, rtol=1e-3, atol=1e-5) for each in results
        )

    assert outcome(None) == (False, False)
    outcomes = [outcome(at) for at, line in enumerate(lines) if "tvm_storage_sync" in line]
    assert all(races == matters for races, matters in outcomes), outcomes
    assert sum(races for races, _ in outcomes) >= needed
