"""A seeded random walk through the app. The screen always shows the place that the address names."""

import os
import random
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from benchmarks.browser import TOKEN
from tests.browser.driving import apply_pass

pytestmark = pytest.mark.browser
PASSES = ("ToNonDataflow", "LegalizeOps", "CanonicalizeBindings", "DeadCodeElimination")
SHOWN = """(root) => {
    const text = (selector) => root.querySelector(selector)?.textContent ?? null;
    return {
        url: location.href,
        step: text(".current span"),
        name: text(".current b"),
        view: text(".toolbar [role=tab][aria-selected=true]"),
        branch: root.querySelector("[aria-label=Branch]")?.value ?? "main",
        chosen: root.querySelector(".node.chosen")?.dataset.name ?? null,
        drawn: root.querySelector(".after .canvas > svg")?.getAttribute("aria-label") ?? null,
        legalized: !text(".canvas")?.includes("nn.relu"),
        passes: ["input", ...[...root.querySelectorAll(".bar")].slice(1).map((each) => each.dataset.name)],
    };
}"""


def settled(page):
    last = None
    while True:
        expect(page.locator(".current")).to_be_visible()
        expect(page.locator(".unanswered, .banner.busy")).to_have_count(0)
        if (now := page.locator(".viewer").evaluate(SHOWN)) == last:
            return now
        last = now
        page.wait_for_timeout(60)


def assert_shows_its_address(shown):
    address = {key: values[0] for key, values in parse_qs(urlsplit(shown["url"]).query).items()}
    step = int(address["step"])
    assert (shown["branch"], shown["view"].lower()) == (address.get("branch", "main"), address["view"])
    assert (shown["step"].partition("/")[0], shown["name"]) == (str(step), shown["passes"][step])
    if address["view"] == "graph":
        assert f"after {shown['name']}" in shown["drawn"]
        assert shown["legalized"] == ("LegalizeOps" in shown["passes"][: step + 1])
        assert "from" in address or shown["chosen"] == address.get("selection")


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKS", 1))))
def test_a_random_walk_never_shows_another_place_and_never_waits_for_ever(page, url, seed):
    chance = random.Random(seed)

    def click_any(selector):
        if count := page.locator(selector).count():
            page.locator(selector).nth(chance.randrange(count)).dispatch_event("click")

    def step():
        page.locator(".current").click()
        click_any(".pass .label")

    def start_a_run():
        page.get_by_role("tab", name="Run").click()
        page.get_by_role("button", name="Run from").click()

    def back():
        if page.evaluate("navigation.currentEntry.index") > 0:
            page.go_back()

    def select():
        page.get_by_role("tab", name="Graph").click()
        expect(page.locator(".node").first).to_be_attached()
        page.keyboard.press("ArrowDown")

    moves = {
        "step": step,
        "select": select,
        "branch": lambda: apply_pass(page, chance.choice(PASSES)),
        "undo": lambda: click_any(".step-bar button:text-is('Undo'):enabled"),
        "reload": page.reload,
        "back": back,
        "run": start_a_run,
        "cancel": lambda: (
            start_a_run(),
            page.evaluate("() => new Promise(requestAnimationFrame)"),
            page.keyboard.press("g"),
            cancel(),
        ),
        "reload in a run": lambda: (start_a_run(), page.reload()),
    }

    def cancel():
        page.locator(".viewer").evaluate("(root) => root.querySelector('.banner.busy button')?.click()")

    page.goto(f"{url}?token={TOKEN}&example=mlp&target=none&view=graph")
    settled(page)
    names = [*moves, *["step", "branch", "back", "select", "undo"] * 3]
    chance.shuffle(names)
    for count, name in enumerate(names, 1):
        moves[name]()
        print(count, name)
        assert_shows_its_address(settled(page))
