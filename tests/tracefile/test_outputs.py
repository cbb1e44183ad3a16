"""An output replaces only a file of its own kind, and never an input."""

import gzip
import os
import shutil
import zipfile

import numpy as np
import onnx
import pytest

import explorer
from tests import kit

MODULE = explorer.examples.text("mlp")
FAULT = kit.CASES / "faults/matmul_sum_broadcast.py"
# Loading this leaves a file behind, which shows whether any work was started.
TATTLING = "n = __import__('pathlib').Path('started').touch() or 4\n" + kit.script(
    'x: R.Tensor((n,), "float32")', "y = R.add(x, x)"
)
WRITERS = {
    "trace -o": ("trace", "m.py", "-o"),
    "trace --html": ("trace", "m.py", "--html"),
    "record -o": ("record", "m.py", "-o"),
    "record --html": ("record", "m.py", "--html"),
    "record --timeline": ("record", "m.py", "--timeline"),
    "run --outputs": ("run", "m.py", "--outputs"),
    "run --timeline": ("run", "m.py", "--timeline"),
    "check --html": ("check", "m.py", "--html"),
    "reduce -o": ("reduce", "m.py", "-o"),
}
USERS_FILES = {
    "lib.so": b"\x7fELF\x02\x01\x01" + bytes(40),
    "train.py": b"# error: not a reproducer\nprint('train')\n",
    "other.onnx": b"\x08\x08\x12\x07pytorch",
    "index.html": b"<!doctype html>\n<title>Mine</title>",
    "notes.rxtrace": gzip.compress(b"my own notes"),
    "config.json": b'{"traceEvents": []}',
    "weights.npz": b"PK\x03\x04 cut short",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.py").write_text(TATTLING)
    return tmp_path


@pytest.mark.parametrize("writer", WRITERS)
def test_no_command_replaces_a_users_file_or_starts_its_work(folder, writer):
    for name, content in USERS_FILES.items():
        (folder / name).write_bytes(content)
        done = kit.command(*WRITERS[writer], name)
        assert (done.returncode, (folder / name).read_bytes()) == (2, content)
        assert f"{name} exists and is not" in done.stderr
    assert not (folder / "started").exists()


def test_no_python_call_replaces_a_users_file(folder):
    trace, result = explorer.trace(MODULE, []), explorer.run(MODULE, device="cpu")
    for write in (
        trace.save,
        trace.to_html,
        result.save_timeline,
        lambda path: explorer.record(path).__enter__(),
    ):
        for name, content in USERS_FILES.items():
            (folder / name).write_bytes(content)
            with pytest.raises(explorer.InputError, match="exists and is not"):
                write(name)
            assert (folder / name).read_bytes() == content


def test_a_models_own_weights_are_safe(folder):
    weight = onnx.numpy_helper.from_array(np.arange(600, dtype="float32"), "w")
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[600] x) => (float[600] y) { y = Add(x, w) }'
    )
    model.graph.initializer.append(weight)
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data")
    weights = (folder / "model.onnx.data").read_bytes()
    assert kit.command("trace", "model.onnx", "-o", "model.onnx.data").returncode == 2
    assert (folder / "model.onnx.data").read_bytes() == weights


def test_each_kind_replaces_its_own_and_no_other(folder):
    shutil.copy(FAULT, "fault.py")
    writers = {
        "a": ("trace", "example:mlp", "--passes", "Normalize", "-o"),
        "b": ("trace", "example:mlp", "--passes", "Normalize", "--html"),
        "c": ("run", "example:mlp", "--device", "cpu", "--outputs"),
        "d": ("run", "example:mlp", "--device", "cpu", "--timeline"),
        "e": ("reduce", "fault.py", "--passes", "ExpandMatmulOfSum", "-o"),
    }
    for name, words in writers.items():
        (folder / name).touch()  # An empty file, as `mktemp` makes, holds nothing to lose.
        assert kit.command(*words, name).returncode == 0
    for own, words in writers.items():
        statuses = {name: kit.command(*words, name).returncode for name in writers}
        assert statuses == {name: 0 if name == own else 2 for name in writers}


def test_a_zip_that_is_no_npz_is_not_replaced_by_one(folder):
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("model/data.pkl", "")
    assert kit.command("run", "m.py", "--outputs", "model.pt").returncode == 2


def test_an_input_is_never_replaced_even_by_its_own_kind(folder):
    explorer.trace(MODULE, []).save("old.rxtrace")
    np.savez("in.npz", x=np.ones(4, "float32"))
    os.link("in.npz", "same.npz")
    with pytest.raises(explorer.InputError, match="already an input"):
        explorer.open_trace("old.rxtrace").save("old.rxtrace")
    with pytest.raises(explorer.InputError, match="already an input"):
        explorer.trace("m.py", []).save("m.py")
    for words in [
        ("run", "m.py", "--inputs", "in.npz", "--outputs", "same.npz"),
        ("record", "m.py", "-o", "old.rxtrace", "--", "old.rxtrace"),
    ]:
        assert "already an input" in kit.command(*words).stderr


@pytest.mark.parametrize("first", [True, False])
def test_a_file_that_the_recorded_script_writes_is_kept(folder, first):
    steps = [
        "pathlib.Path('lib.so').write_text('built')",
        "tvm.relax.transform.Normalize()(explorer.load('example:mlp'))",
    ]
    lines = [
        "import explorer, pathlib, tvm",
        *(steps if first else [steps[1], "import time; time.sleep(0.5)", *steps]),
    ]
    (folder / "build.py").write_text("\n".join(lines))
    assert kit.command("record", "build.py", "-o", "lib.so").returncode == 2
    assert (folder / "lib.so").read_text() == "built"


def test_the_lessons_pages_replace_no_other_page(folder):
    first = min((kit.ROOT / "notebooks").glob("*.ipynb"))
    (mine := folder / f"{first.stem}.html").write_text("<!DOCTYPE html>my answers")
    assert kit.command("lessons", folder, "--html").returncode == 2
    assert mine.read_text() == "<!DOCTYPE html>my answers"
