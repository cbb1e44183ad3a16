"""The kernel workbench, in a real `panel serve`."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.browser import TOKEN, editor_text
from tests import kit
from tests.browser.driving import go_to, paste, run, search, tab

pytestmark = pytest.mark.browser
USES_WEBGPU = True


def test_from_the_slowest_kernel_to_its_schedule_a_new_tile_size_and_the_code(page, url, attention):
    page.goto(f"{url}?token={TOKEN}&example=attention&target=cuda&view=run&step={attention['FuseTIR'].index}")
    run(page)
    page.locator(".times tr", has_text="matmul").first.get_by_role("button", name="open").click()
    page.get_by_role("button", name="Step its schedule").click()
    expect(page.locator(".caption")).to_contain_text("DLight's Matmul rule scheduled")
    go_to(page, "bind ax1_0 to blockIdx.x")
    expect(page.locator(".changes .inside")).to_contain_text("ax1_0 bound to blockIdx.x")
    expect(page.locator(".loop.is-new")).to_contain_text("blockIdx.x")
    page.get_by_role("button", name="Edit", exact=True).click()
    editor = page.locator(".bench .cm-content")
    code = editor_text(editor)
    editor.fill(code.replace("[None, 16])", "[3, 5])"))
    page.get_by_role("button", name="Apply", exact=True).click()
    expect(page.locator(".bench").get_by_role("alert")).to_contain_text("line 14")
    page.reload()
    expect(editor).to_contain_text("[3, 5])")
    editor.fill(code.replace("[None, 16])", "[None, 8])"))
    page.get_by_label("Device", exact=True).select_option("browser")
    page.get_by_role("button", name="Check and time").click()
    trial = page.get_by_label("Trial")
    expect(trial).to_contain_text("gives the original's result", timeout=120_000)
    expect(trial).to_contain_text(
        re.compile(r"time on browser\d.*(×|noise).*registers.*shared memory, bytes6,9123,840.*occupancy")
    )
    page.get_by_role("button", name="Copy as Python").click()
    expect(page.get_by_role("dialog")).to_contain_text("tvm.script.from_source")


def test_a_statement_is_selected_in_the_picture_in_text_across_steps_and_in_a_link(page, url, attention):
    step = attention["CompactBufferAllocation"].index
    page.goto(f"{url}?example=attention&target=cuda&step={step}&function=softmax&lens=memory")
    expect(page.locator("section.lens")).to_contain_text("of shared memory for each block")
    tab(page, "Changes")
    expect(page.locator(".changes .inside")).to_contain_text("from [seq] to [1]")
    page.locator(".statement[data-name=T_softmax_norm]").click()
    page.keyboard.press("t")
    chosen = page.locator(".line[aria-current=true]")
    expect(chosen).to_contain_text(re.compile(r"T_softmax_norm\[.*T\.int64"))
    page.get_by_role("button", name="Hide T.int64").click()
    expect(chosen).not_to_contain_text("T.int64")
    page.keyboard.press("g")
    go_to(page, "ThreadSync")
    page.reload()
    expect(page.locator(".statement[aria-current=true]")).to_have_attribute("data-name", "T_softmax_norm")
    expect(page.locator(".statement.is-barrier.added")).to_have_count(2)
    search(page, "barrier")
    expect(page.locator(".statement[aria-current=true]")).to_have_text(re.compile("barrier"))
    tab(page, "Changes")
    page.locator(".changes summary", has_text="functions rewritten").click()
    page.locator(".changes details:not(.inside) .row").first.scroll_into_view_if_needed()
    expect(page.locator(".changes details:not(.inside) .row").first).to_contain_text("barriers added")


def test_a_schedule_whose_first_primitive_changes_nothing_opens_on_its_kernel(page, url):
    paste(page, url, kit.script(f"x: {kit.tensor(100, 70)}", "y = R.permute_dims(x)"), target="cuda")
    go_to(page, "ApplyDefaultSchedule")
    page.locator(".function-bar select").first.select_option("transpose")
    page.get_by_role("button", name="Step its schedule").click()
    expect(page.locator(".changes")).to_contain_text("changed nothing")
    expect(page.locator(".unanswered")).to_have_count(0)
    expect(page.locator(".loop")).to_have_text(["ax0 70", "ax1 100"])


def test_a_hazard_opens_on_its_threads_and_pointing_goes_both_ways(page, url):
    paste(page, url, (kit.CASES / "kernels/sum_across_blocks.py").read_text(), target="cuda")
    page.get_by_role("tab", name="Run").click()
    page.locator(".run select").first.select_option("simulator")
    run(page)
    page.get_by_role("button", name="Show its threads").click()
    expect(page.locator(".statement.is-hazard")).to_have_count(2)
    expect(page.get_by_label("Block")).to_have_value("1")
    page.get_by_role("button", name="The other thread").click()
    expect(page.get_by_label("Block")).to_have_value("0")
    expect(page.locator(".access figcaption")).to_contain_text("store y")
    expect(page.locator(".warps .hazard")).to_have_attribute("data-name", "thread 0")
    for pointed in ("circle[data-name='thread 9']", "rect[data-name='y[9]']"):
        page.locator(".access p").hover()
        page.locator(pointed).first.hover(force=True)
        expect(page.locator(".access output")).to_have_text("thread 9 → y[9] in sector 1")
