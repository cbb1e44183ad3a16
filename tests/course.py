"""The lessons, with right and wrong answers to their exercises."""

import re

import nbformat

from tests import kit

COURSE = kit.ROOT / "notebooks"
# The one that needs PyTorch runs with the other tests that do.
LESSONS = sorted(path for path in COURSE.glob("*.ipynb") if "import torch" not in path.read_text())
IN_A_BROWSER = [path for path in LESSONS if path.name.startswith(("1-", "9-"))]
WRONG = {
    "1.1": "[2, 3]", "1.2": '["spare"]', "2.1": "400", "3.1": '["LegalizeOps", "FuseOps", "FuseTIR"]',
    "2.2": 'answer.replace("exp(sized)", "exp(distinct)")', "3.2": '"StaticPlanBlockMemory"', "4.1": "1",
    "4.2": '{"src": [16]}', "5.1": '["print"]', "5.2": "SOURCE", "6.1": '{"num_input": 1}',
    "6.2": '{"num_input": 1, "tir_var_upper_bound": {"rows": 32}}', "7.1": "32", "7.2": "64**3",
    "8.1": "broken", "9.1": "350", "9.2": '"FuseOps"', "10.1": "1024", "10.2": "sch", "11.1": "TILED",
    "11.2": "SUMS", "12.1": '"stem"', "12.2": "Net()", "13.1": "10", "13.2": "1024",
}  # fmt: skip


def with_answers(path):
    """The lesson, with the solution and a wrong answer after each exercise, and how many there are."""
    text = (COURSE / "solutions" / f"{path.name.partition('-')[0]}.md").read_text()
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
    return notebook, len(solutions)


def viewers_in(notebook):
    showing = re.compile(r"explore\(|%%relax|^explorer\.diff\(", re.MULTILINE)
    return sum(bool(showing.search(cell.source)) for cell in notebook.cells if cell.cell_type == "code")


def assert_graded(notebook, exercises):
    """Each solution is right, each wrong answer gets a hint, and the outputs are small and tidy."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum(each.get("text", "").count(": right.") for each in outputs) == exercises > 0
    errors = [each for each in outputs if "ename" in each]
    assert {each.ename for each in errors} == {"NotYet"}
    assert sum("Hint:" in each.evalue for each in errors) == exercises
    assert len(nbformat.writes(notebook)) < 150_000
    assert max(len(line) for each in outputs for line in each.get("text", "").split("\n")) < 500
    assert not [each for each in outputs if each.get("name") == "stderr" and not each.text.strip()]
