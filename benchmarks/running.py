"""Reported times beside TVM's own evaluator, on the CPU and any CUDA GPU: `python -m benchmarks.running`."""

import functools
import statistics
import time
from typing import Any

import tvm

import explorer
from explorer.examples import llm
from explorer.examples.decoder import decoder
from explorer.execution.devices import registry

ROUNDS = 5
SEQUENCE = 32


def own_timer(mod: Any, name: str, inputs: dict[str, Any]) -> Any:
    device = registry.open_device(name)
    vm = tvm.relax.VirtualMachine(tvm.compile(mod, device.target), device.handle)
    args = [tvm.runtime.tensor(value, device.handle) for value in inputs.values()]
    return lambda: (
        vm.time_evaluator("main", device.handle, number=1, repeat=11, min_repeat_ms=5)(*args).median * 1e6
    )


def first_and_second_run() -> None:
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        explorer.run("example:mlp")
        seconds.append(time.perf_counter() - started)
    print(f"example:mlp: {seconds[0]:.2f} s at first, and then {seconds[1] / seconds[0]:.2f}× that")


def drivers_share() -> None:
    """Attention's share of a decode, by the profile and by timing a plain VM with and without that kernel."""
    mod, shapes = llm.export()
    driver = functools.partial(llm.generate, weights=llm.random_weights(shapes), prompt=[1] * 500, count=200)
    decode = next(
        each for each in explorer.run(mod, device="cpu", driver=driver).functions if each["name"] == "decode"
    )
    attention = next(each for each in decode["kernels"] if each["name"].startswith("batch_decode"))

    def seconds(module: Any) -> float:
        device, times = registry.open_device("cpu"), []
        vm = tvm.relax.VirtualMachine(tvm.compile(module, device.target), device.handle)
        plain = vm["decode"]

        def timed(*args: Any) -> Any:
            started, result = time.perf_counter(), plain(*args)
            times.append(time.perf_counter() - started)
            return result

        def one_round() -> float:
            times.clear()
            driver({"create_cache": vm["create_cache"], "prefill": vm["prefill"], "decode": timed}, handle)
            return sum(times)

        handle = device.handle
        return statistics.median(one_round() for _ in range(ROUNDS))

    without = mod.clone()
    without[attention["name"]] = mod[attention["name"]].with_body(tvm.tirx.Evaluate(0))
    print(
        f"Attention is {attention['total_us'] / decode['total_us']:.0%} of a decode in the profile, and "
        f"{1 - seconds(without) / seconds(mod):.0%} on the plain VM."
    )


def main() -> None:
    first_and_second_run()
    drivers_share()
    mod = decoder(layers=2, width=256, heads=4, hidden=512, vocab=1024)
    for status in registry.survey():
        if status.name not in ("cpu", "cuda"):
            continue
        if not status.works:
            print(f"{status.name}: skipped. {status.detail}")
            continue
        timer, totals, sums = None, [], []
        for _ in range(ROUNDS):
            result = explorer.run(mod, device=status.name, dims={"seq": SEQUENCE}, compare=False)
            timer = timer or own_timer(mod, status.name, result.inputs)
            totals.append(result.median_us / timer())
            sums.append(sum(kernel["total_us"] for kernel in result.kernels) / result.median_us)
        print(f"{status.name} ({status.detail}): {result.median_us / 1e3:.1f} ms")
        print(
            f"  reported / time_evaluator: {statistics.median(totals):.3f}×; kernels' "
            f"sum / reported: {statistics.median(sums):.3f}×"
        )


if __name__ == "__main__":
    main()
