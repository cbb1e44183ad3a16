import functools

import pytest

import explorer
from explorer.execution import workers
from explorer.execution.devices import generated
from explorer.protocol.kernels import GetKernels
from explorer.worker import Monitor
from tests import kit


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
