"""Rules of the source tree that the import contract cannot state."""

import ast
import graphlib

import msgspec
import pytest

from explorer.compiler.passes import catalog
from explorer.protocol import typescript
from tests import kit

SOURCES = {
    path: ast.parse(path.read_text())
    for path in (kit.ROOT / "explorer").rglob("*.py")
    if "node_modules" not in path.parts
}


def test_two_types_of_one_name_cannot_both_reach_the_viewer():
    first, second = (msgspec.defstruct("Row", [(name, int)]) for name in "ab")
    with pytest.raises(TypeError, match="named Row"):
        typescript._Module().schema(msgspec.inspect.type_info(tuple[first, second]))


def test_passes_are_named_in_one_table():
    names = {info.name for info in catalog.pass_infos() if info.group != "Pipeline"}
    names |= {name.rpartition(".")[2] for name in names}
    spelled = {
        path.name
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and str(node.value).removesuffix("(") in names
    }
    # The others define passes, which are exported as they stand and so cannot use the table.
    assert spelled == {"known_passes.py", "edits.py", "packing.py", "fast_math.py", "rows.py"}


def test_there_is_no_import_circle():
    import grimp  # It comes with the linters, which the environments of other releases lack.

    graph = grimp.build_graph("explorer", cache_dir=None)
    graphlib.TopologicalSorter(
        {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    ).prepare()


def test_a_vm_is_made_in_one_place():
    calls = (
        (path, node.func)
        for path, tree in SOURCES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call)
    )
    makers = sorted(path.name for path, callee in calls if ast.unparse(callee).endswith("VirtualMachine"))
    assert makers == ["device.py", "library.py"]  # The second loads an export as its user would.
