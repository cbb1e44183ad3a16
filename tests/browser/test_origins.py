"""The graph by module, and the way from a value to its line and back."""

from xml.etree import ElementTree

import onnx
import pytest
from playwright.sync_api import expect

import explorer
from benchmarks.browser import TOKEN
from tests import kit
from tests.browser.driving import go_to, run, search, tab
from tests.frontends.onnx_kit import layers

pytestmark = pytest.mark.browser


def test_modules_fold_and_a_value_and_its_line_lead_to_each_other(page, tmp_path):
    explorer.trace(kit.tiny_decoder(3), "zero").to_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    search(page, "layers.2.down")
    expect(page.locator(".origin")).to_contain_text("layers.2.down")
    expect(page.locator(".fold-head .caption")).to_have_text("layers.2")
    page.locator(".source-line", has_text="return x + self.down(").click()
    expect(page.locator(".search output")).to_have_text("15 found")  # Five operators, in each layer.
    expect(page.locator(".node.match")).to_have_count(5)
    page.get_by_label("Clear the selection").click()
    page.get_by_role("button", name="Modules").click()
    expect(page.locator(".fold-head.shut")).to_contain_text("layers.0 … × 3")
    expect(page.locator(".node.match")).to_have_count(0)
    go_to(page, "FuseTIR")
    expect(page.locator(".fold-head.shut .size")).to_contain_text("changed")
    search(page, "layers.1.down")
    expect(page.locator(".fold-head.shut")).to_have_count(0)
    expect(page.locator(".node.chosen .known")).to_have_text("down")


def test_an_uploaded_model_shows_time_by_module_and_odd_names_stay_text(page, url, tmp_path):
    parsed = layers()
    parsed.graph.input[0].name = parsed.graph.node[0].input[0] = "x\x01\x1b<b>"
    onnx.save(parsed, tmp_path / "model.onnx")
    page.goto(f"{url}?token={TOKEN}")
    page.locator("input[type=file]").set_input_files(tmp_path / "model.onnx")
    tab(page, "Graph")
    expect(page.locator(".node .known", has_text="/up").first).to_have_text("/up/lin/Add")
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    assert "x\ufffd\ufffd<b>" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())
    page.get_by_role("tab", name="Run").click()
    run(page)
    page.get_by_label("Time by module").get_by_role("button", name="/down", exact=True).click()
    expect(page.locator(".origin")).to_contain_text("/down/Softmax")
