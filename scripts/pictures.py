"""Regenerates docs/pictures from the real app: `python -m scripts.pictures`."""

import io
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

from PIL import Image
from playwright.sync_api import Page

import explorer
from benchmarks import browser, models
from explorer.examples.decoder import decoder as export_decoder

ROOT = Path(__file__).parents[1]
CASES = ROOT / "tests" / "cases"
SETTLE_MS = 1500
COLOURS = 96


def shoot(page: Page, name: str) -> None:
    page.mouse.move(0, 0)
    page.wait_for_timeout(SETTLE_MS)
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    reduced = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    # Each entry of the palette becomes its commonest colour, or a large area would take on a tint.
    commonest = Counter(zip(reduced.tobytes(), *(band.tobytes() for band in picture.split()), strict=True))
    colours = {entry: colour for (entry, *colour), _ in reversed(commonest.most_common())}
    reduced.putpalette([part for entry in range(COLOURS) for part in colours.get(entry, (0, 0, 0))])
    reduced.save(ROOT / "docs" / "pictures" / f"{name}.webp", lossless=True, quality=100, method=6)


def main() -> None:
    decoder = explorer.trace(models.load("decoder12"), target="cuda")
    attention = explorer.trace("example:attention", target="cuda")
    shots = {
        "viewer": (decoder, "VMShapeLower", {"selection": "alloc11"}),
        "fusion": (decoder, "FuseOps", {"selection": "lv2"}),
        "modules": (explorer.trace(export_decoder(), "zero"), "input", {"selection": "matmul14"}),
        "lens-symbols": (explorer.trace("example:shapes"), "input", {"lens": "symbols"}),
        "lens-kernel-calls": (attention, "LegalizeOps", {"lens": "kernel-calls"}),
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
        page.locator("input[type=file]").set_input_files(models.download("minilm"))
        page.get_by_role("tab", name="Run").click(timeout=120_000)
        page.get_by_role("button", name="Drift", exact=True).click()
        page.get_by_label("Errors by value").wait_for(timeout=120_000)
        shoot(page, "drift")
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
        of_kernels(page, url, attention["ApplyDefaultSchedule"].index)


def of_kernels(page: Page, url: str, scheduling: int) -> None:
    page.goto(f"{url}?example=attention&target=cuda&step={scheduling}&function=fused_matmul4_add")
    page.get_by_role("button", name="Step its schedule").click()
    page.locator(".pass .label").get_by_text("decompose_reduction").click()
    shoot(page, "schedule")
    page.get_by_role("button", name="Edit", exact=True).click()
    editor = page.locator(".bench .cm-content")
    editor.fill(browser.editor_text(editor).replace("[None, 16])", "[None, 8])"))
    page.get_by_role("button", name="Check and time").click()
    page.get_by_label("Trial").wait_for(timeout=120_000)
    shoot(page, "edit")
    for kernel, name in (("transpose_tiled", "threads"), ("sum_across_blocks", "simulator")):
        page.goto(url)
        page.get_by_label("TVMScript", exact=True).fill((CASES / f"kernels/{kernel}.py").read_text())
        page.get_by_role("button", name="Open the text").click()
        page.get_by_role("tab", name="Kernels").click()
        page.get_by_role("tab", name="Threads").click()
        page.locator(".access").wait_for()
        shoot(page, name)


if __name__ == "__main__":
    main()
