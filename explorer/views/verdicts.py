"""Puts the facts of a verdict into words."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from explorer.analysis.lenses.vocabulary import Offer
from explorer.diagnose.kernel_versions import Coverage
from explorer.diagnose.verdict import Fact, Tried, Verdict
from explorer.model import known_passes
from explorer.model.origins import ValueOrigin
from explorer.numerics.tolerance import Difference
from explorer.tracefile.redaction import without_comments

MOST_KERNELS, MOST_SOURCES = 4, 8
INPUTS = {
    "usual": "generated inputs",
    "binary": "integers of 0 and 1",
    "wide": "inputs of eight times the usual magnitude",
    "large": "large positive inputs",
    "positive": "positive inputs",
    "above one": "inputs above one",
    "small": "small positive inputs",
    "given": "your inputs",
    "driver": "your driver",
}


def message_of(verdict: Verdict, with_numbers: bool = True) -> str:
    """Without numbers, it shows no value that was computed from the user's data."""
    facts = (
        verdict.facts
        if with_numbers
        else [_without_numbers(f) for f in verdict.facts if f.topic != "output-error"]
    )
    return sentences(facts, verdict.pass_name or verdict.guilty)


def converter_advice(verdict: Verdict, where: str) -> str:
    """`where` says how to get the converter, and how to give it back."""
    if not verdict.converter or not verdict.origin:
        return ""
    return f"\nYou can convert {verdict.origin.operator} yourself. {where}"


def sentences(facts: Iterable[Fact], guilty: str | None = None) -> str:
    text = ""
    for fact in facts:
        form, values = SENTENCES[fact.topic], fact.values | {"guilty": guilty}
        part = form.format(**values) if isinstance(form, str) else form(**values)
        text += part if not part or part.startswith("\n") else f" {part}"
    return text.strip()


def _without_numbers(fact: Fact) -> Fact:
    def hidden(value: Any) -> Any:
        return str(value).partition("; at [")[0] if isinstance(value, Difference | str) else value

    return Fact(
        fact.topic, **(fact.values | {k: hidden(v) for k, v in fact.values.items() if k == "difference"})
    )


def _tried(tried: Tried) -> str:
    sizes = ", ".join(f"{name} = {size}" for name, size in tried.dims.items())
    return f"{INPUTS[tried.inputs]} at {sizes}" if sizes else INPUTS[tried.inputs]


def _error(error: float) -> str:
    return f"to within {error:.2g}" if error else "exactly"


def _listed(items: Sequence[str], separator: str, most: int = MOST_KERNELS) -> str:
    return separator.join(items[:most]) + f" (and {len(items) - most} more)" * (len(items) > most)


def _coverage(coverage: Coverage, **_: Any) -> str:
    count = len(coverage.compared)
    unchecked = [
        *coverage.unchecked.values(),
        *["The KV cache's own kernels were not checked."] * coverage.has_cache,
    ]
    parts = [f"Not everything was checked. {_listed(unchecked, ' ')}"] * bool(unchecked)
    if count:
        parts.append(
            f"On the simulator, {'its kernel has' if count == 1 else f'{count} kernels have'} no hazard, and "
            f"{'gives' if count == 1 else 'give'} the same result before and after the passes."
        )
    if coverage.simulated < coverage.calls:
        parts.append(
            f"To bound the work, only {coverage.simulated} of {coverage.calls} calls were simulated, "
            "at least one for each shape."
        )
    if coverage.sampled:
        parts.append(f"Of {_listed([*coverage.sampled], ', ')}, only a sample was simulated.")
    return " ".join(parts)


def _import_wrong(
    framework: str | None, origin: ValueOrigin, result: str | None, binding: str | None, **_: Any
) -> str:
    against, which = framework or "the model's own types", f", in its result `{result}`" if result else ""
    made = f"`{binding}`" if binding else "folded into a constant"
    return (
        f"The import is wrong. Before any pass, it differs from {against} at {origin}{which}, which is "
        f"{made} in Relax:"
    )


def _import_agrees(framework: str, error: float, is_rounding: bool, **_: Any) -> str:
    explained = " Rounding explains that difference, and no operator is wrong by itself." * is_rounding
    return f"The import agrees with {framework} {_error(error)}.{explained}"


def _result_agrees(is_expected: bool, stands_in: bool, error: float, **_: Any) -> str:
    runs = (
        "It builds. With its kernels in their original form, it runs on this CPU"
        if stands_in
        else "It builds and runs"
    )
    against = "the expected outputs" if is_expected else "the unoptimized reference build"
    return f"{runs}, and its result agrees with {against} {_error(error)}."


def _spoils_kernel(guilty: str, is_hazard: bool, is_sure: bool) -> str:
    doubt = "" if is_sure else ", or a pass before it that could not be simulated,"
    return f"{guilty}{doubt} {'introduces a hazard' if is_hazard else 'changes what a kernel computes'}."


def _first_value(
    binding: str, operator: str | None, function: str, difference: Any, is_exact: bool, **_: Any
) -> str:
    lead = "that differs from a float64 run by more than rounding" if is_exact else "that differs"
    return (
        f"\nThe first value {lead} is `{binding}`{f' ({operator})' if operator else ''} in {function}: "
        f"{difference}."
    )


def _kernel(kernel: str, sources: list[tuple[str, str]], **_: Any) -> str:
    computed = _listed([f"`{name}` ({operator})" for name, operator in sources], ", ", MOST_SOURCES)
    return f"\nThe kernel is {kernel}{f', which computes {computed}' if sources else ''}."


SENTENCES: dict[str, str | Callable[..., str]] = {
    "quote": "{text}",
    "fix-sizes": lambda names, **_: (
        "\nIt can be imported if its sizes are fixed. Give `dims`, or "
        f"{' '.join(f'--dim {n}=N' for n in names)}."
    ),
    "line": "\n{text}",
    "interrupted": "The check was stopped before its end.",
    "before-that": "\nThis much was established:",
    "tried": lambda tried, **_: f"It was tried with {'; and with '.join(map(_tried, tried))}.",
    "shown-by": lambda tried, **_: f"\nThe fault appears with {_tried(tried)}.",
    "output-error": "\nThe largest error at the outputs is {error:.3g}.",
    "origin": "\n`{binding}` comes from {origin}.",
    "source-line": lambda origin, **_: f"\n    {without_comments(origin.code)}" if origin.code else "",
    # The target and the source.
    "own-target": "{kernel} has a target of its own, {target}, so it was checked for that.",
    "chosen-target": "A kernel is bound to threads and no target was given, so it was checked for {target}.",
    "needs-gpu": "A kernel is bound to threads, which a CPU does not have. Give a GPU target, such as cuda.",
    "no-gpu": "No GPU ran it.",
    "driver-code-skipped": (
        "Only the file's module was checked: its own schedules, passes and builds were not run. "
        "Give `explorer.check` the Schedule or the passes, or use `relax-explorer record`."
    ),
    # The passes.
    "pass-ill-formed": "{guilty} makes the IR ill-formed.",
    "input-ill-formed": "No pass is to blame: the input is at fault.",
    "pass-fails": lambda guilty, is_crash: f"{guilty} {'crashes' if is_crash else 'fails'}.",
    "codegen-fails": "Code generation fails, after every pass has run.",
    "fails-with": "\nIt first fails on `{binding}` ({operator}) in {function}.",
    "pass-timeout": "The time ran out in {guilty}.",
    "codegen-timeout": "No pass is to blame: the time ran out in code generation.",
    "blown-up": (
        "The time ran out in {running}, but {guilty} blew the IR up, from {before:,} characters to {after:,}."
    ),
    "largest-kernel": "The likely cause is the kernel that was then the largest.",
    "kernel": _kernel,
    # The import.
    "import-agrees": _import_agrees,
    "import-wrong": _import_wrong,
    "import-result-wrong": "The import is wrong. Before any pass, the result `{name}` differs:",
    "type-contradicts": "TVM gives {made}, but the model declares {declared}.",
    "type-differs": "TVM gives {made}, but {framework} gives {expected}.",
    "numbers-differ": "{difference} as in {framework}.",
    "import-not-compared": "The import was not compared with its framework. {reason}",
    "import-partly-compared": lambda tried, reason, **_: (
        f"The import was not compared with {_tried(tried)}. {reason}"
    ),
    "import-all-nan": (
        "A result is all NaN in {framework} too, so their agreement shows nothing. Give inputs."
    ),
    "import-only-main": "Only `main` can be compared with the model's framework.",
    "model-unsaved": (
        "The import was not compared with its framework, which cannot save the model ({reason})."
    ),
    # The kernels.
    "coverage": _coverage,
    "not-simulated": "No kernel was simulated, since this was a quick check.",
    "size-past-table": lambda tried, kernel, **_: (
        f"With {_tried(tried)}, {kernel} indexes past the end of its table, so that size was skipped."
    ),
    "pass-spoils-kernel": _spoils_kernel,
    "no-pass": "No pass is to blame.",
    "maybe-codegen": "No pass could be blamed, and the fault may be in code generation.",
    "search-unfinished": "A kernel is at fault, and it is not known whether a pass is to blame.",
    "search-failed": "\nThe search for that pass failed. {reason}",
    "kernel-wrong": (
        "The result of {kernel} is wrong: {difference}. It was compared on the simulator with "
        "the kernel's original form."
    ),
    # The result.
    "result-agrees": _result_agrees,
    "precision-lowered": "A pass lowers the precision, so the result was judged at that precision.",
    "new-parameters": "{name} changes the parameters, so the comparison starts after it.",
    "result-not-compared": "It builds, but there was nothing to compare its result with. {reason}",
    "all-nan": (
        "It builds and runs, but result {result} is all NaN even in the reference, so their agreement shows "
        "nothing. Give inputs for which it is finite."
    ),
    "all-zero": "Result {result} was all zeros for every input, so its agreement shows little.",
    "no-valid-size": (
        "It builds, but the model accepts none of the sizes that were tried. Set `dims`, or give "
        "inputs. {reason}"
    ),
    "after-pass": "After {guilty},",
    "after-all-passes": "It is not known which pass is to blame. After all of them,",
    "even-least-build": "No pass is to blame. Even in the unoptimized reference build,",
    "result-wrong": "the result is wrong: {difference}.",
    "run-fails": lambda reason, is_built, **_: (
        f"it {'fails at run time' if is_built else 'does not build'}. {reason}"
    ),
    "first-value": _first_value,
    "values-unread": "\nThe values inside it could not be read. {reason}",
}


def remedy_in(*messages: str) -> Offer | None:
    """Return the pass that a message about a fault advises, as one step for the viewer to offer."""
    name = known_passes.POWER_AS_PRODUCTS
    is_advised = any(f"the pass {name}" in each for each in messages)
    return Offer(f"Build again with {name}", name, rebuild=True) if is_advised else None
