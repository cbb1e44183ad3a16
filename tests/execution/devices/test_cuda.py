import functools
import random
import subprocess

import pytest
import tvm

import explorer
from explorer.execution import workers
from explorer.execution.devices import generated, nvrtc, wheels
from explorer.execution.profiles.ceilings import above_the_roof
from explorer.execution.results import Ceilings, KernelTime
from explorer.model import architectures
from explorer.protocol.kernels import GetKernels
from explorer.worker import Monitor
from tests import kit
from tests.simulator.test_targets import launch


@functools.cache
def status():
    return next(each for each in workers.jobs.survey(Monitor()) if each.name == "cuda")


def code_of(trace, name, target="cuda"):
    from explorer.compiler.compat.targets import make_target

    return generated.generate(trace["AttachGlobalSymbol"].after[name], name, make_target(target))


def launches(trace):
    ask, branch = kit.session(trace)
    return {each.name: each.launches for each in ask(GetKernels(branch))}


@pytest.mark.parametrize("example", ["mlp", "kernel"])
def test_the_examples_compile_to_cubin_with_figures_that_match_their_launches(example):
    trace = explorer.trace(f"example:{example}", target="cuda")
    for name, geometry in launches(trace).items():
        codes = code_of(trace, name) if name != "shape_func" else []
        assert sorted(code.name for code in codes) == sorted(each.name for each in geometry)
        for code in codes:
            x, y, z = map(int, next(each.block for each in geometry if each.name == code.name))
            assert (
                code.code.startswith('extern "C" __global__')
                and f"__launch_bounds__({x * y * z})" in code.code
            )
            assert 0 < code.resources.registers <= 255 and code.resources.spill_bytes == 0
            assert (code.resources.shared_bytes > 0) == (".shared" in code.resources.ptx)
            assert f".entry {code.name}" in code.resources.ptx and "EXIT" in code.resources.sass


@pytest.mark.releases
def test_launch_geometry_is_symbolic_where_it_is(attention):
    (softmax,) = launches(attention)["softmax"]
    assert (softmax.grid, softmax.block) == (["seq", "1", "1"], ["256", "1", "1"])
    assert "cse_" not in str(launches(attention))


def test_tvms_cuda_runtime_lacks_nothing_but_the_driver_once_the_wheels_are_loaded():
    done = kit.python(
        """
        import pathlib, tvm
        from explorer.execution.devices import cuda
        try:
            cuda.load_runtime()
            print("loaded", tvm.runtime.enabled("cuda"))
        except cuda.Unavailable as error:
            print(error)
        print("libcudart.so.13" in pathlib.Path("/proc/self/maps").read_text())
        """
    )
    lacking = "TVM's CUDA runtime does not load: libcuda.so.1: cannot open shared object file"
    assert done.stdout.startswith("loaded True" if status().works else lacking), done.stderr
    assert done.stdout.endswith("\nTrue\n")


@pytest.mark.parametrize(
    ("target", "language", "sign"),
    [("llvm", "LLVM", "define "), ("metal", "Metal", "kernel void"), ("webgpu", "WGSL", "@compute")],
)
@pytest.mark.releases
def test_other_targets_give_each_kernels_own_source(target, language, sign):
    (code,) = code_of(explorer.trace("example:shapes", target=target), "tir_exp", target)
    assert code.language == language and sign in code.code and "concatenate" not in code.code


def test_an_absent_gpu_gives_the_real_reason_and_no_fallback():
    if status().works:
        pytest.skip("this machine has an NVIDIA GPU")
    with pytest.raises(explorer.InputError, match="Cannot run on cuda") as refusal:
        explorer.run("example:mlp", device="cuda")
    assert status().detail in str(refusal.value)


def test_nvrtc_takes_what_tvms_own_build_takes():
    source = """#include <cuda.h>
__global__ void fill(const __grid_constant__ CUtensorMap map, float* out) {
  asm volatile("wgmma.fence.sync.aligned;");
  out[0] = INFINITY;
}"""
    assert ".target sm_90a" in nvrtc.compile_cuda(source, "sm_90").ptx
    with pytest.raises(explorer.RunError, match="wgmma"):
        nvrtc.compile_cuda(source, "sm_80")


def test_the_arithmetic_that_the_simulator_follows_is_what_nvrtc_generates():
    for statement, instructions in {
        "x[0] = powf(x[1], 2.0f)": ["lg2.approx.ftz.f32", "ex2.approx.ftz.f32"],
        "x[0] = max(x[1], x[2])": ["max.ftz.f32"],
        "x[0] = (signed char)x[1]": ["cvt.rzi.ftz.s32.f32"],
        "x[0] = (unsigned char)x[1]": ["cvt.rzi.ftz.u32.f32"],
    }.items():
        ptx = nvrtc.compile_cuda(f"__global__ void k(float* x) {{ {statement}; }}", "sm_90").ptx
        assert all(each in ptx for each in instructions) and "abs." not in ptx


def test_a_kernels_figures_have_its_dynamic_shared_memory_and_what_limits_it():
    kernel = explorer.load(launch((512, 1, 1), 18432, "shared.dyn"))["kernel"]
    (on_ampere,), (on_t4,) = (
        generated.generate(kernel, "kernel", tvm.target.Target({"kind": "cuda", "arch": arch}))
        for arch in ("sm_86", "sm_75")
    )
    assert on_ampere.resources.shared_bytes == on_t4.resources.shared_bytes == 73728
    held = on_ampere.resources.occupancy
    assert (held.blocks, held.share) == (1, 1 / 3) and held.limits == ("shared memory",)
    assert on_t4.is_refused and "sm_75 gives a block 65,536" in on_t4.note and not on_ampere.is_refused


CALCULATOR = """
#include <cstdio>
#include <cuda_occupancy.h>
int main() {
  cudaOccDeviceProp chip;
  cudaOccFuncAttributes kernel;
  cudaOccDeviceState state;
  cudaOccResult result;
  int threads;
  size_t shared;
  while (scanf("%d %d %d %zu %zu %d %d %zu", &chip.computeMajor, &chip.computeMinor,
               &chip.maxThreadsPerMultiprocessor, &chip.sharedMemPerMultiprocessor,
               &chip.reservedSharedMemPerBlock, &threads, &kernel.numRegs, &shared) == 8) {
    chip.maxThreadsPerBlock = kernel.maxThreadsPerBlock = 1024, chip.warpSize = 32, chip.numSms = 1;
    chip.regsPerBlock = chip.regsPerMultiprocessor = 65536, chip.sharedMemPerBlock = 49152;
    chip.sharedMemPerBlockOptin = chip.sharedMemPerMultiprocessor - chip.reservedSharedMemPerBlock;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = shared;
    int failed = cudaOccMaxActiveBlocksPerMultiprocessor(&result, &chip, &kernel, &state, threads, shared);
    printf("%d\\n", failed ? -1 : result.activeBlocksPerMultiprocessor);
  }
}
"""


def test_occupancy_and_refusals_agree_with_nvidias_own_calculator(tmp_path):
    headers = wheels.find("runtime", "cuda_occupancy.h").parent
    compiling = ["g++", "-xc++", "-", f"-I{headers}", "-o", tmp_path / "calculator"]
    subprocess.run(compiling, input=CALCULATOR, text=True, check=True)
    chance = random.Random(0)
    cases = [
        (chip, chance.randint(1, 2 ** chance.randint(5, 10)), chance.randint(8, 255), shared)
        for chip in architectures.ARCHITECTURES.values()
        for shared in (chance.randrange(2 ** chance.randint(1, 18)) for _ in range(300))
    ]
    lines = [
        f"{chip.name[3:-1]} {chip.name[-1]} {chip.most_warps * 32} {chip.shared_kib << 10} {chip.reserved} "
        + " ".join(map(str, launch))
        for chip, *launch in cases
    ]
    done = subprocess.run([tmp_path / "calculator"], input="\n".join(lines), text=True, capture_output=True)
    expected = list(map(int, done.stdout.split()))
    assert [chip.occupancy(*launch).blocks for chip, *launch in cases] == expected
    refused = [
        architectures.refusal(chip.name, (1, 1, 1), (threads, 1, 1), 0, shared, registers) is not None
        for chip, threads, registers, shared in cases
    ]
    assert refused == [each == 0 for each in expected] and 0 < sum(refused) < len(cases) / 2


def test_a_kernel_above_a_roof_is_explained_and_tensor_cores_have_their_own():
    kernels = [
        KernelTime(name, 1, 1.0, flops=flops, bytes=size)
        for name, flops, size in (("cached", 1, 2e4), ("narrow", 2e5, 1), ("tiles", 2e5, 1), ("plain", 1, 1))
    ]
    sloping, flat = above_the_roof(kernels, Ceilings(100, 10, 1000), {"tiles"})
    assert "sloping roof: cached." in sloping and "flat roof: narrow." in flat
    assert above_the_roof(kernels[2:], Ceilings(100, 10, 1000), {"tiles"}) == []
