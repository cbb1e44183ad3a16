"""`view.panel()` under a real server, and what a killed server leaves."""

import contextlib
import json
import os
import sys

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from tests import kit
from tests.browser.driving import apply_pass

pytestmark = pytest.mark.browser

# One component for every visitor, as `pn.serve(view.panel())` has it.
SHARED = """
import sys, explorer, panel as pn
port = int(sys.argv[1])
login = {"basic_auth": "open sesame", "cookie_secret": "c"} if sys.argv[2:] else {}
component = explorer.explore("example:mlp", "LegalizeOps").panel()
pn.serve(component, port, "127.0.0.1", f"127.0.0.1:{port}", show=False, **login)
"""
# Sends a request as the viewer would, whatever the page offers, and gives the reply.
ASK = """(request) => new Promise((resolve) => {
    const models = [...Bokeh.documents[0].all_models];
    const view = Bokeh.index.get_one(models.find((each) => each.type.includes("esm.")));
    const id = crypto.randomUUID();
    view.model_proxy.on("msg:custom", (text) => JSON.parse(text).id === id && resolve(JSON.parse(text)));
    view.model_proxy.send_msg(JSON.stringify({ type: "Ask", id, request }));
})"""


@contextlib.contextmanager
def shared_component(*login):
    port = browser.free_port()
    address = f"http://127.0.0.1:{port}/"
    with browser.serving([sys.executable, "-c", SHARED, str(port), *login], address):
        yield address


def test_a_served_viewer_runs_code_only_for_the_token(page, new_page, tmp_path):
    with shared_component() as address:
        heard = []
        page.on(
            "websocket", lambda socket: socket.on("framereceived", lambda frame: heard.append(str(frame)))
        )
        page.goto(address)
        expect(page.get_by_label("Operators")).to_contain_text("matmul")
        branch = page.evaluate(ASK, {"kind": "GetOverview"})["result"]["branches"][0]["id"]
        edit = {"kind": "EditKernel", "branch": branch, "kernel": "relu", "form": "schedule"}
        reply = page.evaluate(ASK, edit | {"text": f"open({json.dumps(str(tmp_path / 'ran'))}, 'w')"})
        assert not (tmp_path / "ran").exists()
        assert "needs the server's token" in reply["refusal"]["message"]

        owner = new_page()
        owner.goto(f"{address}?token={browser.TOKEN}")
        apply_pass(owner, "ToNonDataflow")
        assert browser.TOKEN not in owner.url
        expect(page.locator(".bar[data-name=ToNonDataflow]")).to_be_visible()
        expect(page.get_by_role("button", name="Apply a pass")).to_have_count(0)
        assert "refusal" in page.evaluate(ASK, {"kind": "ListPasses"})
        assert not any("AnnotateTIROpPattern" in frame for frame in heard)  # The owner's list of passes.


def test_panels_login_unlocks_a_served_viewer(page):
    with shared_component("login") as address:
        page.request.post(f"{address}login", form={"username": "jo", "password": "open sesame"})
        page.goto(address)
        apply_pass(page, "ToNonDataflow")
        expect(page.locator(".current b")).to_have_text("ToNonDataflow")


def test_a_killed_server_leaves_no_upload_and_the_next_removes_older_ones(page, tmp_path, monkeypatch):
    (left := tmp_path / "tmp/relax-explorer-left/arriving").parent.mkdir(parents=True)
    left.write_text("an earlier upload")
    (tmp_path / "m.py").write_text(explorer.examples.text("mlp"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    port = browser.free_port()
    address = f"http://127.0.0.1:{port}/"
    with browser.serving([*kit.COMMAND, "serve", "--no-browser", "--port", str(port)], address) as server:
        page.goto(f"{address}?token={browser.TOKEN}")
        page.locator("input[type=file]").set_input_files(tmp_path / "m.py")
        expect(page.get_by_label("Operators")).to_contain_text("matmul")
        server.kill()
    assert [name for _, _, names in os.walk(tmp_path / "tmp") for name in names] == []
