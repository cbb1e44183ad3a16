"""Thirty viewers step at once while a token holder's worker is killed: `python -m benchmarks.classroom`."""

import statistics
import sys
import time
from dataclasses import dataclass

import psutil
from playwright.sync_api import Browser, Page

from benchmarks import browser

VIEWERS = 30
STEPS = 5
EXAMPLES = ("attention", "mlp", "convnet")
LONGEST_WAIT = 60


@dataclass(frozen=True)
class Outcome:
    """Memory is the resident size of the server and its workers, in MB."""

    errors: list[str]
    step_ms: float
    holder_recovered: bool
    memory_before: float
    memory_during: float
    memory_after: float
    workers_left: int


def memory(server: psutil.Process) -> float:
    return sum(each.memory_info().rss for each in [server, *server.children(recursive=True)]) / 1e6


def workers(server: psutil.Process) -> list[psutil.Process]:
    return [worker for fork_server in server.children() for worker in fork_server.children()]


def step_all(pages: list[Page]) -> list[float]:
    marks = [page.evaluate(f"[{browser.DRAWN}.length, performance.now()]") for page in pages]
    for page in pages:
        page.evaluate("b => b.click()", page.get_by_label("Next change").element_handle())
    for page, (count, _) in zip(pages, marks, strict=True):
        browser.wait_for_drawing(page, count + 1)
    return [
        page.evaluate(f"{browser.DRAWN}[{count}].startTime") - at
        for page, (count, at) in zip(pages, marks, strict=True)
    ]


def hold_class(chromium: Browser) -> Outcome:
    errors: list[str] = []
    with browser.panel_serve("--unused-session-lifetime", "5000", "--check-unused-sessions", "1000") as (
        url,
        process,
    ):
        server, context = (
            psutil.Process(process.pid),
            chromium.new_context(viewport={"width": 800, "height": 500}),
        )

        def visit(query: str) -> Page:
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.goto(f"{url}?target=cuda&view=graph&{query}")
            browser.wait_for_drawing(page)
            return page

        for name in EXAMPLES:  # The shared traces stay for the server's life, so they belong in the baseline.
            visit(f"example={name}").close()
        before = memory(server)
        holder = visit(f"example=mlp&token={browser.TOKEN}")
        pages = [visit(f"example={EXAMPLES[number % len(EXAMPLES)]}") for number in range(VIEWERS)]
        times = step_all(pages)
        during = memory(server)
        for worker in workers(server):
            worker.kill()
        times += [each for _ in range(STEPS - 1) for each in step_all(pages)]
        errors += [text for page in pages for text in page.get_by_role("alert").all_inner_texts()]
        holder.get_by_role("button", name="Apply a pass").click()
        holder.get_by_label("Find a pass").fill("DeadCodeElimination")
        holder.get_by_role("button", name="Apply", exact=True).click()
        holder.get_by_label("Branch", exact=True).wait_for(timeout=120_000)
        recovered = not holder.get_by_role("alert").count()
        context.close()
        deadline = time.monotonic() + LONGEST_WAIT
        while workers(server) and time.monotonic() < deadline:
            time.sleep(1)
        time.sleep(3)
        return Outcome(
            errors,
            statistics.median(times),
            recovered,
            before,
            during,
            memory(server),
            len(workers(server)),
        )


if __name__ == "__main__":
    with browser.chromium() as opened:
        print(outcome := hold_class(opened))
    sys.exit(bool(outcome.errors or outcome.workers_left or not outcome.holder_recovered))
