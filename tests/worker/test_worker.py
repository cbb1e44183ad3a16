"""The worker, forked and spawned."""

import psutil
import pytest

import explorer
from explorer.model.errors import Cancelled
from explorer.worker import Jobs, Monitor, Worker, WorkerLost
from tests import kit

jobs = Jobs("tests.worker.jobs")


@pytest.fixture(params=["fork", "spawn"])
def method(request, monkeypatch):
    monkeypatch.setenv("RELAX_EXPLORER_START", request.param)


def test_a_job_reports_progress_and_sees_its_callers_surroundings_as_they_are_now(
    method, tmp_path, monkeypatch
):
    jobs.surroundings(Monitor(), "COLOUR")
    monkeypatch.setenv("COLOUR", "teal")
    monkeypatch.chdir(tmp_path)
    said = []
    assert jobs.surroundings(Monitor(said.append), "COLOUR") == ("teal", tmp_path)
    assert said == ["Looking"]


def test_a_crash_is_reported_with_where_it_was_and_the_next_job_gets_a_new_object(method):
    worker = Worker("tests.worker.jobs")
    counter = worker.hold("tests.worker.jobs:Counter", lambda: (10,))
    first = counter(Monitor()).pid()
    assert [counter(Monitor()).next() for _ in range(2)] == [11, 12]
    with pytest.raises(WorkerLost, match="SIGSEGV") as lost:
        counter(Monitor()).crash()
    assert (lost.value.cause, lost.value.doing, lost.value.position) == ("crash", "Falling", ("kernel", "k"))
    assert counter(Monitor()).next() == 11
    second = counter(Monitor()).pid()
    worker.close()
    kit.wait_until(lambda: kit.is_gone(first) and kit.is_gone(second))


@pytest.mark.parametrize("cause", ["timeout", "cancel"])
def test_a_time_limit_or_a_cancel_ends_the_job_and_what_it_started(method, cause):
    family = []

    def note(text):
        family.extend(map(int, text.split()))
        if cause == "cancel":
            monitor.cancelled.set()

    monitor = Monitor(note, timeout=0.5 if cause == "timeout" else None)
    with pytest.raises(WorkerLost if cause == "timeout" else Cancelled) as ended:
        jobs.hang_with_a_child(monitor)
    assert isinstance(ended.value, explorer.RunError) == (cause == "timeout")
    assert len(family) == 2
    kit.wait_until(lambda: all(map(kit.is_gone, family)))


def test_a_crash_is_seen_although_a_fork_of_the_job_holds_its_pipe(method):
    with pytest.raises(WorkerLost, match="status 3"):
        jobs.exit_leaving_a_fork(Monitor())


def test_a_failures_message_is_its_cause(method):
    with pytest.raises(explorer.RunError) as failure:
        jobs.fail(Monitor())
    assert str(failure.value) == "KeyError: 'missing'" and "in fail" in failure.value.__notes__[0]


def test_the_product_runs_in_spawned_workers(monkeypatch):
    monkeypatch.setenv("RELAX_EXPLORER_START", "spawn")
    result = explorer.run(explorer.trace("example:mlp", "LegalizeOps", isolate=True)[1], device="cpu")
    assert result.outputs[0].shape == (8, 10) and len(result.kernels) == 5


def test_an_unregistered_packed_function_is_named():
    body = 'y = R.call_pure_packed("my.absent", x, ty_args=R.Tensor((2,), "float32"))'
    with pytest.raises(explorer.RunError) as failure:
        explorer.run(kit.script(f"x: {kit.tensor(2)}", body), device="cpu")
    assert str(failure.value).startswith("The module calls the packed function my.absent, which is not")


def test_workers_are_forked_from_one_server_that_has_tvm_and_no_device():
    explorer.run("example:mlp", device="webgpu", profile=False, compare=False)
    first, second = (jobs.parent_with_tvm(Monitor()) for _ in range(2))
    assert first == second and first is not None
    libraries = " ".join(each.path for each in psutil.Process(first).memory_maps())
    assert "libtvm" in libraries and not any(name in libraries for name in ("vulkan", "wgpu", "libcuda."))


def test_killing_the_server_costs_only_the_job_that_was_running():
    def kill_the_server(text):
        family.extend(map(int, text.split()))
        psutil.Process(family[0]).parent().kill()

    family = []
    with pytest.raises(WorkerLost, match="lost, along with the server"):
        jobs.hang_with_a_child(Monitor(kill_the_server))
    kit.wait_until(lambda: all(map(kit.is_gone, family)))
    assert jobs.pid(Monitor())


def test_the_memory_cap_stays_under_the_limit_that_the_caller_has():
    done = kit.python(
        """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (5_000_000 * 1024,) * 2)
        from explorer.worker import Jobs, Monitor
        for wanted in (2**34, 2**31):
            print(Jobs("tests.worker.jobs").data_limit(Monitor(memory=wanted)))
        """
    )
    assert done.stdout.split() == [str(5_000_000 * 1024), str(2**31)], done.stderr


@pytest.mark.releases
def test_a_string_of_tvms_arrives_as_a_plain_one():
    assert type(jobs.name_from_tvm(Monitor())["name"]) is str
