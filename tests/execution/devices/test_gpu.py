"""TVM's CUDA runtime: on an NVIDIA GPU if there is one, and otherwise on the stand-in for its driver."""

import re
import subprocess
import sys

import numpy as np
import pytest
import tvm

import explorer
from explorer.diagnose import device_tests
from explorer.execution import workers
from explorer.execution.faults import DeviceFault, run_error
from explorer.frontends.source import as_source
from explorer.worker import Monitor
from tests import kit
from tests.execution.devices import stand_in
from tests.kit import script, tensor
from tests.simulator.test_targets import launch

pytestmark = pytest.mark.gpu
WEIGHTS = kit.CASES / "kernel_faults/graph_weights.py"
GRAPHS = {"relax.backend.use_cuda_graph": True}
SMALL = script(f"x: {tensor('n')}", "a = R.exp(x); b = R.nn.softmax(a)", dataflow=True)


def status():
    return next(each for each in workers.jobs.survey(Monitor()) if each.name == "cuda")


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    """The stand-in's, or None on a real GPU."""
    if status().works:
        yield None
        return
    made = tmp_path_factory.mktemp("stand-in")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in stand_in.build(made).items():
            patch.setenv(name, value)
        yield made


@pytest.fixture
def staged(folder, monkeypatch):
    """Sets what only the stand-in can be made to do."""
    if folder is None:
        pytest.skip("this is staged on the stand-in, which is not used beside a real GPU")
    return lambda **settings: [monkeypatch.setenv(f"STAND_IN_{k}", v) for k, v in settings.items()]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=kit.ROOT)


def products(inputs):
    return np.linalg.multi_dot(list(inputs.values()))


def test_a_run_is_profiled_and_its_values_are_read():
    result = explorer.run("example:branches", values=True)
    assert (result.device, result.mismatch) == ("cuda", None) and result.max_error < 1e-4
    assert min(each["median_us"] for each in result.kernels) > 0
    timed = [each for each in result.timeline if each["kind"] == "kernel"]
    assert len(timed) == sum(each["calls"] for each in result.kernels)


def test_a_roofline_has_its_ceilings(folder):
    result = explorer.run(SMALL, device="cuda", roofline=True)
    assert len(result.ceilings) == 3 and min(result.ceilings.values()) > (0 if folder else 10)


def test_figures_survive_the_drivers_cache():
    done = python(
        "from explorer.execution.devices import nvrtc\n"
        "source = '__global__ void fill(float* out) { out[threadIdx.x] = 1; }'\n"
        "print([nvrtc.resources(source + end, 'sm_90').registers > 0 for end in ('', ' ', '')])"
    )
    assert done.stdout == "[True, True, True]\n", done.stderr


def test_cuda_graphs_replay_on_live_weights_and_are_timed_against_off():
    result = explorer.run(WEIGHTS, device="cuda", cuda_graph=True)
    np.testing.assert_allclose(result.outputs[0], products(result.inputs), rtol=1e-3, atol=1e-4)
    assert result.mismatch is None and result.median_us_without_graph > 0
    assert [each["name"] for each in result.timeline] == ["main", "matmul", "CUDA graph 1", "matmul"]


def test_the_stand_in_shows_inputs_that_are_uploaded_anew(staged):
    done = python(
        f"""
import explorer, json, numpy as np
from explorer.execution.devices.cuda import Cuda
from explorer.execution.runner import LoadedCall
from tests import kit
device = Cuda()
vm, _ = kit.runner(explorer.load({str(WEIGHTS)!r}), device, json.dumps({GRAPHS})).load()
inputs = {{n: np.ones((32 if n else 4, 32), "float32") for n in range(5)}}
print([LoadedCall(device, vm, "main", inputs).outputs()[0][0, 0].item() for _ in range(2)])
"""
    )
    assert done.stdout == f"[{32.0**4}, nan]\n", done.stderr


def test_a_trace_with_graphs_on_counts_each_call_once_and_is_compared():
    trace = explorer.trace(WEIGHTS, target="cuda", options=GRAPHS)
    early, late = (
        explorer.run(trace[step], device="cuda", cuda_graph=step != 0) for step in (0, "RewriteCUDAGraph")
    )
    for result in (early, late):
        assert [(each["name"], each["calls"]) for each in result.kernels] == [("matmul", 4)]
        np.testing.assert_allclose(result.outputs[0], products(result.inputs), rtol=1e-3, atol=1e-4)
        assert result.mismatch is None and result.max_error < 1e-4
    assert late.median_us_without_graph is None and "cannot be timed against off" in repr(late)


def test_graphs_are_not_timed_against_off_when_nothing_is_captured():
    result = explorer.run(SMALL, device="cuda", cuda_graph=True, profile=False)
    assert result.median_us_without_graph is None and "No kernel can be captured" in repr(result)


def test_a_driver_is_profiled_with_graphs_on():
    arrays = [np.full((32 if n else 4, 32), 1 / 32, "float32") for n in range(5)]

    def thrice(vm, device):
        args = [tvm.runtime.tensor(each, device) for each in arrays]
        return [vm["main"](*args) for _ in range(3)]

    result = explorer.run(WEIGHTS, device="cuda", driver=thrice, cuda_graph=True)
    assert {each["name"]: each["calls"] for each in result.kernels} == {"matmul": 6, "CUDA graph 1": 3}
    assert result.max_error < 1e-6 and len(result.outputs) == 3


def test_a_launch_that_is_refused_names_its_binding_and_not_the_source():
    with pytest.raises(explorer.RunError) as failure:
        explorer.run(kit.CASES / "tall_grid.py", device="cuda")
    message = str(failure.value)
    assert "(1,70000,1)" in message and "`y` (tall)" in message and len(message) < 300


def test_an_old_gpu_is_unavailable_and_not_chosen(staged):
    staged(ARCH="61")
    assert not status().works and "sm_61" in status().detail
    result = explorer.run(SMALL, profile=False)
    assert result.device != "cuda" and "`auto` passed over cuda" in repr(result) and "sm_61" in repr(result)


def test_nvrtc_compiles_for_the_arch_of_the_target_with_tvms_own_options(staged, folder, monkeypatch):
    monkeypatch.setenv("TVM_CUDA_NVRTC_EXTRA_OPTS", "--ftz=false")
    for target, arch in ((None, "sm_90a"), ({"kind": "cuda", "arch": "sm_80"}, "sm_80")):
        explorer.run(SMALL, device="cuda", target=target, profile=False, compare=False)
        options = (folder / "options").read_text().split()
        assert {f"--gpu-architecture={arch}", "--use_fast_math", "--ftz=false"} <= set(options)


ONE_KERNEL = script(f"x: {tensor(4)}", "y = R.exp(x)")
FIRST_TRY = f"""
import explorer, tvm
print(tvm.runtime.enabled("cuda"), end=" ")
trace = explorer.trace({ONE_KERNEL!r}, target="cuda")
print(not any(step.error for step in trace), "sm_86" in trace.to_python(), end=" ")
print(all(row["registers"] for row in trace.table("kernels") if row["launch"]), end=" ")
checked = explorer.check({ONE_KERNEL!r}, target="cuda", quick=True)
result = explorer.run(trace, profile=False)
print(checked.verdict, "No GPU" in checked.message, result.device, result.mismatch, end=" ")
print(tvm.runtime.enabled("cuda"))
"""


@pytest.mark.parametrize("torch", ["13", "12", "none"])
def test_with_a_driver_and_no_toolkit_all_works_whichever_cuda_pytorch_has_loaded(staged, torch):
    staged(TORCH=torch, ARCH="86")
    done, loaded = python(FIRST_TRY), torch == "13"
    assert done.stdout == f"{loaded} True True True ok False cuda None {loaded}\n", done.stderr


def test_the_toolkit_is_hidden_from_these_tests(staged):
    done = python(f"import explorer, tvm; tvm.compile(explorer.load({SMALL!r}), 'cuda')")
    assert "Cannot find CUDA path" in done.stderr


def test_the_devices_own_tests_pass():
    reply = kit.command_json("devices", "--test", "--device", "cuda")
    assert {each["outcome"] for each in reply["tests"]} == {"passed"} and len(reply["tests"]) == 12


@pytest.mark.parametrize(
    ("fault", "only", "said"),
    [
        ({"WRONG": "concatenate_kernel"}, "example shapes", "differs from the CPU's"),
        ({"CLOCK": "1000"}, "timing", "by the host's clock"),
    ],
)
def test_the_devices_own_tests_find_a_planted_fault(staged, fault, only, said):
    staged(**fault)
    done = kit.command("devices", "--test", "--device", "cuda", "--only", only)
    assert done.returncode == 1 and f"{only} | failed |" in done.stdout and said in done.stdout, done.stdout


def test_a_t4_refuses_too_much_shared_memory_as_the_simulator_says(staged, monkeypatch):
    staged(ARCH="75")
    # It asks for as much as DLight's float16 matmul, which takes far longer to schedule.
    monkeypatch.setattr(device_tests, "TILES", as_source(launch((512, 1, 1), 18432, "shared.dyn")))
    (test,) = kit.command_json("devices", "--test", "--device", "cuda", "--only", "tensor")["tests"]
    assert test["outcome"] == "passed" and "is refused" in test["detail"] and "65,536" in test["detail"]


def test_a_block_with_too_many_registers_is_refused_by_the_device_and_by_the_simulator():
    with pytest.raises(explorer.RunError, match="OUT_OF_RESOURCES"):
        explorer.run(kit.CASES / "many_registers.py", device="cuda", dims={"n": 1024})
    result = explorer.check(kit.CASES / "many_registers.py", target="cuda", dims={"n": 1024})
    assert result.verdict == "hazard" and "registers each" in result.message, result


@pytest.mark.parametrize(
    ("sound", "error", "said"),
    [
        ("0", "700", "Running main.*illegal.*faults in softmax, which computes `b`"),
        ("3", "702", "Timing main.*reports a fault: launch time"),
    ],
)
def test_a_fault_on_the_device_is_a_message(staged, sound, error, said):
    staged(FAULT="softmax_kernel", SOUND_LAUNCHES=sound, ERROR=error)
    with pytest.raises(explorer.RunError, match=said) as failure:
        explorer.run(SMALL, device="cuda")
    assert not hasattr(failure.value, "__notes__") and "\n" not in str(failure.value)


def test_every_sticky_error_is_known_by_the_drivers_name_and_by_the_runtimes_text():
    rows = re.findall(r'\{(\d+), \{"(\w+)", "(.*)"', (stand_in.HERE / "driver.cc").read_text())
    for number, *words in rows:
        is_sticky = int(number) not in (1, 200, 701, 900)
        assert [isinstance(run_error("", Exception(each)), DeviceFault) for each in words] == [is_sticky] * 2
    assert len(rows) == 14


SERVER = """
import sys, tvm
from tvm import rpc
def no_toolkit():
    import tvm
    tvm.register_global_func("tvm_callback_cuda_compile", lambda *_: 1 / 0, override=True)
server = rpc.Server("127.0.0.1", 9500, 9599, silent=True, server_init_callback=no_toolkit)
print(server.port, flush=True)
sys.stdin.read()
server.terminate()
"""


def test_a_client_without_a_driver_sends_a_cubin(staged):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVER], **pipes) as server:
        address = f"rpc://127.0.0.1:{server.stdout.readline().strip()}/cuda"
        staged(NO_DRIVER="1")
        done = python(
            f"import explorer, tvm; result = explorer.run({SMALL!r}, device={address!r})\n"
            "print(tvm.runtime.enabled('cuda'), result.max_error < 1e-5, len(result.kernels))"
        )
    assert done.stdout == "False True 2\n", done.stderr
