"""The viewer itself, in the HTML file."""

import math
import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import explorer
from benchmarks.browser import DRAWN, wait_for_drawing
from tests.browser.driving import go_to, node, search, tab
from tests.kit import CASES, command, script, tensor
from tests.views.test_displays import HOSTILE, hostile_trace

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def reports(tmp_path_factory, decoder, attention):
    folder = tmp_path_factory.mktemp("reports")
    traces = {
        "decoder": decoder,
        "attention": attention,
        "hostile": hostile_trace(),
        "branches": explorer.trace("example:branches", []),
    }
    for name, trace in traces.items():
        trace.to_html(folder / f"{name}.html")
    return folder


@pytest.fixture
def show(page, reports):
    def open_report(name):
        page.goto((reports / f"{name}.html").as_uri() + "#view=graph")
        wait_for_drawing(page)

    return open_report


def press_and_wait(page, key):
    count = page.evaluate(f"{DRAWN}.length")
    page.keyboard.press(key)
    wait_for_drawing(page, count + 1)


def centre(locator):
    box = locator.locator(".body").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_the_arrow_keys_visit_every_step_that_changes_something_and_paint_it(page, show, attention):
    show("attention")
    for index in attention._branch.timeline.atoms():
        if attention[index].changed:
            press_and_wait(page, "ArrowRight")
            expect(page.locator(".current b")).to_have_text(attention[index].name)
            assert page.locator(".node, .statement").count() > 0


def test_the_selection_follows_its_value_and_holds_still_on_screen(page, show):
    show("attention")
    node(page, "scores").click()
    expect(page.locator(".inspector .event").first).to_be_visible()
    page.wait_for_timeout(300)
    start = centre(page.locator(".node.chosen"))
    for name in ("FuseTIR", "VMShapeLower"):
        go_to(page, name)
        expect(page.locator(".node.chosen")).to_contain_text(
            "widened" if name[0] == "V" else "fused_matmul1_multiply"
        )
        assert centre(page.locator(".node.chosen")) == pytest.approx(start, abs=2)
    go_to(page, "input")
    expect(page.locator(".inspector h2")).to_contain_text("scores")
    page.get_by_role("button", name="Which pass lost this shape?").click()
    expect(page.locator(".current b")).to_have_text("VMShapeLower")


def test_a_change_leads_to_its_node_and_the_views_share_the_selection(page, show):
    show("decoder")
    go_to(page, "VMShapeLower")
    expect(page.locator(".changes summary").first).to_contain_text("195 widened: lost seq")
    page.locator(".changes .row", has_text="f32[1, 9, seq, seq]").first.click()
    tab(page, "Value")
    expect(page.locator(".node.chosen.widened")).to_be_in_viewport()
    expect(page.locator(".inspector .was .differs")).to_have_text(["1", "9", "seq", "seq"])
    page.get_by_role("tab", name="Text").click()
    expect(page.locator(".line.new[aria-current=true] .word").first).to_be_visible()
    assert page.locator(".code .line").count() < 100
    page.get_by_role("tab", name="Types").click()
    expect(page.locator(".region.side text")).to_have_text(["before", "after"])
    expect(page.locator(".node.symbol")).to_have_count(1)


def test_layers_fold_open_in_place_and_are_searched(page, show):
    show("decoder")
    page.get_by_text("open all 12").click()
    expect(page.get_by_text("fold all 12")).to_be_visible()
    assert page.locator(".node").count() < 200
    expect(page.locator(".frame .caption")).to_have_text([f"layers.{number}" for number in range(12)])
    page.get_by_text("fold all 12").click()
    search(page, "layers.7.down.weight")
    expect(page.locator(".slot.chosen")).to_be_in_viewport()
    expect(page.locator(".fold-head .caption")).to_have_text("layers.7")
    page.get_by_role("button", name="Focus").click()
    expect(page.locator(".fold")).to_have_count(0)
    assert 2 < page.locator(".node").count() < 20


def test_the_minimap_moves_the_view_and_zooming_out_drops_the_text(page, show):
    show("decoder")
    page.locator(".minimap").click(
        position={"x": 20, "y": page.locator(".minimap").bounding_box()["height"] - 4}
    )
    expect(page.locator(".node.return")).to_be_in_viewport()
    page.get_by_role("button", name="Fit").click()
    expect(page.locator(".node .title")).to_have_count(0)


def test_a_double_click_opens_the_callee_and_the_breadcrumb_leads_back(page, show):
    show("attention")
    go_to(page, "LegalizeOps")
    node(page, "key_t").dblclick()
    expect(page.locator(".statement.is-store")).to_contain_text("writes T_transpose")
    page.get_by_role("button", name="main ›").click()
    expect(node(page, "key_t")).to_be_visible()


def test_branches_and_local_functions_are_regions_and_the_graph_exports_as_svg(page, show):
    show("branches")
    assert sorted(page.locator(".region text").all_text_contents()) == ["def square", "else", "if smooth"]
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    assert "sigmoid" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())


def test_a_failed_pass_shows_its_input_and_users_text_stays_text(page, show):
    show("hostile")
    page.locator(".bar.failed").click()
    expect(page.get_by_role("alert")).to_contain_text("</script><b>")
    expect(node(page, "y").locator(".title")).to_have_text(HOSTILE)
    expect(page.locator(".bar").nth(1)).to_have_attribute("data-name", HOSTILE)


def test_every_lens_and_the_kernels_view_work_offline(page, show):
    show("attention")
    go_to(page, "FuseTIR")
    for lens, text in [
        ("symbols", "defines seq"),
        ("kernel-calls", "caller allocates"),
        ("purity", "pure"),
        ("cuda-graph", "out:"),
        ("memory", "in storage"),
    ]:
        page.get_by_label("Lens", exact=True).select_option(lens)
        expect(page.locator(".node .mark", has_text=text).first).to_be_attached()
    page.locator(".lane button").first.click()
    expect(page.locator(".node.chosen")).to_be_in_viewport()
    page.get_by_role("tab", name="Kernels").click()
    page.get_by_role("tab", name="TIR before scheduling").click()
    expect(page.locator(".kernels .code")).to_contain_text("T.sblock")
    page.get_by_role("tab", name="CUDA").click()
    expect(page.locator(".kernels .code")).to_contain_text("__global__")
    for costly in ("PTX", "Threads"):
        page.get_by_role("tab", name=costly).click()
        expect(page.locator(".kernels .unanswered")).to_have_text(re.compile("complete=True.*includes it.$"))


def test_a_complete_report_has_ptx_registers_and_each_side_of_a_hazard(page, tmp_path):
    path, source = tmp_path / "complete.html", CASES / "kernels/sum_across_blocks.py"
    assert command("trace", source, "--target", "cuda", "--html", path, "--complete").returncode == 0
    page.goto(f"{path.as_uri()}#view=kernels&tab=PTX")
    expect(page.locator(".kernels .code")).to_contain_text(".visible .entry")
    expect(page.locator(".kernels table")).to_contain_text(re.compile(r"occupancy on sm_\d+.*%, limited by"))
    page.get_by_role("tab", name="Threads").click()
    expect(page.locator(".statement.is-hazard")).to_have_count(2)
    expect(page.get_by_label("Block")).to_have_value("1")
    page.get_by_role("button", name="The other thread").click()
    expect(page.get_by_label("Block")).to_have_value("0")
    expect(page.locator(".warps .hazard")).to_have_attribute("data-name", "thread 0")
    page.locator(".figures button", has_text="load x").first.click()
    expect(page.locator(".access figcaption")).to_contain_text("load x")


def test_a_cpus_code_is_there_and_a_large_graphs_bookkeeping_says_that_it_is_not(page, tmp_path, monkeypatch):
    monkeypatch.setattr("explorer.hosts.report.answers.LARGEST_RAW_GRAPH", 0)
    explorer.trace("example:mlp", target="llvm").to_html(tmp_path / "cpu.html")
    page.goto((tmp_path / "cpu.html").as_uri())
    go_to(page, "CallTIRRewrite")
    page.get_by_role("button", name="Bookkeeping").click()
    expect(page.locator(".canvas .unanswered")).to_contain_text("complete=True")
    page.get_by_role("button", name="Bookkeeping").click()
    expect(page.locator(".canvas .unanswered")).to_have_count(0)
    page.get_by_role("tab", name="Kernels").click()
    page.get_by_role("tab", name="LLVM").click()
    expect(page.locator(".kernels .code")).to_contain_text("define ")


def test_it_fits_800_pixels_follows_a_dark_theme_and_works_by_keyboard(new_page, reports):
    page = new_page(viewport={"width": 800, "height": 600}, color_scheme="dark")
    page.goto((reports / "attention.html").as_uri() + "#view=graph")
    wait_for_drawing(page)
    expect(page.locator(".themed.dark")).to_have_count(1)
    assert page.get_by_label("Full screen").bounding_box()["x"] < 800
    page.locator(".canvas > svg").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".inspector h2 code")).to_have_text("x")


def test_an_edge_between_two_pieces_is_unbroken_when_its_reader_is_far_down(page, tmp_path):
    body = 'v0 = R.ones((4,), "float32"); v1 = R.exp(v0); v2 = R.sin(v1); v3 = R.cos(v2); v4 = R.add(v3, x)'
    body += "".join(f"; v{n} = R.tanh(v{n - 1})" for n in range(5, 100))
    explorer.trace(script(f"x: {tensor(4)}", body, dataflow=True), []).to_html(tmp_path / "chain.html")
    page.goto((tmp_path / "chain.html").as_uri() + "#view=graph")
    wait_for_drawing(page)
    expect(node(page, "v4")).to_be_in_viewport()
    # One edge leaves `x`. Following it from path to path must lead down to `v4`.
    paths = page.locator(".edge > path:not(.tip)").evaluate_all("""(paths) => paths.map((path) =>
        [0, path.getTotalLength()].map((at) => {
            const {x, y} = path.getPointAtLength(at).matrixTransform(path.getScreenCTM());
            return [x, y];
        }))""")
    start, end = min(paths, key=lambda path: path[0][1])
    while following := [to for origin, to in paths if math.dist(origin, end) < 4]:
        end = following[0]
    assert start[1] < centre(node(page, "v0"))[1]
    assert end[1] == pytest.approx(node(page, "v4").locator(".body").bounding_box()["y"], abs=4)


def test_a_folded_model_exports_with_the_pieces_that_are_off_screen(page, show):
    show("decoder")
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    picture = ElementTree.parse(download.value.path()).getroot()
    assert "all 12" in "".join(picture.itertext())
    assert picture.findall(".//*[@class='pending']") == []


def test_a_models_long_signature_and_long_lists_open_short_and_its_types_fit(page, reports, decoder):
    address = (reports / "decoder.html").as_uri()
    page.set_viewport_size({"width": 1000, "height": 700})
    page.goto(f"{address}#view=text")
    signature = page.locator(".line", has_text="def main")
    expect(signature).to_contain_text("more characters")
    assert signature.bounding_box()["height"] < 150
    signature.get_by_role("button").click()
    expect(signature).to_contain_text("layers_11_down_weight")

    page.goto(f"{address}#view=kernels&kernel=fused_matmul1_multiply1_add1")
    expect(page.locator(".kernel .chips button[title]")).to_have_count(6)
    page.get_by_role("button", name="and 30 more").click()
    expect(page.locator(".kernel .chips button[title]")).to_have_count(36)

    page.goto(f"{address}#view=types&step={decoder['VMShapeLower'].index}&selection=alloc1")
    axes = page.locator(".node", has_text=re.compile(r"axis \d"))
    expect(axes).to_have_count(6)
    room = page.locator(".canvas > svg").first.bounding_box()
    boxes = [each.bounding_box() for each in axes.all()]
    assert all(room["x"] < box["x"] < room["x"] + room["width"] - box["width"] for box in boxes)
    assert boxes == sorted(boxes, key=lambda box: (round(box["y"]), box["x"]))


def test_the_inspectors_rows_do_not_stretch_in_a_tall_window(page, show):
    show("attention")
    node(page, "scores").click()
    last = page.locator(".inspector .chips").last
    expect(page.locator(".inspector .event b").last).to_have_text("VMShapeLower")
    tops = []
    for height in (1200, 1600):
        page.set_viewport_size({"width": 1400, "height": height})
        tops.append(last.bounding_box()["y"])
    assert tops[0] == tops[1]


def test_a_reload_and_back_keep_the_location(page, show):
    show("attention")
    node(page, "scores").click()
    go_to(page, "LegalizeOps")
    go_to(page, "FuseTIR")
    page.reload()
    expect(page.locator(".node.chosen")).to_contain_text("fused_matmul1_multiply")
    page.go_back()
    expect(page.locator(".current b")).to_have_text("LegalizeOps")
    expect(page.locator(".node.chosen")).to_have_attribute("data-name", "scores")


def test_what_a_report_does_not_hold_is_an_error(page, reports):
    page.goto(f"{(reports / 'attention.html').as_uri()}#step=9&base=main&since=0")
    expect(page.locator(".changes")).to_contain_text("This report holds no answer")


def test_a_failure_of_graphviz_is_a_message(page, reports):
    page.add_init_script("""const post = Worker.prototype.postMessage;
        Worker.prototype.postMessage = function (dot) {
            post.call(this, dot.replace("digraph", "nonsense"));
        };""")
    page.goto((reports / "attention.html").as_uri() + "#view=graph")
    expect(page.locator(".canvas")).to_contain_text(
        re.compile("Graphviz could not lay this graph out .*syntax error")
    )


def test_focus_shows_the_users_of_a_shared_value_and_leaves_layers_open(page, show):
    show("decoder")
    page.get_by_text("open all 12").click()
    search(page, "cos")
    page.get_by_role("button", name="Focus").click()
    expect(page.locator(".fold")).to_have_count(0)
    expect(page.locator(".node.chosen")).to_be_in_viewport()
    expect(page.locator(".edge.near")).to_have_count(10)
    page.get_by_role("button", name="Focus").click()
    expect(page.get_by_text("fold all 12")).to_be_attached()


def test_search_finds_what_is_on_screen_and_goes_to_it_in_text(page, show):
    show("decoder")
    for words, found in (
        ("R.nn.softmax", "softmax"),
        ("layers_7_merge_weight", "weight"),
        ("layers_7 weight", "weight"),
    ):
        search(page, words)
        expect(page.locator(".node.chosen")).to_contain_text(found)
    go_to(page, "FuseOps")
    search(page, page.locator(".region.group title").first.text_content())
    expect(page.locator(".node.match").first).to_be_attached()
    go_to(page, "LegalizeOps")
    page.get_by_label("Function", exact=True).select_option("softmax")
    page.get_by_role("tab", name="Text").click()
    search(page, "T_softmax_norm sblock")
    expect(page.locator(".line[aria-current=true]")).to_be_in_viewport()
    page.get_by_label("Function", exact=True).select_option("main")
    expect(page.locator(".code")).to_contain_text("R.call_tir")
    expect(page.locator(".line[aria-current=true]")).to_have_count(0)


def test_types_shows_nothing_at_a_step_that_lacks_the_selection(page, show):
    show("attention")
    node(page, "scores").click()
    page.get_by_role("tab", name="Types").click()
    expect(page.locator(".node .title").first).to_contain_text("Tensor")
    go_to(page, "MakePackedAPI")
    expect(page.locator(".empty")).to_contain_text(
        "The selection is not in fused_matmul1_multiply at this step"
    )
    expect(page.locator(".node")).to_have_count(0)


def test_a_fused_value_is_found_inside_its_callee(page, show):
    show("attention")
    go_to(page, "FuseOps")
    node(page, "scores").dblclick()
    expect(page.get_by_role("button", name="main ›")).to_be_visible()
    expect(page.locator(".node.chosen .title")).to_have_text("matmul1")


def test_shortcuts_work_after_closing_a_pane_and_from_a_list(page, show):
    show("attention")
    node(page, "scores").click()
    page.get_by_label("Clear the selection").click()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".current b")).to_have_text("LegalizeOps")
    page.get_by_label("Lens", exact=True).focus()
    page.keyboard.press("t")
    expect(page.locator(".code")).to_be_visible()


def test_groups_are_named_and_nothing_covers_anything_else(new_page, reports):
    page = new_page(viewport={"width": 800, "height": 700})
    page.goto((reports / "attention.html").as_uri())
    go_to(page, "FuseOps")
    expect(page.locator(".region.group").first).to_be_attached()
    page.locator(".current").click()
    labels = set(page.locator(".pass .label").all_text_contents())
    page.keyboard.press("Escape")
    assert {"Relax", "Kernels", "Host code", "Device code"} <= labels and not {
        "_pipeline",
        "sequential",
    } & labels
    crossings = page.locator(".canvas > svg").first.evaluate("""(svg) => {
        const points = [...svg.querySelectorAll(".edge > path:not(.tip)")].flatMap((path) =>
            Array.from({length: path.getTotalLength() / 2}, (_, at) =>
                path.getPointAtLength(at * 2).matrixTransform(path.getScreenCTM())));
        return [...svg.querySelectorAll(".region text")].filter((text) => {
            const {left, right, top, bottom} = text.getBoundingClientRect();
            return points.some(({x, y}) => left < x && x < right && top + 2 < y && y < bottom - 2);
        }).map((text) => text.textContent);
    }""")
    assert crossings == []
    graph, controls, minimap = (
        page.locator(each).first.bounding_box() for each in (".canvas > svg", ".controls", ".minimap")
    )
    assert graph["x"] + graph["width"] <= min(minimap["x"], controls["x"])
    assert minimap["y"] + minimap["height"] <= controls["y"]
    page.set_viewport_size({"width": 390, "height": 760})
    go_to(page, "PlanAndUpdateBufferAllocationLocation")
    assert page.locator(".current, .toolbar, .step-bar, .panes").evaluate_all(
        "(all) => all.every((each) => each.scrollWidth <= each.clientWidth + 1)"
    )
    assert page.locator(".picture").bounding_box()["width"] > 370
