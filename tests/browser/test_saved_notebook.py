"""What a notebook that was saved in JupyterLab shows to somebody with no kernel."""

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from benchmarks import browser

pytestmark = pytest.mark.browser

SHOWN_TWICE = """import explorer
view = explorer.explore('example:mlp', 'LegalizeOps', height=400)
display(view)
view"""


def test_a_saved_notebook_has_the_last_picture_and_the_passes_applied(page, new_page, lab):
    browser.open_notebook(page, *lab, "saved.ipynb", [SHOWN_TWICE])
    summaries, context = page.locator(".relax-explorer-summary"), "jupyterapp.shell.currentWidget.context"
    expect(summaries).to_contain_text(["main after input"] * 2)
    expect(page.locator(".overview")).to_have_count(2)  # The graph has a picture though it was never opened.
    viewer = page.locator(".viewer").first.element_handle()
    page.evaluate(
        f"(code) => {context}.sessionContext.session.kernel.requestExecute({{ code }}).done",
        "view.trace.apply('ToNonDataflow')",
    )
    expect(summaries).to_contain_text(["main after ToNonDataflow"] * 2)
    expect(summaries.first).to_be_hidden()
    assert viewer.evaluate("(element) => element.isConnected")

    page.evaluate(f"() => {context}.save()")
    reader = new_page()
    reader.set_content(HTMLExporter(template_name="basic").from_filename(lab[1] / "saved.ipynb")[0])
    assert reader.get_by_alt_text("after ToNonDataflow").first.evaluate("(img) => img.naturalWidth") > 100
    expect(reader.get_by_text("Applied, in order: LegalizeOps, ToNonDataflow.")).to_have_count(2)
