"""Every lesson runs, as it is handed out and with its solutions, and wrong answers fail."""

import re
import shutil

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from explorer import cli
from explorer.commands import hosting
from tests import kit

COURSE = kit.ROOT / "notebooks"
LESSONS = sorted(COURSE.glob("*.ipynb"))
WRONG = {
    "1.1": "[2, 3]", "1.2": '["spare"]', "2.1": "400", "3.1": '["LegalizeOps", "FuseOps", "FuseTIR"]',
    "2.2": 'answer.replace("exp(sized)", "exp(distinct)")', "3.2": '"StaticPlanBlockMemory"', "4.1": "1",
    "4.2": '{"src": [16]}', "5.1": '["print"]', "5.2": "SOURCE", "6.1": '{"num_input": 1}',
    "6.2": '{"num_input": 1, "tir_var_upper_bound": {"rows": 32}}', "7.1": "32", "7.2": "64**3",
    "8.1": "broken", "9.1": "350", "9.2": '"FuseOps"',
}  # fmt: skip
pytestmark = [pytest.mark.browser, pytest.mark.download]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_solutions_pass_and_wrong_answers_fail_with_a_hint(path):
    text = (COURSE / "solutions" / f"{path.name[0]}.md").read_text()
    solutions = dict(re.findall(r"## (\S+)\n\n```python\n(.*?)```", text, re.DOTALL))
    notebook, cells = nbformat.read(path, 4), []
    for cell in notebook.cells:
        key = cell.metadata.get("exercise")
        grading = cell.source.splitlines()[-1]
        wrong = nbformat.v4.new_code_cell(
            f"answer = {WRONG.get(key)}\n{grading}", metadata={"tags": ["raises-exception"]}
        )
        cells += [cell, nbformat.v4.new_code_cell(solutions[key]), wrong] if key else [cell]
    notebook.cells = cells
    NotebookClient(notebook, resources={"metadata": {"path": COURSE}}, store_widget_state=False).execute()
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert sum(": right." in each.get("text", "") for each in outputs) == len(solutions) > 0
    assert sum(each.get("ename") == "NotYet" and "Hint:" in each["evalue"] for each in outputs) == len(
        solutions
    )
    assert len(nbformat.writes(notebook)) < 150_000


def test_the_lessons_build_into_pages_whose_viewers_need_no_kernel(page, tmp_path, monkeypatch):
    # Lessons 8 and 9 take longer than the rest together, and the test above has run them.
    shutil.copytree(COURSE, tmp_path / "notebooks", ignore=shutil.ignore_patterns("[89]-*.ipynb"))
    monkeypatch.setattr(hosting, "PACKAGE", tmp_path)
    assert cli.main(["lessons", str(tmp_path), "--html"]) == 0
    assert len(list(tmp_path.glob("*.html"))) == len(LESSONS) - 2 == 7
    page.goto((tmp_path / "3-stepping-a-pipeline.html").as_uri())
    viewer = page.frame_locator("iframe").nth(1)
    expect(viewer.locator(".region.group")).to_have_count(2)
    viewer.get_by_label("Next change").click()
    expect(viewer.locator(".current b")).to_have_text("FuseTIR")


def test_copying_the_lessons_again_keeps_a_learners_work(tmp_path):
    assert kit.command("lessons", tmp_path, "--no-browser").returncode == 0
    (tmp_path / LESSONS[0].name).write_text("my answers")
    assert "left as they are" in kit.command("lessons", tmp_path, "--no-browser").stdout
    assert (tmp_path / LESSONS[0].name).read_text() == "my answers" and (tmp_path / "exercises.py").exists()
