"""The report and the app in Firefox, which Playwright cannot drive as distributions ship it."""

import shutil

import pytest
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from benchmarks import browser
from tests import kit

pytestmark = pytest.mark.browser
FIND = """const within = (root) => [...root.querySelectorAll(arguments[0]),
    ...[...root.querySelectorAll("*")].flatMap((each) => each.shadowRoot ? within(each.shadowRoot) : [])];
    return within(document).find((each) => each.textContent.includes(arguments[1]));"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    driver = Marionette(
        port=browser.free_port(),
        bin=shutil.which("firefox-esr") or shutil.which("firefox"),
        headless=True,
        gecko_log=str(tmp_path_factory.mktemp("firefox") / "log"),
    )
    driver.start_session()
    yield driver
    driver.quit(clean=True, in_app=False)


@pytest.mark.parametrize("host", ["report", "app"])
def test_a_value_is_selected_stepped_and_kept_across_a_reload(firefox, host, attention, url, tmp_path):
    def find(selector, text=""):
        return kit.wait_until(lambda: firefox.execute_script(FIND, [selector, text]))

    attention.to_html(tmp_path / "report.html")
    firefox.navigate(
        f"{(tmp_path / 'report.html').as_uri()}#step=0"
        if host == "report"
        else f"{url}?example=attention&target=cuda&step=0"
    )
    find(".edge")
    find(".node[data-name=query] .title").click()
    find(".inspector .event", "VMShapeLower")
    firefox.actions.sequence("key", "keyboard").send_keys(Keys.RIGHT).perform()
    find(".node.chosen.rewritten")
    find("[role=tab]", "Text").click()
    firefox.refresh()
    find(".line.new[aria-current=true]", "query = R.call_tir")
