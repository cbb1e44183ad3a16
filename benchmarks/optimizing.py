"""`optimize` beside onnxruntime, on one thread and two: `python -m benchmarks.optimizing [MODEL.onnx ...]`.

Each model is optimized with no tuning, and exported. The library and onnxruntime then take turns in one
process, and the ratio is of their medians. Any models that are named are measured too.
"""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import tvm

import explorer
from benchmarks import models
from benchmarks.checking import measure
from benchmarks.resnet_onnx import resnet18
from explorer.execution.profiles.frameworks import timed_in_turn, turn_of
from explorer.frontends.onnx.evaluation import open_session

SECONDS = 8
THREADS = "TVM_NUM_THREADS"


def tokens(count: int) -> dict[str, Any]:
    ids = np.random.default_rng(1).integers(1000, 9000, (1, count))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def compare(name: str, path: Path, dims: dict[str, int], feeds: dict[str, Any], library: Path) -> None:
    fast = explorer.optimize(path, dims=dims)
    fast.export(library)
    main = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(library)), tvm.cpu())["main"]
    session = open_session(onnx.load(path), False, int(os.environ[THREADS]))
    for at, feed in (feeds or {"": fast.inputs}).items():
        named = dict(zip((each.name for each in session.get_inputs()), feed.values(), strict=True))
        calls = (
            functools.partial(main, *map(tvm.runtime.tensor, feed.values())),
            functools.partial(session.run, None, named),
        )
        ours, theirs = (each.median_us for each in timed_in_turn([turn_of(each) for each in calls], SECONDS))
        print(f"  {name}{at}: {ours / 1e3:.1f} ms, {ours / theirs:.2f}×", flush=True)


def ratios(others: list[str]) -> None:
    minilm = Path(models.download("minilm"))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(resnet18(), resnet := Path(folder, "resnet18.onnx"))
        cases: list[tuple[str, Path, dict[str, int], dict[str, Any]]] = [
            ("MiniLM", minilm, {"batch_size": 1, "sequence_length": 128}, {" at 128": tokens(128)}),
            ("MiniLM for any length", minilm, {}, {f", at {n}": tokens(n) for n in (16, 77, 256)}),
            *((Path(each).name, Path(each), {}, {}) for each in (str(resnet), *others)),
        ]
        for number, case in enumerate(cases):
            compare(*case, Path(folder, f"{number}.so"))


def main() -> None:
    if THREADS in os.environ:
        return ratios(sys.argv[1:])
    for threads in (1, 2):
        print(f"On {threads} of the cores:", flush=True)
        command = [sys.executable, "-m", "benchmarks.optimizing", *sys.argv[1:]]
        subprocess.run(
            command, env=os.environ | {THREADS: str(threads)}, check=True, stderr=subprocess.DEVNULL
        )
    words = models.download("minilm"), "--dim", "batch_size=1", "--dim", "sequence_length=128"
    (_, run), (_, peak) = (measure(each, *words, with_memory=True) for each in ("run", "optimize"))
    seconds = measure("optimize", *words)[0]
    print(f"`optimize` on MiniLM takes {seconds:.0f} s, and peaks at {peak / run:.2f}× the memory of `run`.")
    return None


if __name__ == "__main__":
    main()
