import gc
import json
import subprocess
import threading
import weakref
from types import MethodType
from xml.etree import ElementTree

import graphviz
import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

import explorer
from explorer.execution.results import FunctionTime, KernelTime, RunData
from explorer.protocol.app import KeepPicture
from explorer.views import run_text
from tests import kit

HOSTILE = '</script><b>"\\N&amp;'


def hostile_trace():
    def rename(mod):
        return mod

    rename.__name__ = HOSTILE
    source = kit.script(
        f"x: {kit.tensor(2)}", f"y = R.call_pure_packed({HOSTILE!r}, x, sinfo_args={kit.tensor(2)})"
    )
    return explorer.trace(source, [rename, lambda mod: {}[HOSTILE]])


def drawn_text(graph):
    svg = subprocess.run(
        ["dot", "-Tsvg"], input=graph.source, capture_output=True, text=True, check=True
    ).stdout
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_step_gives_a_digraph_with_its_changes(attention):
    graph = attention["VMShapeLower"].graph()
    assert isinstance(graph, graphviz.Digraph) and "widened from f32[seq, seq]" in drawn_text(graph)


def test_a_primfunc_is_drawn_as_its_loops_and_blocks_with_their_buffers():
    text = drawn_text(explorer.trace("example:kernel", [])[0].graph("row_sums"))
    assert {
        "row × n, column × 16",
        "at first",
        "reads sums, table",
        "writes sums",
        "writes sums: f32[n]",
    } <= set(text)


def test_users_text_stays_text_in_dot_and_html():
    trace = hostile_trace()
    assert HOSTILE in drawn_text(trace[1].graph())
    for shown in (trace, trace[1], trace[2], trace[0].lineage("y")):
        assert "</script>" not in shown._repr_html_()


def test_everything_has_a_readable_repr(attention):
    step = attention["VMShapeLower"]
    assert "10 widened: lost seq" in repr(attention) and "10 widened: lost seq" in step._repr_html_()
    assert (
        repr(next(c for c in step.changes if c.kind == "widened"))
        == "<widened main.alloc: f32[seq, 64] → f32[?, ?]>"
    )


def test_a_widget_is_small_and_closing_it_frees_its_trace_and_worker():
    before = kit.workers()
    viewer = explorer.explore("example:mlp", isolate=True)
    assert len(str(viewer.get_state())) < 5000 and "LegalizeOps" in viewer._repr_mimebundle_()[0]["text/html"]
    workspace = weakref.ref(viewer.trace._workspace)
    viewer.close()
    gc.collect()
    assert workspace() is None and kit.workers() <= before


def test_the_widgets_module_follows_its_step_and_can_be_replaced():
    viewer = explorer.explore("example:mlp", "LegalizeOps")
    viewer.step = "LegalizeOps"
    assert viewer.step == 1 and "call_tir" in viewer.module.script()
    viewer.module = explorer.load("example:convnet")
    assert "call_tir(cls.conv2d" in viewer.module.script()


def test_the_cell_magic_opens_a_viewer():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "explorer")
    viewer = shell.run_cell_magic("relax", "mod --passes LegalizeOps", explorer.examples.text("mlp"))
    assert viewer.trace[1].name == "LegalizeOps" and "R.matmul" in shell.user_ns["mod"].script()
    with pytest.raises(UsageError, match="line 2"):
        shell.run_cell_magic("relax", "", "@R.function def\n")


def test_a_widget_sends_only_while_the_kernel_hands_it_a_message():
    viewer, threads = explorer.explore("example:mlp", []), []
    viewer.send = MethodType(
        lambda _, text: threads.append((threading.current_thread(), json.loads(text))), viewer
    )
    request = {
        "kind": "ApplyPasses",
        "branch": viewer.trace._branch.id,
        "step": 0,
        "passes": "zero",
        "options": "",
    }
    viewer._handle_custom_msg(json.dumps({"type": "Ask", "id": "1", "request": request}), [])
    while not any(reply["type"] == "Answered" and reply["id"] == "1" for _, reply in threads):
        viewer._handle_custom_msg(json.dumps({"type": "Poll", "id": "p", "waiting": ["1"]}), [])
    assert {thread for thread, _ in threads} == {threading.current_thread()}
    assert {reply["type"] for _, reply in threads} == {"Progress", "Stale", "Answered"}


def test_rounding_is_not_shown_as_time_outside_kernels():
    function = FunctionTime("main", 1, 8.0, 2.7e-12, (KernelTime("add", 1, 8.0, None, 8.0),))
    data = RunData("cpu", "a CPU", "llvm", "main", [], {}, {}, None, functions=(function,))
    assert run_text.profile_lines(data)[0][-1].split() == ["outside", "kernels", "0", "µs", "0.0%"]


def test_a_saved_picture_is_a_small_image_that_goes_when_its_step_is_undone():
    viewer = explorer.explore("example:mlp", "LegalizeOps")
    viewer.step = 1
    for wrong in ("<html>", "<svg>" + " " * 10**6):
        with pytest.raises(explorer.InputError, match="only an SVG picture"):
            viewer._answer(KeepPicture(wrong, ""), None)
    viewer._answer(KeepPicture("<svg><script/></svg>", '"><script>'), None)
    saved = viewer._saved._bundle(viewer.trace._branch)["text/html"]
    assert "<img" in saved and "<script" not in saved
    viewer.trace.undo()
    assert "<img" not in viewer._saved._bundle(viewer.trace._branch)["text/html"]
