"""Runs in an environment of its own, since torch doubles the time that importing TVM takes."""

import re
import runpy

import nbclient
import pytest

import explorer
from tests import kit
from tests.course import COURSE, HIDES_WARNINGS, assert_ran, copy_graders, with_answers

pytestmark = pytest.mark.torch


def test_gpt2s_failure_in_codegen_is_traced_to_a_source_operator():
    import torch
    import transformers
    from tvm.relax.frontend.torch import from_exported_program

    config = transformers.GPT2Config(
        n_layer=1, n_embd=64, n_head=2, vocab_size=100, use_cache=False, return_dict=False
    )
    program = torch.export.export(
        transformers.GPT2Model(config).eval(), (torch.ones(1, 8, dtype=torch.int64),)
    )
    result = explorer.check(from_exported_program(program))
    assert (result.verdict, result.pass_name) == ("error", None), result
    assert "Code generation fails" in result.message and f"`{result.binding}` (cumsum)" in result.message


def test_the_import_departs_at_the_module_and_the_line():
    from tests.cases.imports import pooled_blocks

    result = explorer.check(pooled_blocks.export())
    assert (result.verdict, result.pass_name, result.compared_with) == ("wrong-result", "import", ["torch"])
    origin = result.origin
    assert (origin.name, origin.operator, origin.line) == ("blocks.1", "aten.avg_pool2d", 15)
    assert origin.file.endswith("pooled_blocks.py") and "divisor_override" in result.message
    assert result.trace[0].lineage(result.binding).origin == origin


def test_a_fault_shows_beside_a_mask_and_in_a_container_that_pytorch_cannot_save():
    import torch

    class Masked(torch.nn.Module):
        def forward(self, x, *, y):
            pooled = torch.nn.functional.avg_pool2d(x, 3, 1, 1, divisor_override=4)
            return y.topk(2), torch.cat([pooled, torch.full_like(x, -1e9)])

    result = explorer.check(torch.export.export(Masked(), (torch.ones(1, 1, 4, 4),), {"y": torch.ones(4)}))
    assert (result.pass_name, result.origin.operator) == ("import", "aten.avg_pool2d"), result


OWN_IMPORT = """
from tvm import relax
from tvm.relax.frontend.torch import from_exported_program
mod, _ = relax.frontend.detach_params(from_exported_program(export(), keep_params_as_input=True))
relax.get_pipeline("zero")(mod)
"""


def test_record_knows_the_origins_of_a_scripts_own_import(tmp_path):
    (tmp_path / "own.py").write_text((kit.CASES / "imports/pooled_blocks.py").read_text() + OWN_IMPORT)
    assert kit.command("record", tmp_path / "own.py", "-o", tmp_path / "t.rxtrace").returncode == 0
    origin = explorer.open_trace(tmp_path / "t.rxtrace")["FuseTIR"].lineage("avg_pool2d").origin
    assert (origin.name, origin.line) == ("blocks.1", 15)


def test_unsupported_operators_and_a_module_that_is_not_exported_are_explained():
    import torch

    class Odd(torch.nn.Module):
        def forward(self, x):
            return torch.special.bessel_j0(torch.digamma(x))

    with pytest.raises(explorer.InputError, match=r"(?s)2 .*digamma, in `Odd` at test_torch.py:\d+.*bessel"):
        explorer.load(torch.export.export(Odd(), (torch.ones(2),)))
    with pytest.raises(explorer.InputError, match=r"torch\.export\.export"):
        explorer.load(Odd())


def test_a_resnet_has_origins_everywhere_and_agrees_with_pytorch(tmp_path):
    import torch
    import transformers

    torch.manual_seed(0)
    layout = transformers.ResNetConfig(  # ResNet-18's, a quarter as wide.
        layer_type="basic", depths=[2, 2, 2, 2], embedding_size=16, hidden_sizes=[16, 32, 64, 128]
    )
    model = transformers.ResNetForImageClassification(layout).eval()
    torch.export.save(torch.export.export(model, (torch.ones(1, 3, 32, 32),)), path := tmp_path / "r.pt2")
    result = explorer.check(path)
    assert (result.verdict, result.compared_with[0]) == ("ok", "torch"), result
    first, legalized = result.trace[0], result.trace["LegalizeOps"]
    calls = re.findall(r"(\w+): .* = R\.[\w.]+\(", first.after["main"].script())
    assert len(calls) > 70 and all(first.lineage(name).origin.line for name in calls)
    kernels = [each.name_hint for each in legalized.after.get_global_vars() if each.name_hint != "main"]
    assert all(legalized.lineage(name).origin for name in kernels)


def test_the_lesson_runs_twice_with_no_warning_and_grades_its_answers(monkeypatch, tmp_path):
    monkeypatch.delenv(HIDES_WARNINGS)
    monkeypatch.setenv("PYTHONPATH", str(kit.ROOT))  # PyTorch's environment has only the dependencies.
    copy_graders(tmp_path)
    notebook = with_answers(next(COURSE.glob("12-*.ipynb")))
    assert_ran(nbclient.execute(notebook, tmp_path, allow_errors=True, store_widget_state=False))


def test_selu_loses_its_scale():
    import torch

    case = runpy.run_path(kit.CASES / "verdicts/selu_scale.py")
    result = explorer.check(torch.export.export(case["model"], case["args"]))
    assert (result.verdict, result.pass_name, result.origin.name) == ("wrong-result", "import", "1"), result


def two_faults():
    """As distilgpt2 has them: a running sum of bools, and an index of -1."""
    import torch

    class Last(torch.nn.Module):
        def forward(self, x):
            return (x * (x > 0).cumsum(-1)).sin()[:, -1]

    return torch.export.export(Last(), (torch.ones(2, 3, 4),))


FILLED_IN = [
    "return builder.emit(relax.op.cumsum(relax.op.astype(args[0], 'int64'), args[1]))",
    "return builder.emit(relax.op.take(args[0], relax.const(2, 'int64'), args[1]))",
]


def test_filling_in_the_offered_converters_leads_from_a_failure_to_agreement(tmp_path):
    program, path, blamed = two_faults(), None, []
    for number, body in enumerate(FILLED_IN):
        result = explorer.check(program, converters=path, quick=True)
        blamed.append(result.origin.operator)
        assert "You can convert" in result.message and result.origin.line
        path = tmp_path / f"converters{number}.py"
        path.write_text(re.sub("raise NotImplementedError.*", body, result.converter))
    assert blamed == ["aten.cumsum", "aten.select"]
    names = runpy.run_path(path)
    names["test_convert_cumsum"]()
    result = explorer.check(program, converters=names["converters"], quick=True)
    assert (result.verdict, result.compared_with[0]) == ("ok", "torch"), result


def test_reduce_cuts_a_program_down_to_the_node(tmp_path):
    import torch

    torch.export.save(two_faults(), tmp_path / "model.pt2")
    done = kit.command("reduce", tmp_path / "model.pt2", "-o", tmp_path / "repro.py")
    assert "nodes to 1" in done.stdout, done.stderr
    code = (tmp_path / "repro.py").read_text()
    assert "aten.cumsum" in code and "aten.sin" not in code
    with pytest.raises(AssertionError, match="int64"):
        runpy.run_path(tmp_path / "repro.py")


def test_a_failed_import_has_the_module_so_far_and_an_int_argument_is_explained():
    import torch

    class Lacking(torch.nn.Module):
        def forward(self, x, times=1):
            return torch.special.bessel_j0(x.relu()) * times

    result = explorer.check(torch.export.export(Lacking(), (torch.ones(4),)))
    assert "R.nn.relu" in result.trace[0].after["main"] and "(not imported)" in result.trace[0].after["main"]
    with pytest.raises(explorer.InputError, match=r"`times`.* is 3.*only tensors"):
        explorer.load(torch.export.export(Lacking(), (torch.ones(4), 3)))
