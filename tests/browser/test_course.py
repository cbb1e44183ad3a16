"""Two lessons in JupyterLab itself, and the command that hands the course out."""

import os
import re

import nbformat
import pytest
from playwright.sync_api import expect

from benchmarks import browser
from explorer.cli import lessons
from tests import kit
from tests.browser import driving
from tests.browser.driving import go_to, run_in_browser
from tests.course import (
    ALL_LESSONS,
    HIDES_WARNINGS,
    IN_A_BROWSER,
    LESSONS,
    START,
    assert_ran,
    copy_graders,
    viewers_in,
    with_answers,
)

pytestmark = [pytest.mark.browser, pytest.mark.download]
USES_WEBGPU = True


# Each cell that shows a viewer is scrolled to, since JupyterLab draws only those near the screen.
WIDGET_CELLS = """() => [...jupyterapp.shell.currentWidget.model.cells].flatMap((cell, at) =>
    cell.outputs?.toJSON()
        .some((each) => each.data?.["application/vnd.jupyter.widget-view+json"]) ? [at] : [])"""


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(HIDES_WARNINGS)
        with browser.jupyterlab(folder) as address:
            patch.undo()
            yield address, folder


@pytest.fixture(scope="module")
def tab(chromium, lab):
    """One browser tab for all the lessons, so that every viewer but the first finds its code loaded."""
    copy_graders(lab[1])
    page = chromium.new_page(viewport={"width": 1100, "height": 900})
    page.goto(lab[0].replace("/tree/{}", ""))
    page.wait_for_function("window.jupyterapp")
    page.evaluate("() => jupyterapp.restored.then(() => null)")
    yield page
    page.close()


@pytest.mark.parametrize("path", IN_A_BROWSER, ids=lambda path: path.stem)
def test_a_lesson_shows_its_viewers_passes_solutions_and_hints_at_wrong_answers(tab, lab, path):
    notebook = with_answers(path)
    nbformat.write(notebook, lab[1] / path.name)
    browser.lab_command(tab, "docmanager:open", path=path.name)
    browser.wait_for_kernel(tab, path.name)
    browser.run_all(tab)
    shown = tab.evaluate(WIDGET_CELLS)
    assert len(shown) == viewers_in(notebook)
    for at in shown[1::2]:  # Each cell is there twice.
        tab.evaluate("(at) => void jupyterapp.shell.currentWidget.content.scrollToItem(at, 'center')", at)
        viewer = tab.locator(f".jp-Cell[data-windowed-list-index='{at}'] .viewer")
        expect(viewer.locator(".node, .statement, .code .line").first).to_be_attached()
        assert viewer.bounding_box()["height"] >= 400
        expect(viewer.locator(".banner.bad")).to_have_count(0)
        if path.name.startswith("02-"):
            run_in_browser(viewer)
            expect(viewer.locator(".headline > :first-child")).to_contain_text("agrees with the CPU")
    if path.name.startswith("14-"):
        go_to(viewer, "VMShapeLower")
        driving.tab(viewer, "Changes")
        expect(viewer.locator(".changes summary").first).to_contain_text("lost batch_size, sequence_length")
    saved = tab.evaluate("() => JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON())")
    tab.evaluate("""async () => {
        const panel = jupyterapp.shell.currentWidget;
        await panel.sessionContext.shutdown();
        panel.dispose();
    }""")
    assert_ran(nbformat.reads(saved, 4))


def test_a_lesson_builds_into_a_page_whose_viewers_need_no_kernel(page, tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    cell = "import explorer\nexplorer.explore(explorer.trace('example:mlp', 'zero')['FuseOps'])"
    cells = [nbformat.v4.new_code_cell(cell), nbformat.v4.new_markdown_cell("[Next](02-more.ipynb)")]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / "notebooks/lesson.ipynb")
    monkeypatch.setattr(lessons, "PACKAGE", tmp_path)
    assert kit.command("lessons", tmp_path, "--html", "--plan").returncode == 0
    page.goto((tmp_path / "lesson.html").as_uri())
    expect(page.get_by_role("link", name="Next")).to_have_attribute("href", "02-more.html")
    viewer = page.frame_locator("iframe")
    expect(viewer.locator(".region.group")).to_have_count(2)
    viewer.get_by_label("Next change").click()
    expect(viewer.locator(".current b")).to_have_text("FuseTIR")
    viewer.get_by_role("tab", name="Run").click()
    viewer.get_by_role("button", name="Run in this browser").click()
    expect(viewer.locator(".headline > :first-child")).to_contain_text("agrees with the CPU")


def test_lessons_says_what_to_do_about_a_bad_folder_and_as_root(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    done = kit.command("lessons", tmp_path / "file/below")
    assert done.returncode == 2 and "Name a folder that you can write to" in done.stderr
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    command = f"-m jupyterlab {tmp_path} --LabApp.default_url=/lab/tree/{START.name} --allow-root"
    assert command in kit.command("lessons", tmp_path).stderr


def test_copying_the_lessons_again_keeps_a_learners_work(tmp_path):
    assert kit.command("lessons", tmp_path, "--no-browser").returncode == 0
    (tmp_path / LESSONS[0].name).write_text("my answers")
    assert "left as they are" in kit.command("lessons", tmp_path, "--no-browser").stdout
    assert (tmp_path / LESSONS[0].name).read_text() == "my answers" and (tmp_path / "exercises.py").exists()


def test_another_edition_is_left_whole_and_this_one_goes_beside_it(tmp_path):
    mine = {"exercises.py": "old graders", "1-reading-relax.ipynb": "my answers", LESSONS[-1].name: "more"}
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    for _ in range(2):
        said = kit.command("lessons", tmp_path, "--no-browser").stdout
        assert "another edition" in said and f"/lab/tree/edition-2/{START.name}" in said
        assert sorted(each.name for each in tmp_path.iterdir()) == sorted([*mine, "edition-2"])
    assert {name: (tmp_path / name).read_text() for name in mine} == mine
    assert (tmp_path / "edition-2" / LESSONS[-1].name).read_bytes() == LESSONS[-1].read_bytes()


def test_the_lessons_sort_by_their_numbers_and_the_start_page_and_the_manual_link_to_each():
    names = [path.name for path in ALL_LESSONS]
    for page in (START, kit.ROOT / "docs/course.md"):
        assert set(re.findall(r"([\w-]+\.ipynb)\)", page.read_text())) == set(names)
    for number, path in enumerate(ALL_LESSONS, 1):
        assert int(path.name[:2]) == number
        assert nbformat.read(path, 4).cells[0].source.startswith(f"# {number}. ")
