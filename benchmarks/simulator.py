"""The simulator and `check` beside a plain CUDA compile: `python -m benchmarks.simulator`."""

import subprocess
import sys
import time

import explorer
from benchmarks import models

ROUNDS = 2
DECODER = "from explorer.examples.decoder import decoder\nmod = decoder(2, 64, 2, 96, 50)"
COMPILE = """
import tvm
from explorer.compiler.options import CUDA_WITHOUT_GPU
tvm.compile(mod, tvm.target.Target(CUDA_WITHOUT_GPU))"""
SIMULATE = """
result = explorer.run(mod, device="simulator", dims={"seq": 37})
assert result.max_error is not None and not (result.hazards or result.mismatch), result
assert not any("budget" in note or "sample" in note for note in result.notes), result"""
CHECK = """
result = explorer.check(path, "PowerAsProducts", "cuda")
assert result.verdict == "ok" and "Not everything" not in result.message, result"""


def seconds(code: str) -> float:
    """In a fresh process, from its start to its end."""
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import explorer\n{code}"], check=True)
    return time.perf_counter() - started


def main() -> None:
    minilm = f"path = {models.download('minilm')!r}"
    for title, plain, ours in (
        ("the 2-layer decoder on the simulator", DECODER + COMPILE, DECODER + SIMULATE),
        ("check --target cuda on MiniLM", f"{minilm}\nmod = explorer.load(path){COMPILE}", minilm + CHECK),
    ):
        base, taken = (min(seconds(code) for _ in range(ROUNDS)) for code in (plain, ours))
        print(f"{title}: {taken:.1f} s, {taken / base:.1f}× a plain compile of {base:.1f} s")
    started = time.perf_counter()
    result = explorer.run(models.load("resnet18"), device="simulator")
    print(f"ResNet-18 on the simulator: {time.perf_counter() - started:.0f} s, {len(result.hazards)} hazards")
    print(*result.notes, result.mismatch or "No result differs from the CPU's.", sep="\n")


if __name__ == "__main__":
    main()
