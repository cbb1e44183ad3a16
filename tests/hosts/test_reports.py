"""What a report holds, and that it is the same whichever process works it out."""

import gzip
import json
import os
import signal

import pytest
import tvm

import explorer
from explorer.analysis.lenses import lenses
from explorer.hosts.report import shares
from explorer.hosts.report.store import ReplyStore, Shelf
from explorer.protocol.editing import Download
from explorer.protocol.graphs import GetReading
from explorer.protocol.kernels import GenerateCode, GetKernels
from explorer.protocol.steps import GetPython, GetStep
from explorer.views.session import Session
from tests import kit


@pytest.fixture(scope="module")
def mlp():
    return explorer.trace("example:mlp", target="cuda")


@pytest.fixture
def offered(mlp):
    session, branch = Session(mlp._workspace), mlp._branch
    for index in range(len(mlp)):
        session.answer(GetStep(branch.id, index))
    views = [
        shares.KernelViewName.of(view) for view in session.views.views.values() if view.new.kind == "tir"
    ]
    steps = [index for index in branch.first_steps.values() if "main" in branch.context(index).tables]
    readings = [
        GetReading(branch.id, index, "main", lens.name, None)
        for index in steps
        for lens in lenses().values()
        if not lens.applies_to
    ]
    return session, [shares.Share(views=views), shares.Share(readings)]


def test_a_worker_gives_the_very_bytes_that_this_process_does(offered, monkeypatch):
    session, parts = offered
    expected = [part.work_out(session) for part in parts]
    assert expected[0]["GetPicture"].count > 20 and expected[1]["GetReading"].count > 20
    monkeypatch.delattr(shares.Share, "work_out")  # The worker has a copy of its own.
    with shares.Shares(session, helped=True) as sharing:
        sharing.send_trace()
        sharing.offer(parts)
        kit.wait_until(lambda: all(future.done() for _, future in sharing._offers))
        assert list(sharing.results()) == expected


def test_what_a_lost_worker_leaves_is_done_here(offered):
    (session, parts), before = offered, kit.workers()
    with shares.Shares(session, helped=True) as sharing:
        sharing.send_trace()
        sharing.offer(parts)
        os.kill(kit.wait_until(lambda: kit.workers() - before).pop(), signal.SIGKILL)
        assert list(sharing.results()) == [part.work_out(session) for part in parts]
    kit.wait_until(lambda: kit.workers() <= before)


def test_shelves_that_are_joined_keep_each_reply_with_its_request():
    joined = Shelf()
    for steps in ((0, 1, 2), (3, 4)):
        store = ReplyStore()
        for step in steps:
            store.add(GetPython(1, step), f"code {step // 2}")
        store.refuse(GetPython(2, steps[0]), "left out")
        joined.extend(store.close()["GetPython"])
    replies = [json.loads(each) for chunk in joined.chunks for each in gzip.decompress(chunk).split(b"\n")]
    index = json.loads(gzip.decompress(joined.index()))
    assert [replies[at] for at in index["places"]["[1]"].values()] == [f"code {n // 2}" for n in range(5)]
    assert index["starts"] == [0, 2] and index["places"]["[2]"] == {"0": "left out", "3": "left out"}


@pytest.mark.parametrize(
    ("target", "language"), [pytest.param("cuda", "CUDA", marks=pytest.mark.releases), ("webgpu", "WGSL")]
)
def test_a_recorded_builds_own_source_is_traced_and_is_what_generating_gives(tmp_path, target, language):
    from explorer.compiler.compat.targets import make_target

    with explorer.record() as trace:
        tvm.compile(explorer.load("example:mlp"), make_target(target).with_host("llvm"))
    trace.save(tmp_path / "run.rxtrace")
    (ask, branch), (ask_saved, saved) = map(kit.session, (trace, explorer.trace(tmp_path / "run.rxtrace")))
    kernel = next(each for each in ask_saved(GetKernels(saved)) if "matmul" in each.name)
    assert kernel.target == target and [each.language for each in kernel.code] == [language]
    assert [each.code for each in ask(GenerateCode(branch, kernel.name))] == [kernel.code[0].code]


def test_another_build_of_the_same_name_is_not_taken_for_the_kernels():
    built = explorer.trace(kit.script(f"x: {kit.tensor(64)}", "y = R.exp(x)"), target="cuda")
    other = built["AttachGlobalSymbol"].after["tir_exp"]
    with explorer.record() as trace:
        tvm.relax.transform.LegalizeOps()(explorer.load(kit.script(f"x: {kit.tensor(8)}", "y = R.exp(x)")))
        tvm.tirx.build(other, tvm.target.Target({"kind": "cuda", "arch": "sm_80"}))
    ask, branch = kit.session(trace)
    assert [(each.name, each.code) for each in ask(GetKernels(branch))] == [("tir_exp", [])]


def test_a_download_without_the_token_starts_no_worker(monkeypatch):
    session = Session(explorer.trace("example:mlp", target="llvm")._workspace)
    session.restriction = "No token."
    monkeypatch.delattr("explorer.worker.processes.start")
    monkeypatch.setattr("explorer.hosts.report.answers.LEAST_FUNCTIONS", 0)
    assert b"rx-GetKernels-0" in session.answer(Download("html")).data


def test_a_build_that_failed_is_not_tried_again_for_its_report(monkeypatch, tmp_path):
    @tvm.instrument.pass_instrument
    class Failing:
        def run_before_pass(self, mod, info):
            assert "MakePackedAPI" not in info.name

    with (
        explorer.record() as trace,
        pytest.raises(AssertionError),
        tvm.transform.PassContext(instruments=[Failing()]),
    ):
        tvm.compile(explorer.load("example:mlp"), "llvm")
    assert any(step.error for step in trace)
    monkeypatch.delattr("explorer.execution.workers.jobs")
    trace.to_html(tmp_path / "run.html")
    assert "rx-GenerateCode-0" not in (tmp_path / "run.html").read_text()
