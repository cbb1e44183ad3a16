"""Runs in an environment of its own, since torch doubles the time that importing TVM takes."""

import pytest

import explorer


@pytest.mark.torch
def test_gpt2s_failure_in_codegen_is_traced_to_a_source_operator():
    import torch
    import transformers
    from tvm.relax.frontend.torch import from_exported_program

    config = transformers.GPT2Config(
        n_layer=2, n_embd=64, n_head=2, vocab_size=100, use_cache=False, return_dict=False
    )
    program = torch.export.export(
        transformers.GPT2Model(config).eval(), (torch.ones(1, 8, dtype=torch.int64),)
    )
    result = explorer.check(from_exported_program(program))
    assert (result.verdict, result.pass_name) == ("error", None), result
    assert "Code generation fails" in result.message and f"`{result.binding}` (cumsum)" in result.message
