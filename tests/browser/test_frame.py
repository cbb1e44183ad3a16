"""The frame around the views: the Overview, the strip, the side panel, motion, and who can read them."""

import re
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

from benchmarks.browser import TOKEN, wait_for_drawing
from tests import kit
from tests.browser.driving import apply_pass, go_to, node, tab

pytestmark = pytest.mark.browser
AXE = kit.ROOT / "explorer/web/node_modules/axe-core/axe.min.js"
VIOLATIONS = """async (element) => {
    const runOnly = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "best-practice"];
    const { violations } = await axe.run(element, { runOnly, resultTypes: ["violations"] });
    return violations.map(({ nodes: [first] }) => `${first.html.slice(0, 120)} ${first.failureSummary}`);
}"""


@pytest.fixture(scope="module")
def report(attention, tmp_path_factory):
    attention.to_html(path := tmp_path_factory.mktemp("frame") / "attention.html")
    return path.as_uri()


def area(locator):
    box = locator.bounding_box()
    return box["width"] * box["height"]


def test_the_screen_says_what_a_pass_did_and_why_a_shape_was_lost(page, report):
    page.goto(report)
    expect(page.get_by_label("Inputs and outputs")).to_contain_text("xf32[seq, 64]")
    expect(page.get_by_label("Next steps")).to_have_count(0)  # A report can run nothing.
    page.get_by_label("The passes that changed most").get_by_role("button", name="FuseOps").click()
    expect(page.locator(".sentences")).to_contain_text(re.compile(r"Groups .*Here, it grouped 8 operators"))
    node(page, "weights").click()
    page.get_by_role("button", name="Which pass lost this shape?").click()
    expect(page.locator(".node.chosen .known")).to_have_text("weights")
    expect(page.locator(".inspector")).to_contain_text(re.compile(r"calls it alloc\d.*That is expected here"))
    tab(page, "Overview")
    page.get_by_label("Findings").get_by_role("button").first.click()
    expect(page.locator(".current b")).to_have_text("StaticPlanBlockMemory")
    page.locator(".findings .row").first.click()
    expect(page.get_by_label("Lens", exact=True)).to_have_value("memory")


def test_the_graph_has_most_of_the_viewer_and_stays_in_view_when_the_panel_opens(new_page, report):
    page = new_page(viewport={"width": 1280, "height": 800})
    page.goto(f"{report}#view=graph")
    expect(page.get_by_role("tab", name="Changes")).to_be_visible()
    assert area(page.locator(".canvas")) >= 0.6 * area(page.locator(".viewer"))
    page = new_page(viewport={"width": 800, "height": 640})
    page.goto(f"{report}#view=graph")
    wait_for_drawing(page)
    assert area(page.locator(".canvas")) >= 0.6 * area(page.locator(".viewer"))
    page.get_by_label("Lens", exact=True).select_option("symbols")
    expect(page.locator(".node .mark").first).to_be_attached()
    room = page.locator(".canvas > svg").first.bounding_box()
    for box in page.locator(".node").evaluate_all("(all) => all.map((at) => at.getBoundingClientRect())"):
        assert room["x"] <= box["left"] and box["right"] <= room["x"] + room["width"] < 520


def test_a_scrub_is_one_entry_in_the_history_and_the_list_of_passes_is_searched(page, report):
    page.goto(f"{report}#view=graph")
    page.locator(".bar[data-name=LegalizeOps]").hover()
    expect(page.locator(".hint")).to_contain_text("Here, it turned 14 operators")
    page.mouse.down()
    for name in ("FuseOps", "CallTIRRewrite"):
        page.locator(f".bar[data-name={name}]").hover(force=True)
        expect(page.locator(".current b")).to_have_text(name)
    page.mouse.up()
    page.go_back()
    expect(page.locator(".current b")).to_have_text("input")
    page.keyboard.press("p")
    page.get_by_label("Find a step").fill("threadsync")
    page.keyboard.press("Enter")
    expect(page.locator(".current b")).to_have_text("s_tir.ThreadSync")
    expect(page.get_by_role("navigation", name="Passes")).to_have_count(0)


@pytest.mark.parametrize("motion", ["no-preference", "reduce"])
def test_fused_nodes_merge_unless_the_reader_prefers_reduced_motion(new_page, report, attention, motion):
    page = new_page(reduced_motion=motion, viewport={"width": 1200, "height": 1400})
    page.add_init_script("""const animate = Element.prototype.animate;
        window.animated = [];
        Element.prototype.animate = function (...given) {
            if (this.matches(".ghost")) animated.push(this.firstChild.dataset.name);
            return animate.apply(this, given);
        };""")
    page.goto(f"{report}#step={attention['FuseOps'].index}")
    wait_for_drawing(page)
    page.keyboard.press("ArrowRight")
    expect(node(page, "lv")).to_contain_text("fused_matmul1_multiply")
    expect(page.locator(".ghost")).to_have_count(0)
    merged = set() if motion == "reduce" else {"scores", "mixed", "up", "down"}
    assert set(page.evaluate("animated")) == merged


def test_side_by_side_links_the_selection_and_the_pan_of_graphs_texts_and_kernels(page, report, attention):
    page.goto(f"{report}#step={attention['VMShapeLower'].index}&beside=1")
    before, after = page.locator(".before"), page.locator(".after")
    expect(after.locator(".node.widened").first).to_be_visible()
    before.locator(".node", has_text="key_t").click()
    expect(after.locator(".node.chosen")).to_contain_text(re.compile(r"key_t.*f32\[\?, \?\]"))
    expect(before.locator(".node.chosen")).to_contain_text("f32[64, seq]")
    expect(before.locator(".node .badge")).to_have_count(0)  # Those would be another step's changes.

    def heights():
        boxes = (side.locator(".node.chosen").bounding_box() for side in (before, after))
        return [box["y"] + box["height"] / 2 for box in boxes]

    start = heights()[0]
    page.mouse.wheel(0, 90)
    kit.wait_until(lambda: heights() == pytest.approx([start - 90] * 2, abs=2))
    tab(page, "Text")
    expect(page.locator(".cells:has(.old[aria-current=true]) .new")).to_contain_text("alloc3")
    assert page.locator(".code").evaluate("(code) => code.scrollWidth <= code.clientWidth")
    page.goto(f"{report}#step={attention['ThreadSync'].index}&function=softmax&beside=1")
    expect(after.locator(".is-barrier.added")).to_have_count(2)
    expect(before.locator(".statement").first).to_be_visible()
    assert after.locator(".statement").count() == before.locator(".statement").count() + 2


def test_kernels_opens_on_a_picture_that_cuts_off_nothing_and_exports(new_page, report):
    page = new_page(viewport={"width": 800, "height": 640})
    page.goto(f"{report}#view=kernels&kernel=fused_matmul1_multiply")
    statements = page.locator(".statement code")
    expect(statements.last).to_contain_text("* 0.125")
    assert page.locator(".picture").evaluate("(picture) => picture.scrollWidth <= picture.clientWidth")
    with page.expect_download() as download:
        page.get_by_role("button", name="SVG").click()
    text = "".join(ElementTree.parse(download.value.path()).getroot().itertext())
    assert all(each in text for each in statements.all_text_contents())


def test_the_overview_leads_to_answers_branches_are_renamed_and_axe_passes_every_view(page, url):
    violations = set()

    def run_axe(part=".viewer"):
        expect(page.locator(".unanswered, .banner.busy")).to_have_count(0)
        page.mouse.move(0, 0)
        for scheme in ("dark", "light"):
            page.locator(".themed").evaluate(f"(at) => at.classList.toggle('dark', {scheme!r} === 'dark')")
            violations.update(page.locator(part).evaluate(VIOLATIONS))

    page.goto(f"{url}?token={TOKEN}&example=mlp&target=cuda")
    page.evaluate(f"() => {{ {AXE.read_text()} }}")
    expect(page.get_by_label("Findings")).not_to_contain_text("still being read")
    run_axe()
    page.get_by_role("button", name="What is slow?").click()
    expect(page.locator(".headline")).to_contain_text(re.compile("Not checked.*on cpu.*slowest.*matmul"))
    page.get_by_role("button", name="Check it").click()
    expect(page.locator(".headline")).to_contain_text("No fault found")
    run_axe()
    tab(page, "Graph")
    node(page, "biased").click()
    go_to(page, "VMShapeLower")
    page.get_by_label("Lens", exact=True).select_option("memory")
    for view, side in (("Graph", "Lens"), ("Text", "Changes"), ("Types", "Value")):
        tab(page, view)
        tab(page, side)
        run_axe()
    tab(page, "Kernels")
    expect(page.locator(".statement").first).to_be_visible()
    page.locator(".current").click()
    run_axe()
    page.keyboard.press("Escape")
    for form, shown in (("Threads", ".access"), ("Edit", ".cm-content")):
        tab(page, form)
        expect(page.locator(f".kernel {shown}")).to_be_visible()
        run_axe()

    go_to(page, "LegalizeOps")
    apply_pass(page, "ToNonDataflow")
    branch = page.get_by_label("Branch", exact=True)
    page.get_by_label("Rename or delete").click()
    page.get_by_role("dialog").get_by_label("Name").fill("main")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("status")).to_contain_text("main")
    page.get_by_role("dialog").get_by_label("Name").fill("<b>mine")
    page.keyboard.press("Enter")
    expect(branch).to_have_value("<b>mine")
    page.reload()
    page.evaluate(f"() => {{ {AXE.read_text()} }}")
    expect(page.locator(".current b")).to_have_text("ToNonDataflow")
    page.get_by_label("Rename or delete").click()
    for _ in range(2):
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(branch).to_have_count(0)
    expect(page.get_by_role("alert")).to_have_count(0)
    tab(page, "Overview")
    page.get_by_role("button", name="Does float16 hurt?").click()
    expect(page.get_by_label("Errors by value")).to_be_visible()
    run_axe()
    page.get_by_role("button", name="‹ Open").click()
    run_axe(".home")
    assert not violations, "\n".join(violations)
