"""Compares the finished build's result with the least build's, and bisects the passes if they differ."""

import bisect
from dataclasses import replace

from explorer.analysis.relax.notation import title
from explorer.analysis.relax.table import RETURN
from explorer.diagnose.candidates import OPTIONAL_TIR_PASSES
from explorer.diagnose.case import Candidate, Outcome, Trial
from explorer.diagnose.inquiry import Inquiry
from explorer.diagnose.stages.locate import at_kernel
from explorer.diagnose.verdict import Fact, Verdict
from explorer.model.errors import InputError, RunError


def judge_outputs(inquiry: Inquiry) -> Verdict | None:
    choice, is_expected, (absence, is_gpu) = (
        inquiry.choice,
        inquiry.case.expected is not None,
        inquiry.situation,
    )
    if not choice.trials:
        inquiry.establish(Fact("no-valid-size", reason=choice.rejection), is_open=True)
        return None
    compared, obstacle = list[Outcome](), ""
    for trial, reference in choice.trials.items():
        final = inquiry.compare(inquiry.builds[-1], trial)
        inquiry.tried[trial] = None
        if not reference.failure and not final.failure:
            inquiry.compared_with["expected" if is_expected else "least-build"] = None
            compared.append(replace(final, blank=reference.blank))
        if final.fault:
            return _blame(inquiry, trial, final)
        obstacle = obstacle or reference.reason or final.reason
    if not compared:
        inquiry.establish(Fact("result-not-compared", reason=obstacle), is_open=True)
    elif blank := frozenset.intersection(*(each.blank for each in compared)):
        inquiry.establish(Fact("all-nan", result=min(blank)), is_open=True)
    else:
        error, step = max(each.difference.max_error for each in compared), inquiry.candidates.new_parameters
        inquiry.max_error = max(error, inquiry.max_error or 0.0)
        facts = [Fact("result-agrees", is_expected=is_expected, stands_in=bool(absence), error=error)]
        facts += [Fact("all-zero", result=at) for at in sorted(choice.always_zero)[:1]]
        facts += [Fact("precision-lowered")] * bool(inquiry.builds[-1].lowering and error)
        facts += [Fact("new-parameters", name=inquiry.timeline.steps[step].name)] if step else []
        inquiry.establish(*facts)
    if absence:
        inquiry.establish(Fact("no-gpu") if is_gpu else Fact("quote", text=absence))
    return None


def _blame(inquiry: Inquiry, trial: Trial, final: Outcome) -> Verdict:
    builds, steps = inquiry.builds, inquiry.timeline.steps

    def verdict(topic: str, outcome: Outcome, guilty: str | None, step: int) -> Verdict:
        error = None if final.failure else final.difference.max_error
        facts = [
            Fact(topic),
            Fact("run-fails", reason=outcome.reason, is_built=outcome.failure != "unbuilt")
            if outcome.failure
            else Fact("result-wrong", difference=outcome.difference),
        ]
        facts += [Fact("output-error", error=error)] if error else []
        reason = outcome.reason or str(outcome.difference)
        return Verdict(
            str(outcome.fault),
            tuple(facts),
            guilty,
            step,
            stage="run",
            reason=reason,
            trial=trial,
            max_error=error,
        )

    if inquiry.case.inputs.driver and final.fault == "wrong-result":
        _require_repeatable(inquiry, trial)
    inquiry.suspected = verdict("after-all-passes", final, None, builds[-1].step)
    position = 0
    if not inquiry.survey(trial).fault:
        position = bisect.bisect_left(
            builds, True, hi=len(builds) - 1, key=lambda each: bool(inquiry.compare(each, trial).fault)
        )
    build, outcome = builds[position], inquiry.compare(builds[position], trial)
    if not position:
        found = verdict("even-least-build", outcome if outcome.fault else final, None, 0)
    else:
        name = OPTIONAL_TIR_PASSES[build.optional - 1] if build.optional else steps[build.step].name
        step = next(
            (at for at, each in enumerate(steps) if each.name == name and at >= build.step), build.step
        )
        found = verdict("after-pass", outcome, name, step)
    inquiry.suspected = found
    if outcome.kernel:
        return at_kernel(found, inquiry.timeline, builds[-1].step, outcome.kernel)
    try:
        if found.kind == "wrong-result" and position and not build.optional:
            return _with_first_value(inquiry, found, builds[position - 1], build, trial)
        if found.kind == "wrong-result" and not position and inquiry.case.expected is None:
            mismatch = inquiry.ask(lambda checker: checker.first_wrong_kernel(build.spec, trial))
            return found.adding(Fact("line", text=mismatch.message)) if mismatch else found
    except RunError as error:
        return found.adding(Fact("values-unread", reason=str(error).splitlines()[0]))
    return found


def _require_repeatable(inquiry: Inquiry, trial: Trial) -> None:
    if not inquiry.survey(trial).failure and (
        difference := inquiry.ask(lambda c: c.repeats(inquiry.builds[0].spec, trial))
    ):
        raise InputError(
            f"The driver's results differ between two runs of the same build ({difference}), so no pass "
            "can be judged by them. Seed what it draws, and return no times."
        )


def _with_first_value(
    inquiry: Inquiry, verdict: Verdict, before: Candidate, after: Candidate, trial: Trial
) -> Verdict:
    analyses, steps = inquiry.timeline.analyses, inquiry.timeline.steps
    old, new = steps[before.step].result, steps[after.step].result
    pairs = {}
    for name in analyses.tables(old).keys() & analyses.tables(new).keys():
        change, first, second = (
            analyses.change(old, new, name),
            analyses.flow(old, name),
            analyses.flow(new, name),
        )
        matched = change.diff.matching.pairs if change else {key: key for key in first.table.variables}
        for b, a in matched.items():
            b, a = (
                flow.holder(flow.unit(key)).id if flow.roles.get(key) == "alias" else key
                for flow, key in ((first, b), (second, a))
            )
            pairs[name, second.table.order[a]] = name, first.table.order[b]
    found = (
        inquiry.ask(lambda checker: checker.first_wrong_value(before, after, pairs, trial)) if pairs else None
    )
    if found is None:
        return verdict
    (name, position), difference, is_exact = found
    flow = analyses.flow(new, name)
    key = flow.table.keys[position]
    value, binding = flow.table.values.get(flow.unit(key)), flow.table.name(key)
    operator = title(value) if value and key != RETURN else None
    fact = Fact(
        "first-value",
        binding=binding,
        operator=operator,
        function=name,
        difference=difference,
        is_exact=is_exact,
    )
    return verdict.adding(fact, function=name, variable=key, binding=binding)
