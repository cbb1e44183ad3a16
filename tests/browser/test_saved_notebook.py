"""What a notebook that was saved in JupyterLab shows to somebody with no kernel."""

import pytest
from nbconvert import HTMLExporter
from playwright.sync_api import expect

from benchmarks import browser

pytestmark = pytest.mark.browser

# In the Text view the page sends no pictures, so only those of the test arrive.
SETUP = """import explorer, json
view = explorer.explore('example:mlp', 'LegalizeOps')
view.step, view.mode = 1, 'text'
display(view)
view"""
SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="9"><script>top.ran = 1</script></svg>'


def test_a_saved_notebook_has_the_last_picture_and_the_passes_applied_since(page, new_page, lab):
    def execute(code):
        page.evaluate(
            "(code) => jupyterapp.shell.currentWidget.sessionContext.session.kernel"
            ".requestExecute({ code }).done",
            code,
        )

    def send(width):
        request = {"kind": "KeepPicture", "svg": SVG.format(width), "caption": f"<b>{width}"}
        ask = {"type": "Ask", "id": str(width), "request": request}
        execute(
            f"view._dispatcher.receive(json.dumps({ask}))\n"
            f"while '{width}' in view._dispatcher._unanswered: explorer.hosts.mailbox.deliver()\n"
            "explorer.hosts.mailbox.deliver()"
        )
        expect(pictures.last).to_have_attribute("alt", f"<b>{width}")

    browser.open_notebook(page, *lab, "saved.ipynb", [SETUP])
    summaries = page.locator(".relax-explorer-summary")
    pictures = summaries.locator("img")
    expect(page.locator(".viewer")).to_have_count(2)
    viewer = page.locator(".viewer").first.element_handle()
    execute("view.trace.apply('ToNonDataflow')")
    send(20)
    execute("view.trace.undo()")
    expect(pictures).to_have_count(0)
    send(30)
    execute("view.trace.apply('DeadCodeElimination')")
    expect(summaries).to_contain_text(["Applied, in order: LegalizeOps, DeadCodeElimination."] * 2)
    expect(summaries.first).to_be_hidden()
    assert viewer.evaluate("(element) => element.isConnected")

    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    text, _ = HTMLExporter(template_name="basic").from_filename(lab[1] / "saved.ipynb")
    reader = new_page()
    reader.set_content(text)
    expect(reader.get_by_role("img", name="<b>30")).to_have_count(2)
    expect(reader.get_by_role("img").first).to_have_js_property("naturalWidth", 30)
    expect(reader.get_by_text("LegalizeOps, DeadCodeElimination.").first).to_be_visible()
    assert reader.evaluate("window.ran") is None
