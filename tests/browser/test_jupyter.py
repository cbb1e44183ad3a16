"""The widget in a real JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks import browser
from tests import kit
from tests.browser.driving import apply_pass, go_to, node

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with browser.jupyterlab(folder) as url:
        yield url, folder


def run_cell(page, index):
    page.locator(".jp-Cell .cm-content").nth(index).click()
    page.keyboard.press("Control+Enter")


def test_two_viewers_are_live_both_ways_keep_apart_and_survive_a_reload(page, lab):
    cells = [
        "import explorer, ipywidgets, tvm\n"
        "@tvm.transform.module_pass(opt_level=0)\ndef mine(mod, _): return "
        "tvm.relax.transform.ToNonDataflow()(mod)\n"
        "a = explorer.explore('example:mlp', 'LegalizeOps', height=420)\nb = "
        "explorer.explore('example:convnet', height=420)\n"
        "label = ipywidgets.Label()\n"
        "a.observe(lambda _: setattr(label, 'value', f'{a.step} "
        '{a.selection} {"call_tir" in a.module.script()}\'))\n'
        "ipywidgets.VBox([label, a, b])",
        "if a.step: b.step, b.selection = 'LegalizeOps', 'pooled'",
        "if a.step: b.trace.apply('DeadCodeElimination', at=0)",
        "late = explorer.explore('example:mlp', [], height=300)",
        "late if a.step else None",
    ]
    page.set_viewport_size({"width": 1000, "height": 1400})
    browser.open_notebook(page, *lab, "two.ipynb", cells)
    first, second = page.locator(".viewer").nth(0), page.locator(".viewer").nth(1)
    node(first, "hidden").click()
    for key in ("ArrowRight", "b", "a"):  # In a notebook, the last two would add cells.
        page.keyboard.press(key)
    expect(page.locator(".widget-label")).to_have_text("1 hidden True")
    expect(page.locator(".jp-Cell")).to_have_count(5)
    expect(second.locator(".current b")).to_have_text("input")
    apply_pass(first, "mine")
    expect(first.locator(".changes")).to_contain_text("0 dataflow blocks")
    run_cell(page, 1)
    expect(second.locator(".node.chosen")).to_have_attribute("data-name", "pooled")
    run_cell(page, 2)
    expect(second.locator(".current b")).to_have_text("DeadCodeElimination")
    run_cell(page, 4)  # The viewer's code is in the page by now, so this one mounts at once.
    expect(node(page.locator(".viewer").nth(2), "x")).to_be_attached()
    assert page.locator(".viewer").nth(2).bounding_box()["height"] == 300
    browser.lab_command(page, "docmanager:save")
    expect(page.locator(".jp-mod-dirty")).to_have_count(0)
    assert (lab[1] / "two.ipynb").stat().st_size < 20_000
    page.reload()
    expect(second.locator(".current b")).to_have_text("DeadCodeElimination")
    browser.lab_command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".themed.dark")).to_have_count(3)
    browser.lab_command(page, "apputils:change-theme", theme="JupyterLab Light")


@pytest.mark.download
def test_minilm_is_stepped_through_cuda_and_run(page, lab, minilm_path):
    browser.open_notebook(
        page, *lab, "minilm.ipynb", [f"import explorer\nexplorer.explore({minilm_path!r}, target='cuda')"]
    )
    expect(page.get_by_text(re.compile(r"× [56] · open"))).to_be_attached()
    go_to(page, "VMShapeLower")
    expect(page.locator(".changes summary").first).to_contain_text("lost batch_size, sequence_length")
    page.get_by_role("tab", name="Run", exact=True).click()
    page.get_by_role("button", name="Run from").click()
    expect(page.locator(".output")).to_contain_text("f32[8, 8, 384]")


def test_the_panel_component_composes_with_a_layout(page, tmp_path):
    (tmp_path / "own.py").write_text(
        "import explorer, panel as pn\nviewer = explorer.explore('example:mlp', 'LegalizeOps').panel()\n"
        "button = pn.widgets.Button(name='Onward', on_click=lambda _: setattr(viewer, 'step', 1))\n"
        "pn.Column(button, pn.bind(lambda name: pn.pane.Str(f'chose {name}'), "
        "viewer.param.selection), viewer).servable()"
    )
    port = browser.free_port()
    command = [
        kit.COMMAND[0],
        "-m",
        "panel",
        "serve",
        tmp_path / "own.py",
        "--address",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    with browser.serving(
        [*command, "--allow-websocket-origin", f"127.0.0.1:{port}"], f"http://127.0.0.1:{port}/own"
    ):
        page.goto(f"http://127.0.0.1:{port}/own")
        node(page, "biased").click()
        expect(page.get_by_text("chose biased")).to_be_visible()
        page.get_by_role("button", name="Onward").click()
        expect(page.locator(".current b")).to_have_text("LegalizeOps")
