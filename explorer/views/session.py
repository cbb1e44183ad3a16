"""One viewer's requests: the queries, and the commands that compile or run."""

import base64
import io
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from explorer import tracefile
from explorer.analysis.compare import find_parting
from explorer.analysis.lenses.vocabulary import LensContext
from explorer.compiler.history import plan, requests_for
from explorer.compiler.invocations import action_start, invocations_to
from explorer.compiler.options import options_text
from explorer.diagnose.check import check
from explorer.diagnose.verdict import DEFAULT_TIMEOUT, Case
from explorer.model import known_passes
from explorer.model.annotation import Id
from explorer.model.errors import InputError
from explorer.running import launch
from explorer.views import lineage, readings, runs
from explorer.views.drawing.vocabulary import Json
from explorer.views.queries import Queries
from explorer.views.workspace import BranchAnalysis, Workspace, same_release
from explorer.worker import Monitor

# These start a process or run the user's passes, so they take long and need the right to run code.
COMMANDS = frozenset({"apply", "rebuild", "undo", "run", "check", "code", "devices"})
RUN_FIELDS = ("device", "dims", "function", "compare", "values", "roofline", "cuda_graph")


class Session:
    """`own_passes` gives the pass objects that the user has made, by name."""

    def __init__(self, queries: Queries, own_passes: Callable[[], dict[str, Any]] = dict) -> None:
        self.queries = queries
        self.workspace: Workspace = queries.workspace
        self.runs: list[runs.Run] = []
        self.may_run = True
        self._own_passes = own_passes

    def answer(self, request: list[Any], monitor: Monitor) -> Any:
        line, history = self.workspace.branch, self.workspace.history
        match request:
            case ["overview"]:
                can_run = self.may_run and history.engine is not None
                return self.queries.answer(request) | {"connected": True, "canRun": can_run}
            case ["passes"]:
                return self._passes()
            case ["parting", str(branch), str(base)]:
                first, second = line(base), line(branch)
                parting = find_parting(first.timeline, second.timeline, same_release(first, second))
                return parting and [parting.first, parting.second]
            case ["download", "rxtrace" | "html" as kind]:
                return self._download(kind)
            case ["signature", str(branch), int(index)]:
                return self._signature(line(branch), index)
            case ["overlay", int(run), str(branch), int(index), str(function), "time" | "values" as kind]:
                context = line(branch).context(index)
                draw = runs.heat if kind == "time" else runs.value_marks
                return (
                    readings.as_json(draw(self.runs[run], context, function))
                    if function in context.tables
                    else None
                )
            case ["value", int(run), str(branch), int(index), str(function), int(variable)]:
                return self._value(self.runs[run], line(branch).context(index), function, Id(variable))
            case ["apply", str(branch), int(index), str(passes), str(options)]:
                self._switch(line(branch))
                own = self._own_passes().get(passes)
                requests = requests_for(own or passes, history.contents.origin.target, _options(options))
                return self._moved(history.apply(requests, index, monitor))
            case ["rebuild", str(branch), str(passes), str(options)]:
                return self._rebuild(line(branch), passes, _options(options), monitor)
            case ["undo"]:
                undone = history.branch.steps
                history.undo()
                action = undone[action_start(undone, len(undone) - 1)].action
                return self._moved(min(action.base if action else 0, len(history.branch.steps) - 1))
            case ["run", str(branch), int(index), dict(settings)]:
                return self._run(line(branch), index, settings, monitor)
            case ["check", str(branch)]:
                return self._check(line(branch), monitor)
            case ["code", str(branch), str(kernel), str(target)]:
                chosen = line(branch)
                source = chosen.history.export(
                    chosen.record, lineage.last_relax_step(chosen), monitor, only_tir=True
                )
                return [asdict(each) for each in launch.kernel_code(source, kernel, target, monitor)]
            case ["devices"]:
                return [asdict(status) for status in launch.survey(monitor)]
        return self.queries.answer(request)

    def _switch(self, line: BranchAnalysis) -> None:
        if line.history is not self.workspace.history:
            raise InputError(
                "This branch is from another trace, and is here only to be compared. Go to one of your own."
            )
        line.history.switch(line.name)

    def _moved(self, index: int) -> Json:
        return {"branch": self.workspace.history.contents.current, "step": index}

    def _passes(self) -> Json:
        infos, options = self.workspace.history.live("run passes").passes()
        own: list[Json] = [
            {"name": name, "group": "Yours", "doc": each.__doc__ or "", "parameters": []}
            for name, each in self._own_passes().items()
        ]
        return {"passes": [*own, *map(asdict, infos)], "options": options}

    def _rebuild(self, line: BranchAnalysis, passes: str, options: str, monitor: Monitor) -> Json:
        """A new branch: the edit, the passes that the user chose in this one, and the build."""
        history = self.workspace.history
        target = history.contents.origin.target or "cuda"
        actions = [
            invocation.action for invocation in invocations_to(line.steps, len(line.steps) - 1, whole=True)
        ]
        earlier = [action.text for action in actions if action.kind == "pass"]
        edits = [text for text in earlier if text.startswith(known_passes.SET_ATTRIBUTE)]
        chosen = [*edits, passes, *(text for text in earlier if text not in edits)]
        merged = json.loads(actions[-1].options if actions else "{}") | json.loads(options)
        self._switch(line)
        history.apply(plan(None, chosen, target, options_text(merged)), 0, monitor)
        return self._moved(min(len(edits) + bool(passes), len(history.branch.steps) - 1))

    def _signature(self, line: BranchAnalysis, index: int) -> Json:
        module = line.steps[launch.runnable_step(line.record, index)].result
        tables = line.analyses.tables(module)
        symbols = (symbol.name for table in tables.values() for symbol in table.parameter_symbols)
        names = sorted(
            (entry.name for entry in module.entries), key=lambda name: (name != "main", name not in tables)
        )
        return {"functions": names, "dims": list(dict.fromkeys(symbols))}

    def _run(self, line: BranchAnalysis, index: int, settings: Json, monitor: Monitor) -> Json:
        index = launch.runnable_step(line.record, index)
        request = launch.request_at(line.history, line.record, index, monitor)
        request = replace(request, **{key: settings[key] for key in RUN_FIELDS if key in settings})
        if settings.get("inputs"):
            request = replace(
                request, inputs=launch.read_npz(io.BytesIO(base64.b64decode(settings["inputs"])), "The file")
            )
        if settings.get("sweep"):
            request = replace(request, sweep=(settings["sweep"][0], tuple(settings["sweep"][1])))
        data = launch.run(request, monitor)
        self.runs.append(runs.Run(line, index, replace(data, inputs={})))
        return runs.summary(self.runs[-1], len(self.runs) - 1)

    def _value(self, run: runs.Run, context: LensContext, function: str, variable: Id) -> Json | None:
        if function not in context.tables:
            return None
        key = ("values", id(run), context.module.id, function)
        found = context.analyses.once(key, lambda: (run, runs.values_at(run, context, function)))[1]
        value = found.get(context.flow(function).unit(variable))
        return asdict(value) if value else None

    def _check(self, line: BranchAnalysis, monitor: Monitor) -> Json:
        """The branch's passes are run again, and the trace of that is shown beside it."""
        actions = [
            invocation.action for invocation in invocations_to(line.steps, len(line.steps) - 1, whole=True)
        ]
        own = self._own_passes()
        passes = [own.get(action.text, action.text) for action in actions if action.kind != "build"]
        target = line.history.contents.origin.target or "llvm"
        case = Case(
            line.history.export(line.record, 0, monitor),
            passes,
            target,
            actions[-1].options if actions else "{}",
        )
        verdict, checked = check(case, replace(monitor, timeout=monitor.timeout or DEFAULT_TIMEOUT))
        at = None
        if verdict.step is not None:
            name = f"check {len(self.workspace.guests) + 1}"
            self.workspace.invite(checked, name)
            at = {
                "branch": name,
                "step": verdict.step,
                "function": verdict.function,
                "variable": verdict.variable,
            }
        return {"verdict": verdict.kind, "message": verdict.message, "ran": verdict.builds > 0, "at": at}

    def _download(self, kind: str) -> str:
        from explorer.hosts.report import write_report

        stream = io.BytesIO()
        if kind == "html":
            write_report(self.workspace, stream)
        else:
            tracefile.write(self.workspace.history.contents, stream)
        return base64.b64encode(stream.getvalue()).decode()


def _options(text: str) -> str:
    try:
        return options_text(json.loads(text or "{}"))
    except json.JSONDecodeError as error:
        raise InputError(
            f'The options are not JSON ({error.msg}). Write them as {{"opt_level": 3}}.'
        ) from None
