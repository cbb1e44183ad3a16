import gzip
import json
import random

import numpy as np
import pytest

import explorer
from explorer.tracefile import limits
from tests import kit

FIXTURE = kit.ROOT / "tests" / "fixtures" / "format-1.rxtrace"
HEAD = b'["rxtrace", 1]\n'


def summary(trace):
    return [(s.name, s.depth, s.changed, s.error, s.seconds, s.changes, s.findings) for s in trace]


@pytest.mark.releases
def test_a_saved_trace_opens_whole(attention, tmp_path):
    attention.save(tmp_path / "run.rxtrace")
    opened = explorer.open_trace(tmp_path / "run.rxtrace")
    assert summary(opened) == summary(attention)
    assert "R.call_tir" in opened["LegalizeOps"].after["main"]
    assert opened[0].lineage("scores") == attention[0].lineage("scores")


def test_branches_and_failures_are_saved(tmp_path):
    trace = explorer.trace("example:mlp", "LegalizeOps,FuseOps")
    trace.apply(lambda mod: 1 / 0, at=1)
    trace.save(tmp_path / "run.rxtrace")
    opened = explorer.open_trace(tmp_path / "run.rxtrace")
    assert (opened.branches, opened.branch) == (["main", "branch 2"], "branch 2")
    assert "ZeroDivisionError" in opened[-1].error
    opened.branch = "main"
    assert [step.name for step in opened] == ["input", "LegalizeOps", "FuseOps"]


def test_the_format_1_fixture_opens_with_no_tvm():
    done = kit.python(
        """
        import sys; sys.modules["tvm"] = sys.modules["tvm_ffi"] = None
        import explorer
        trace = explorer.open_trace(sys.argv[1])
        print(trace.branches, [f.lens for s in trace for f in s.findings][-1], trace[-1].error)
        trace.branch = "main"
        widened = sum(c.kind == "widened" for c in trace["VMShapeLower"].changes)
        print(widened, trace[0].lineage("biased").kernels)
        """,
        FIXTURE,
    )
    assert done.stdout.splitlines() == [
        "['main', 'branch 2'] kernel-calls ZeroDivisionError: division by zero",
        "2 ('fused_matmul_add_relu',)",
    ], done.stderr


@pytest.mark.releases
def test_weights_are_left_out(tmp_path):
    weights = np.random.default_rng(0).random(2000, dtype=np.float32).round(6).tolist()
    explorer.trace(
        kit.script(f"x: {kit.tensor(2000)}", f"y = R.add(x, R.const({weights}))"), "LegalizeOps"
    ).save(tmp_path / "t")
    assert len(gzip.decompress((tmp_path / "t").read_bytes())) < 6000


def test_a_failed_save_keeps_the_old_file(attention, tmp_path):
    path = tmp_path / "run.rxtrace"
    path.write_bytes(precious := FIXTURE.read_bytes()[:900])
    done = kit.python(
        """
        import resource, signal, sys, explorer
        trace = explorer.open_trace(sys.argv[1])
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        trace.save(sys.argv[2])
        """,
        FIXTURE,
        path,
    )
    assert "Cannot write" in done.stderr
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("run.rxtrace", precious)]


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_a_truncated_file_opens_up_to_its_last_whole_step(attention, tmp_path, share):
    path = tmp_path / "run.rxtrace"
    attention.save(path)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    with pytest.warns(UserWarning, match="truncated"):
        opened = explorer.open_trace(path)
    assert 1 <= len(opened) < len(attention)
    assert [(s.name, s.changed) for s in opened] == [(s.name, s.changed) for s in attention][: len(opened)]
    assert "truncated" in repr(opened)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not a Relax Explorer trace"),
        (b"hello", "not a Relax Explorer trace"),
        (gzip.compress(b"hello\n"), "not a Relax Explorer trace"),
        (gzip.compress(b'["rxtrace", 99]\n'), "Upgrade"),
        (gzip.compress(HEAD), "before its first step"),
        (gzip.compress(HEAD + b"{\n"), "damaged"),
        (gzip.compress(HEAD + b'["rows", [["Number", "text"]]]\n'), "damaged"),
        (gzip.compress(HEAD + b'["rows", [["TupleType", [0]]]]\n'), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_reason(tmp_path, content, reason):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(explorer.InputError, match=reason):
        explorer.open_trace(tmp_path / "bad")


def test_a_flipped_byte_never_passes_for_a_whole_trace(tmp_path, recwarn):
    data, chance = FIXTURE.read_bytes(), random.Random(0)
    for _ in range(30):
        at = chance.randrange(20, len(data))
        (tmp_path / "bad").write_bytes(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
        try:
            assert explorer.open_trace(tmp_path / "bad").notices
        except explorer.InputError as error:
            assert "bad" in str(error)


def rows(*items):
    return json.dumps(["rows", items]).encode() + b"\n"


def many_bindings():
    yield rows(["TopType", "Any"], ["Variable", 1, "x", 0], ["Binding", 1, 1])
    yield rows(
        ["Block", False, [2] * (limits.BINDINGS.most + 1)], ["Body", [3], 1], ["Function", [], 4, 0, True, []]
    )
    yield b'["function", 1, 5, []]\n'


BOMBS = {
    "bytes when unpacked": lambda: (b'["text", "' + b"a" * 2**23 + b'"]\n' for _ in range(200)),
    "bytes in one line": lambda: (b"[" * 2**23 for _ in range(100)),
    "levels of nesting": lambda: [rows(["TopType", "Any"], *(["TupleType", [n]] for n in range(5000)))],
    "parts in one annotation": lambda: [
        rows(["TopType", "Any"], *(["TupleType", [n, n]] for n in range(100)))
    ],
    "axes in one tensor": lambda: [rows(["TensorType", None, 10**12])],
    "bindings in one function": many_bindings,
    "rows": lambda: (rows(*[["Number", 1]] * 100_000) for _ in range(60)),
}


@pytest.mark.parametrize("limit", BOMBS)
def test_an_over_large_file_is_refused_under_a_memory_cap(tmp_path, limit):
    with gzip.open(tmp_path / "bomb", "wb", 1) as stream:
        stream.writelines([HEAD, *BOMBS[limit]()])
    done = kit.python(
        """
        import resource, sys, explorer
        resource.setrlimit(resource.RLIMIT_DATA, (2**30 + 2**29,) * 2)
        explorer.open_trace(sys.argv[1])
        """,
        tmp_path / "bomb",
    )
    assert "too large" in done.stderr and limit in done.stderr, done.stderr
