"""Lessons 5 to 8."""

from collections.abc import Mapping
from typing import Any

import tvm
from tvm import relax

import explorer
from graders import answers, exercise, ir, require

# A pass that only suits the lesson's own module fails on this one.
ANOTHER_MODULE = """
@R.function
def main(a: R.Tensor((2, 5), "float32"), b: R.Tensor((2, 5), "float32")):
    with R.dataflow():
        p = R.multiply(a, R.const(3.0))
        q = R.multiply(R.subtract(p, R.const(3.0)), R.const(5.0))
        r = R.multiply(R.multiply(q, b), R.const(3.0))
        R.output(r)
    return r
"""


@exercise("5.1", "Count the inputs, and then the outputs that the caller allocates.")
def argument_count(answer: Any, mod: Any) -> None:
    lowered = ir.last_step(mod, "ToNonDataflow,RemovePurityChecking,CallTIRRewrite").after
    answers.expect_number(answer, len(ir.calls(lowered["main"], "row_sums")[0].args))


@exercise("5.2", "What shape does `p` pass as `src`?")
def fits_the_first(answer: Any, mod: Any) -> None:
    require(isinstance(answer, Mapping), "Give a dictionary from a buffer's name to its shape.")
    shapes = {name: [int(answers.number(n)) for n in answers.several(each)] for name, each in answer.items()}
    step = ir.last_step(mod, f"SpecializePrimFunc('negate', {shapes!r})")
    misfits = {each.binding for each in step.findings}
    require("p" not in misfits, "`p` no longer fits.")
    require("q" in misfits, "`q` still fits.")


@exercise("6.1", "Which of them would you miss if it were deleted for having an unused result?")
def impure_operators(answer: Any, _: Any) -> None:
    names = ("add", "print", "assert_op", "call_tir")
    impure = [name for name in names if not tvm.ir.Op.get(f"relax.{name}").get_attr("FPurity")]
    answers.expect_names(answer, impure, "is not one of the impure ones")


@exercise("6.2", "Both functions need pure=False, and an impure call cannot stand in a dataflow block.")
def still_prints(answer: Any, _: Any) -> None:
    mod = explorer.load(answer)
    forced = [each for each in mod.functions.values() if each.attrs and each.attrs.get("relax.force_pure")]
    require(not forced, "A function is still forced to be pure.")
    require(relax.analysis.check_well_formed(mod), "The module is not well-formed.")
    cleaned, reached = relax.transform.DeadCodeElimination()(mod), ["main"]
    for name in reached:
        reached += set(ir.callees(cleaned[name])) - set(reached) if name in cleaned else ()
    require("relax.print" in reached, "Running `main` would print nothing.")
    require(ir.formula(cleaned["main"]) == ("relax.exp", "#0"), "`main` no longer returns `exp(x)`.")


def _with_attributes(mod: Any, answer: Any) -> Any:
    require(isinstance(answer, Mapping), "Give a dictionary from an attribute's name to its value.")
    return tvm.IRModule({"main": mod["main"].with_attrs(dict(answer))})


def _planned(mod: Any, answer: Any) -> Any:
    lowering = "LegalizeOps,ToNonDataflow,RemovePurityChecking,CallTIRRewrite,StaticPlanBlockMemory"
    return ir.last_step(_with_attributes(mod, answer), lowering).after


@exercise("7.1", "The attribute `tir_var_upper_bound` maps a symbol's name to its largest size.")
def static_storage(answer: Any, mod: Any) -> None:
    storages = ir.calls(_planned(mod, answer)["main"], "relax.memory.alloc_storage")
    sizes = [call.args[0].values[0] for call in storages]
    require(all(map(ir.is_fixed, sizes)), "The size of a storage still depends on `rows`.")
    require(all(int(size) > 0 for size in sizes), "That leaves no room for a single row.")


@exercise("7.2", "It takes three. One says that `w` is a weight, one bounds `rows`, and one captures `rows`.")
def one_graph(answer: Any, mod: Any) -> None:
    planned = _planned(mod, answer)
    with tvm.transform.PassContext(config={"relax.backend.use_cuda_graph": True}):
        rewritten = relax.transform.RewriteCUDAGraph()(planned)
    graphs = [each for name, each in rewritten.functions.items() if "capture" in name.name_hint]
    captured = [[name for name in ir.callees(each) if name in ("softmax", "matmul")] for each in graphs]
    require(captured, "Nothing is captured.")
    require(
        captured == [["softmax", "matmul", "softmax"]],
        f"That captures {'; then '.join(', '.join(each) for each in captured)}.",
    )


def _with_sums(formula: Any, tripling: bool = False) -> Any:
    """The formula with nested sums flattened and, if `tripling`, with each `x * 3` as a sum."""
    if not isinstance(formula, tuple):
        return formula
    operator, *operands = (_with_sums(each, tripling) for each in formula)
    if tripling and operator == "relax.multiply" and operands[1] == 3:
        operator, operands = "relax.add", operands[:1] * 3
    if operator == "relax.add":
        nested = (
            each[1:] if isinstance(each, tuple) and each[0] == operator else [each] for each in operands
        )
        operands = [term for terms in nested for term in terms]
    return (operator, *operands)


@exercise("8.1", "Start from `replace_multiplies`. Accept only the constant 3, and return add(add(x, x), x).")
def triples(answer: Any, mod: Any) -> None:
    require(callable(answer), "Give a function that takes a module and returns one.")
    for where, before in (("`mod`", mod), ("another module", explorer.load(ANOTHER_MODULE))):
        after = ir.last_step(before, [answer]).after
        require(not ir.kernels(after), "That turns operators into kernels. The result should call `add`.")
        old, new = ir.formula(before["main"]), ir.formula(after["main"])
        require(new != old, f"It changes nothing in {where}.")
        require(
            _with_sums(new) == _with_sums(old, tripling=True),
            f"In {where}, it makes a change other than `x * 3` to `x + x + x`, or misses one.",
        )
