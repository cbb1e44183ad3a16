"""Lessons 1 to 4."""

import math
from typing import Any

import numpy as np
from tvm import relax

import explorer
from graders import answers, exercise, ir, require


@exercise("1.1", "The line inside the three loops has one multiplication. How many times does it run?")
def multiplications(answer: Any, model: Any) -> None:
    elements, terms = math.prod(ir.shape(model, "product")), ir.shape(model, "w")[0]
    slips = {elements: "That leaves out the loop over k.", 2 * elements * terms: "That counts additions too."}
    answers.expect_number(answer, elements * terms, slips)


@exercise("1.2", "The first viewer shows the shape of each. Multiply it out, and then by 4.")
def bytes_between(answer: Any, model: Any) -> None:
    elements = sum(math.prod(ir.shape(model, name)) for name in ("product", "shifted"))
    slips = {elements: "That counts elements, and not bytes.", 2 * elements: "That is only one of the two."}
    answers.expect_number(answer, 4 * elements, slips)


@exercise("2.1", "Find the shape of `hidden`. As in NumPy, a sum removes the axis that it is given.")
def summed_shape(answer: Any, mod: Any) -> None:
    given = [answers.number(each) for each in answers.several(answer)]
    require(given != ir.shape(mod, "total"), "That is its shape with axis=[1].")
    right = ir.shape(mod, "hidden")[1:]
    require(len(given) == len(right), "That has the wrong rank.")
    require(given == right, "The rank is right, but the size is not.")


@exercise("2.2", "Only what `R.output` names leaves the block.")
def block_local(answer: Any, mod: Any) -> None:
    local = [name for name, each in ir.variables(mod).items() if isinstance(each, relax.DataflowVar)]
    answers.expect_names(answer, local, "is not a binding that ends with the block")


@exercise("3.1", "Look at the annotation of `scores`. How often does `seq` appear in it?")
def scores_size(answer: Any, mod: Any) -> None:
    seq = answers.number(answer)
    require(seq > 0 and seq.is_integer(), "A size is a positive whole number.")
    size = math.prod(ir.shape(relax.transform.BindSymbolicVars({"seq": int(seq)})(mod), "scores"))
    require(size == 400, f"With that, `scores` has {size:,} elements.")


@exercise(
    "3.2", 'Name the result of `R.match_cast(distinct, R.Tensor((k,), "float32"))`, and take its `exp`.'
)
def legalizes(answer: Any, _: Any) -> None:
    mod = explorer.load(answer)
    computed = ir.formula(mod["main"])
    require(
        computed[0] == "relax.exp" and computed[1][:2] == ("relax.unique", "#0"),
        "It must still return the `exp` of the distinct values of `x`.",
    )
    legalized = relax.transform.LegalizeOps()(mod)
    require("relax.exp" not in ir.callees(legalized["main"]), "`exp` still does not become a kernel.")
    operand = ir.calls(mod["main"], "relax.exp")[-1].args[0]
    require(not ir.is_fixed(ir.dimensions(operand)[0]), "A fixed length fails for other inputs.")
    x = np.array([1, 1, 2, 2, 2, 3, 3, 3], "float32")
    explorer.run(mod, [x], "cpu", profile=False)  # A cast to the wrong annotation fails only when it runs.


@exercise("4.1", "In the trace, see which passes change something from LegalizeOps to FuseTIR.")
def two_kernels(answer: Any, mod: Any) -> None:
    passes = answers.several(answer)
    for each in passes:
        single = hasattr(relax.transform, getattr(getattr(each, "info", None), "name", None) or str(each))
        require(single, f"{each} is not the name of one of Relax's passes.")
    after = ir.last_step(mod, passes).after
    count = len(ir.kernels(after))
    require(count == 2, f"That leaves {count} kernels.")


@exercise("4.2", "Step on from FuseTIR in the Text tab, and look for `alloc_tensor`.")
def first_allocation(answer: Any, trace: Any) -> None:
    changed = (step for step in trace if step.depth == 2 and step.changed)
    right = next(step for step in changed if ir.calls(step.after["main"], "relax.builtin.alloc_tensor"))
    answers.expect_pass(answer, right, trace)
