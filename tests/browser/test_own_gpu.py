"""Runs on the browser's own WebGPU: Chromium's software adapter, where there is no GPU."""

import json
import re

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from tests import kit
from tests.browser.driving import paste, run, run_in_browser, run_prepared
from tests.execution.devices.test_webgpu import IN_PLACE
from tests.kit import script, tensor

pytestmark = pytest.mark.browser
USES_WEBGPU = True
EXAMPLES = ("attention", "mlp")
CUBE = script(f"x: {tensor(4, 30)}", "a = R.sin(x); b = R.power(a, R.const(3.0)); c = R.nn.softmax(b)", True)
COUNT_REQUESTS = """window.asked = 0;
const plain = GPU.prototype.requestAdapter;
GPU.prototype.requestAdapter = function (...args) { window.asked++; return plain.apply(this, args); };"""


def agrees(scope, kernel):
    expect(scope.locator(".headline > :first-child")).to_contain_text("agrees with the CPU")
    expect(scope.locator(".run h2")).to_contain_text(re.compile(r"[1-9].* on browser"))
    expect(scope.get_by_label("Kernel times").locator("tr", has_text=kernel).first).to_contain_text(
        re.compile(r"[1-9][\d.]* [µm]s")
    )


def test_from_jupyterlab_with_the_result_in_python_and_with_a_driver(page, lab):
    cells = [
        "import explorer, ipywidgets, numpy as np, tvm\n"
        f"viewers = [explorer.explore(f'example:{{name}}', [], height=520) for name in {EXAMPLES}]\n"
        "def twice(vm, device):\n"
        "    args = [tvm.runtime.tensor(each, device) for each in inputs]\n"
        "    return [vm['main'](*args) for _ in range(2)]\n"
        "ipywidgets.VBox(viewers)",
        "if result := viewers[0].last_run:\n"
        "    inputs = list(result.inputs.values())\n"
        "    (out,) = result.outputs\n"
        "    print(result.device, out.shape, result.max_error < 1e-4, out.std() > 0.1)",
    ]
    page.set_viewport_size({"width": 1000, "height": 1500})
    browser.open_notebook(page, *lab, "gpu.ipynb", cells)
    attention, mlp = (page.locator(".viewer").nth(at) for at in range(2))
    run_in_browser(attention, seq=19)
    agrees(attention, "softmax")
    run_in_browser(mlp)
    agrees(mlp, "matmul")
    page.locator(".jp-Cell .cm-content").nth(1).click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-Cell").nth(1)).to_contain_text("browser (19, 64) True True")

    attention.get_by_label("Device").select_option("cpu")
    attention.get_by_label("Driver").select_option("twice")
    run(attention)
    expect(attention.locator(".times caption")).to_contain_text("main 2 calls")
    attention.get_by_label("Part of the timeline").select_option("2. main")
    expect(attention.locator(".timeline [data-kind=kernel]")).to_have_count(14)
    with page.expect_download() as saved:
        attention.get_by_role("button", name="Save for Perfetto").click()
    assert len(json.loads(saved.value.path().read_text())["traceEvents"]) == 1 + 2 * 15


def test_a_visitor_runs_the_examples_without_the_token(page, url):
    for name in explorer.examples.SUMMARIES:
        page.goto(f"{url}?example={name}&target=none")
        run_prepared(page)
        agrees(page, {"attention": "softmax", "convnet": "conv2d"}.get(name, re.compile(r"\d [µm]s")))
        expect(page.locator(".run select")).to_have_count(0)
    page.get_by_role("button", name="Time on the graph").click()
    expect(page.locator("section.lens")).to_contain_text("Kernel time on browser")


def test_the_app_names_a_wrong_kernel_and_what_stops_a_run(page, url):
    paste(page, url, CUBE)
    run_in_browser(page)
    expect(page.locator(".run .refusal")).to_contain_text(
        re.compile(r"first kernel that differs .* b \(power\)")
    )
    page.get_by_role("button", name="Build again with PowerAsProducts").click()
    expect(page.locator(".current b")).to_have_text("PowerAsProducts")
    run(page)
    agrees(page, "softmax")
    names = [f"x{at}" for at in range(40)]
    for source, reason in (
        (script(f"x: {tensor(9)}", "a = R.exp(x); b = R.unique(a)"), "depends on the numbers of a (exp)"),
        (
            script(", ".join(f"{n}: {tensor(2)}" for n in names), f"y = R.concat(({', '.join(names)}))"),
            "buffers, and y (concat) needs 41",
        ),
    ):
        paste(page, url, source)
        run_in_browser(page)
        expect(page.locator(".run .refusal")).to_contain_text(reason)


def test_a_report_carries_a_plan_and_runs_nothing_until_asked(page, tmp_path):
    with_plan = "--html", tmp_path / "r.html", "--plan", "--dim", "seq=19"
    done = kit.command("trace", "example:attention", "--passes", "zero", *with_plan)
    assert done.returncode == 0, done.stderr
    page.add_init_script(COUNT_REQUESTS)
    page.goto((tmp_path / "r.html").as_uri() + "#step=0&view=run")
    expect(page.get_by_role("button", name="Run in this browser")).to_be_enabled()
    assert page.evaluate("asked") == 0
    run_prepared(page)
    agrees(page, "softmax")
    assert page.evaluate("asked") == 1 and "seq = 19" in page.get_by_label("Result").inner_text()


def test_a_report_tells_a_wrong_result_and_a_browser_that_cannot_run(new_page, tmp_path):
    trace, report = explorer.trace(CUBE, []), tmp_path / "r.html"
    trace.to_html(report, plan=True)
    trace.to_html(tmp_path / "plain.html")
    assert "rx-GetPreparedPlan" not in (tmp_path / "plain.html").read_text()
    for change, address, said in (
        ("", report.as_uri(), "differs from the CPU's"),
        ("delete Navigator.prototype.gpu", report.as_uri(), "has no WebGPU"),
        ("GPU.prototype.requestAdapter = async () => null", report.as_uri(), "offers no adapter"),
        # It only starts like the loopback address, and the page itself answers for it.
        ("", "http://127.0.0.1.invalid/", "only to a secure origin"),
    ):
        page = new_page()
        page.route("http://127.0.0.1.invalid/", lambda route: route.fulfill(path=report))
        page.add_init_script(change)
        page.goto(address)
        run_prepared(page)
        expect(page.locator(".run .refusal")).to_contain_text(said)


BOUNDED_LOOP = """
@T.prim_func(s_tir=True)
def main(count: T.Buffer((1,), "int32"), x: T.Buffer((32,), "float32"), y: T.Buffer((32,), "float32")):
    b = T.launch_thread("blockIdx.x", 1)
    t = T.launch_thread("threadIdx.x", 32)
    s = T.alloc_buffer((32,), "float32", scope="shared")
    y[t] = x[t]
    for i in range(T.tvm_thread_invariant(count[0])):
        s[t] = y[t]
        y[t] = s[31 - t] + T.float32(1)
"""


def test_a_barrier_in_a_loop_that_an_input_bounds_and_a_buffer_that_is_bound_twice(page, tmp_path):
    for at, source in enumerate((BOUNDED_LOOP, IN_PLACE)):
        explorer.trace(source, []).to_html(report := tmp_path / f"{at}.html", plan=True)
        page.goto(report.as_uri())
        run_prepared(page)
        expect(page.locator(".headline > :first-child")).to_contain_text("agrees with the CPU")
