"""Regenerates docs/pictures from the real app: `python -m scripts.pictures`."""

import tempfile
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Page

import explorer
from benchmarks import browser, models

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
SETTLE_MS = 1500


def shoot(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(SETTLE_MS)
    page.screenshot(path=ROOT / "docs" / "pictures" / f"{name}.png")


def main() -> None:
    decoder = explorer.trace(models.load("decoder12"), target="cuda")
    attention = explorer.trace("example:attention", target="cuda")
    graphs = explorer.trace(
        CASES / "lenses/cuda_graph.py", target="cuda", options={"relax.backend.use_cuda_graph": True}
    )
    shots = {
        "viewer": (decoder, "VMShapeLower", {"selection": "alloc11"}),
        "fusion": (decoder, "FuseOps", {"selection": "lv2"}),
        "lens-symbols": (explorer.trace("example:shapes"), "input", {"lens": "symbols"}),
        "lens-kernel-calls": (attention, "LegalizeOps", {"lens": "kernel-calls"}),
        "lens-purity": (explorer.trace(CASES / "lenses/purity.py"), "input", {"lens": "purity"}),
        "lens-cuda-graph": (graphs, "input", {"lens": "cuda-graph"}),
        "lens-memory": (attention, "StaticPlanBlockMemory", {"lens": "memory"}),
        "lens-soundness": (
            explorer.trace(CASES / "faults/take_matmul_dtype.py", "ReorderTakeAfterMatmul"),
            "ReorderTakeAfterMatmul",
            {"lens": "soundness"},
        ),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        browser.panel_serve(TRACES=folder) as (url, _),
        browser.chromium() as chromium,
    ):
        page = chromium.new_page(viewport={"width": 1180, "height": 720})
        page.goto(f"{url}?token={browser.TOKEN}")
        page.get_by_text("Examples").wait_for()
        shoot(page, "gallery")
        for name, (trace, step, query) in shots.items():
            trace.save(Path(folder, f"{name}.rxtrace"))
            page.goto(f"{url}?{urlencode({'trace': f'{name}.rxtrace', 'step': trace[step].index, **query})}")
            browser.wait_for_drawing(page)
            page.wait_for_timeout(SETTLE_MS)
            shoot(page, name)
        page.goto(f"{url}?example=attention&target=cuda&view=run&step={attention['FuseTIR'].index}")
        page.locator("[name='dim seq']").fill("64, 128, 256, 512", timeout=60_000)
        page.get_by_label("Roofline").check()
        page.get_by_role("button", name="Run from").click()
        page.locator(".plot").first.wait_for(timeout=120_000)
        shoot(page, "run")
        page.goto(url)
        page.get_by_label("TVMScript", exact=True).fill((CASES / "kernels/sum_across_blocks.py").read_text())
        page.get_by_role("button", name="Open the text").click()
        page.get_by_role("tab", name="Run").click()
        page.locator(".run select").first.select_option("simulator")
        page.get_by_role("button", name="Run from").click()
        page.get_by_label("Access patterns").wait_for()
        shoot(page, "simulator")


if __name__ == "__main__":
    main()
