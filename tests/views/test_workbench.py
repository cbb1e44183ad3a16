"""Editing a kernel and watching its threads, as the viewer asks for them."""

import pytest
import tvm_ffi

import explorer
from explorer.execution.results import Timing
from explorer.protocol.editing import Undo
from explorer.protocol.runs import CheckBranch
from explorer.protocol.threads import AccessName, CaptureCall, GetAccessMap, GetBlockFigures
from explorer.protocol.workbench import EditKernel, GetKernelTexts, OpenSchedule, TryKernel
from explorer.views.replies.trials import time_row
from tests import kit
from tests.kit import CASES

NO_INPUTS = "", {}, None


def test_an_edit_is_a_branch_that_builds_can_be_edited_again_and_is_undone_at_once():
    trace = explorer.trace("example:mlp", target="cuda")
    ask, main = kit.session(trace)
    first, second = (change.function for change in trace["ApplyDefaultSchedule"].changes)
    code = {name: ask(GetKernelTexts(main, name)).schedule.text for name in (first, second)}
    with pytest.raises(explorer.InputError, match=r"\nline 2: (.*no block named|Cannot find)") as refusal:
        ask(EditKernel(main, first, "schedule", "\nsch.get_sblock('absent')"))
    assert refusal.value.line == 2 and trace.branches == ["main"]
    for name, tile in ((first, 8), (second, 4), (first, 2)):
        ask(
            EditKernel(
                trace._branch.id, name, "schedule", code[name].replace("[None, 16])", f"[None, {tile}])")
            )
        )
    texts = {name: ask(GetKernelTexts(trace._branch.id, name)) for name in code}
    assert "[None, 4])" in texts[second].schedule.text and texts[first].edited == "schedule"
    assert not any(step.error for step in trace) and "MakePackedAPI" in trace
    assert kit.python(texts[first].python).returncode == 0
    assert ask(CheckBranch(trace._branch.id, *NO_INPUTS)).verdict == "ok"
    ask(Undo(trace._branch.id))
    assert len(trace.branches) == 3


def test_a_schedule_is_opened_once_and_ends_in_the_passs_own_kernel():
    trace = explorer.trace("example:attention", "zero,ApplyDefaultSchedule")
    (ask, main), scheduled = kit.session(trace), trace[-1].after["softmax"]
    assert ask(OpenSchedule(main, "softmax")) == ask(OpenSchedule(main, "softmax"))
    assert trace.branches == ["main", "schedule of softmax"]
    assert tvm_ffi.structural_equal(trace[-1].after["softmax"], scheduled)


@pytest.mark.parametrize(
    ("old", "new", "verdict", "figure"),
    [
        ("* 32 + row]", "* 32 + 0]", "differs", None),
        ("= x[b * 32 + row, t]", "= x[b * 32 + row + 1, t]", "hazard", None),
        (None, None, "agrees", ("bank ways, load of tile", "32", "1")),
    ],
)
def test_a_trial_of_edited_tir_says_what_it_did(old, new, verdict, figure):
    trace = explorer.trace(CASES / "kernels/transpose_tiled.py", target="cuda" if figure else "metal")
    (ask, main), kernel = kit.session(trace), "transpose_tiled"
    text = ask(GetKernelTexts(main, kernel)).tir.text
    padded = (
        text.replace("row * 32 + t]", "row * 33 + t]")
        .replace("t * 32 + row", "t * 33 + row")
        .replace("1024", "1056")
    )
    ask(EditKernel(main, kernel, "tir", text.replace(old, new) if new else padded))
    trial = ask(TryKernel(trace._branch.id, kernel, "auto" if figure else "simulator", *NO_INPUTS))
    rows = [(row.label, row.original, row.edited) for row in trial.rows]
    assert (trial.verdict, trial.original) == (verdict, "main"), trial
    assert any(row[0].startswith("time on") for row in rows) == bool(figure), trial.notes
    assert not figure or (figure in rows and ("shared memory, bytes", "4,096", "4,220") in rows)


def test_tir_that_changes_the_parameters_or_does_not_parse_is_refused_with_its_line():
    ask, main = kit.session(explorer.trace(CASES / "kernels/transpose_direct.py", target="cuda"))
    text = ask(GetKernelTexts(main, "transpose_direct")).tir.text
    with pytest.raises(explorer.InputError, match="Its callers need"):
        ask(EditKernel(main, "transpose_direct", "tir", text.replace("(32, 64)", "(32, 65)")))
    for mistake in ("z[b, t]", "x[b, t"):
        with pytest.raises(explorer.InputError) as refusal:
            ask(EditKernel(main, "transpose_direct", "tir", text.replace("x[b, t]", mistake)))
        assert refusal.value.line == len(text.splitlines())


def watch(name):
    ask, main = kit.session(explorer.trace(CASES / f"kernels/{name}.py", target="cuda"))
    return ask, ask(CaptureCall(main, name, *NO_INPUTS))


@pytest.mark.parametrize(
    ("name", "access", "iteration", "place", "words"),
    [
        ("transpose_direct", ("y", "y", "writes"), 0, lambda t: (t, 1), "32 sectors"),
        ("transpose_tiled", ("y", "tile", "reads"), 2, lambda t: (t, 2), "32 turns"),
        ("transpose_padded", ("y", "tile", "reads"), 0, lambda t: (t, t), "No request"),
    ],
)
def test_each_thread_is_drawn_on_the_element_that_it_touches(name, access, iteration, place, words):
    ask, call = watch(name)
    assert words in ask(GetBlockFigures(call.id, 1)).sentence
    found = ask(GetAccessMap(call.id, 1, AccessName(f"{name}_kernel", *access), iteration, None))
    cells = {
        t: (found.rows[cell.row], found.columns[cell.column]) for cell in found.cells for t in cell.threads
    }
    assert cells == {t: place(t) for t in range(32)}


def test_an_element_out_of_bounds_is_drawn_past_the_end_with_its_thread():
    ask, call = watch("missing_guard")
    side = call.hazards[0].sides[0]
    name = AccessName(side.launch, side.row, side.buffer, side.verb)
    found = ask(GetAccessMap(call.id, side.block, name, None, 0))
    (cell,) = (each for each in found.cells if each.state)
    assert cell.threads == [] and cell.name in call.hazards[0].message and len(found.suspects) == 1


TILE = """
@T.prim_func(s_tir=True)
def flip(x: T.Buffer((32, 32), "float32"), y: T.Buffer((32, 32), "float32")):
    T.func_attr({"tirx.is_scheduled": True, "tirx.noalias": True})
    for b in T.thread_binding(1, thread="blockIdx.x"):
        with T.sblock("tile"):
            tile = T.sblock_alloc_buffer((32, 32), "float32", scope="shared")
            for t in T.thread_binding(32, thread="threadIdx.x"):
                for row in range(32):
                    tile[row, t] = x[row, t]
            for t in T.thread_binding(32, thread="threadIdx.x"):
                for row in range(32):
                    y[row, t] = tile[t, row]
"""


@pytest.mark.parametrize(
    ("changes", "verdict", "words"),
    [
        ({"buffer((32, 32), scope": "buffer((32, 33), scope"}, "same", "storage_align"),
        (
            {
                "buffer((32, 32), scope": "buffer((32, 512), scope",
                "tile[row, t]": "tile[row, t * 16]",
                "tile[t, row]": "tile[t, row * 16]",
            },
            "fails",
            "shared",
        ),
    ],
)
def test_an_edit_that_changes_nothing_or_cannot_be_compiled_gets_no_tick(changes, verdict, words):
    trace = explorer.trace(TILE, target="cuda")
    ask, main = kit.session(trace)
    text = ask(GetKernelTexts(main, "flip")).tir.text
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    ask(EditKernel(main, "flip", "tir", text))
    trial = ask(TryKernel(trace._branch.id, "flip", "auto", *NO_INPUTS))
    assert trial.verdict == verdict and words in trial.message, trial
    assert not [row for row in trial.rows if row.label.startswith("time")]


def test_a_difference_in_time_counts_only_beyond_the_noise():
    def row(*medians):
        return time_row(
            "time", *([Timing(each, 1.0) for each in side] for side in (medians[:2], medians[2:]))
        )

    assert (row(100, 102, 50, 51).tone, row(100, 102, 270, 272).tone) == ("good", "bad")
    assert row(100, 270, 270, 272).tone == row(1000, 1000, 1020, 1020).tone == ""
    assert "within the noise" in row(100, 270, 270, 272).edited


def test_after_two_edits_each_kernel_is_tried_against_its_original_and_the_user_is_on_the_last_primitive():
    trace = explorer.trace("example:mlp", target="cuda")
    ask, main = kit.session(trace)
    names = [change.function for change in trace["ApplyDefaultSchedule"].changes]
    for name in names:
        code = ask(GetKernelTexts(main, name)).schedule.text.replace("[None, 16])", "[None, 8])")
        landed = trace[ask(EditKernel(trace._branch.id, name, "schedule", code)).step]
        assert landed._record.code and not trace[landed.index + 1]._record.code
    for name in names:
        trial = ask(TryKernel(trace._branch.id, name, "simulator", *NO_INPUTS))
        assert (trial.verdict, trial.original) == ("agrees", "main")


@pytest.mark.parametrize("scheduler", ["the user", "DLight"])
def test_the_starter_schedule_applies_to_a_kernel_that_is_already_scheduled(scheduler):
    source, kernel = CASES / "kernels/transpose_tiled.py", "transpose_tiled"
    if scheduler == "DLight":
        source = explorer.trace("example:mlp", target="cuda")["ApplyDefaultSchedule"].after
        kernel = "fused_matmul1_add1"
    trace = explorer.trace(source, target="cuda")
    ask, main = kit.session(trace)
    starter = ask(GetKernelTexts(main, kernel)).schedule.text
    assert "get_loops" in starter
    ask(EditKernel(main, kernel, "schedule", starter + "sch.annotate(block, 'mine', 1)"))
    assert len(trace.branches) == 2 and not any(step.error for step in trace)
