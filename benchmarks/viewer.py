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

STEPS = 14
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
    """From the key to the paint, for each pass that changes something, with a pause to read each."""
    page.locator(".viewer").first.focus()
    times = []
    for _ in range(STEPS):
        time.sleep(READING_SECONDS)
        count, pressed = page.evaluate(f"[{browser.DRAWN}.length, performance.now()]")
        page.keyboard.press("ArrowRight")
        browser.wait_for_drawing(page, count + 1)
        times.append(page.evaluate(f"{browser.DRAWN}[{count}].startTime") - pressed)
    return times


def kernel_step_times(page: Page) -> list[float]:
    """For the first matmul, through the passes that lower it."""
    page.locator(".pass .label").get_by_text("BindTarget", exact=True).click()
    choice = page.locator(".function-bar select").first
    name = choice.locator("option[value*=matmul]").first.get_attribute("value")
    choice.select_option(name)
    page.locator(".statement").first.wait_for()
    return step_times(page)


def in_report(chromium: Browser, path: Path) -> tuple[float, list[float], list[float]]:
    """The first paint counts from the start of navigation, in a page that has nothing cached."""
    firsts = []
    for _ in range(LOADS):
        page = chromium.new_page(viewport={"width": 1280, "height": 800})
        page.goto(path.as_uri())
        browser.wait_for_drawing(page)
        firsts.append(page.evaluate(f"{browser.DRAWN}[0].startTime"))
        steps, inside = (step_times(page), kernel_step_times(page)) if len(firsts) == LOADS else ([], [])
        page.close()
    return statistics.median(firsts), steps, inside


def in_widget(chromium: Browser, url: str, folder: Path, model: str) -> tuple[list[float], list[float]]:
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
    times = step_times(page), kernel_step_times(page)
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
            first, steps, inside = in_report(chromium, Path(name, "run.html"))
            live, live_inside = in_widget(chromium, url, Path(name), model)
            found[model] = [first, statistics.median(steps), statistics.median(live)]
            print(
                f"{model}: first graph {first:.0f} ms; a step {found[model][1]:.0f} "
                f"ms in the HTML file (worst {max(steps):.0f})"
            )
            print(f"  and {found[model][2]:.0f} ms in the widget (worst {max(live):.0f})", flush=True)
            for host, kernel, relax in (("HTML file", inside, steps), ("widget", live_inside, live)):
                ratio = statistics.median(kernel) / statistics.median(relax)
                print(f"  in a kernel, in the {host}: {statistics.median(kernel):.0f} ms, {ratio:.2f}× that")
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
