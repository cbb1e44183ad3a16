"""The lessons as the tests run them: each cell twice, with right and wrong answers to the exercises."""

import re
import shutil

import nbformat
from nbformat.v4 import new_code_cell

from tests import kit
from tests.course_answers import ANSWERS

COURSE = kit.ROOT / "notebooks"
START, *ALL_LESSONS = sorted(COURSE.glob("*.ipynb"))
# The one that needs PyTorch runs with the other tests that do.
LESSONS = [path for path in ALL_LESSONS if "import torch" not in path.read_text()]
IN_A_BROWSER = [path for path in LESSONS if path.name.startswith(("02-", "14-"))]
# With this variable set, a Jupyter kernel keeps what TVM's C++ writes to standard error from the cells.
HIDES_WARNINGS = "PYTEST_CURRENT_TEST"


def copy_graders(folder):
    shutil.copytree(COURSE, folder, ignore=shutil.ignore_patterns("*.ipynb", "solutions"), dirs_exist_ok=True)


def with_answers(path):
    """The lesson with each cell of code twice, and with answers after each exercise.

    The cell of an answer has what it must be told in its metadata, as `told`.
    """
    text = (COURSE / "solutions" / f"{path.name[:2]}.md").read_text()
    solutions = dict(re.findall(r"## (\S+)\n\n```python\n(.*?)```", text, re.DOTALL))
    notebook, cells = nbformat.read(path, 4), []
    for cell in notebook.cells:
        cells += [cell, new_code_cell(cell.source)] if cell.cell_type == "code" else [cell]
        if key := cell.metadata.get("exercise"):
            right, wrong = ANSWERS[key]
            grading, passed = cell.source.splitlines()[-1], {"told": f"Exercise {key}: right."}
            cells.append(new_code_cell(f"{solutions.pop(key)}solution = answer", metadata=passed))
            cells += [new_code_cell(f"answer = {each}\n{grading}", metadata=passed) for each in right]
            cells += [
                new_code_cell(
                    f"answer = {each}\n{grading}", metadata={"told": told, "tags": ["raises-exception"]}
                )
                for each, told in wrong.items()
            ]
    assert not solutions
    notebook.cells = cells
    return notebook


def viewers_in(notebook):
    showing = re.compile(r"explore\(|%%relax|^explorer\.diff\(", re.MULTILINE)
    return sum(bool(showing.search(cell.source)) for cell in notebook.cells if cell.cell_type == "code")


def assert_ran(notebook):
    """Only wrong answers failed, each answer was told the right thing, and the outputs are small and tidy."""
    faults = []
    for cell in notebook.cells:
        outputs, told = cell.get("outputs", ()), cell.metadata.get("told", "")
        errors = [f"{each.ename}: {each.evalue}" for each in outputs if "ename" in each]
        printed = "".join(each.text for each in outputs if each.get("name") == "stdout")
        if "raises-exception" in cell.metadata.get("tags", ()):
            reason, _, hint = "".join(errors).partition("\nHint: ")
            is_right = reason.startswith("NotYet") and told in reason and hint
        else:
            is_right = not errors and told in printed
        warnings = [each.text for each in outputs if each.get("name") == "stderr"]
        if not is_right or warnings or max(map(len, printed.split("\n"))) >= 500:
            faults.append(f"{cell.source}\n→ {errors or printed} {warnings}")
    assert not faults, "\n\n".join(faults)
    assert any("told" in cell.metadata for cell in notebook.cells)
    assert len(nbformat.writes(notebook)) < 300_000  # For two of every output.
