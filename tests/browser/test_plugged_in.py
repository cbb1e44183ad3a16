import os

import pytest
from playwright.sync_api import expect

from benchmarks import browser
from benchmarks.browser import TOKEN
from tests import kit
from tests.browser.driving import node, run, tab

pytestmark = pytest.mark.browser


def test_another_packages_front_end_lens_and_device_are_in_the_viewer(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, (kit.ROOT, kit.SAMPLE_PLUGIN))))
    (tmp_path / "m.chain").write_text("negative exp")
    with browser.panel_serve() as (url, _):
        page.goto(f"{url}?token={TOKEN}")
        page.get_by_label("or upload").set_input_files(tmp_path / "m.chain")
        tab(page, "Graph")
        page.get_by_label("Lens", exact=True).select_option("numbers")
        expect(node(page, "exp")).to_contain_text("number 2")
        page.get_by_role("tab", name="Run").click()
        page.locator(".run select").first.select_option("doubling")
        run(page)
        expect(page.locator(".run h2")).to_contain_text("on doubling")
        expect(page.locator(".run")).to_contain_text("differs from the CPU")
