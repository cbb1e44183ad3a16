"""The builds that a search chooses among: one for each pass that changed the module."""

from collections import Counter
from dataclasses import replace

from explorer.analysis.kernels.effects import float_dtypes
from explorer.analysis.relax.notation import annotation_text
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History
from explorer.compiler.invocations import action_start
from explorer.compiler.options import with_disabled
from explorer.diagnose.case import Candidate, Case
from explorer.diagnose.layouts import layout_at
from explorer.execution.spec import BuildSpec, spec_at
from explorer.model import ir, known_passes
from explorer.model.known_passes import Trait

OPTIONAL_TIR_PASSES = known_passes.having(Trait.OPTIONAL_TIR)


class Candidates:
    """`all` starts with the least build, and ends with the one that has every pass.

    If the step `new_parameters` changed the parameters, they start there. The inputs must fit `signature`.
    """

    def __init__(self, case: Case, history: History, timeline: Timeline) -> None:
        self._case, self._history, self._timeline = case, history, timeline
        steps = timeline.steps
        marks = [0] + [
            at
            for at in timeline.atoms()[1:]
            if steps[at].changed
            and (steps[at].result.has_relax or (not steps[0].result.has_relax and self._is_users(at)))
        ]
        params = [self._parameters(at) for at in marks]
        kinds = [
            [
                (p.name, getattr(p.annotation, "dtype", None), getattr(p.annotation, "ndim", None))
                for p in each
            ]
            for each in params
        ]
        texts = [[annotation_text(p.annotation) for p in each] for each in params]
        start, shaped = (
            max((n for n in range(1, len(marks)) if each[n] != each[n - 1]), default=0)
            for each in (kinds, texts)
        )
        self.new_parameters = marks[start] or None
        self.signature = self.spec(marks[max(start, shaped)])
        self.all = [Candidate(self.spec(marks[start]), marks[start])]
        for at in marks[start + 1 :]:
            last, spec = self.all[-1], self.spec(at)
            lowers = self._is_users(at) and self._coarse_floats(at) - self._coarse_floats(last.step)
            layouts = (*last.layouts, *filter(None, [layout_at(timeline, at)]))
            self.all.append(
                Candidate(spec, at, 0, layouts, (*last.lowering, spec) if lowers else last.lowering)
            )
        last = self.all[-1]
        for count in range(1, len(OPTIONAL_TIR_PASSES) + 1):
            self.all.append(replace(last, spec=self.spec(last.step, count), optional=count))

    def spec(self, step: int, optional: int = 0) -> BuildSpec:
        case = self._case
        return replace(
            spec_at(self._history, self._history.branch, step, None),
            options=with_disabled(case.options, OPTIONAL_TIR_PASSES[optional:]),
            function=case.function,
            optimized=False,
            has_entry=not case.inputs.driver,
        )

    def _is_users(self, step: int) -> bool:
        action = self._timeline.steps[action_start(self._timeline.steps, step)].action
        return action is not None and action.kind != "build"

    def _parameters(self, step: int) -> tuple[ir.Variable, ...]:
        tables = self._timeline.analyses.tables(self._timeline.steps[step].result)
        table = tables.get(self._case.function or "main") or next(iter(tables.values()), None)
        return table.function.params if table else ()

    def _coarse_floats(self, step: int) -> Counter[str]:
        """Count the computed values of each float dtype below 32 bits.

        Any other use of a dtype counts once.
        """
        analyses, module = self._timeline.analyses, self._timeline.steps[step].result
        computed = [
            getattr(table.variables[key].annotation, "dtype", None) or ""
            for table in analyses.tables(module).values()
            for key, value in table.values.items()
            if isinstance(value, ir.Call)
        ]
        kernels = (analyses.prim_func(each.function) for each in module.entries if each.kind == "tir")
        used = {each for each in computed if "float" in each}.union(*map(float_dtypes, kernels)) - {"float64"}
        return Counter(used) + Counter(each for each in computed if each in used and each != "float32")
