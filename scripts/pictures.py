"""Regenerates docs/pictures from the real app: `python -m scripts.pictures`."""

import io
from collections import Counter
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page, expect

from benchmarks import browser, models

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"
SETTLE_MS = 1200
COLOURS = 64
PATIENCE_MS = 300_000
# Holds each animation at its start, so that its frames can be taken one by one.
HOLD_ANIMATIONS = """const animate = Element.prototype.animate;
window.held = [];
Element.prototype.animate = function (...given) {
    const animation = animate.apply(this, given);
    animation.pause();
    held.push(animation);
    return animation;
};"""
FRAME_TIMES_MS = (60, 100, 160)
FRAME_MS, STILL_MS = 110, 2200


def frame(page: Page) -> Image.Image:
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    reduced = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
    # Each entry of the palette becomes its commonest colour, or a large area would take on a tint.
    commonest = Counter(zip(reduced.tobytes(), *(band.tobytes() for band in picture.split()), strict=True))
    colours = {entry: colour for (entry, *colour), _ in reversed(commonest.most_common())}
    reduced.putpalette([part for entry in range(COLOURS) for part in colours.get(entry, (0, 0, 0))])
    return reduced


def still(page: Page) -> Image.Image:
    expect(page.locator(".unanswered, .banner.busy, .bar.uncounted")).to_have_count(0, timeout=PATIENCE_MS)
    page.mouse.move(0, 0)
    page.wait_for_timeout(SETTLE_MS)
    return frame(page)


def save(name: str, frames: list[tuple[Image.Image, int]]) -> None:
    (first, *rest), durations = zip(*frames, strict=True)
    moving = {"save_all": True, "append_images": rest, "duration": durations} if rest else {}
    first.save(PICTURES / f"{name}.webp", lossless=True, quality=100, method=6, **moving)


def stepping(page: Page, url: str) -> None:
    page.add_init_script(HOLD_ANIMATIONS)
    page.goto(f"{url}?token={browser.TOKEN}&example=mlp&target=cuda&view=graph")
    page.locator(".bar[data-name=AnnotateTIROpPattern]").click()
    page.locator(".viewer").focus()
    page.wait_for_timeout(SETTLE_MS)
    page.evaluate("held.splice(0).forEach((each) => each.finish())")
    frames = [(still(page), STILL_MS)]
    for _ in ("FuseOps", "FuseTIR"):
        page.keyboard.press("ArrowRight")
        page.wait_for_function("held.length")
        page.wait_for_timeout(SETTLE_MS)
        for time in FRAME_TIMES_MS:
            page.evaluate("(time) => held.forEach((each) => (each.currentTime = time))", time)
            frames.append((frame(page), FRAME_MS))
        page.evaluate("held.splice(0).forEach((each) => each.finish())")
        frames.append((still(page), STILL_MS))
    save("stepping", frames)


def of_minilm(page: Page, url: str) -> None:
    page.goto(f"{url}?token={browser.TOKEN}")
    page.get_by_label("Build for").select_option("llvm")
    page.locator("input[type=file]").set_input_files(models.download("minilm"))
    page.get_by_label("Findings").wait_for()
    save("overview", [(still(page), 0)])
    page.get_by_role("tab", name="Run").click()
    page.locator("[name='dim batch_size']").fill("1")
    page.locator("[name='dim sequence_length']").fill("128")
    page.get_by_role("button", name="Optimize", exact=True).click()
    page.get_by_label("Kernel times").wait_for()
    save("run", [(still(page), 0)])


def main() -> None:
    with browser.panel_serve() as (url, _), browser.chromium() as chromium:
        for shoot, width, height in ((stepping, 860, 600), (of_minilm, 1120, 680)):
            with chromium.new_page(viewport={"width": width, "height": height}) as page:
                page.set_default_timeout(PATIENCE_MS)
                shoot(page, url)


if __name__ == "__main__":
    main()
