"""`drift` on MiniLM in float16: its time, its ranking, and `within`: `python -m benchmarks.drifting`."""

import math
import re
import time
from typing import Any

import explorer
from benchmarks import models
from benchmarks.optimizing import tokens

HALF = 'ToMixedPrecision(out_dtype="float16")'


def main() -> None:
    path, inputs = models.download("minilm"), tokens(128)

    def drift(**options: Any) -> Any:
        return explorer.drift(path, passes=HALF, inputs=inputs, **options)

    explorer.run("example:mlp")  # Neither side pays for the first worker.
    started = time.perf_counter()
    explorer.run(path, inputs=inputs, values=True)
    between = time.perf_counter()
    found = drift()
    seconds = time.perf_counter() - between
    print(f"`drift` takes {seconds:.0f} s, {seconds / (between - started):.2f}× a `run` with values.")

    groups: dict[str, list[dict[str, Any]]] = {}
    for each in found.values:
        if each["operator"] == "matmul":
            groups.setdefault(re.sub(r".*layer\.\d+/", "", each["origin"]), []).append(each)
    own = {name: math.hypot(*(each["own_error"] for each in rows)) for name, rows in groups.items()}
    print(f"The error is {found.error:.1e}. Each group's own errors, and the error with only it in float16:")
    for name in sorted(own, key=lambda name: -own[name]):
        alone = drift(keep=[each["origin"] for each in found.values if each not in groups[name]])
        print(f"  {name:32} {own[name]:.1e}  {alone.error:.1e}", flush=True)

    met = drift(within=3e-3)
    products = {each["origin"] for rows in groups.values() for each in rows}
    print(
        f"`within=3e-3` gives {met.error:.2e}. It keeps {len(met.kept)} nodes, with "
        f"{len(products.intersection(met.kept))} of the {len(products)} products."
    )


if __name__ == "__main__":
    main()
