"""A real `panel serve`, and the command that wraps it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import explorer
from benchmarks import browser
from benchmarks.browser import TOKEN, editor_text
from tests import kit
from tests.browser.driving import apply_pass, check, from_menu, go_to, node, paste, run, tab
from tests.kit import CASES

pytestmark = pytest.mark.browser


def test_a_link_shows_a_visitor_without_the_token_the_same_thing(page, new_page, url):
    page.goto(f"{url}?token={TOKEN}")
    page.get_by_role("button", name="Two dense layers").click()
    go_to(page, "LegalizeOps")
    node(page, "biased").click()
    page.get_by_role("tab", name="Text").click()
    expect(page).to_have_url(re.compile("view=text.*selection=biased"))
    assert TOKEN not in page.url
    guest = new_page()
    guest.goto(page.url)
    expect(guest.locator(".line[aria-current=true]")).to_contain_text("biased = R.call_tir")
    expect(guest.get_by_role("button", name="Apply a pass")).to_have_count(0)


def test_a_syntax_error_shows_its_line_and_keeps_the_text(page, url):
    text = explorer.examples.text("mlp").replace("R.add(hidden, b1)", "R.add(hidden b1)")
    paste(page, url, text)
    expect(page.get_by_role("alert")).to_contain_text("line 14")
    expect(page.locator(".editor .bad-line")).to_contain_text("R.add(hidden b1)")
    assert editor_text(page.get_by_label("TVMScript", exact=True)) == text


def test_several_modules_are_offered_and_passes_can_be_applied_branched_and_undone(page, url):
    paste(page, url, (CASES / "pastes/two_modules.py").read_text(), "LegalizeOps")
    page.get_by_role("button", name="Before").click()
    tab(page, "Graph")
    apply_pass(page, "DeadCodeElimination")
    expect(page.locator(".node.removed")).to_contain_text("unused")
    expect(page.get_by_label("Branch", exact=True)).to_have_value("branch 2")
    from_menu(page, "Copy as Python")
    expect(page.get_by_role("dialog")).to_contain_text("relax.transform.DeadCodeElimination()(mod)")
    page.keyboard.press("Escape")
    from_menu(page, "Compare with another step")
    page.get_by_role("button", name="Go to where they part").click()
    expect(page.get_by_text("Showing changes since")).to_contain_text("LegalizeOps")
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("Branch", exact=True)).to_have_count(0)


def test_a_segfault_is_a_failed_step_and_the_visitor_goes_on(page, url):
    paste(page, url, kit.segfaulting_module(), "LegalizeOps,LiftTransformParams")
    expect(page.get_by_role("alert")).to_contain_text("The compile stopped at LiftTransformParams")
    page.get_by_role("button", name="Go to it").click()
    expect(page.locator(".failure")).to_contain_text("The process")
    go_to(page, "LegalizeOps")
    apply_pass(page, "ToNonDataflow")
    expect(page.locator(".changes")).to_contain_text("0 dataflow blocks")


def test_long_work_shows_progress_and_can_be_cancelled(page, url):
    paste(page, url, (CASES / "faults/unroll_long_loop.py").read_text(), target="llvm")
    expect(page.locator(".banner.busy")).to_contain_text("tirx.")
    page.get_by_role("button", name="Cancel").click()
    page.locator(".bar.failed").last.click()
    expect(page.get_by_role("alert")).to_contain_text("Cancelled")


def test_a_lens_offers_a_change_and_one_click_tries_it(page, url):
    paste(
        page, url, (CASES / "lenses/cuda_graph.py").read_text().replace('"num_input": 1,', ""), target="cuda"
    )
    tab(page, "Graph")
    page.get_by_label("Lens", exact=True).select_option("cuda-graph")
    expect(page.locator(".region.lens")).to_have_count(2)
    title, outline = (page.locator(f".region.lens {part}").first.bounding_box() for part in ("text", "rect"))
    assert title["x"] + title["width"] < outline["x"] + outline["width"]
    page.locator("section.lens").get_by_role("button", name="Set num_input = 1").click()
    expect(page.locator("section.lens")).to_contain_text("3 of 5 kernel calls are captured")
    expect(page.locator(".region.lens text")).to_have_text(["CUDA graph 1, keyed by m"])
    page.get_by_label("Lens", exact=True).select_option("symbols")
    page.locator("section.lens").get_by_role("button", name="Try").click()
    tab(page, "Changes")
    expect(page.locator(".changes summary").first).to_contain_text("specialized: replaced m")


def test_check_opens_the_viewer_on_the_guilty_step_and_node(page, url):
    paste(page, url, (CASES / "faults/matmul_sum_broadcast.py").read_text(), "ExpandMatmulOfSum")
    check(page)
    expect(page.locator(".current b")).to_have_text("ExpandMatmulOfSum")
    expect(page.locator(".node.chosen")).to_have_attribute("data-name", "out")
    expect(page.get_by_role("button", name="Apply a pass")).to_be_visible()


def test_a_run_gives_a_profile_plots_values_and_the_first_nan(page, url):
    paste(
        page,
        url,
        kit.script(f"x: {kit.tensor('n', 8)}", "a = R.add(x, x); b = R.log(a); c = R.exp(b)", True),
        target="cuda",
    )
    page.get_by_role("tab", name="Kernels").click()
    page.get_by_role("tab", name="PTX").click()
    expect(page.locator(".kernels .code")).to_contain_text(".entry fused_add")
    page.get_by_role("tab", name="Run").click()
    page.locator(".run select").first.select_option("metal")
    run(page)
    expect(page.get_by_role("alert")).to_contain_text("no Metal runtime")
    page.locator(".run select").first.select_option("cpu")
    page.locator("[name='dim n']").fill("4, 16")
    page.get_by_label("Values").check()
    page.get_by_label("Roofline").check()
    run(page)
    expect(page.locator(".run h2")).to_contain_text("on cpu")
    expect(page.locator(".plot")).to_have_count(2)
    page.get_by_role("button", name="kernel", exact=True).click()
    expect(page.locator(".times td:first-child")).to_have_text(
        ["add", "tir_exp", "tir_log", "outside kernels"]
    )
    page.get_by_role("button", name="First NaN").click()
    expect(page.locator(".inspector")).to_contain_text(re.compile(r"^b.*f32\[4, 8\].*[1-9]\d* NaN"))
    page.get_by_label("Lens", exact=True).select_option("time")
    go_to(page, "FuseTIR")
    expect(page.locator(".node .mark")).to_have_text([re.compile("100.0%")])


def test_the_simulator_shows_a_hazard_and_check_takes_the_same_inputs(page, url, tmp_path):
    params = f"x: {kit.tensor(4)}, at: {kit.tensor(2, dtype='int32')}"
    paste(page, url, kit.script(params, "picked = R.take(x, at, axis=0)"), target="cuda")
    page.get_by_role("tab", name="Run").click()
    page.locator(".run select").first.select_option("simulator")
    run(page)
    expect(page.get_by_label("Result")).to_contain_text(re.compile("No hazard was found.*not a GPU"))
    expect(page.get_by_label("Access patterns")).to_contain_text("1 load at")
    np.savez(tmp_path / "in.npz", at=np.int32([1, 4]))
    page.get_by_label("Inputs").set_input_files(tmp_path / "in.npz")
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.locator(".banner.bad")).to_contain_text(re.compile(r"hazard.*x\[4\]"))
    expect(page.locator(".node.chosen")).to_have_attribute("data-name", "picked")
    page.get_by_role("tab", name="Run").click()
    run(page)
    page.get_by_role("button", name="Show it", exact=True).click()
    expect(page.locator(".node.chosen")).to_have_attribute("data-name", "picked")


@pytest.mark.download
def test_minilm_is_uploaded_stepped_and_run(page, url, minilm_path, tmp_path):
    import onnxruntime

    ids = np.array([[101, 7592, 2088, 102]])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    np.savez(tmp_path / "in.npz", **inputs)
    page.goto(f"{url}?token={TOKEN}")
    page.get_by_label("or upload").set_input_files(minilm_path)
    go_to(page, "VMShapeLower")
    expect(page.locator(".changes summary").first).to_contain_text("125 widened")
    page.get_by_role("tab", name="Run").click()
    page.get_by_label("Inputs").set_input_files(tmp_path / "in.npz")
    run(page)
    shown = [float(each) for each in page.locator(".output code").nth(1).inner_text().split(", ")[:8]]
    assert shown == pytest.approx(
        onnxruntime.InferenceSession(minilm_path).run(None, inputs)[0].ravel()[:8], abs=1e-4
    )


def test_kernels_opens_on_the_slowest_once_there_is_a_run(page, url):
    source = kit.script(f"x: {kit.tensor(128, 128)}", "a = R.add(x, x); y = R.matmul(a, a)", True)
    paste(page, url, source, "LegalizeOps")
    chosen = page.locator(".kernel-list [aria-current=true]")
    page.get_by_role("tab", name="Kernels").click()
    expect(chosen).to_have_text("add 1 call")
    page.get_by_role("tab", name="Run").click()
    run(page)
    page.get_by_role("tab", name="Kernels").click()
    expect(chosen).to_have_text(re.compile("matmul 1 call · .* in all"))


def test_panels_own_login_stands_in_for_the_token(page):
    with browser.panel_serve("--basic-auth", "sesame", "--cookie-secret", "x" * 32) as (address, _):
        page.route(re.compile(r"^https://"), lambda route: route.abort())
        page.context.request.post(
            address.replace("/app", "/login"), form={"username": "ada", "password": "sesame"}
        )
        page.goto(f"{address}?example=mlp")
        expect(page.get_by_role("button", name="Apply a pass")).to_be_visible()


def test_plain_panel_serve_prints_a_link_with_its_own_token(page, capfd):
    with browser.panel_serve(TOKEN="") as (address, _):
        (link,) = re.findall(r"http://localhost\S+", capfd.readouterr().err)
        assert link.replace("localhost", "127.0.0.1").startswith(f"{address}?token=")
        page.goto(link.replace("localhost", "127.0.0.1") + "&example=mlp")
        expect(page.get_by_role("button", name="Apply a pass")).to_be_visible()


def test_the_mark_that_benchmarks_time_comes_after_the_paint(page, url):
    page.add_init_script("""const mark = performance.mark.bind(performance);
        const count = (root) => [...root.querySelectorAll("*")].reduce(
            (sum, each) => sum + each.matches(".node") + (each.shadowRoot ? count(each.shadowRoot) : 0), 0);
        performance.mark = (name) => mark(name, {detail: count(document)});""")
    for _ in range(3):  # An early mark depends on the order in which replies and effects arrive.
        page.goto(f"{url}?example=mlp&view=graph")
        browser.wait_for_drawing(page)
        assert page.evaluate(f"{browser.DRAWN}[0].detail") > 0


def test_a_link_to_a_step_that_it_cannot_reach_says_so(page, new_page, url):
    page.goto(f"{url}?token={TOKEN}&example=mlp&passes=LegalizeOps&view=graph")
    apply_pass(page, "DeadCodeElimination")
    expect(page).to_have_url(re.compile("branch=branch\\+2&step=1"))
    guest = new_page()
    guest.goto(page.url)
    expect(guest.get_by_role("alert")).to_contain_text("needs the server's token")
    guest.goto(f"{page.url}&token={TOKEN}")
    expect(guest.get_by_role("alert")).to_contain_text("That step is not in this trace")
    expect(guest).to_have_url(re.compile("passes=LegalizeOps&step=1"))


def test_a_selection_stays_on_its_fused_operator_and_its_history_follows_the_branch(page, url):
    page.goto(f"{url}?token={TOKEN}&example=attention&target=cuda&selection=scores")
    name, history = page.locator(".inspector h2 code"), page.locator(".inspector .event b")
    expect(history.last).to_have_text("VMShapeLower")
    go_to(page, "FuseOps")
    expect(page.locator(".region.group").first).to_be_visible()
    expect(name).to_have_text("scores")
    node(page, "mixed").click()
    expect(page.locator(".inspector .chips").last).to_have_text("fused_matmul2_add")
    expect(name).to_have_text("mixed")
    go_to(page, "FuseTIR")
    expect(page.locator(".inspector")).to_contain_text(
        re.compile("^residual.*TVM calls it lv1 at this step.*what became of mixed")
    )
    expect(page.locator(".region.group")).to_have_count(0)
    node(page, "weights").click()
    expect(name).to_have_text("weights")
    go_to(page, "LegalizeOps")
    apply_pass(page, "DeadCodeElimination")
    expect(history).to_have_text(["LegalizeOps"])
    expect(name).to_have_text("weights")
    page.get_by_role("button", name="Undo").click()
    expect(history.last).to_have_text("VMShapeLower")
    expect(page.locator(".current b")).to_have_text("LegalizeOps")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_at_800_pixels_the_menu_fits_and_the_keyboard_reaches_everything(new_page, url):
    page = new_page(viewport={"width": 800, "height": 700})
    page.goto(f"{url}?token={TOKEN}&example=mlp&target=cuda")
    go_to(page, "FuseOps")
    page.get_by_label("More").click()
    items = page.locator(".menu button")
    assert items.evaluate_all("(all) => all.every((each) => each.scrollWidth <= each.clientWidth)")
    page.keyboard.press("r")
    expect(page.get_by_role("button", name="Run from")).to_be_enabled()
    page.get_by_role("button", name="Run from").press("Enter")
    expect(page.get_by_label("Result")).to_contain_text("For fused kernels, run from FuseTIR")
    page.keyboard.press("k")
    expect(page.get_by_label("Kernel", exact=True)).to_be_visible()
    page.keyboard.press("g")
    expect(page.locator(".node").first).to_be_visible()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".inspector h2 code")).to_have_text("x")
    page.keyboard.press("0")
    node(page, "hidden").dblclick()
    expect(page.get_by_role("button", name="main ›")).to_be_visible()
    page.keyboard.press("Backspace")
    expect(page.get_by_role("button", name="main ›")).to_have_count(0)
    page.keyboard.press("?")
    expect(page.get_by_role("dialog")).to_contain_text("widened")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="‹ Open").click()
    expect(page.get_by_role("button", name="Back to the open trace")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".current b")).to_have_text("FuseOps")


def test_undo_raises_no_alert_about_the_branch_that_it_removes(page, url):
    # Holds one request for a pass's counts until the viewer reloads. A Bokeh message is three frames.
    page.add_init_script("""const send = WebSocket.prototype.send;
        let [frames, applied] = [[], false];
        WebSocket.prototype.send = function (frame) {
            if (frames.push(frame) < 3) return;
            let message = frames.splice(0);
            applied ||= frame.includes("ApplyPasses");
            if (applied && frame.includes("GetCounts") && !window.held) return void (window.held = message);
            if (frame.includes("GetOverview") && window.held)
                message = [...message, ...window.held.splice(0)];
            for (const each of message) send.call(this, each);
        };""")
    page.goto(f"{url}?token={TOKEN}&example=attention&target=cuda")
    go_to(page, "LegalizeOps")
    apply_pass(page, "DeadCodeElimination")
    page.wait_for_function("window.held")
    page.evaluate("window.requestAnimationFrame = () => 0")  # Effects now come late, as on a busy page.
    page.get_by_role("button", name="Undo").dispatch_event("click")
    expect(page.locator(".bar.alarming")).to_have_attribute("data-name", "VMShapeLower")
    assert page.get_by_role("alert").all_inner_texts() == []


def test_optimize_shows_its_trials_as_they_arrive_and_ends_on_a_faster_branch(page, url, tmp_path):
    paste(page, url, kit.script(f"x: {kit.tensor(96, 96)}", "y = R.matmul(x, x)", True))
    page.get_by_role("tab", name="Run").click()
    run(page)
    expect(page.get_by_label("Kernel times")).to_contain_text("unscheduled, strided inner loop")
    page.get_by_text("Tuning", exact=True).click()
    page.get_by_label("Seconds").fill("3")
    page.get_by_label("Database folder").fill(str(tmp_path))
    page.get_by_role("button", name="Optimize", exact=True).click()
    page.locator(".tuning circle.start").press("Enter")
    expect(page.locator(".banner.busy")).to_have_count(1)
    expect(page.locator(".beside figure").first).to_contain_text("sch.vectorize")
    expect(page.get_by_label("Branch", exact=True)).to_have_value("optimized")
    expect(page.get_by_label("Result")).to_contain_text("It agrees with TVM's unoptimized build")
    expect(page.get_by_label("Kernel times")).to_contain_text(re.compile("Product|MetaSchedule"))
    expect(page.get_by_label("Runs").get_by_role("row").last).to_contain_text("optimized")


def test_drift_colours_the_graph_and_one_click_keeps_an_operator_in_float32(page, url):
    paste(page, url, explorer.examples.text("mlp"))
    page.get_by_role("tab", name="Run").click()
    page.get_by_role("button", name="Drift", exact=True).click()
    expect(page.get_by_label("Errors by value")).to_contain_text("matmul")
    page.get_by_role("button", name="Drift on the graph").click()
    expect(node(page, "logits")).to_contain_text("adds")
    page.get_by_role("button", name="Keep it in float32").click()
    expect(page.get_by_label("Branch", exact=True)).to_have_value("kept")
    page.get_by_role("tab", name="Run").click()
    expect(page.get_by_label("Drift", exact=True)).to_contain_text("Kept in float32: ")


def test_a_failed_import_opens_as_far_as_it_got_and_works_with_a_converter(page, url, tmp_path):
    graph = "g (float[n, 1, 1] x) => (float[n] y) { a = Relu(x)  y = Det(a) }"
    (path := tmp_path / "det.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["" : 17]>\n{graph}')
    page.goto(f"{url}?token={TOKEN}")
    page.locator("input[type=file]").set_input_files(path)
    expect(node(page, "not_imported")).to_contain_text("Det")
    expect(page).to_have_url(re.compile("selection=not_imported"))
    page.get_by_role("button", name="A converter to fill in").click()
    expect(page.get_by_role("dialog")).to_contain_text("def convert_det")
    page.keyboard.press("Escape")
    page.get_by_role("button", name="‹ Open").click()
    page.get_by_text("does not import").click()
    page.get_by_label("Sizes to fix").fill("n=3")
    code = (
        "import tvm\nconverters = {'Det': lambda _, inputs, *rest: tvm.relax.op.squeeze(inputs[0], [1, 2])}"
    )
    page.get_by_label("Converters", exact=True).fill(code)
    page.locator("input[type=file]").set_input_files(path)
    tab(page, "Graph")
    expect(node(page, "gv")).to_contain_text("f32[3]")
