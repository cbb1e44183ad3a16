"""Where the user is, in the app's address and history, and what outlives a page or a server."""

import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from benchmarks.browser import TOKEN, editor_text
from tests import kit
from tests.browser.driving import apply_pass, check, from_menu, go_to, node, paste, run, tab

pytestmark = pytest.mark.browser
SHOWN = """(root) => [
    ...[".current", ":is(.toolbar, .main) [aria-selected=true]", ".node.chosen .known", ".banner",
        ".node.chosen .title", ".sides h2"].map(
        (selector) => [...root.querySelectorAll(selector)].map((each) => each.textContent)),
    [...root.querySelectorAll(".function-bar select, .kernels select")].map((each) => each.value),
]"""


def shown(page):
    """Once nothing is pending, and it has stopped changing."""
    last = None
    while True:
        expect(page.locator(".current")).to_be_visible()
        expect(page.locator(".unanswered")).to_have_count(0)
        now = page.locator(".viewer").evaluate(SHOWN), page.url
        if now == last:
            return now
        last = now
        page.wait_for_timeout(100)


def test_the_location_comes_back_from_the_address_for_every_view_and_kind_of_step(page, new_page, url):
    page.goto(f"{url}?example=attention&target=cuda&selection=scores&lens=memory")
    expect(page.locator(".node.chosen")).to_be_visible()
    other = new_page()
    other.goto(f"{url}?example=attention&target=cuda")
    shown(other)

    def comes_back(load=False):
        expected = shown(page)
        if load:
            other.goto(expected[1])
        else:  # As Back and Forward deliver an address, which takes a tenth of the time of a load.
            other.evaluate(
                "(url) => { history.pushState({ ...history.state, stepKey: undefined }, '', url);"
                " dispatchEvent(new Event('popstate')); }",
                expected[1],
            )
        assert shown(other) == expected

    every, two = ("Kernels", "Text", "Types", "Graph"), ("Text", "Graph")
    for step, views in {
        "input": ("Graph",),
        "Relax": two,
        "DispatchSampling": ("Graph",),
        "FuseOps": every,
        "SplitHostDevice": every,
        "Device code": two,
    }.items():
        go_to(page, step)
        for view in views:
            page.get_by_role("tab", name=view).first.click()
            comes_back()
    tab(page, "Overview")
    comes_back()
    go_to(page, "FuseOps")
    page.keyboard.press("b")
    comes_back(load=True)
    page.keyboard.press("Escape")
    go_to(page, "UnrollLoop")
    from_menu(page, "Compare with another step")
    page.get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("Showing changes since")).to_be_visible()
    comes_back(load=True)
    expect(other.get_by_role("alert")).to_have_count(0)


def test_a_link_selects_the_binding_that_it_names_in_types(page, url, attention):
    step = attention["VMShapeLower"].index
    page.goto(f"{url}?example=attention&target=cuda&step={step}&view=types&selection=alloc4")
    expect(page.locator(".inspector .alias code")).to_have_text("alloc4")
    expect(page.get_by_text("need the server's token").first).to_be_visible()


def test_back_stays_in_the_app_and_a_reload_keeps_a_paste_its_passes_and_its_runs(page, url):
    paste(page, url, explorer.examples.text("mlp"))
    apply_pass(page, "LegalizeOps")
    page.get_by_role("tab", name="Run").click()
    page.locator("[name='dim batch']").fill("1,024")
    page.get_by_label("Compare with the CPU").uncheck()
    page.get_by_role("tab", name="Text").click()
    page.get_by_role("tab", name="Run").click()
    expect(page.get_by_label("Compare with the CPU")).not_to_be_checked()
    run(page)
    expect(page.locator(".output")).to_contain_text("f32[1024, 10]")
    page.reload()
    expect(page.locator(".output")).to_contain_text("f32[1024, 10]")
    page.locator(".times tr", has_text="relu").get_by_role("button").first.click()
    expect(page.locator(".node.chosen .title")).to_have_text("relu")
    for _ in range(5):
        page.go_back()
    expect(page.locator(".current b")).to_have_text("input")
    page.go_back()
    expect(page.get_by_label("TVMScript", exact=True)).to_be_visible()
    assert editor_text(page.get_by_label("TVMScript", exact=True)) == explorer.examples.text("mlp")
    page.go_forward()
    page.go_forward()
    expect(page.locator(".current b")).to_have_text("LegalizeOps")


def test_undo_and_redo_act_on_the_branch_on_screen_and_a_verdict_stays_with_its_branch(page, url):
    paste(page, url, (kit.CASES / "faults/matmul_sum_broadcast.py").read_text(), "Normalize")
    check(page)
    page.get_by_role("button", name="‹ Open").click()
    page.get_by_role("button", name="Back to the open trace").click()
    expect(page.locator(".banner.good")).to_contain_text("ok.")
    apply_pass(page, "ExpandMatmulOfSum")
    expect(page.locator(".banner.good")).to_have_count(0)
    branch = page.get_by_label("Branch", exact=True)
    branch.select_option("main")
    expect(page.locator(".banner.good")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".current")).to_have_text("input0/0")
    expect(page.locator(".banner.good")).to_have_count(0)
    expect(branch.locator("option")).to_have_text(["main", "branch 2"])
    page.get_by_role("button", name="Redo").click()
    expect(page.locator(".current b")).to_have_text("Normalize")


def test_the_gallery_opens_the_form_as_it_stands(page, url):
    text = (kit.CASES / "pastes/two_modules.py").read_text()
    paste(page, url, text)
    expect(page.get_by_role("button", name="Before")).to_be_visible()
    page.get_by_label("TVMScript", exact=True).fill(text.replace("unused", "spare"))
    page.get_by_label("Build for").select_option("metal")
    page.get_by_role("button", name="Before").click()
    tab(page, "Graph")
    expect(node(page, "spare")).to_be_visible()
    expect(page.locator(".toolbar h1 small")).to_have_text("for metal")
    page.get_by_role("button", name="‹ Open").click()
    page.get_by_label("TVMScript", exact=True).fill("")
    page.get_by_label("Build for").select_option("llvm")
    page.get_by_label("Edit branches").click()
    page.get_by_role("button", name="Open the text").click()
    go_to(page, "MakePackedAPI")
    expect(page.locator(".bar.failed")).to_have_count(0)


def test_cancelled_code_generation_says_so_and_can_be_tried_again(page, url):
    page.goto(f"{url}?token={TOKEN}&example=convnet&target=cuda&view=kernels")
    page.get_by_role("tab", name="PTX").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".kernels .unanswered")).to_contain_text("Cancelled")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".kernels .code")).to_contain_text(".target sm_")


def test_ctrl_c_stops_serve_in_mid_job_and_the_page_says_so_and_reconnects(page, new_page, tmp_path):
    (tmp_path / "real.py").write_text(explorer.examples.text("mlp"))
    (tmp_path / "given.py").symlink_to(tmp_path / "real.py")
    port = browser.free_port()

    def serve():
        command = [*kit.COMMAND, "serve", tmp_path / "given.py", "--no-browser", "--port", str(port)]
        limited = ["sh", "-c", 'ulimit -d 5000000; exec "$@"', "sh", *command]
        return subprocess.Popen(limited, env=kit.ENV, stdout=subprocess.PIPE, text=True)

    servers = [serve()]
    try:
        link = servers[0].stdout.readline().split()[-1]
        page.goto(link)
        go_to(page, "LegalizeOps")
        expect(page.locator(".toolbar h1")).to_have_text("given.py for llvm")
        busy = new_page()
        busy.goto(link.partition("&")[0])
        busy.get_by_label("TVMScript", exact=True).fill(
            "n = __import__('time').sleep(600)\n" + kit.script('x: R.Tensor((n,), "int8")', "y = x")
        )
        busy.get_by_role("button", name="Open the text").click()
        expect(busy.locator(".banner.busy")).to_contain_text("Loading")
        workers = kit.workers(servers[0].pid)
        servers[0].send_signal(signal.SIGINT)
        assert servers[0].wait(20) == 0 and len(workers) == 2
        kit.wait_until(lambda: all(map(kit.is_gone, workers)))

        expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
        go_to(page, "VMShapeLower")
        expect(page.locator(".changes")).to_have_text(re.compile("^This is not known"))
        expect(page.locator(".node")).to_have_count(0)
        servers.append(serve())
        expect(page.get_by_text("Your token is not this server's")).to_be_visible()
    finally:
        for server in servers:
            server.kill()
            server.communicate()
