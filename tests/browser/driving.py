"""What a user does in the viewer. `scope` is a page, or one viewer in it."""

import re

from playwright.sync_api import expect

from benchmarks.browser import TOKEN

ENDLESS = """
@I.ir_module
class Module:
    @T.prim_func(s_tir=True, private=True)
    def spin(handle: T.handle, y: T.Buffer((1,), "float32")):
        n = T.int64()
        x = T.match_buffer(handle, (n,), "float32")
        y[0] = x[0]
        for i in range(n * n * n):
            y[0] = T.sin(y[0])

    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        y = R.call_tir(Module.spin, (x,), out_ty=R.Tensor((1,), "float32"))
        return y
"""


def go_to(scope, name):
    scope.locator(".current").click()
    scope.locator(".pass .label").get_by_text(name, exact=True).first.click()
    expect(scope.locator(".current b")).to_contain_text(name)


def tab(scope, name):
    """A view, or a tab of the side panel, which is opened if it is not."""
    if name in ("Changes", "Value", "Findings", "Lens") and not scope.locator("aside").count():
        scope.get_by_role("button", name="Side panel", exact=True).click()
    scope.get_by_role("tab", name=re.compile(rf"^{name}( \d+)?$")).click()


def check(scope):
    scope.get_by_role("button", name="Check", exact=True).click()


def node(scope, name):
    return scope.locator(f".node[data-name='{name}']")


def apply_pass(scope, name, **arguments):
    scope.get_by_role("button", name="Apply a pass").click()
    scope.get_by_label("Find a pass").fill(name)
    expect(scope.locator(".choices [aria-pressed=true]")).to_contain_text(name)
    for key, value in arguments.items():
        scope.get_by_label(key).fill(value)
    scope.get_by_role("button", name="Apply", exact=True).click()
    expect(scope.get_by_role("dialog")).to_have_count(0)


def from_menu(scope, item):
    scope.get_by_label("More").click()
    scope.get_by_role("button", name=item).click()


def search(scope, text):
    scope.get_by_role("searchbox", name="Search").fill(text)
    expect(scope.locator(".search output")).to_have_text(re.compile(r"^[1-9]\d* found"))
    scope.get_by_role("searchbox", name="Search").press("Enter")


def paste(page, url, text, passes="", target="no target"):
    page.goto(f"{url}?token={TOKEN}")
    page.get_by_label("TVMScript", exact=True).fill(text)
    page.get_by_label("Build for").select_option(label=target)
    page.get_by_label("Passes to run first").fill(passes)
    page.get_by_role("button", name="Open the text").click()


def run(page):
    page.get_by_role("button", name="Run from").click()
    expect(page.locator(".banner.busy")).to_have_count(0)


def run_in_browser(scope, **dims):
    scope.get_by_role("tab", name="Run").click()
    scope.get_by_label("Device").select_option("browser")
    for name, size in dims.items():
        scope.locator(f"[name='dim {name}']").fill(str(size))
    run(scope)


def run_prepared(page):
    page.get_by_role("tab", name="Run").click()
    page.get_by_role("button", name="Run in this browser").click()
