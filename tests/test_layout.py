"""Rules of the source tree that the import contract cannot state."""

import ast
from collections import Counter

from explorer.compiler.live import catalog
from tests import kit

SOURCES = {
    path: ast.parse(path.read_text())
    for path in (kit.ROOT / "explorer").rglob("*.py")
    if "node_modules" not in path.parts
}


def test_each_name_has_one_class():
    names = Counter(
        node.name for tree in SOURCES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []


def test_passes_are_named_in_one_table():
    names = {info.name for info in catalog.pass_infos() if info.group != "Pipeline"}
    names |= {name.rpartition(".")[2] for name in names}
    spelled = {
        path.name
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and str(node.value).removesuffix("(") in names
    }
    assert spelled == {"known_passes.py", "edits.py"}  # The second defines two passes, for export.
