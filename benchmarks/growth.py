"""Time and memory at ten times the size, on modules of awkward shapes: `python -m benchmarks.growth`."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tvm import relax

import explorer
from explorer.compiler.compat import release

VECTOR = release.annotation_class("Tensor")((4,), "float32")
Shape = tuple[Any, Any]


def _calling(count: int, calls: int) -> Any:
    """Each function calls the one before it `calls` times. With none, `main` calls them all."""
    builder, made = relax.BlockBuilder(), list[Any]()
    for number in range(count + 1):
        is_main, x = number == count, relax.Var("x", VECTOR)
        with builder.function("main" if is_main else f"f{number}", [x]):
            value = builder.emit(relax.op.exp(x))
            for callee in made if is_main and not calls else made[-1:] * calls:
                value = builder.emit(callee(value))
            made.append(builder.emit_func_output(value))
    return builder.get()


def doubling_calls(count: int) -> Shape:
    return _calling(count, 2), "LegalizeOps"


def chained_calls(count: int) -> Shape:
    return _calling(count, 1), "LegalizeOps"


def functions(count: int) -> Shape:
    return _calling(count, 0), None


def steps(count: int) -> Shape:
    return explorer.load("example:mlp"), ["ToNonDataflow", "ConvertToDataflow"] * (count // 2)


def tuple_fields(count: int) -> Shape:
    builder, x = relax.BlockBuilder(), relax.Var("x", VECTOR)
    weights = relax.Var("weights", release.annotation_class("Tuple")([VECTOR] * count))
    with builder.function("main", [x, weights]):
        with builder.dataflow():
            for at in range(count):
                x = builder.emit(relax.op.add(x, builder.emit(relax.TupleGetItem(weights, at))))
            result = builder.emit_output(x)
        builder.emit_func_output(result)
    return builder.get(), None


def nested_ifs(count: int) -> Shape:
    x, flag = relax.Var("x", VECTOR), relax.Var("flag", release.annotation_class("Tensor")((), "bool"))
    value = relax.op.exp(x)
    for _ in range(count):
        value = relax.If(flag, relax.op.sin(x), value)
    builder = relax.BlockBuilder()
    with builder.function("main", [x, flag]):
        builder.emit_func_output(builder.emit(value))
    return builder.get(), None


# Each with its smaller size.
SHAPES: dict[Callable[[int], Shape], int] = {
    doubling_calls: 4,
    chained_calls: 40,
    functions: 20,
    steps: 40,
    tuple_fields: 200,
    nested_ifs: 20,
}


def measure(shape: Callable[[int], Shape], size: int) -> dict[str, float]:
    """Traces, saves, opens and writes the report. Memory counts from after a first, tiny trace."""
    with tempfile.TemporaryDirectory() as folder:
        explorer.trace(*shape(2)).to_html(Path(folder, "run.html"))
        mod, passes = shape(size)
        started, held = time.perf_counter(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        trace = explorer.trace(mod, passes)
        traced = time.perf_counter()
        trace.save(Path(folder, "run.rxtrace"))
        saved = time.perf_counter()
        assert len(explorer.open_trace(Path(folder, "run.rxtrace"))) == len(trace)
        trace.to_html(Path(folder, "run.html"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {
            "compile": traced - started,
            "save": saved - traced,
            "seconds": time.perf_counter() - started,
            "peak": peak / 1e3,
            "added": (peak - held) / 1e3,
            "report": Path(folder, "run.html").stat().st_size / 1e6,
        }


def main() -> None:
    named = {shape.__name__: shape for shape in SHAPES}
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(named[sys.argv[2]], int(sys.argv[3]))))
        return
    for name in sys.argv[1:] or named:
        size = SHAPES[named[name]]
        command = [sys.executable, "-m", "benchmarks.growth", "--one", name]
        small, large = (json.loads(subprocess.check_output([*command, str(n)])) for n in (size, 10 * size))
        print(
            f"{name}, {size} and {10 * size}: {small['seconds']:.2f} s and {large['seconds']:.1f} s, "
            f"{large['seconds'] / small['seconds']:.1f}×; peak {large['peak']:.0f} MB, "
            f"{large['peak'] / small['peak']:.1f}×; "
            f"the compile alone {large['compile'] / small['compile']:.1f}×",
            flush=True,
        )


if __name__ == "__main__":
    main()
