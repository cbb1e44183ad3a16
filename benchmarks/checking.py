"""What `check` costs beside `run`, in time and in memory. Run it as `python -m benchmarks.checking`.

Each figure is of one command in a new process. Memory is the peak of the proportional set sizes of the
command and all its workers, sampled every 20 ms. With the folder of another checkout as an argument, that
one's `check` is timed too.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import psutil

from benchmarks import models

LAYERS, WIDTH = 16, 2048


def write_heavy_model(path: Path) -> None:
    """Write a perceptron with 256 MB of weights."""
    random, make = np.random.default_rng(0), onnx.helper
    weights = [
        onnx.numpy_helper.from_array(random.standard_normal((WIDTH, WIDTH), np.float32) / WIDTH**0.5, f"w{n}")
        for n in range(LAYERS)
    ]
    nodes = [make.make_node("MatMul", [f"h{n}", f"w{n}"], [f"h{n + 1}"]) for n in range(LAYERS)]
    first, last = (
        [make.make_tensor_value_info(f"h{n}", onnx.TensorProto.FLOAT, [1, WIDTH])] for n in (0, LAYERS)
    )
    graph = make.make_graph(nodes, "heavy", first, last, weights)
    onnx.save(make.make_model(graph, opset_imports=[make.make_opsetid("", 17)]), path)


def measure(*words: str | Path, checkout: str = ".", with_memory: bool = False) -> tuple[float, float]:
    """Return the seconds that the command takes, and its peak in MB."""
    command, started, peak = [sys.executable, "-m", "explorer.cli", *map(str, words)], time.perf_counter(), 0
    environment = os.environ | {"PYTHONPATH": str(Path(checkout).resolve())}
    process = psutil.Popen(
        command, cwd=checkout, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while with_memory and process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(peak, sum(each.memory_full_info().pss for each in (process, *process.children(True))))
        time.sleep(0.02)
    if process.wait():
        raise SystemExit(f"{' '.join(command)} ended with status {process.returncode}.")
    return time.perf_counter() - started, peak / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_heavy_model(path := Path(folder, "heavy.onnx"))
        run = measure("run", path, "--device", "cpu", with_memory=True)[1]
        check = measure("check", path, with_memory=True)[1]
    print(
        f"256 MB of weights: run peaks at {run:,.0f} MB, and check at {check:,.0f} MB ({check / run:.2f}×)."
    )
    minilm = models.download("minilm")
    run, quick, check = (
        measure(*each, minilm)[0] for each in (("run", "--device", "cpu"), ("check", "--quick"), ("check",))
    )
    print(
        f"MiniLM: run takes {run:.1f} s, check --quick {quick:.1f} s ({quick / run:.2f}×), and "
        f"check {check:.1f} s."
    )
    for other in sys.argv[1:]:
        before = measure("check", minilm, checkout=other)[0]
        print(f"In {other}, check takes {before:.1f} s. Here it takes {check / before:.2f}× that.")


if __name__ == "__main__":
    main()
