"""Runs the manual's examples. The site's strict build, in scripts/test, checks the rest."""

import doctest
import importlib
import inspect
import pkgutil
import re
import shlex

import pytest
import typer

import explorer
from explorer import cli
from scripts.manual.examples import carry_out, examples_in, shows
from tests import kit

PAGES = [kit.ROOT / "README.md", kit.ROOT / "CHANGELOG.md", *sorted((kit.ROOT / "docs").glob("*.md"))]
COMMANDS = typer.main.get_command(cli.app).commands


def commands_in(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", "").splitlines())
    return [words[1:] for words in lines if words[:1] == ["relax-explorer"]]


def assert_is_a_command(words):
    flags = {word for word in words[: [*words, "--"].index("--")] if re.match(r"--?[a-z]", word)}
    assert flags <= {flag for option in COMMANDS[words[0]].params for flag in option.opts}, words


@pytest.mark.parametrize("page", [each for each in PAGES if "```" in each.read_text()], ids=lambda p: p.name)
def test_the_examples_of_a_page_print_what_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "page"}
    for example in examples_in(page.read_text()):
        printed = carry_out(example, variables)
        for words in commands_in(example.code) if example.language == "sh" else ():
            assert_is_a_command(words)
            if example.output:
                done = kit.command(*words)
                printed += done.stdout or done.stderr
        assert example.output is None or shows(example.output, printed), printed


@pytest.mark.parametrize(
    ("shown", "printed", "is_right"),
    [
        ("3 kernels\nin 1.2 ms", "3 kernels in 940 µs", True),
        ("to within 2.4e-07", "to within 1e-06", True),
        ("off by 1.4e-3,\n...\n", "off by 1.3e-3, and 0.5 more", True),
        ("it agrees exactly.", "it agrees to within 3e-05.", True),
        ("it agrees exactly.", "it agrees to within 0.5.", False),
        ("3 kernels", "4 kernels", False),
        ("off by 1.4e-3", "off by 1.4e-2", False),
        ("it is 2.5", "it is -2.5", False),
        ("ok", "ok, but", False),
        ("ok at 0.5 and\n...\n", "ok", False),
        ("ok\n...\n", "wrong-result: ok", False),
    ],
)
def test_an_output_may_differ_only_in_layout_times_and_rounding(shown, printed, is_right):
    assert shows(shown, printed) == is_right


def test_the_examples_in_docstrings_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    api = [each.name for each in pkgutil.iter_modules(explorer.api.__path__, "explorer.api.")]
    modules = map(importlib.import_module, ["explorer", "explorer.hosts.notebook", *api])
    results = [doctest.testmod(each, extraglobs={"explorer": explorer}, verbose=False) for each in modules]
    assert sum(each.attempted for each in results) and not any(each.failed for each in results)


@pytest.mark.parametrize(
    "name", [name for name in explorer.__all__ if name.islower() and "ipython" not in name]
)
def test_a_public_function_explains_its_arguments_and_has_an_example(name):
    text = inspect.getdoc(function := getattr(explorer, name))
    arguments = text.partition("Args:\n")[2].partition("\n\n")[0]
    assert re.findall(r"^    (\w+):", arguments, re.MULTILINE) == list(inspect.signature(function).parameters)
    assert f"explorer.{name}(" in text.partition("Examples:")[2]
    assert f"::: explorer.{name}\n" in (kit.ROOT / "docs/api.md").read_text()


def test_the_examples_in_the_help_are_commands():
    examples = [commands_in((each.help or "").partition("Example:")[2]) for each in COMMANDS.values()]
    assert any(examples)
    for words in (words for each in examples for words in each):
        assert_is_a_command(words)


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        prose = "".join(page.read_text().split("```")[::2])
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / link if link else page
            assert target.exists(), (page.name, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, (page.name, link, anchor)
