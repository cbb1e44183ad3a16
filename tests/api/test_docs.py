import re
import runpy

import pytest

from tests import kit

PAGES = [kit.ROOT / "README.md", *sorted((kit.ROOT / "docs").glob("*.md"))]


def python_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if python_of(page)], ids=lambda page: page.name)
def test_the_python_in_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.py").write_text(python_of(page))
    assert {"explorer", "LENS"} & runpy.run_path("page.py").keys()


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        prose = "".join(page.read_text().split("```")[::2])
        for link, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", prose):
            assert (page.parent / link).exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", (page.parent / link).read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings], (
                    page.name
                )
