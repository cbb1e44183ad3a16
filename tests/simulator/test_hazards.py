"""Each kind of hazard beside its harmless twin, in a block of 64 threads."""

import numpy as np
import pytest

from explorer.simulator.results import Unsupported
from tests.simulator import kit

TILE = 's = T.alloc_buffer((64,), "float32", scope="shared"); '
DYNAMIC = TILE.replace('"shared"', '"shared.dyn"')
SYNC = 'T.tvm_storage_sync("shared")'
LOCAL = 'r = T.alloc_buffer((2,), "float32", scope="local"); '
SHUFFLE = "y[t] = T.tvm_warp_shuffle_down(T.uint32(4294967295), x[t], 1, 32, 32)"
X = np.arange(64, dtype="f")

# What each thread does, and the hazard's kind, its buffer and words from its message.
HAZARDS = {
    "read after write": (
        f"{TILE}s[t] = x[t]; y[t] = s[63 - t]",
        "race",
        "s",
        "thread 63 of block 0 writes it",
    ),
    "in dynamic memory": (f"{DYNAMIC}s[t] = x[t]; y[t] = s[63 - t]", "race", "s", "No barrier lies between"),
    "within a warp": (f"{TILE}s[t] = x[t]; y[t] = s[t ^ 1]", "race", "s", "thread 0 of block 0 reads s[1]"),
    "write after read": (
        f"{TILE}s[t] = x[t]; {SYNC}; y[t] = s[63 - t]; s[t] = x[0]",
        "race",
        "s",
        "reads it",
    ),
    "write after write": ("y[t // 2] = x[t]", "race", "y", "y[0]"),
    "beside an atomic": ("T.evaluate(T.cuda.atomic_add(y.data, x[t])); x[t] = y[0]", "race", "y", "updates"),
    "past the end": ("y[t] = x[t + 1]", "out-of-bounds", "x", "thread 63 of block 0 reads x[64]"),
    "before the start": (f"{TILE}s[t - 1] = x[t]", "out-of-bounds", "s", "s[-1]"),
    "by a loaded index": ("y[t] = x[T.Cast('int32', x[t]) * 2]", "out-of-bounds", "x", "thread 32"),
    "a vector store": (
        "if t < 8:\n    y[T.Ramp(t * 4 + 1, 1, 4)] = x[T.Ramp(t * 4, 1, 4)]",
        "misaligned",
        "y",
        "y[1]",
    ),
    "a local": (f"{LOCAL}r[0] = x[t]; y[t] = r[0] + r[1]", "uninitialized", "r", "r[1]"),
    "half a tile": (f"{TILE}if t < 32:\n    s[t] = x[t]\n{SYNC}; y[t] = s[t]", "uninitialized", "s", "s[32]"),
    "a shuffle in a branch": (f"if t < 8:\n    {SHUFFLE}", "uninitialized", None, "thread 7"),
    "an uneven loop": (f"for i in range(t // 32 + 1):\n    {SYNC}", "divergent-barrier", None, "only 32 of"),
}
# What each thread does, and what that leaves in `y`.
HARMLESS = {
    "a barrier": (f"{TILE}s[t] = x[t]; {SYNC}; y[t] = s[63 - t]", X[::-1]),
    "dynamic memory": (f"{DYNAMIC}s[t] = x[t]; {SYNC}; y[t] = s[63 - t]", X[::-1]),
    "a warp's barrier": (
        f'{TILE}s[t] = x[t]; T.tvm_storage_sync("warp"); y[t] = s[t ^ 1]',
        np.arange(64) ^ 1,
    ),
    "the same value": ("y[t // 2] = x[t // 2]", X * (X < 32)),
    "atomics": ("T.evaluate(T.cuda.atomic_add(y.data, x[t]))", X.sum() * (X == 0)),
    "a guarded load": ("y[t] = T.if_then_else(t < 63, x[t + 1], T.float32(0))", np.roll(X, -1)),
    "an unused undefined value": (f"{LOCAL}r[0] = r[1]; y[t] = x[t]", X),
    "a shuffle": (SHUFFLE, X + (X % 32 < 31)),
    "a while loop": ("y[t] = x[t]\nwhile y[t] > T.float32(4):\n    y[t] = y[t] - T.float32(5)", X % 5),
    "a barrier that all or none reach": (f"if b == 1:\n    {SYNC}\ny[t] = x[t]", X),
}


def simulate(body, blocks=1, **conditions):
    kernel, y = kit.parsed(kit.kernel_text(kit.launch(body, 64, blocks), x=64, y=64)), np.zeros(64, "f")
    return kit.simulate(kernel, X.copy(), y, gpu="cuda", **conditions), y


@pytest.mark.parametrize("name", HAZARDS)
def test_a_hazard_names_its_buffer_element_threads_and_statement(name):
    body, kind, buffer, words = HAZARDS[name]
    hazard = simulate(body)[0].hazards[0]
    assert (hazard.kind, hazard.kernel, hazard.buffer) == (kind, "kernel", buffer)
    assert words in hazard.message and hazard.message.startswith("In kernel, ") and "`" in hazard.message


@pytest.mark.parametrize("name", HARMLESS)
def test_its_twin_raises_no_alarm(name):
    body, expected = HARMLESS[name]
    found, y = simulate(body)
    assert found.hazards == () and y.tolist() == expected.tolist()


def test_no_barrier_orders_two_blocks_however_far_apart_they_run():
    body = f"if b == 0:\n    y[t] = x[t]\n{SYNC}\nif b == 500:\n    x[t] = y[t]"
    assert "Nothing orders one block after another" in simulate(body, 1000)[0].hazards[0].message


def test_before_threadsync_shared_memory_needs_no_barrier():
    found, y = simulate(HAZARDS["read after write"][0], implied_barriers=True)
    assert found.hazards == () and y.tolist() == X[::-1].tolist()


def test_what_it_does_not_model_is_named_if_it_is_reached():
    call = 'if t > {}:\n    y[t] = T.call_extern("float32", "secret", x[t])'
    assert simulate(call.format(64))[0].hazards == ()
    with pytest.raises(Unsupported, match="secret"):
        simulate(call.format(60))


def test_a_sample_says_that_it_is_one_and_includes_the_last_block():
    body = "if b == 99999:\n    y[t + 1] = x[t]"
    found, _ = simulate(f"y[t] = x[t]\n{body}", 100_000, allowance=50)
    assert found.sampled and "out-of-bounds" in [each.kind for each in found.hazards]


def test_a_shortened_loop_keeps_its_ends_and_raises_no_alarm_about_what_it_skipped():
    loop = "for i in range(64):\n    if t == 0:\n        s[i] = x[i + {}]\n    "
    for shift, kinds in enumerate(([], ["out-of-bounds"])):
        found, _ = simulate(f"{TILE}{loop.format(shift)}{SYNC}; y[t] = s[t]", limit=40)
        assert found.sampled and [each.kind for each in found.hazards] == kinds
