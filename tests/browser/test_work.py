"""The user's work outlives the page, and nothing is shown in the place of what was asked for."""

import contextlib
import http.client
import re
import socket
import subprocess
import threading

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from benchmarks.browser import TOKEN
from explorer.examples.decoder import decoder
from tests import kit
from tests.browser.driving import ENDLESS, apply_pass, check, from_menu, node, paste, run, search, tab
from tests.kit import CASES, script, tensor

pytestmark = pytest.mark.browser


def test_a_reload_keeps_a_run_with_its_progress_its_cancel_its_form_and_its_result(page, url):
    paste(page, url, ENDLESS)
    page.get_by_role("tab", name="Run").click()
    page.locator(".run select").first.select_option("cpu")
    page.locator("[name='dim n']").fill(str(10**5))
    page.get_by_role("button", name="Run from").click()
    expect(page.locator(".banner.busy")).to_contain_text("Running")
    page.reload()
    expect(page.locator(".banner.busy")).to_contain_text("Running")
    expect(page.locator("[name='dim n']")).to_have_value(str(10**5))
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")
    page.locator("[name='dim n']").fill(str(150))
    page.get_by_role("button", name="Run from").click()
    expect(page.locator(".banner.busy")).to_contain_text(re.compile("Loading|Running|Generating|Profiling"))
    page.reload()
    expect(page.locator(".run h2")).to_contain_text("on cpu")


def test_pasted_text_keeps_its_target_and_passes_and_an_examples_pass_stays_with_its_text(page, url):
    page.goto(f"{url}?token={TOKEN}")
    page.get_by_label("Edit branches").click()
    page.get_by_label("Build for").select_option("llvm")
    page.get_by_label("Passes to run first").fill("Normalize")
    page.reload()
    expect(page.get_by_label("Build for")).to_have_value("llvm")
    expect(page.get_by_label("Passes to run first")).to_have_value("Normalize")
    page.get_by_role("button", name="Open the text").click()
    expect(page.locator(".bar").nth(1)).to_have_attribute("data-name", "LambdaLift")
    page.get_by_role("button", name="‹ Open").click()
    page.locator(".card", has_text="mlp").get_by_role("button").first.click()
    expect(page).to_have_url(re.compile("example=mlp.*passes=Normalize&"))


def test_the_owners_link_works_in_a_new_tab_and_tells_a_colleague_what_it_lacks(page, new_page, url):
    paste(page, url, script(f"x: {tensor(4)}", "mine = R.exp(x)"))
    tab(page, "Graph")
    from_menu(page, "Share a link")
    expect(page.get_by_role("dialog")).to_contain_text("does not carry your module")
    with page.expect_download():
        page.get_by_role("dialog").get_by_role("button", name="Save as one HTML file").click()
    with page.expect_popup() as opened:
        page.evaluate("window.open(location.href, '_blank', 'noopener')")
    expect(node(opened.value, "mine")).to_be_visible()
    expect(opened.value.get_by_role("button", name="Apply a pass")).to_be_visible()
    colleague = new_page()
    colleague.goto(page.url)
    expect(colleague.get_by_role("alert")).to_contain_text("a link does not carry that")
    colleague.goto(f"{url}?example=branches&passes=LambdaLift&step=1")
    expect(colleague.locator(".current")).to_have_text("LambdaLift1/1")
    colleague.goto(f"{url}?example=mlp&target=none")
    expect(colleague.locator(".current")).to_have_text("input0/0")


def test_what_is_not_there_is_said_to_be_missing(page, url):
    page.goto(f"{url}?token={TOKEN}&example=mlp&target=none&function=nope")
    expect(page.locator(".function-bar")).to_contain_text("This step has no nope")
    apply_pass(page, "ToNonDataflow")
    page.get_by_role("tab", name="Text").click()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".current b")).to_have_text("input")
    apply_pass(page, "LegalizeOps")
    page.evaluate("history.go(-2)")
    expect(page.get_by_role("alert")).to_contain_text("its pass was undone")
    expect(page.locator(".current b")).to_have_text("input")
    page.get_by_role("button", name="Apply a pass").click()
    page.get_by_label("PassContext options").fill("{")
    page.get_by_role("button", name="Apply", exact=True).click()
    page.get_by_label("Find a pass").fill("Normalize")
    page.get_by_role("button", name="Apply", exact=True).click()
    expect(page.get_by_role("dialog")).to_contain_text("not JSON")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.goto(f"{url}?example=mlp&target=cuda&view=kernels&kernel=nope")
    expect(page.locator(".kernels")).to_contain_text("does not end with a kernel named nope")
    expect(page.locator(".current")).to_have_text("Final kernels")


def test_a_check_lands_on_a_races_threads_where_drafts_and_trials_belong_to_the_trace(page, url):
    text = (CASES / "verdicts/race_in_one_statement.py").read_text()
    paste(page, url, text)
    check(page)
    expect(page.locator(".statement.is-hazard")).to_be_visible()
    expect(page.locator(".call")).not_to_contain_text(re.compile(r"line \d"))
    page.get_by_label("Block").fill("99")
    expect(page.locator(".map")).to_contain_text("There is no block 99")
    page.get_by_role("tab", name="Edit").click()
    page.locator(".bench").get_by_role("button", name="TIR").click()
    editor = page.locator(".bench .cm-content")
    editor.fill(browser.editor_text(editor).replace("s[t - 1]", "x[t - 1]"))
    page.reload()
    expect(editor).to_contain_text("x[t - 1]")
    page.locator(".bench select").select_option("cpu")
    page.get_by_role("button", name="Check and time").click()
    expect(page.get_by_label("Trial")).to_contain_text("The edit has no hazard")
    page.reload()
    expect(page.get_by_label("Trial")).to_contain_text("The edit has no hazard")
    editor.fill("a draft")
    paste(page, url, text, target="cuda")
    page.get_by_role("tab", name="Kernels").click()
    page.get_by_role("tab", name="Edit").click()
    page.locator(".bench").get_by_role("button", name="TIR").click()
    expect(editor).to_contain_text("s[t - 1]")


def test_two_targets_are_compared_and_a_fused_kernels_link_marks_all_its_operators(page, url):
    page.goto(f"{url}?token={TOKEN}&example=mlp&target=llvm&view=run")
    page.locator(".run select").first.select_option("simulator")
    run(page)
    page.locator(".run").get_by_role("button", name="fused_matmul_add_relu").first.click()
    expect(page.locator(".node.match")).to_have_count(3)
    from_menu(page, "Compare with another step")
    page.get_by_role("dialog").get_by_role("button", name="cuda").click()
    page.get_by_role("button", name="Go to where they part").click()
    expect(page.locator(".toolbar h1 small")).to_have_text("for cuda")
    expect(page.get_by_text("Showing changes since")).to_contain_text("of main (llvm)")


def test_an_uploaded_trace_is_searched_by_layer_and_saved_as_html(page, url, tmp_path):
    explorer.trace(decoder(12, width=64, heads=2, hidden=96, vocab=50), []).save(tmp_path / "d.rxtrace")
    page.goto(f"{url}?token={TOKEN}")
    page.get_by_label("or upload").set_input_files(tmp_path / "d.rxtrace")
    for layer in (7, 1):
        search(page, f"layers.{layer} softmax")
        expect(page.locator(".node.chosen")).to_have_attribute("data-name", f"softmax{layer}")
    with page.expect_download():
        from_menu(page, "Save as one HTML file")


def test_serve_works_through_a_tunnel_on_another_port_and_a_named_proxy(page):
    port, listener = browser.free_port(), socket.create_server(("127.0.0.1", 0))

    def pump(source, sink):
        with contextlib.suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)

    def tunnel():
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    def status(origin):
        headers = {
            "Connection": "Upgrade",
            "Upgrade": "websocket",
            "Sec-WebSocket-Version": "13",
            "Origin": origin,
        }
        connection = http.client.HTTPConnection("127.0.0.1", port)
        connection.request("GET", "/ws", headers=headers | {"Sec-WebSocket-Key": "x" * 22 + "=="})
        return connection.getresponse().status

    command = [
        *kit.COMMAND,
        "serve",
        "--no-browser",
        "--port",
        str(port),
        "--allow-websocket-origin",
        "proxy.test:443",
    ]
    with listener, subprocess.Popen(command, env=kit.ENV, stdout=subprocess.PIPE, text=True) as server:
        try:
            threading.Thread(target=tunnel, daemon=True).start()
            page.goto(
                server.stdout.readline().split()[-1].replace(str(port), str(listener.getsockname()[1]), 1)
            )
            expect(page.get_by_role("button", name="Open the text")).to_be_visible()
            assert status("https://proxy.test:443") != 403 == status("https://other.test:443")
        finally:
            server.terminate()
