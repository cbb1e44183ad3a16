"""Measures a branch's drift, and makes new branches that keep some operators in float32."""

from __future__ import annotations

import bisect
import difflib
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from explorer.analysis.cache import AnalysisCache
from explorer.analysis.origins import origins_in
from explorer.analysis.timeline import Timeline
from explorer.compiler.history import History, last_outer, requests_for
from explorer.compiler.invocations import invocations_to
from explorer.compiler.loadable import Loadable
from explorer.compiler.passlist import parse_passes
from explorer.compiler.remote import RemoteEngine
from explorer.diagnose.case import Case
from explorer.execution.spec import BuildSpec, Inputs, spec_at
from explorer.frontends.source import Source
from explorer.model import known_passes
from explorer.model.annotation import Id
from explorer.model.errors import InputError, RunError
from explorer.model.text import error_text
from explorer.model.trace import Action
from explorer.model.values import Drift, Place, ValueDrift
from explorer.worker import Monitor, Worker

if TYPE_CHECKING:
    from explorer.diagnose.drift.meter import Meter

METER = "explorer.diagnose.drift.meter"
BRANCH = "kept"
# Of the operators that the search has chosen, this many are each tried without.
MOST_PRUNED = 6


class Study:
    """Compares the end of the history's current branch with its input, or with the file `reference`.

    A history of its own lends it its worker and its modules. From the user's, they are copied to another.
    """

    def __init__(
        self,
        history: History,
        is_own: bool,
        inputs: Inputs,
        function: str | None,
        monitor: Monitor,
        reference: Loadable | None = None,
    ) -> None:
        self.history, self._is_own, self._monitor, self._other = history, is_own, monitor, reference
        self._function, self._analyses = function, AnalysisCache(history.contents.archive)
        engine = history.engine
        self._worker = engine.worker if is_own and isinstance(engine, RemoteEngine) else Worker(METER)
        spec = BuildSpec(reference, function=function, optimized=False) if reference else self._spec(0)
        case = Case(Source(""), inputs=inputs, function=function)
        self._held = self._worker.hold(f"{METER}:Meter", lambda: (case, spec))

    def close(self) -> None:
        self._worker.close()

    @property
    def end(self) -> int:
        """The last step before any build."""
        builds = (each.base for each in self._actions if each.kind == "build")
        return next(builds, last_outer(self.history.branch.steps))

    def sizes(self) -> dict[str, int]:
        return self._meter.sizes()

    def measure(self, keep: Sequence[str] = (), within: float | None = None) -> Drift:
        """If anything is to be kept in float32, the history ends on a new branch that does so."""
        if within is not None and not within > 0:
            raise InputError(f"`within` is a relative error above zero, such as 3e-3, and {within!r} is not.")
        self._require_success()
        kept = dict.fromkeys(keep)
        if kept:
            self._keep(self._bindings_named(kept))
        found = self._measure()
        if within is not None and found.error > within:
            chosen = self._search(found, within)
            self._keep([self._key(each) for each in chosen])
            # A module's name would stand for all that is in it, so only a node's is given in its place.
            kept |= dict.fromkeys(e.name if e.origin and not e.origin.file else e.binding for e in chosen)
            found = self._measure()
        return replace(found, kept=tuple(kept))

    @property
    def _meter(self) -> Meter:
        if self._is_own and isinstance(self.history.engine, RemoteEngine):
            self.history.engine.host(self._monitor)  # It has the modules that the meter builds.
        return self._held(self._monitor)

    @property
    def _actions(self) -> list[Action]:
        steps = self.history.branch.steps
        return [each.action for each in invocations_to(steps, len(steps) - 1, whole=True)]

    @property
    def _timeline(self) -> Timeline:
        return Timeline(self._analyses, self.history.branch.steps)

    @property
    def _entry(self) -> str:
        names = self._analyses.tables(self.history.branch.steps[0].result)
        return self._function or ("main" if "main" in names else next(iter(names), "main"))

    def _spec(self, step: int) -> BuildSpec:
        spec = spec_at(self.history, self.history.branch, step, None if self._is_own else self._monitor)
        return replace(spec, function=self._function, optimized=False)

    def _require_success(self) -> None:
        if self._monitor.interrupted:
            raise KeyboardInterrupt
        steps = self.history.branch.steps
        if failed := next((each for each in reversed(steps[: self.end + 1]) if each.error), None):
            raise RunError(f"{failed.name} failed. {failed.error}")

    def _measure(self) -> Drift:
        pairs = None if self._other else self._pairs(self.end)
        return self._meter.measure(self._spec(self.end), pairs, self.history.source if self._other else None)

    def _followed(self, step: int) -> dict[Id, Id]:
        """Return what each of the input's variables is at a step, if it is still a value of its own."""
        steps, name = self.history.branch.steps, self._entry
        if name not in self._analyses.tables(steps[0].result):
            raise InputError(f"`drift` compares the values of a Relax function, and there is no {name}.")
        found = {key: key for key in self._analyses.tables(steps[0].result)[name].values}
        chain, last = self._timeline.place(steps[step].result) or (None, 0)
        if chain is None or chain.states[0].module.id != steps[0].result.id:
            raise InputError(
                "This step's module was not made from the trace's input, so nothing can be paired."
            )
        for links in filter(None, (chain.links(position, name) for position in range(1, last + 1))):
            found = {key: links.paired[now] for key, now in found.items() if now in links.paired}
        return found

    def _pairs(self, step: int) -> dict[Place, Place]:
        followed, steps, name = self._followed(step), self.history.branch.steps, self._entry
        old, new = (self._analyses.tables(steps[at].result).get(name) for at in (0, step))
        if old is None or new is None:
            raise InputError(f"After the passes there is no Relax function named {name}.")
        return {(name, old.order[a]): (name, new.order[b]) for a, b in followed.items() if b in new.values}

    def _key(self, value: ValueDrift) -> Id:
        return self._analyses.tables(self.history.branch.steps[0].result)[self._entry].keys[
            value.reference[1]
        ]

    def _bindings_named(self, names: Collection[str]) -> list[Id]:
        module, known = self.history.branch.steps[0].result, dict[str, list[Id]]()
        origins, table = (
            origins_in(self._timeline, module, self._entry),
            self._analyses.tables(module)[self._entry],
        )
        for key in table.values:
            places = (name for each in origins.get(key, ()) for name in (each.name, *each.modules))
            for name in (table.name(key), *places):
                known.setdefault(name, []).append(key)
        for name in (each for each in names if each not in known):
            close = " or ".join(difflib.get_close_matches(name, known, 2))
            raise InputError(
                f"{self._entry} has no binding, node or module named {name}."
                + (f" Did you mean {close}?" if close else "")
            )
        return [key for name in names for key in known[name]]

    def _keep(self, keys: Sequence[Id]) -> None:
        """Make a branch in which the pass that lowers the precision leaves these bindings alone."""
        actions = [each for each in self._actions if each.kind != "build"]
        at = next((at for at, each in enumerate(actions) if _lowers(each)), 0 if len(actions) == 1 else None)
        if self._other or at is None:
            raise InputError("Keeping operators in float32 needs ToMixedPrecision among the passes.")
        start, followed = actions[at].base, self._followed(actions[at].base)
        table = self._analyses.tables(self.history.branch.steps[start].result)[self._entry]
        names = [table.name(followed[key]) for key in keys if key in followed]
        passes = [_keeping(actions[at], self.history.given(actions[at]), names)]
        passes += map(self.history.given, actions[at + 1 :])
        requests = requests_for(passes, actions[at].target, actions[at].options)
        self.history.apply_as_one(requests, start, self._monitor, BRANCH)
        self._require_success()

    def _search(self, found: Drift, within: float) -> list[ValueDrift]:
        """Keep the operators with the largest own errors, as few as will do, and then try to spare each."""
        ranked = sorted((e for e in found.values if e.own_error > 0), key=lambda each: -each.own_error)
        errors: dict[frozenset[Place], float] = {}

        def meets(chosen: list[ValueDrift]) -> bool:
            if (key := frozenset(each.place for each in chosen)) not in errors:
                self._monitor.progress(f"Keeping {len(chosen)} operators in float32")
                self._keep([self._key(each) for each in chosen])
                errors[key] = self._meter.error(self._spec(self.end))
                self.history.undo()
            return errors[key] <= within

        enough = _doubled_until(lambda count: meets(ranked[:count]), len(ranked))
        if enough is None:
            least = error_text(min(errors.values(), default=found.error))
            raise RunError(
                f"Nothing that was kept in float32 brought the error under {within:g}. The least was {least}."
            )
        chosen = ranked[
            : bisect.bisect_left(range(enough), True, enough // 2 + 1, key=lambda n: meets(ranked[:n]))
        ]
        for spare in chosen[-2::-1][:MOST_PRUNED]:
            if meets(fewer := [each for each in chosen if each is not spare]):
                chosen = fewer
        return chosen


def _doubled_until(holds: Callable[[int], bool], most: int) -> int | None:
    counts = dict.fromkeys(min(2**power, most) for power in range(most.bit_length() + 1))
    return next((count for count in counts if count and holds(count)), None)


def _lowers(action: Action) -> bool:
    name = action.text.partition("(")[0].rpartition(".")[2]
    return name in (known_passes.MIXED_PRECISION, known_passes.KEEP_IN_FLOAT32)


def _keeping(action: Action, given: Any, names: list[str]) -> Any:
    """Return the pass, as its text or as an object, wrapped so that it leaves those bindings alone."""
    if action.kind == "object":
        from explorer.compiler.passes.edits import KeepInFloat32

        return KeepInFloat32(names, given)
    (call,) = parse_passes(action.text)
    args = (
        call.args
        if call.name == known_passes.KEEP_IN_FLOAT32
        else ([], call.name.rpartition(".")[2], *call.args)
    )
    words = [repr([*dict.fromkeys([*args[0], *names])]), *map(repr, args[1:])]
    words += [f"{key}={value!r}" for key, value in call.keywords.items()]
    return f"{known_passes.KEEP_IN_FLOAT32}({', '.join(words)})"
