import inspect
import itertools

import pytest
from tvm import s_tir

import explorer
from explorer.compiler.passes import catalog
from explorer.model import known_passes
from explorer.model.errors import InputError
from explorer.model.known_primitives import PRIMITIVES
from explorer.protocol import graphs, steps, summary, threads, workbench
from explorer.views.wording.primitives import describe_schedule
from tests import kit


def overview(trace):
    answer, branch = kit.session(trace)
    return next(each for each in answer(steps.GetOverview()).branches if each.id == branch)


def phases(trace):
    return [name for name, _ in itertools.groupby(step.phase for step in overview(trace).steps)]


@pytest.mark.releases
@pytest.mark.parametrize("target", ["llvm", "cuda", "webgpu"])
def test_every_pass_of_a_build_has_a_purpose_and_a_phase(target):
    trace = explorer.trace("example:mlp", "PowerAsProducts", target=target)
    assert [step.name for step in overview(trace).steps if not step.purpose] == []
    stretches = ["Your model", "Your passes", "Operators to kernels", "Memory and the VM", "Lowering kernels"]
    assert phases(trace) == [*stretches, "Host code", *(["Device code"] if target != "llvm" else [])]


@pytest.mark.releases
def test_every_primitive_and_every_pass_of_our_own_has_a_purpose():
    methods = (name for name, each in vars(s_tir.Schedule).items() if inspect.isfunction(each))
    others = (
        "_",
        "get",
        "sample_",
        "can_",
        "copy",
        "enter_",
        "fork_",
        "remove_rv",
        "seed",
        "show",
        "work_on",
    )
    assert {name for name in methods if not name.startswith(others)} - PRIMITIVES.keys() == set()
    assert all(known_passes.purpose(p.name) for p in catalog.pass_infos() if p.group in ("Edit", "CPU"))


def test_a_primitive_is_told_with_its_arguments_and_in_its_group():
    code = """k_0, k_1 = sch.split(k, [None, 16])
sch.bind(i_0_, 'blockIdx.x')
x_shared = sch.cache_read(matmul, read_buffer_index=0, storage_scope='shared')
a, b = sch.get_loops(x_shared); sch.bind(b, 'threadIdx.x')
b7 = sch.cache_read(matmul, read_buffer_index=1, storage_scope='local')
sch.unroll(""".splitlines()
    assert describe_schedule((line.split("sch.")[-1].split("(")[0], line) for line in code) == [
        ("split k by 16", "Tiling"),
        ("bind i_0 to blockIdx.x", "Mapping to threads"),
        ("copy x into shared memory", "Staging in shared memory"),
        ("bind b to threadIdx.x", "Staging in shared memory"),
        ("copy an input of matmul into local memory", "Staging in local memory"),
        ("unroll", "Scheduling"),
    ]


def test_a_saved_trace_says_what_each_step_did(attention, tmp_path):
    attention.save(tmp_path / "saved.rxtrace")
    trace = explorer.open_trace(tmp_path / "saved.rxtrace")
    answer, branch = kit.session(trace)
    for name, sentence in {
        "input": "Here, the module has 14 operators in 1 function.",
        "LegalizeOps": "Here, it turned 14 operators into calls of 11 kernels.",
        "FoldConstant": "It changed nothing here.",
        "FuseOps": "Here, it grouped 8 operators into 4 functions.",
        "VMShapeLower": "Here, 10 values lost their shape.",
        "FlattenBuffer": "Here, it changed 9 kernels.",
    }.items():
        counts = answer(steps.GetCounts(branch, trace[name].index))
        assert (counts.summary, counts.alarming) == (sentence, name == "VMShapeLower")
    model = answer(summary.GetModelSummary(branch))
    assert (model.operators[0], model.kernel_calls, model.weights) == (
        ("matmul", 7),
        11,
        "6 weights, 176.2 KiB",
    )
    ((given,), (out,)) = model.functions[0].inputs, model.functions[0].outputs
    assert (given.name, out.name, model.functions[0].more_inputs) == ("x", "out", 6)
    events = answer(graphs.GetHistory(branch, overview(trace).steps[0].after, "main", out.variable)).events
    assert (events[1].what, events[-1].what) == ("was grouped with other operators", "lost its shape")
    assert [(each.lens, each.count) for each in answer(summary.GetAllFindings(branch))] == [("memory", 7)]


def test_a_raw_error_comes_after_a_plain_sentence():
    failed = overview(explorer.trace("example:race", target="llvm")).steps[-1]
    assert failed.trouble.startswith("A kernel is written for a GPU") and "Error" in failed.error
    assert "needs LambdaLift" in overview(explorer.trace("example:branches", "default")).steps[-1].trouble
    answer, branch = kit.session(explorer.trace("example:mlp", "LegalizeOps"))
    with pytest.raises(InputError, match=r"^The edit could not be applied.\nline 1: NameError") as raised:
        answer(workbench.EditKernel(branch, "matmul", "schedule", "nothing"))
    assert raised.value.line == 1


def test_the_gallery_shows_what_it_says():
    layers = max(
        kit.graph_plan(explorer.trace("example:decoder", []), 0).sections, key=lambda s: len(s.labels)
    )
    assert layers.labels == [f"layer{n}" for n in range(6)]
    for name, kernel, hazards, cost in (
        ("race", "column_sums", True, 4),
        ("transpose", "transpose", False, 32),
    ):
        answer, branch = kit.session(explorer.trace(f"example:{name}", target="cuda"))
        call = answer(threads.CaptureCall(branch, kernel, "", {}, None))
        figures = answer(threads.GetBlockFigures(call.id, 0)).figures
        assert (bool(call.hazards), max(each.cost for each in figures)) == (hazards, cost)
