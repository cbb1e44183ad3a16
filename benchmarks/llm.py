"""A published LLM through its driver, against PyTorch: `python -m benchmarks.llm [--check]`.

It needs the `torch` extra and `transformers`, and downloads 270 MB.
"""

import dataclasses
import functools
import statistics
import sys
import time
from typing import Any

import torch
import transformers

import explorer
from explorer.examples import llm

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "What does a compiler do?"
TOKENS = 12


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()
    chat = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    torch_seconds = []
    for _ in range(5):
        started = time.perf_counter()
        expected = model.generate(torch.tensor([prompt]), max_new_tokens=TOKENS, do_sample=False)[0].tolist()
        torch_seconds.append(time.perf_counter() - started)

    config = model.config.to_dict() | model.config.rope_parameters
    sizes = llm.LlamaSizes(**{each.name: config[each.name] for each in dataclasses.fields(llm.LlamaSizes)})
    mod, shapes = llm.export(sizes)
    weights = [model.model.state_dict()[name].numpy() for name in shapes]
    driver = functools.partial(llm.generate, weights=weights, prompt=prompt, count=TOKENS)

    results, seconds = [], []
    for profile in (False, True):
        started = time.perf_counter()
        results.append(explorer.run(mod, device="cpu", driver=driver, profile=profile))
        seconds.append(time.perf_counter() - started)
        assert results[-1].outputs[0].tolist() == expected[len(prompt) :], "The tokens are not PyTorch's."
    plain, profiled = results
    last = max(span["start_us"] + span["duration_us"] for span in profiled.timeline)
    attention = next(each for each in profiled.kernels if each["name"].startswith("batch_decode"))
    assert attention["calls"] == sizes.num_hidden_layers * (TOKENS - 1)
    print(profiled, f"\n\nThe same {TOKENS} tokens as PyTorch: {tokenizer.decode(plain.outputs[0])!r}")
    print(f"Plain generation: {plain.median_us / 1e6:.1f} s; profiled: {last / plain.median_us:.2f}× that.")
    print(f"`run`, with its compile: {seconds[0]:.0f} s; with a profile: {seconds[1] / seconds[0]:.2f}×.")
    fast, theirs = explorer.optimize(mod, driver=driver), statistics.median(torch_seconds) * 1e6
    assert fast.outputs[0].tolist() == expected[len(prompt) :], "The optimized tokens are not PyTorch's."
    inside = sum(float(each["total_us"] or 0) for each in fast.kernels)
    print(
        f"Optimized: {fast.median_us / 1e6:.2f} s, which is {fast.median_us / theirs:.2f}× PyTorch's time. "
        f"Its kernels take {inside / theirs:.2f}×, and most of the rest is the driver copying the weights."
    )
    if "--check" in sys.argv:
        started = time.perf_counter()
        found = explorer.check(mod, [cheaper_activation], driver=functools.partial(driver, count=3))
        print(f"{found}\n`check` takes {time.perf_counter() - started:.0f} s.")
        assert found.pass_name == cheaper_activation.__name__


def cheaper_activation(mod: Any) -> Any:
    from tvm.relax import dpl, op

    x, mod = dpl.wildcard(), mod.clone()
    mod["decode"] = dpl.rewrite_call(
        dpl.is_op("relax.nn.silu")(x), lambda _, matched: op.nn.relu(matched[x]), mod["decode"]
    )
    return mod


if __name__ == "__main__":
    main()
