"""Every lesson runs in a Jupyter kernel, each cell twice, and its exercises tell right from wrong."""

import os
import re

import nbclient
import pytest
from jupyter_client import KernelManager
from nbformat.v4 import new_code_cell
from playwright.sync_api import expect

from tests.browser.driving import run_prepared
from tests.course import (
    HIDES_WARNINGS,
    IN_A_BROWSER,
    LESSONS,
    assert_ran,
    copy_graders,
    viewers_in,
    with_answers,
)

pytestmark = pytest.mark.browser
USES_WEBGPU = True
# Lessons 1 and 15 schedule their kernels for a CPU, and lesson 16 needs float16, which SwiftShader lacks.
NOT_FOR_WEBGPU = ("01", "15", "16")

# The lessons share a process, to import TVM once. Each starts with no variables, and notes its viewers.
START_AFRESH = """
%reset -f
from explorer.hosts.widget import Viewer as _Viewer
_Viewer.plain = getattr(_Viewer, "plain", _Viewer._repr_mimebundle_)
_shown = {}
def _noting(self, **named):
    # Of the two runs of a cell, the second counts.
    _shown[In[-1]] = self.trace._branch
    return self.plain(**named)
_Viewer._repr_mimebundle_ = _noting
"""
# Each viewer's plan, as `lessons --html --plan` makes it, goes into a small report of its own.
WRITE_PLANS = """
import explorer, pathlib
from explorer.hosts.report import write_report
from explorer.protocol.location import Location
from explorer.views.replies.browser import plan_for_readers
from explorer.worker import Monitor
_refused, _seen = [], set()
for _branch in _shown.values():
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


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lessons")
    copy_graders(folder)
    manager = KernelManager()
    environment = {name: value for name, value in os.environ.items() if name != HIDES_WARNINGS}
    manager.start_kernel(cwd=folder, env=environment)
    yield manager, folder
    manager.shutdown_kernel()


@pytest.mark.parametrize(
    "path", [each for each in LESSONS if each not in IN_A_BROWSER], ids=lambda path: path.stem
)
def test_a_lesson_runs_twice_with_no_warning_makes_its_viewers_and_grades_its_answers(path, kernel, page):
    notebook, (manager, folder), number = with_answers(path), kernel, path.name[:2]
    for report in folder.glob("plan-*.html"):
        report.unlink()
    settings = {"allow_errors": True, "store_widget_state": False, "record_timing": False}
    ending = "" if number in NOT_FOR_WEBGPU else WRITE_PLANS
    notebook.cells = [new_code_cell(START_AFRESH), *notebook.cells, new_code_cell(ending)]
    client = nbclient.NotebookClient(notebook, manager, **settings)
    client.execute()
    client.kc.stop_channels()
    assert_ran(notebook)
    kinds = [
        [kind for each in cell.get("outputs", ()) for kind in each.get("data", ())] for cell in notebook.cells
    ]
    assert sum("application/vnd.jupyter.widget-view+json" in each for each in kinds) == viewers_in(notebook)
    if number in NOT_FOR_WEBGPU:
        return
    # Lesson 13's model needs a driver, and one of lesson 11's kernels has a race.
    refused = (folder / "refused").read_text()
    assert "give a `driver`" in refused if number == "13" else not refused
    outcome = re.compile("(agrees with|differs from) the CPU" if number == "11" else "agrees with the CPU")
    for report in folder.glob("plan-*.html"):
        page.goto(report.as_uri())
        run_prepared(page)
        said = page.locator(".run :is(.headline, .refusal)").filter(has_text=outcome)
        expect(said.first).to_be_visible(timeout=120_000)
