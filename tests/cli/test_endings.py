"""The command under signals and limits, as a process of its own."""

import re
import signal
import subprocess

import psutil
import pytest

import explorer
from explorer.tracefile.file_kinds import TRACE
from explorer.tracefile.outputs import replacing
from tests import kit

# The pass holds the interpreter's lock while it hangs, as native code may.
HANGS = """
import ctypes, os, subprocess, sys, tvm, explorer
mod = tvm.relax.transform.LegalizeOps()(explorer.load("example:mlp"))
def hang(mod, context):
    child = subprocess.Popen(["sleep", "600"])
    with open(sys.argv[1] + ".new", "w") as sign:
        print(os.getpid(), child.pid, file=sign)
    os.rename(sign.name, sys.argv[1])
    ctypes.PyDLL(None).sleep(600)
tvm.transform.module_pass(hang, opt_level=0)(mod)
"""


@pytest.mark.filterwarnings("ignore:.*truncated")
@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGKILL], ids=lambda each: each.name)
def test_ending_record_ends_the_script_and_its_children_and_names_the_running_pass(tmp_path, ending):
    (tmp_path / "s.py").write_text(HANGS)
    output, sign = tmp_path / "a.rxtrace", tmp_path / "hanging"
    command = ["env", "--default-signal", *kit.COMMAND, "record", tmp_path / "s.py", "-o", output, "--", sign]
    process = subprocess.Popen(command, env=kit.ENV)
    kit.wait_until(lambda: sign.exists() and output.exists())
    kit.wait_until(lambda: "hang" in explorer.open_trace(output))
    family = [
        *map(int, sign.read_text().split()),
        *(each.pid for each in psutil.Process(process.pid).children()),
    ]
    process.send_signal(ending)
    assert process.wait() == (130 if ending == signal.SIGHUP else -ending)
    kit.wait_until(lambda: all(map(kit.is_gone, family)))
    assert [(step.name, bool(step.error)) for step in explorer.open_trace(output)][-2:] == [
        ("LegalizeOps", False),
        ("hang", True),
    ]


def test_a_write_error_in_record_keeps_the_old_file_and_blames_no_pass(tmp_path):
    (tmp_path / "s.py").write_text("import tvm, explorer\ntvm.compile(explorer.load('example:mlp'), 'llvm')")
    explorer.trace("example:mlp", []).save(tmp_path / "a.rxtrace")
    old = (tmp_path / "a.rxtrace").read_bytes()
    done = subprocess.run(
        ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", *kit.COMMAND, "record", "s.py", "-o", "a.rxtrace"],
        cwd=tmp_path,
        env=kit.ENV,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (2, "relax-explorer: Cannot write a.rxtrace: File too large.\n")
    assert not re.search("failed|large", done.stdout)
    assert (tmp_path / "a.rxtrace").read_bytes() == old
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.rxtrace", "s.py"]


def test_a_kill_in_mid_save_leaves_no_draft_for_good(tmp_path):
    explorer.trace("example:mlp", []).save(tmp_path / "a")
    old = (tmp_path / "a").read_bytes()
    code = """
        import os, sys
        from explorer.tracefile.file_kinds import TRACE
        from explorer.tracefile.outputs import replacing
        if sys.argv[2] == "copying":
            os.fsync = lambda _: os.kill(os.getpid(), 9)
        with replacing(sys.argv[1], TRACE) as stream:
            stream.write(b"new")
            if sys.argv[2] == "writing":
                os.kill(os.getpid(), 9)
        """
    for moment, files in (("writing", 1), ("copying", 2)):
        assert kit.python(code, tmp_path / "a", moment).returncode == -9
        assert (len(list(tmp_path.iterdir())), (tmp_path / "a").read_bytes()) == (files, old)
    with replacing(tmp_path / "a", TRACE) as stream:
        stream.write(b"newer")
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a", "newer")]
