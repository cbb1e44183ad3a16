"""Every lesson runs in a kernel, as it is handed out and with its solutions, and wrong answers fail."""

import re
import shutil

import nbclient
import pytest
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from benchmarks import browser
from tests.browser.driving import run_prepared
from tests.course import COURSE, IN_A_BROWSER, LESSONS, assert_graded, viewers_in, with_answers

NOTE_VIEWERS = """
from explorer.hosts.widget import Viewer as _Viewer
_shown, _plain = [], _Viewer._repr_mimebundle_
_Viewer._repr_mimebundle_ = lambda self, **named: _shown.append(self.trace._branch) or _plain(self, **named)
"""
# Each viewer's plan, as `lessons --html --plan` makes it, goes into a small report of its own.
WRITE_PLANS = """
import explorer, pathlib
from explorer.hosts.report import write_report
from explorer.protocol.location import Location
from explorer.views.replies.browser import plan_for_readers
from explorer.worker import Monitor
_refused, _seen = [], set()
for _branch in _shown:
    if id(_branch.history) in _seen:
        continue
    _seen.add(id(_branch.history))
    try:
        _plan = plan_for_readers(_branch, {}, Monitor())
    except (explorer.InputError, explorer.RunError) as _error:
        _refused.append(str(_error).splitlines()[0])
        continue
    with open(f"plan-{len(_seen)}.html", "wb") as _stream:
        write_report(explorer.trace("example:branches", [])._workspace, _stream, Location(), _plan)
_ = pathlib.Path("refused").write_text("\\n".join(_refused))
"""


@pytest.mark.browser
@pytest.mark.download
@pytest.mark.parametrize(
    "path", [each for each in LESSONS if each not in IN_A_BROWSER], ids=lambda path: path.stem
)
def test_a_lesson_makes_its_viewers_passes_solutions_and_hints_at_wrong_answers(path, tmp_path):
    notebook, exercises = with_answers(path)
    shutil.copy(COURSE / "exercises.py", tmp_path)
    settings = {"allow_errors": True, "store_widget_state": False, "record_timing": False}
    notebook.cells = [new_code_cell(NOTE_VIEWERS), *notebook.cells, new_code_cell(WRITE_PLANS)]
    nbclient.execute(notebook, tmp_path, **settings)
    kinds = [
        [kind for each in cell.get("outputs", ()) for kind in each.get("data", ())] for cell in notebook.cells
    ]
    assert sum("application/vnd.jupyter.widget-view+json" in each for each in kinds) == viewers_in(notebook)
    assert_graded(notebook, exercises)
    # Lesson 13's model needs a driver, and one of lesson 11's kernels has a race.
    refused, number = (tmp_path / "refused").read_text(), path.name.partition("-")[0]
    assert "give a `driver`" in refused if number == "13" else not refused
    outcome = re.compile("agrees with the CPU" + "|differs from the CPU" * (number == "11"))
    with browser.chromium(browser.WEBGPU) as chromium:
        page = chromium.new_page()
        for report in tmp_path.glob("plan-*.html"):
            page.goto(report.as_uri())
            run_prepared(page)
            said = page.locator(".run :is(.good, .refusal)")
            expect(said).to_contain_text(outcome, timeout=120_000)
