"""How soon the viewer paints, beside native `dot`: `python -m benchmarks.viewer`."""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

import explorer
from benchmarks import browser, models
from benchmarks.tracing import MODELS
from explorer.analysis.relax.table import leaves
from explorer.api.trace import Trace
from explorer.model.ir import Variable

RELAX_STEPS = 14
READING_SECONDS = 1.0
LOADS = 3


def dot_seconds(trace: Trace) -> float:
    """The plain def-use graph of `main`: a box for each variable, and an edge for each use."""
    table = trace._branch.analyses.tables(trace._branch.steps[0].result)["main"]
    lines = [f'n{key} [shape=box, label="{variable.name}"]' for key, variable in table.variables.items()]
    lines += [
        f"n{each.id} -> n{key}"
        for key, value in table.values.items()
        for each in leaves(value)
        if isinstance(each, Variable)
    ]
    started = time.perf_counter()
    subprocess.run(
        ["dot", "-Tsvg"], input=f"digraph {{{';'.join(lines)}}}".encode(), capture_output=True, check=True
    )
    return time.perf_counter() - started


def step_times(page: Page) -> list[float]:
    """From the key to the paint, for each Relax pass that changes something, with a pause to read each."""
    page.locator(".canvas > svg").first.focus()
    times = []
    for _ in range(RELAX_STEPS):
        time.sleep(READING_SECONDS)
        count, pressed = page.evaluate(f"[{browser.DRAWN}.length, performance.now()]")
        page.keyboard.press("ArrowRight")
        browser.wait_for_drawing(page, count + 1)
        times.append(page.evaluate(f"{browser.DRAWN}[{count}].startTime") - pressed)
    return times


def in_report(chromium: Browser, path: Path) -> tuple[float, list[float]]:
    """The first paint counts from the start of navigation, in a page that has nothing cached."""
    firsts = []
    for _ in range(LOADS):
        page = chromium.new_page(viewport={"width": 1280, "height": 800})
        page.goto(path.as_uri())
        browser.wait_for_drawing(page)
        firsts.append(page.evaluate(f"{browser.DRAWN}[0].startTime"))
        steps = step_times(page) if len(firsts) == LOADS else []
        page.close()
    return statistics.median(firsts), steps


def in_widget(chromium: Browser, url: str, folder: Path, model: str) -> list[float]:
    page = chromium.new_page(viewport={"width": 1280, "height": 900})
    cell = (
        "import sys; sys.path.insert(0, "
        f"{str(Path(__file__).parents[1])!r})\nimport explorer\nfrom benchmarks import models\n"
    )
    browser.open_notebook(
        page,
        url,
        folder,
        f"{model}.ipynb",
        [f"{cell}explorer.explore(models.load({model!r}), target='cuda')"],
    )
    browser.wait_for_drawing(page)
    times = step_times(page)
    page.close()
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    found: dict[str, list[float]] = {}
    with (
        tempfile.TemporaryDirectory() as name,
        browser.chromium() as chromium,
        browser.jupyterlab(Path(name)) as url,
    ):
        for model in parser.parse_args().models:
            trace = explorer.trace(models.load(model), target="cuda")
            trace.to_html(Path(name, "run.html"))
            first, steps = in_report(chromium, Path(name, "run.html"))
            live = in_widget(chromium, url, Path(name), model)
            found[model] = [first, statistics.median(steps), statistics.median(live)]
            print(
                f"{model}: first graph {first:.0f} ms; a step {found[model][1]:.0f} "
                f"ms in the HTML file (worst {max(steps):.0f})"
            )
            print(f"  and {found[model][2]:.0f} ms in the widget (worst {max(live):.0f})", flush=True)
            if model == "decoder12":
                seconds = dot_seconds(trace)
                print(f"  dot takes {seconds:.1f} s, {seconds * 1e3 / first:.3g}× the first graph")
    if {"decoder12", "decoder120"} <= found.keys():
        ratios = (
            f"{large / small:.2f}×"
            for small, large in zip(found["decoder12"], found["decoder120"], strict=True)
        )
        print(
            "120 layers / 12: first graph {}, a step {} in the HTML file and {} in the widget".format(*ratios)
        )


if __name__ == "__main__":
    main()
