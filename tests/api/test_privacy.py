"""Files that are made for bug reports hold no paths, comments, inputs or weights."""

import base64
import gzip
import io
import re

import numpy as np
import onnx
import pytest
import tvm

import explorer
from explorer.protocol.editing import Download
from explorer.protocol.workbench import EditKernel
from tests import kit
from tests.kit import script, tensor

NET = """
from tvm.relax.frontend import nn
class Net(nn.Module):
    def forward(self, x):
        return nn.op.relu(x)  # SECRET remark
"""
TRAIN = """
import sys, tvm, explorer
from models.net import Net
mod = Net().export_tvm({"forward": {"x": nn.spec.Tensor([2], "float32")}})[0]
def faulty(mod):
    print("reading", __file__)
    open(__file__ + ".missing")  # SECRET plan
""".replace("import sys,", "from tvm.relax.frontend import nn\nimport sys,")


def readable(path):
    """All that a trace or a report holds, unpacked."""
    data = path.read_bytes()
    if path.suffix == ".rxtrace":
        return gzip.decompress(data).decode()
    packed = re.findall(rb'id="rx-(?!viewer)[^"]*">([^<]*)<', data)
    return b"".join([data[:2000], *(gzip.decompress(base64.b64decode(each)) for each in packed)]).decode(
        "latin-1"
    )


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "jane doe" / "models").mkdir(parents=True)
    (folder / "net.py").write_text(NET)
    return folder.parent


def assert_private(path, *kept):
    text = readable(path)
    assert re.findall(r"jane doe|SECRET|pytest-of", text) == []
    assert [each for each in kept if each not in text] == []


def test_a_trace_and_a_report_have_relative_paths_and_no_comments(project):
    calls = "trace = explorer.trace(mod, ['LegalizeOps', faulty])\n"
    calls += "trace.save(sys.argv[1])\ntrace.to_html(sys.argv[2])"
    (project / "train.py").write_text(TRAIN + calls)
    files = project / "t.rxtrace", project / "t.html"
    done = kit.python(
        "import runpy, sys; sys.argv.pop(0); sys.path[0] = sys.argv[0][:-9]; runpy.run_path(sys.argv[0])",
        project / "train.py",
        *files,
    )
    for path in files:
        assert_private(path, "models/net.py", "return nn.op.relu(x)", "train.py.missing", "reading train.py")
        (line,) = (each for each in done.stderr.splitlines() if path.name in each)
        assert (
            "lines of your source without their comments, error messages and what your passes printed" in line
        )
    origin = explorer.open_trace(files[0])[0].lineage("relu").origin
    assert (origin.file, origin.line, origin.code) == ("models/net.py", 5, "return nn.op.relu(x)")


def test_a_recording_is_private_even_if_its_process_dies(project):
    calls = "with explorer.record(sys.argv[1]):\n    tvm.relax.transform.LegalizeOps()(mod)\n"
    calls += "    __import__('os')._exit(1)"
    (project / "train.py").write_text(TRAIN + calls)
    done = kit.command(
        "record", project / "train.py", "-o", project / "outer.rxtrace", "--", project / "inner.rxtrace"
    )
    assert "It holds the IR" in done.stderr
    assert_private(project / "outer.rxtrace", "models/net.py")
    with pytest.warns(UserWarning, match="truncated"):
        assert (
            explorer.open_trace(project / "inner.rxtrace")[0].lineage("relu").origin.file == "models/net.py"
        )


def test_a_download_says_what_it_holds_and_an_edit_loses_its_comments(tmp_path):
    trace = explorer.trace("example:mlp", "LegalizeOps")
    answer, branch = kit.session(trace)
    answer(EditKernel(branch, "relu", "schedule", "sch.parallel(sch.get_loops('compute')[0])  # SECRET"))
    for kind in ("rxtrace", "html"):
        file = answer(Download(kind))
        (path := tmp_path / f"t.{kind}").write_bytes(file.data)
        assert_private(path, "sch.parallel(")
        assert "your schedules and kernel edits" in file.holds
    assert "SECRET" in trace.to_python()


def holds(path, array):
    """Whether a script has an array's numbers, as text or in any depth of base64 and zip."""
    pending = [path.read_bytes()]
    for data in pending:
        if str(array.flat[1])[:6].encode() in data or array.tobytes()[:16] in data:
            return True
        for text in re.findall(rb"[A-Za-z0-9+/]{40,}={0,2}", data):
            pending += [base64.b64decode(text)] if len(text) % 4 == 0 else []
        if data.startswith(b"PK"):
            pending += [each.tobytes() for each in np.load(io.BytesIO(data)).values()]
    return False


def reduced(tmp_path, mod, *options, output="repro.py"):
    source = tmp_path / ("m.onnx" if isinstance(mod, onnx.ModelProto) else "m.json")
    source.write_bytes(
        mod.SerializeToString() if source.suffix == ".onnx" else tvm.ir.save_json(mod).encode()
    )
    done = kit.command("reduce", source, *options, "-o", tmp_path / output)
    assert done.returncode == 0, done.stderr
    return tmp_path / output, done.stderr.splitlines()[-1]


def secrets(*shape, seed=0):
    return np.random.default_rng(seed).uniform(7000, 8000, shape).astype("float32")


@pytest.mark.releases
def test_a_reproducer_has_generated_data_where_the_fault_survives_that(tmp_path):
    x, w = secrets(3, 3), secrets(3, 3, seed=1)
    text = script(
        f"x: {tensor(3, 3)}, d: {tensor(3)}, w: {tensor(3, 3)}", "s = R.add(x, d); y = R.matmul(w, s)", True
    )
    np.savez(tmp_path / "in.npz", x=x, d=secrets(3, seed=2))
    mod = tvm.relax.transform.BindParams("main", {"w": w})(explorer.load(text))
    assert holds_in_json(tmp_path, mod, w)
    repro, said = reduced(tmp_path, mod, "--passes", "ExpandMatmulOfSum", "--inputs", tmp_path / "in.npz")
    assert (holds(repro, x), holds(repro, w), " it is " in repro.read_text()) == (False, False, False)
    assert "generated numbers" in said and not (tmp_path / "repro.data.npz").exists()
    assert "Not equal to tolerance" in kit.run_alone(repro).stderr


def holds_in_json(tmp_path, mod, array):
    (tmp_path / "probe").write_text(tvm.ir.save_json(mod))
    return holds(tmp_path / "probe", array)


def test_real_data_that_the_fault_needs_goes_beside_the_script(tmp_path):
    """Dividing by the weight crashes only for its one zero. The input is not needed."""
    x, w = np.arange(70001, 70013, dtype="int32"), np.arange(90000, 90012, dtype="int32")
    body = "d = R.subtract(w, R.const(90005, 'int32')); y = R.divide(x, d)"
    text = script(f"x: {tensor(12, dtype='int32')}, w: {tensor(12, dtype='int32')}", body)
    mod = tvm.relax.transform.BindParams("main", {"w": w})(explorer.load(text))
    np.savez(tmp_path / "in.npz", x=x)
    (tmp_path / "repro.data.npz").write_text("mine")
    assert (
        kit.command("reduce", "example:mlp", "-o", tmp_path / "repro.py").stderr.count("repro.data.npz") == 1
    )
    (tmp_path / "repro.data.npz").unlink()
    repro, said = reduced(tmp_path, mod, "--inputs", tmp_path / "in.npz")
    assert (holds(repro, x), holds(repro, w)) == (False, False)
    assert (holds(tmp_path / "repro.data.npz", x), holds(tmp_path / "repro.data.npz", w)) == (False, True)
    assert "real weights" in said and "repro.data.npz" in said
    assert kit.run_alone(repro).returncode == -8


def test_expected_outputs_and_their_inputs_go_beside_the_script(tmp_path):
    x = secrets(4)
    np.savez(tmp_path / "in.npz", x=x)
    np.savez(tmp_path / "out.npz", x * 3)
    files = "--inputs", tmp_path / "in.npz", "--expected", tmp_path / "out.npz"
    repro, said = reduced(tmp_path, explorer.load(script(f"x: {tensor(4)}", "y = R.add(x, x)")), *files)
    assert (holds(repro, x), holds(repro, x * 3), "real inputs and outputs" in said) == (False, False, True)
    assert "Not equal to tolerance" in kit.run_alone(repro).stderr


@pytest.mark.parametrize("output", ["repro.py", "small.onnx"])
def test_a_reduced_import_has_no_weights_and_no_stack_traces(tmp_path, output):
    model = onnx.parser.parse_model((kit.CASES / "imports/conv_transpose_output_shape.onnxtxt").read_text())
    for each in [e for e in model.graph.input if e.name == "w"]:
        model.graph.input.remove(each)
    del model.graph.initializer[:]
    model.graph.initializer.append(onnx.numpy_helper.from_array(w := secrets(1, 1, 3, 3), "w"))
    model.graph.node[0].doc_string = 'File "/home/jane doe/net.py"  # SECRET'
    for _ in range(2):  # The second replaces the first.
        repro, said = reduced(tmp_path, model, output=output)
    assert (holds(repro, w), b"SECRET" in repro.read_bytes(), "generated numbers" in said) == (
        False,
        False,
        True,
    )
    if output.endswith(".py"):
        assert "AssertionError" in kit.run_alone(repro).stderr
    else:
        assert explorer.check(repro).pass_name == "import"
