import os
import pickle
import subprocess
import zipfile
from xml.etree import ElementTree

import ml_dtypes
import numpy as np
import onnx
import pytest
import tvm

import explorer
from explorer.execution.inputs.arrays import read_npz
from explorer.frontends.source import Source
from tests import kit
from tests.frontends.onnx_kit import layers, model

X = np.arange(8, dtype="float32").reshape(2, 4)


def test_external_data_is_looked_for_beside_the_name_that_was_given(tmp_path):
    parsed, link = layers(), tmp_path / "model.onnx"
    parsed.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, 3, 4]), "b"))
    onnx.save(parsed, link, save_as_external_data=True, location="w.bin", size_threshold=0)
    (tmp_path / "blobs").mkdir()
    link.symlink_to(blob := link.rename(tmp_path / "blobs/0123"))
    tvm.ir.assert_structural_equal(explorer.load(link), explorer.load(layers()))
    with pytest.raises(explorer.InputError, match=r"w\.bin, which must lie beside it"):
        explorer.load(blob)
    with pytest.raises(explorer.InputError, match=r"came without its weights.*w\.bin.*serve model\.onnx"):
        explorer.load(Source("upload.onnx", link.read_bytes()))


def test_a_checkpoint_says_how_to_export(tmp_path):
    with zipfile.ZipFile(tmp_path / "weights", "w") as archive:
        archive.writestr("model/data.pkl", b"")
    (tmp_path / "old.pt").write_bytes(pickle.dumps({}))
    (tmp_path / "cut.pt2").write_bytes((tmp_path / "weights").read_bytes()[:40])
    for name, reason in (("weights", "export.save"), ("old.pt", "export.save"), ("cut.pt2", "cut short")):
        done = kit.command("trace", tmp_path / name)
        assert done.returncode == 2 and reason in done.stderr


def renamed(name):
    parsed = model("g (float[2,4] x) => (float[2,4] y) { y = Neg(x) }")
    parsed.graph.input[0].name = parsed.graph.node[0].input[0] = name
    return parsed


@pytest.mark.parametrize(("name", "key"), [("input.1", "input.1"), ("0", "0"), ("input.1", "arr_0")])
def test_an_npz_may_use_the_models_names_or_positions_and_float64(tmp_path, name, key):
    np.savez(tmp_path / "in.npz", **{key: X.astype("float64")})
    result = explorer.run(renamed(name), tmp_path / "in.npz", profile=False)
    assert result.outputs[0].tolist() == (-X).tolist() and "rounded to float32" in " ".join(result.notes)


def test_check_takes_the_same_npz_and_tells_of_the_rounding(tmp_path):
    onnx.save(renamed("input.1"), tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", X.astype("float64"))
    done = kit.command("check", tmp_path / "m.onnx", "--inputs", tmp_path / "in.npz")
    assert done.returncode == 0 and "rounded to float32" in done.stderr and "with onnxruntime" in done.stdout
    np.savez(tmp_path / "in.npz", X, input_1=X)
    assert "Give it once" in kit.command("run", tmp_path / "m.onnx", "--inputs", tmp_path / "in.npz").stderr


def test_bfloat16_survives_an_npz(tmp_path):
    np.savez(tmp_path / "in.npz", x=X.astype(ml_dtypes.bfloat16))
    text = kit.script(f"x: {kit.tensor(2, 4, dtype='bfloat16')}", 'y = R.astype(x, "float32")')
    assert explorer.run(text, tmp_path / "in.npz", profile=False).outputs[0].tolist() == X.tolist()


def test_any_damage_to_an_npz_is_an_input_error(tmp_path):
    np.savez_compressed(path := tmp_path / "in.npz", x=X)
    whole, refused = path.read_bytes(), 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert read_npz(path, "it")["x"].tolist() == X.tolist()
            except explorer.InputError:
                refused += 1
    assert refused > len(whole)
    path.write_bytes(whole[:50] + bytes(20) + whole[70:])
    assert kit.command("run", "example:mlp", "--inputs", path).returncode == 2


def test_odd_names_and_an_ascii_locale_break_nothing(tmp_path):
    parsed = renamed("x.\x1b[2J\x07é")
    parsed.graph.node[0].name = "/a\x1b]0;title\x07/\x01Neg"
    onnx.save(parsed, path := tmp_path / os.fsdecode(b"caf\xe9\x1b.onnx"))
    ascii_only = kit.ENV | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    saved, page = (path.with_suffix(each) for each in (".rxtrace", ".html"))
    for args in (("trace", path, "-o", saved, "--html", page), ("run", path)):
        done = subprocess.run([*kit.COMMAND, *args], capture_output=True, env=ascii_only)
        assert done.returncode == 0 and not {*b"\x1b\x07\x01"} & {*done.stdout, *done.stderr}, done.stderr
    assert "\x1b" not in page.read_text()[:1000]
    drawn = ElementTree.fromstring(explorer.open_trace(saved)[0].graph().pipe("svg"))
    assert r"\x01Neg" in "".join(drawn.itertext())
