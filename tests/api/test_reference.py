"""Holds the product to docs/reference.md, and that page to the one that was released."""

import inspect
import re

import pytest
import typer

import explorer
from explorer import cli
from tests import kit

PAGES = [kit.ROOT / "tests/fixtures/reference-0.1.0.md", kit.ROOT / "docs/reference.md"]
pytestmark = pytest.mark.parametrize(
    "page", [path.read_text() for path in PAGES], ids=["released", "current"]
)


def not_yet_in(page):
    added = {"optimize", "drift", "optimization's result", "drift's result"}
    return added if page == PAGES[0].read_text() else set()


def assert_takes(function, arguments):
    """The documented arguments in their order, with their defaults, and any others optional."""
    documented = inspect.signature(eval(f"lambda {arguments}: None")).parameters
    actual = inspect.signature(function).parameters
    positional = [name for name, each in documented.items() if each.kind != each.KEYWORD_ONLY]
    assert list(actual)[: len(positional)] == positional
    for name, each in documented.items():
        assert actual[name].kind in (each.kind, each.POSITIONAL_OR_KEYWORD), name
        assert each.default in (each.empty, actual[name].default), name
    assert all(each.default is not each.empty for name, each in actual.items() if name not in documented)


def test_every_function_takes_its_arguments(page):
    functions = re.findall(r"^\| `(\w+)\((.*)\)` \|", page, re.MULTILINE)
    assert len(functions) >= 7
    for name, arguments in functions:
        assert_takes(getattr(explorer, name), arguments)
    assert issubclass(explorer.InputError, ValueError) and issubclass(explorer.RunError, RuntimeError)


@pytest.fixture(scope="module")
def results():
    trace = explorer.trace(kit.CASES / "lenses/purity.py", "LegalizeOps")
    mlp = explorer.trace("example:mlp", "LegalizeOps")
    return {
        "trace": trace,
        "step": mlp[1],
        "change": mlp[1].changes[0],
        "finding": trace[0].findings[0],
        "lineage": mlp[0].lineage("biased"),
        "comparison": mlp.compare(trace),
        "run's result": explorer.run("example:mlp", device="cpu"),
        "check's result": explorer.check("example:mlp"),
        "optimization's result": explorer.optimize(kit.script(f"x: {kit.tensor(4)}", "y = R.exp(x)")),
        "drift's result": explorer.drift("example:mlp"),
    }


def test_every_result_has_its_members(page, results):
    rows = dict(re.findall(r"^\| ([a-z' ]+) \| (`.*) \|$", page, re.MULTILINE))
    assert rows.keys() >= results.keys() - not_yet_in(page)
    for kind, members in rows.items():
        for name, arguments, parts in re.findall(r"`(\w+)(?:\(([^`]*)\))?`(?: \((.*?)\))?", members):
            member = getattr(results[kind], name)
            if f"`{name}(" in members:
                assert_takes(member, arguments)
            assert all(hasattr(member[0], part) for part in re.findall(r"\w+", parts))
    assert results["trace"]["LegalizeOps"] == results["trace"][1]


def test_every_command_takes_its_options(page):
    usage = re.search(r"```text\n(relax-explorer.*?)```", page, re.DOTALL)[1]
    flags = {
        each.split()[0]: set(re.findall(r"(?<=[ \[])--?[a-z][a-z-]*", each))
        for each in usage.split("relax-explorer ")[1:]
    }
    flags["reduce"] |= flags["check"] - {"--expected", "--html", "--quick", "--write-converter"}
    for name in ("serve", "trace", "run", "check", "reduce"):
        flags[name] |= {"--module"} | ({"--timeout"} if name != "serve" else set())
    flags["reduce"].add("--expected")
    flags["record"].add("--timeout")
    commands = typer.main.get_command(cli.app).commands
    for name, wanted in flags.items():
        wanted |= set() if name in ("serve", "lessons") else {"--json"}
        assert wanted <= {each for option in commands[name].params for each in option.opts}, name


@pytest.fixture(scope="module")
def printed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("printed")
    (folder / "s.py").write_text(
        "import tvm, explorer\n"
        f"tvm.relax.transform.LegalizeOps()(explorer.load({str(kit.CASES / 'lenses/purity.py')!r}))"
    )
    fault = kit.CASES / "faults/parallel_matmul_bias.py", "--passes", "CombineParallelMatmul"
    return {
        "trace": kit.command_json(
            "trace", kit.CASES / "lenses/purity.py", "--passes", "LegalizeOps", "-o", folder / "a"
        ),
        "record": kit.command_json("record", folder / "s.py"),
        "compare": kit.command_json("compare", folder / "a", folder / "a"),
        "run": kit.command_json(
            "run", kit.CASES / "kernels/missing_guard.py", "--device", "simulator", status=1
        ),
        "check": kit.command_json("check", *fault, status=1),
        "reduce": kit.command_json("reduce", *fault, "-o", folder / "repro.py"),
        "optimize": kit.command_json("optimize", "example:mlp"),
        "drift": kit.command_json("drift", "example:mlp"),
        "devices": kit.command_json("devices"),
    }


def paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield (*path, key)
        for item in inner if isinstance(inner, list) else ():
            yield from paths(item, (*path, key))


def test_every_json_key_is_printed(page, printed):
    block = re.search(r"```text\n(trace, record.*?)```", page, re.DOTALL)[1]
    forms = re.findall(r"^(\w+(?:, \w+)?) +(\{.*?)(?=^\w|\Z)", block, re.MULTILINE | re.DOTALL)
    assert {name for names, _ in forms for name in names.split(", ")} == printed.keys() - not_yet_in(page)
    for names, form in forms:
        documented = set(paths(eval(re.sub(r'("\w+")(?!:)', r"\1: 0", form.strip()))))
        for name in names.split(", "):
            assert documented <= set(paths(printed[name])), name


def test_the_widget_has_its_traits(page):
    viewer = explorer.explore("example:mlp", [])
    assert {"step", "selection", "function", "branch", "mode", "lens", "height"} <= viewer.traits().keys()
    assert viewer.trace[0].name == "input" and "main" in viewer.module.script() and viewer.panel().step == 0
    viewer.close()
