"""Lessons 12 to 16."""

from typing import Any

import numpy as np
import tvm

import explorer
from graders import answers, exercise, ir, require

HALF = 'ToMixedPrecision(out_dtype="float16")'


@exercise("12.1", "Compare the windows' sizes, or read the lines of the lineage that begin with “In”.")
def costliest_module(answer: Any, result: Any) -> None:
    flops = {
        origin.name: kernel["flops"]
        for kernel in result.kernels
        for origin in kernel["origins"]
        if "convolution" in origin.operator
    }
    path = answers.name(answer).replace("[", ".").replace("]", "")
    require(path in flops, "No convolution has that path.")
    require(flops[path] == max(flops.values()), "Another convolution does more.")


def _convolutions(net: Any, image: Any) -> dict[str, tuple[Any, int]]:
    """For each convolution that runs, its window and its result's shape, and its multiplications."""
    found = {}
    paths = {each: path for path, each in net.named_modules() if hasattr(each, "kernel_size")}

    def note(layer: Any, _: Any, output: Any) -> None:
        found[paths[layer]] = (layer.kernel_size, output.shape), output.numel() * layer.weight[0].numel()

    hooks = [each.register_forward_hook(note) for each in paths]
    try:
        net(image)
    finally:
        for each in hooks:
            each.remove()
    return found


@exercise("12.2", "With as many `groups` as channels, a convolution looks at one channel at a time.")
def fewer_multiplications(answer: Any, subject: Any) -> None:
    net, image = subject
    require(hasattr(answer, "named_modules") and not isinstance(answer, type), "Give a model, as Net(...).")
    old, new = _convolutions(net, image), _convolutions(answer, image)
    old_layers, new_layers = ({path: each[0] for path, each in side.items()} for side in (old, new))
    require(old_layers == new_layers, "It must keep the same layers and windows.")
    share = sum(each[1] for each in new.values()) / sum(each[1] for each in old.values())
    require(share < 1 / 4, f"It still does {share:.0%} of the multiplications.")


@exercise("13.1", "Every layer attends once in each call of `decode`.")
def attention_calls(answer: Any, result: Any) -> None:
    calls = sum(each["calls"] for each in result.kernels if each["name"].startswith("batch_decode"))
    decodes = next(each["calls"] for each in result.functions if each["name"] == "decode")
    slips = {decodes: "That is for one layer.", calls + calls // decodes: "The prefill has its own kernel."}
    answers.expect_number(answer, calls, slips)


@exercise("13.2", "Each layer keeps a key and a value for each head that has them. Queries are not kept.")
def token_bytes(answer: Any, mod: Any) -> None:
    (call,) = ir.calls(mod["create_cache"], "relax.call_pure_packed")
    layers = int(call.args[2].values[-1])
    heads, key_size, value_size = (int(call.args[at]) for at in (4, 5, 6))
    elements = layers * heads * (key_size + value_size)
    answers.expect_number(answer, 4 * elements, {elements: "That counts elements, and not bytes."})


@exercise("14.1", 'Add up the `"calls"` of each of `result.kernels`.')
def kernel_calls(answer: Any, result: Any) -> None:
    slips = {len(result.kernels): "That counts kernels, and some are called many times."}
    answers.expect_number(answer, sum(each["calls"] for each in result.kernels), slips)


@exercise("14.2", "With the `softmax` selected, read its history in the side panel's Value tab.")
def who_widens(answer: Any, trace: Any) -> None:
    legalized = trace["LegalizeOps"]
    history = legalized.lineage("softmax").history
    answers.expect_pass(answer, trace[next(each.step for each in history if each.kind == "widened")], trace)


@exercise("15.1", "A symbol that `dims` does not name stays free.")
def any_batch(answer: Any, model: Any) -> None:
    mod = getattr(answer, "module", answer)
    require(isinstance(mod, tvm.IRModule), "Give what `explorer.optimize` returns.")
    ours, theirs = ([ir.dimensions(each) for each in side["main"].params] for side in (mod, model))
    require(not ir.is_fixed(ours[0][0]), "That serves only one size of batch.")
    sizes = [[[int(n) for n in shape if ir.is_fixed(n)] for shape in side] for side in (ours, theirs)]
    require(sizes[0] == sizes[1], "That is another model.")
    require(any(each.attrs.get("tirx.is_scheduled") for each in ir.kernels(mod)), "No kernel is scheduled.")


@exercise("15.2", "`j` runs along a row of `w`, so it goes innermost. `i` stays outermost.")
def scheduled_by_hand(answer: Any, plain: Any) -> None:
    mod = getattr(answer, "mod", answer)
    require(isinstance(mod, tvm.IRModule), "Give the schedule, `sch`.")
    (block,) = ir.sum_blocks(mod["main"])
    call = next(each for each in ir.statements(mod["main"]) if block.same_as(getattr(each, "block", None)))
    around = [loop for loop in ir.loops(mod["main"]) if any(map(call.same_as, ir.statements(loop)))]

    def runs_over(loop: Any, axis: int) -> bool:
        return any(map(loop.loop_var.same_as, tvm.tirx.analysis.undefined_vars(call.iter_values[axis])))

    require(runs_over(around[-1], 1), "The innermost loop does not run along a row of `w`.")
    require(around[-1].kind == tvm.tirx.ForKind.VECTORIZED, "The innermost loop is not vectorized.")
    shared = [each for each in around if each.kind == tvm.tirx.ForKind.PARALLEL and runs_over(each, 0)]
    require(shared, "The rows are not shared among the cores.")
    original = ir.sum_blocks(plain["main"])[0]
    sizes = [[int(axis.dom.extent) for axis in each.iter_vars] for each in (block, original)]
    require(sizes[0] == sizes[1], "That is another matmul.")


@exercise("16.1", "Look for the largest own error, and not the largest error.")
def worth_keeping(answer: Any, subject: Any) -> None:
    model, inputs = subject
    names = [answers.name(each) for each in answers.several(answer)]
    require(len(names) == 1, "Name just one binding.")
    error = explorer.drift(model, passes=HALF, inputs=inputs, keep=names).error
    require(error < 1e-3, f"With that in float32, the error is still {error:.1e}.")


@exercise("16.2", "The elements of `first` are about 256, and those of `x` at most 1. The limit is 65,504.")
def overflows_first(answer: Any, subject: Any) -> None:
    model, inputs = subject
    factor = answers.number(answer)
    require(factor > 0, "Give a positive number.")
    require(factor * float(inputs["x"].max()) <= float(np.finfo("float16").max), "`x` itself overflows.")
    found = explorer.drift(model, passes=HALF, inputs=inputs | {"x": inputs["x"] * np.float32(factor)})
    require(found.first_nonfinite, "Nothing overflows.")
    require(found.first_nonfinite == "first", f"The first to overflow is `{found.first_nonfinite}`.")
