"""Small modules and ways of running the command, for the tests."""

import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import textwrap
import time
from importlib import metadata
from pathlib import Path

import psutil
import pytest

import explorer
from explorer import cli

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
SAMPLE_PLUGIN = ROOT / "tests" / "plugins" / "sample"
RELEASE = metadata.version("apache-tvm")[:4]
COMMAND = [sys.executable, "-m", "explorer.cli"]
ENV = os.environ | {"PYTHONPATH": str(ROOT)}


def script(params, body, dataflow=False):
    """A module whose `main` has the given statements and returns the last variable bound."""
    lines = textwrap.dedent(body).strip().replace("; ", "\n").splitlines()
    last = lines[-1].split()[0].rstrip(":")
    if dataflow:
        lines = ["with R.dataflow():", *(f"    {line}" for line in [*lines, f"R.output({last})"])]
    inner = textwrap.indent("\n".join([*lines, f"return {last}"]), " " * 8)
    return f"@I.ir_module\nclass Module:\n    @R.function\n    def main({params}):\n{inner}\n"


def tensor(*shape, dtype="float32"):
    return f"R.Tensor({shape!r}, {dtype!r})"


def changes_between(before, after):
    """What a pass that swapped one module for the other would be said to do, by binding."""
    step = explorer.trace(before, [lambda _: explorer.load(after)])[1]
    assert step.error is None
    return {change.binding: change.kind for change in step.changes if change.binding}


def command(*args, stdin=""):
    """The command, in this process, so that its workers come from the fork server that is warm."""
    printed, errors = io.StringIO(), io.StringIO()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    with (
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(errors),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        status = cli.main(list(map(str, args)))
    for number, handler in handlers.items():
        signal.signal(number, handler)
    return subprocess.CompletedProcess(args, status, printed.getvalue(), errors.getvalue())


def wait_until(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := holds()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def command_json(*args, status=0):
    done = command(*args, "--json")
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def python(code, *args):
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, args)],
        capture_output=True,
        text=True,
        env=ENV,
    )


def run_alone(reproducer):
    assert "explorer" not in reproducer.read_text()
    return subprocess.run([sys.executable, reproducer], capture_output=True, text=True, cwd=reproducer.parent)


def workers(parent=None):
    """Every live process below `parent` that runs jobs, which a fork server does not."""

    def runs_jobs(process):
        with contextlib.suppress(psutil.Error):
            line, above = (" ".join(each.cmdline()) for each in (process, process.parent()))
            return "worker.child" in line or "worker.forkserver" in line == above

    return {each.pid for each in psutil.Process(parent).children(recursive=True) if runs_jobs(each)}


def session(trace):
    """Answers the viewer's requests about a trace, and gives the identity of its current branch."""
    import explorer.views.replies  # noqa: F401
    from explorer.views.session import Session

    return Session(trace._workspace).answer, trace._branch.id


def graph_plan(trace, index):
    from explorer.protocol.graphs import GetGraph
    from explorer.protocol.steps import GetStep

    answer, branch = session(trace)
    return answer(GetGraph(answer(GetStep(branch, index)).functions[0].view, False))


def tiny_decoder(layers=2):
    from explorer.examples.decoder import decoder

    return decoder(layers, width=64, heads=2, hidden=96, vocab=50)


def segfaulting_module():
    """LiftTransformParams reads past its parameters. One slot past, as in the case, does not always crash."""
    text = (CASES / "faults/lift_params_num_input.py").read_text()
    return text.replace('"num_input": 3', '"num_input": 1000000')


def runner(mod, device, options="{}"):
    """A runner in this process, for a module whose functions the test calls itself."""
    from explorer.compiler.loadable import InMemory
    from explorer.execution.runner import VmRunner
    from explorer.execution.spec import BuildSpec
    from explorer.worker import Monitor

    return VmRunner(BuildSpec(InMemory(mod), options=options, has_entry=False), device, Monitor())
