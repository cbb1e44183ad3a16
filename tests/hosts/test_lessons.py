"""Every lesson runs in a kernel, as it is handed out and with its solutions, and wrong answers fail."""

import shutil

import nbclient
import pytest

from tests.course import COURSE, IN_A_BROWSER, LESSONS, assert_graded, viewers_in, with_answers


@pytest.mark.download
@pytest.mark.parametrize(
    "path", [each for each in LESSONS if each not in IN_A_BROWSER], ids=lambda path: path.stem
)
def test_a_lesson_makes_its_viewers_passes_solutions_and_hints_at_wrong_answers(path, tmp_path):
    notebook, exercises = with_answers(path)
    shutil.copy(COURSE / "exercises.py", tmp_path)
    settings = {"allow_errors": True, "store_widget_state": False, "record_timing": False}
    nbclient.execute(notebook, tmp_path, **settings)
    kinds = [
        [kind for each in cell.get("outputs", ()) for kind in each.get("data", ())] for cell in notebook.cells
    ]
    assert sum("application/vnd.jupyter.widget-view+json" in each for each in kinds) == viewers_in(notebook)
    assert_graded(notebook, exercises)
