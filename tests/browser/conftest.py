import os

import pytest
from playwright.sync_api import expect

from benchmarks import browser

PATIENCE_MS = int(os.environ.get("PATIENCE_MS", 120_000))
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def url():
    with browser.panel_serve() as (address, _):
        yield address


@pytest.fixture(scope="module")
def chromium(request):
    """Drawing through a software GPU is slow, so only a module that says so has one."""
    with browser.chromium(
        browser.WEBGPU if hasattr(request.module, "USES_WEBGPU") else "--disable-gpu"
    ) as opened:
        yield opened


@pytest.fixture
def new_page(chromium, tmp_path, request):
    """Makes pages. The test fails if one throws, or asks for anything beyond this machine."""
    problems, pages, failures = [], [], request.session.testsfailed

    def make(**options):
        usual = {"viewport": {"width": 1200, "height": 900}, "reduced_motion": "reduce"}
        page = chromium.new_page(**usual | options)
        page.set_default_timeout(PATIENCE_MS)
        page.on(
            "pageerror",
            lambda error: "blob:" in str(error.stack) + str(error) and problems.append(error.stack),
        )
        page.on("pageerror", lambda error: "viewer.js" in str(error.stack) and problems.append(error.stack))
        local = ("http://127.0.0.1", "file:", "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(local) or problems.append(request.url))
        pages.append(page)
        return page

    yield make
    for number, page in enumerate(pages):
        if request.session.testsfailed > failures:
            page.screenshot(path=tmp_path / f"page-{number}.png")
        page.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    with browser.jupyterlab(folder) as address:
        yield address, folder
