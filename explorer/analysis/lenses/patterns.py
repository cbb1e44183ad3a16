"""Each pattern that a pass tried: where it matched, what became of that, and where it nearly did."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from explorer.analysis.lenses.grouped import GroupingPass
from explorer.analysis.lenses.vocabulary import Fact, Lens, LensContext, Mark, Reading, listed
from explorer.analysis.relax.notation import callee_name
from explorer.model import ir, known_passes
from explorer.model.annotation import Id
from explorer.model.observations import NamedBinding, PatternAttempt, PatternUse

ONLY = f"This lens follows {known_passes.FUSE_BY_PATTERN}, and rewrite_call in a pass of your own."
TOO_EARLY = "Its patterns were not seen. Import explorer before you make the pass."
VERBS = {"matched": "matches", "missed": "misses", "too late": "comes too late for"}
TONES = {"matched": "good", "missed": "plain"}


def _uses(context: LensContext) -> dict[int, tuple[PatternUse, ...]]:
    """By step."""
    steps = context.timeline.steps
    seen = ((at, step.observed.patterns) for at, step in enumerate(steps))
    return context.analyses.once(
        ("patterns", context.timeline), lambda: {at: each for at, each in seen if each}
    )


def read(context: LensContext, function: str) -> Reading:
    """Of the passes that left this module or, if none of those tried any, of those that received it."""
    steps, uses = context.timeline.steps, _uses(context)
    near = [at for at in uses if steps[at].result.same_code(context.module)] or [
        at for at in uses if steps[at].before.same_code(context.module)
    ]
    if not near:
        unseen = context.after_pass(known_passes.FUSE_BY_PATTERN) is not None
        elsewhere = listed(f"{steps[at].name} (step {at})" for at in uses)
        return Reading(
            f"No pattern was tried at this step. Some were in {elsewhere}."
            if uses
            else f"{known_passes.FUSE_BY_PATTERN} ran. {TOO_EARLY}"
            if unseen
            else f"No pattern was tried in this branch. {ONLY}"
        )
    reading, summaries = Reading(), []
    for at in near:
        own = [use for use in uses[at] if use.function == function]
        if own and function in context.analyses.tables(steps[at].before):
            teller = _Teller(GroupingPass.at(context, at, function), reading)
            counts = sum((teller.tell(use) for use in own), Counter[str]())
            told = ", ".join(f"{count} {outcome}" for outcome, count in counts.items()) or "nothing came near"
            summaries.append(f"{steps[at].name} tried {len(own)} pattern{'s' * (len(own) > 1)}: {told}.")
    others = listed(use.function for at in near for use in uses[at])
    reading.summary = " ".join(summaries) or f"No pattern was tried on this function, only on {others}."
    return reading


class _Teller:
    def __init__(self, run: GroupingPass, reading: Reading) -> None:
        self._run, self._reading = run, reading
        self._keys: dict[NamedBinding, Id] = {}
        function, counts = run.before.tables[run.function].function, Counter[str]()
        for variable in (each.variable for each in ir.bindings_of(function.body)):
            self._keys[NamedBinding(variable.name, counts[variable.name])] = variable.id
            counts[variable.name] += 1
        self._in_dataflow = {e.variable.id for b in function.body.blocks if b.dataflow for e in b.bindings}

    def tell(self, use: PatternUse) -> Counter[str]:
        """Matches that ended alike are told once."""
        alike: dict[tuple[str, str], list[PatternAttempt]] = defaultdict(list)
        for attempt in use.attempts:
            alike[self._outcome(use, attempt)].append(attempt)
        counts = Counter[str]()
        if not alike:
            lines = f"`{use.text}`", "It matches nowhere, and no binding has half of its operators in place."
            self._reading.facts.append(Fact(f"{use.name}: no match", lines))
        for (outcome, sentence), attempts in alike.items():
            first = attempts[0]
            roots = [first.root, *first.members] if outcome == "missed" else [each.root for each in attempts]
            counts[outcome] += len(roots)
            verb = VERBS.get(outcome, f"is {outcome} at")
            subject = f"{use.name} {verb} {listed((name for name, _ in roots), 4)}"
            self._reading.facts.append(
                Fact(subject, (sentence,), self._shown(first.root), sketch=first.sketch)
            )
            self._reading.marks += self._marks(use, outcome, roots, attempts)
        return counts

    def _marks(
        self, use: PatternUse, outcome: str, roots: list[NamedBinding], attempts: list[PatternAttempt]
    ) -> Iterator[Mark]:
        inner = [each for attempt in attempts for each in attempt.members[1:] if outcome == "matched"]
        for names, text in ((roots, f"{use.name}: {outcome}"), (inner, f"part of {use.name}")):
            shown = (key for name in names if (key := self._shown(name)) is not None)
            yield from (Mark(key, text, TONES.get(outcome, "bad")) for key in shown)

    def _shown(self, name: NamedBinding) -> Id | None:
        return self._run.shown(self._keys[name]) if name in self._keys else None

    def _outcome(self, use: PatternUse, attempt: PatternAttempt) -> tuple[str, str]:
        match attempt.outcome:
            case "missed":
                return "missed", f"First difference: {attempt.reason}."
            case "taken":
                return "too late", f"It would match, but {attempt.reason}."
            case "declined":
                why = "the rewriter returned the call as it was" if use.rewrites else "its `check` declined"
                return "declined", f"It matches, but {why}."
            case "accepted" if use.rewrites:
                return "matched", "The rewriter replaced it."
            case "accepted":
                return self._grouping(attempt)
        return "not tried", "It matches the function as it came in, but the pass never offered that match."

    def _grouping(self, attempt: PatternAttempt) -> tuple[str, str]:
        """A match that was accepted is held against what the pass really made."""
        run, keys = self._run, [self._keys.get(each) for each in attempt.members]
        if run.after.step.error:
            return "matched", "It was accepted, and then the pass failed."
        hosts = {run.host(key) if key is not None else None for key in keys}
        after = run.after.tables.get(run.function)
        callees = {callee_name(after.values[host]) for host in hosts if after and host in after.values}
        if len(hosts) == 1 and callees & (run.after.tables.keys() - run.before.tables.keys()):
            return "matched", "It became a composite function."
        if not self._in_dataflow.issuperset(keys):
            return "not grouped", "It matches, but only the bindings of one dataflow block can be grouped."
        return "not grouped", "It matches, but did not end up as one composite, as when two matches overlap."


LENS = Lens("patterns", "Where each pattern matched, and where it nearly did", read)
