"""How soon the viewer paints, beside native `dot`: `python -m benchmarks.viewer`."""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Browser, Page

import explorer
from benchmarks import browser, models
from explorer.analysis.relax.table import leaves
from explorer.api.trace import Trace
from explorer.model.ir import Variable

STEPS = 14
READING_SECONDS = 1.0
LOOKING_SECONDS = 15
LOADS = 3
JUMPS = ("VMShapeLower", "FuseOps", "KillAfterLastUse", "LegalizeOps", "StaticPlanBlockMemory")
SMALLEST, LARGEST = "decoder12", "decoder1200"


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
    page.locator(".current").click()
    page.locator(".pass .label").get_by_text("BindTarget", exact=True).click()
    choice = page.locator(".function-bar select").first
    name = choice.locator("option[value*=matmul]").first.get_attribute("value")
    choice.select_option(name)
    page.locator(".statement").first.wait_for()
    return step_times(page)


def first_graph(chromium: Browser, path: Path) -> tuple[float, Page]:
    """It counts from the start of navigation, in a page that has nothing cached. The last page stays open."""
    firsts: list[float] = []
    while True:
        page = chromium.new_page(viewport={"width": 1280, "height": 800})
        page.goto(f"{path.as_uri()}#view=graph")
        browser.wait_for_drawing(page)
        firsts.append(page.evaluate(f"{browser.DRAWN}[0].startTime"))
        if len(firsts) == LOADS:
            return statistics.median(firsts), page
        page.close()


def jump_times(page: Page, pause: float) -> list[float]:
    """From the click to the paint, for steps far from each other that have not been seen."""
    times = []
    time.sleep(pause)
    for name in JUMPS:
        page.locator(".current").click()
        label = page.locator(".pass .label").get_by_text(name, exact=True).first
        count, clicked = label.evaluate(f"(at) => [{browser.DRAWN}.length, performance.now(), at.click()]")[
            :2
        ]
        browser.wait_for_drawing(page, count + 1)
        times.append(page.evaluate(f"{browser.DRAWN}[{count}].startTime") - clicked)
        time.sleep(READING_SECONDS)
    return times


def widget_page(chromium: Browser, url: str, folder: Path, model: str, name: str) -> Page:
    page = chromium.new_page(viewport={"width": 1280, "height": 900})
    cell = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r})\n"
        "import explorer\nfrom benchmarks import models\n"
        f"view = explorer.explore(models.load({model!r}), target='cuda'); view.mode = 'graph'; view"
    )
    browser.open_notebook(page, url, folder, f"{model}-{name}.ipynb", [cell])
    browser.wait_for_drawing(page)
    return page


def end_kernel(page: Page) -> None:
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.shutdown()")


def measure(chromium: Browser, url: str, folder: Path, model: str) -> dict[str, list[float]]:
    """Milliseconds, by what was timed. The largest model has only its first graph timed."""
    subprocess.run(
        [sys.executable, "-m", "benchmarks.viewer", "--write", model, folder / "run.html"], check=True
    )
    first, page = first_graph(chromium, folder / "run.html")
    found = {"first graph, in the HTML file": [first]}
    with page:
        if model == LARGEST:
            return found
        found["a step, in the HTML file"] = step_times(page)
        found["a step in a kernel, in the HTML file"] = kernel_step_times(page)
    with widget_page(chromium, url, folder, model, "steps") as page:
        found["a step, in the widget"] = step_times(page)
        found["a step in a kernel, in the widget"] = kernel_step_times(page)
        end_kernel(page)
    for name, pause in (("at once", 0.0), (f"after {LOOKING_SECONDS} s", LOOKING_SECONDS)):
        with widget_page(chromium, url, folder, model, f"{pause:.0f}") as page:
            found[f"a jump, in the widget, {name}"] = jump_times(page, pause)
            end_kernel(page)
    return found


def write(model: str, path: Path) -> None:
    """In a process of its own, so that its memory is free again while the browser is timed."""
    started = time.perf_counter()
    trace = explorer.trace(models.load(model), target="cuda")
    trace.to_html(path)
    print(
        f"\n{model}: a report of {path.stat().st_size / 1e6:.1f} MB, in {time.perf_counter() - started:.0f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=(SMALLEST, "decoder120", LARGEST))
    parser.add_argument("--dot", action="store_true", help="also time native dot, which takes minutes")
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        write(args.write[0], Path(args.write[1]))
        return
    if args.dot:
        print(f"dot on {SMALLEST}: {dot_seconds(explorer.trace(models.load(SMALLEST), [])):.0f} s")
    base: dict[str, float] = {}
    with (
        tempfile.TemporaryDirectory() as name,
        browser.chromium() as chromium,
        browser.jupyterlab(Path(name)) as url,
    ):
        for model in args.models:
            for what, times in measure(chromium, url, Path(name), model).items():
                median = statistics.median(times)
                ratio = median / base.setdefault(what, median)
                print(
                    f"  {what}: {median:.0f} ms, {ratio:.2f}× {args.models[0]}; worst {max(times):.0f} ms",
                    flush=True,
                )


if __name__ == "__main__":
    main()
