"""The widget in a real JupyterLab."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from tests import kit
from tests.browser.driving import ENDLESS, apply_pass, go_to, node, run, tab

pytestmark = pytest.mark.browser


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
    tab(first, "Graph")
    node(first, "hidden").click()
    for key in ("ArrowRight", "b", "b", "a"):  # In a notebook, the letters would add cells.
        page.keyboard.press(key)
    expect(page.locator(".widget-label")).to_have_text("1 hidden True")
    expect(page.locator(".jp-Cell")).to_have_count(5)
    expect(second.locator(".current b")).to_have_text("input")
    apply_pass(first, "mine")
    tab(first, "Changes")
    expect(first.locator(".changes")).to_contain_text("0 dataflow blocks")
    run_cell(page, 1)
    expect(second.locator(".node.chosen")).to_have_attribute("data-name", "pooled")
    run_cell(page, 2)
    expect(second.locator(".current b")).to_have_text("DeadCodeElimination")
    run_cell(page, 4)  # The viewer's code is in the page by now, so this one mounts at once.
    expect(page.locator(".viewer").nth(2).locator(".overview")).to_contain_text("No pass has run")
    assert page.locator(".viewer").nth(2).bounding_box()["height"] == 300
    node(first, "hidden").click()
    page.keyboard.press("Control+s")
    saved = lab[1] / "two.ipynb"
    kit.wait_until(lambda: "relax-explorer-summary" in saved.read_text())
    assert saved.stat().st_size < 100_000  # It holds a picture, but not the viewer's code.
    page.reload()
    expect(second.locator(".current b")).to_have_text("DeadCodeElimination")
    browser.lab_command(page, "apputils:change-theme", theme="JupyterLab Dark")
    expect(page.locator(".themed.dark")).to_have_count(3)
    browser.lab_command(page, "apputils:change-theme", theme="JupyterLab Light")


OWN_PASSES = '''
import tvm
def plain(mod):
    """Says a word."""
    print("first")
    return mod
@tvm.transform.module_pass(opt_level=0)
class Raising:
    def transform_module(self, mod, context):
        return 1 / 0
'''


def type_and_run(page, index, code):
    page.evaluate(
        "([at, code]) => jupyterapp.shell.currentWidget.model.cells.get(at).sharedModel.setSource(code)",
        [index, code],
    )
    run_cell(page, index)
    page.wait_for_function(
        "(at) => jupyterapp.shell.currentWidget.model.cells.get(at).executionCount", arg=index
    )


def test_a_viewer_lives_through_new_passes_a_new_module_a_restart_and_a_reopening(page, lab):
    text = explorer.examples.text("mlp")
    page.set_viewport_size({"width": 1000, "height": 1800})
    cells = [
        "%load_ext explorer\nimport explorer",
        f"%%relax mod --passes LegalizeOps --viewer view\n{text}",
        "0",
        "0",
    ]
    browser.open_notebook(page, *lab, "life.ipynb", cells)
    viewer, summary = page.locator(".viewer").first, page.locator(".relax-explorer-summary").first
    go_to(viewer, "LegalizeOps")
    expect(summary).to_be_hidden()
    viewer.get_by_role("button", name="Apply a pass").click()
    expect(viewer.locator(".choices button").first).to_contain_text("Relax")
    page.keyboard.press("Escape")

    type_and_run(page, 2, OWN_PASSES)
    viewer.get_by_role("button", name="Apply a pass").click()
    expect(viewer.locator(".choices button", has_text="Yours")).to_have_text(["plainYours", "RaisingYours"])
    expect(viewer.locator(".about")).to_contain_text("Says a word.")
    page.keyboard.press("Escape")
    apply_pass(viewer, "plain")
    expect(viewer.get_by_role("log")).to_contain_text("first")
    type_and_run(page, 2, OWN_PASSES.replace("first", "second"))
    apply_pass(viewer, "plain")
    expect(viewer.get_by_role("log")).to_contain_text("second")
    apply_pass(viewer, "Raising")
    expect(viewer.locator(".failure")).to_contain_text(
        re.compile(r"division by zero.*in transform_module\s+return 1 / 0", re.DOTALL)
    )

    type_and_run(page, 3, "explorer.explore(view.trace[4], height=300)")
    twin = page.locator(".viewer").nth(1)
    expect(twin.locator(".current")).to_contain_text("4/4")
    viewer.get_by_role("button", name="Undo").click()
    expect(twin.locator(".current")).to_contain_text("3/3")
    expect(twin.locator(".node").first).to_be_attached()
    expect(page.locator(".viewer").get_by_role("alert")).to_have_count(0)

    viewer.get_by_role("tab", name="Run", exact=True).click()
    run(viewer)
    expect(viewer.locator(".output")).to_contain_text("f32[8, 10]")
    type_and_run(page, 3, "view.module = explorer.load('example:convnet')")
    expect(viewer.locator(".current")).to_contain_text("1/1")
    expect(viewer.locator(".output")).to_have_count(0)
    expect(page.locator(".jp-OutputArea [data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)

    viewer.get_by_role("tab", name="Graph").click()
    expect(viewer.locator(".node").first).to_be_attached()
    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(viewer.get_by_role("alert")).to_contain_text("Run this cell again")
    viewer.get_by_label("Previous change").click()
    tab(viewer, "Changes")
    expect(viewer.locator(".changes")).to_contain_text("no connection")
    expect(viewer.locator(".node")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(page.get_by_text("model not found")).to_be_attached()
    expect(page.get_by_text("model not found")).to_be_hidden()
    expect(summary).to_contain_text(re.compile("LegalizeOps.*7 rewritten.*Run this cell again", re.DOTALL))
    expect(summary.get_by_text("Run this cell again")).to_be_visible()


def test_the_panel_component_draws_a_comparison_in_a_notebook(page, lab):
    compared = (
        "explorer.trace('example:mlp', target='llvm').compare(explorer.trace('example:mlp', target='cuda'))"
    )
    cells = [
        "import explorer, panel as pn\npn.extension(inline=True)",
        f"explorer.explore({compared}).panel()",
    ]
    page.route(re.compile(r"^https://"), lambda route: route.abort())
    browser.open_notebook(page, *lab, "panel.ipynb", cells)
    expect(page.locator(".edge").first).to_be_attached()
    expect(page.get_by_text("Showing changes since")).to_contain_text("of main (llvm)")
    expect(page.locator(".toolbar h1 small")).to_have_text("for cuda")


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
        tab(page, "Graph")
        node(page, "biased").click()
        expect(page.get_by_text("chose biased")).to_be_visible()
        page.get_by_role("button", name="Onward").click()
        expect(page.locator(".current b")).to_have_text("LegalizeOps")


def test_a_viewer_with_no_variable_lives_until_its_output_is_cleared(page, lab):
    cells = [
        "import explorer, gc, weakref\nview = explorer.explore('example:mlp', 'LegalizeOps', height=300)\n"
        "alive = weakref.ref(view)\ndisplay(view)\ndel view\ngc.collect();",
        "gc.collect(); print('kept' if alive() else 'freed')",
    ]
    browser.open_notebook(page, *lab, "freed.ipynb", cells)
    answer = page.locator(".jp-Cell").nth(1).locator(".jp-OutputArea")
    go_to(page, "LegalizeOps")
    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    page.reload()
    go_to(page, "input")
    type_and_run(page, 1, f"{cells[1]}; print('again')")
    expect(answer).to_contain_text("kept\nagain")
    type_and_run(page, 0, "print('cleared')")
    expect(page.locator(".viewer")).to_have_count(0)
    type_and_run(page, 1, cells[1])
    expect(answer).to_contain_text("freed")


def test_jupyters_stop_ends_a_run_and_a_looping_pass_and_never_freezes_the_viewer(page, lab):
    cell = (
        "import explorer\ndef looping(mod):\n    while True: pass\n"
        f"explorer.explore({ENDLESS.replace('range(n * n * n)', 'range(T.int64(10**15))')!r}, [], height=600)"
    )
    browser.open_notebook(page, *lab, "stop.ipynb", [cell])
    viewer = page.locator(".viewer")

    def stop(times):
        for _ in range(times):
            browser.lab_command(page, "notebook:interrupt-kernel")
            page.wait_for_timeout(70)

    viewer.get_by_role("tab", name="Run").click()
    for times in (1, 6, 6):
        viewer.get_by_role("button", name="Run from").click()
        expect(viewer.locator(".banner.busy")).to_contain_text("Running")
        stop(times)
        expect(viewer.get_by_role("alert")).to_contain_text("Cancelled")
    viewer.get_by_role("tab", name="Graph").click()
    viewer.get_by_role("button", name="Apply a pass").click()
    viewer.get_by_label("Find a pass").fill("looping")
    viewer.get_by_role("button", name="Apply", exact=True).click()
    expect(viewer.get_by_role("dialog").get_by_role("status")).to_have_text("looping")
    stop(1)
    expect(viewer.locator(".failure")).to_contain_text("looping failed")


@pytest.mark.download
def test_the_viewer_works_with_the_ipywidgets_that_colab_has(page, lab, tmp_path):
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--no-deps", "--target", tmp_path]
    subprocess.run([*install, "ipywidgets==7.7.1", "ipython-genutils"], check=True)
    cells = [
        f"import sys; sys.path.insert(0, {str(tmp_path)!r})\nimport explorer, ipywidgets\n"
        "view = explorer.explore('example:mlp', 'LegalizeOps'); view",
        "print(ipywidgets.__version__, view.selection); view.step = 'LegalizeOps'",
    ]
    browser.open_notebook(page, *lab, "colab.ipynb", [cells[0], "pass"])
    viewer = page.locator(".viewer")
    go_to(viewer, "input")
    node(viewer, "biased").click()
    expect(viewer.get_by_label("Inspector")).to_contain_text("LegalizeOps")
    expect(viewer.locator(".unanswered")).to_have_count(0)
    page.locator(".jp-Cell .cm-content").nth(1).fill(cells[1])
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-Cell").nth(1)).to_contain_text("7.7.1 biased")
    expect(viewer.locator(".current b")).to_have_text("LegalizeOps")
    apply_pass(viewer, "ToNonDataflow")
    expect(viewer.locator(".current b")).to_have_text("ToNonDataflow")
