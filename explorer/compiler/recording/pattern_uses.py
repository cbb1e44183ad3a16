"""The patterns that a pass tried, as plain data: their matches, what became of each, and the near misses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.recording.pattern_misses import PatternNode, Subjects, read_pattern
from explorer.compiler.recording.pattern_watch import PatternAnswer, TriedPattern
from explorer.model.observations import NamedBinding, PatternAttempt, PatternUse

MOST_MISSES = 5
FINISHED = ("Primitive", "Composite", "Codegen")


def pattern_uses(mod: Any, tried: Sequence[TriedPattern]) -> tuple[PatternUse, ...]:
    functions = {
        str(name.name_hint): each for name, each in mod.functions.items() if isinstance(each, relax.Function)
    }
    sites: dict[int, _Function] = {}
    uses = []
    for each in tried:
        node = read_pattern(each.pattern)
        for name, function in _tried_on(each, functions):
            site = sites.get(function.__chandle__()) or _Function(function)
            sites[function.__chandle__()] = site
            attempts = site.attempts(each, node)
            uses.append(PatternUse(each.name, node.text, name, each.function is not None, attempts))
    return tuple(uses)


def _tried_on(tried: TriedPattern, functions: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """A rewriter may be given what an earlier one made of a function, which still has its parameters."""
    if (given := tried.function) is None:
        yield from ((n, f) for n, f in functions.items() if not any(key in f.attrs for key in FINISHED))
    elif isinstance(given, relax.Function):
        own = {each.__chandle__() for each in given.params}
        same = (n for n, f in functions.items() if f.same_as(given))
        kin = (n for n, f in functions.items() if own & {each.__chandle__() for each in f.params})
        yield next(same, None) or next(kin, None) or str(given.attrs.get("global_symbol", "")), given


def _bindings(body: Any) -> Iterator[Any]:
    for block in getattr(body, "blocks", ()):
        for binding in block.bindings:
            value = binding.value
            if isinstance(value, relax.If):
                yield from (
                    each for side in (value.true_branch, value.false_branch) for each in _bindings(side)
                )
            elif isinstance(value, relax.Function):
                yield from _bindings(value.body)
            yield binding


class _Function:
    def __init__(self, function: Any) -> None:
        self._subjects, self._bindings = Subjects(function), list(_bindings(function.body))
        self._names: dict[int, NamedBinding] = {}
        self._counts: Counter[str] = Counter()
        for binding in self._bindings:
            name = str(release.variable_name(binding.var))
            self._names[binding.var.__chandle__()] = NamedBinding(name, self._counts[name])
            self._counts[name] += 1
        self._takers: dict[NamedBinding, str] = {}

    def attempts(self, tried: TriedPattern, node: PatternNode) -> tuple[PatternAttempt, ...]:
        subjects, is_rewrite = self._subjects, tried.function is not None
        roots = [
            each
            for each in self._bindings
            if isinstance(each, relax.VarBinding)
            and (isinstance(each.value, relax.Call) or (is_rewrite and not isinstance(each.value, relax.Var)))
        ]
        matching = [each for each in roots if subjects.matches(node, each.value)]
        answers = self._answers(matching, tried.answers, is_rewrite)
        found = [self._match(node, each, answer) for each, answer in zip(matching, answers, strict=True)]
        for attempt in found if not is_rewrite else ():
            self._takers |= dict.fromkeys(attempt.members * (attempt.outcome == "accepted"), tried.name)
        inside = {member for attempt in found for member in attempt.members}
        scored = [
            (subjects.score(node, each.var), each.var) for each in roots if self._name(each.var) not in inside
        ]
        near = sorted(
            (each for each in scored if 0 < node.operators <= 2 * each[0]), key=lambda each: -each[0]
        )
        misses: dict[tuple[object, ...], PatternAttempt] = {}
        for _, variable in near:
            miss = subjects.miss(node, variable)
            likeness = tuple(
                (row.wanted, row.found.rpartition(" = ")[2]) for row in miss.sketch if row.differs
            )
            if first := misses.get(likeness):  # Its members are the others that miss in the same way.
                misses[likeness] = replace(first, members=(*first.members, self._name(variable)))
            elif len(misses) < MOST_MISSES:
                misses[likeness] = PatternAttempt(
                    self._name(variable), "missed", (), miss.reason, miss.sketch
                )
        return (*found, *misses.values())

    def _name(self, variable: Any) -> NamedBinding:
        return self._names[variable.__chandle__()]

    def _match(self, node: PatternNode, binding: Any, answer: PatternAnswer | None) -> PatternAttempt:
        covered = (each.__chandle__() for each in (binding.var, *self._subjects.covered(node, binding.var)))
        members = tuple(dict.fromkeys(self._names[each] for each in covered if each in self._names))
        sketch = self._subjects.miss(node, binding.var).sketch
        if answer:
            return PatternAttempt(
                members[0], "accepted" if answer.accepted else "declined", members, "", sketch
            )
        if taken := next((each for each in members if each in self._takers), None):
            reason = f"the earlier pattern `{self._takers[taken]}` took `{taken[0]}`"
            return PatternAttempt(members[0], "taken", members, reason, sketch)
        return PatternAttempt(members[0], "unseen", members, "", sketch)

    def _answers(
        self, matching: list[Any], answers: list[PatternAnswer], is_rewrite: bool
    ) -> list[PatternAnswer | None]:
        """By identity. Earlier rewrites may have rebuilt a call, whose variable or turn then has to do."""
        known = {each.__chandle__(): a for a in answers for each in (a.value, a.variable) if each is not None}
        found = [known.get(e.value.__chandle__()) or known.get(e.var.__chandle__()) for e in matching]
        placed = {id(each) for each in found}
        left = [each for each in answers if id(each) not in placed]
        if is_rewrite and len(left) == found.count(None) and len(answers) == len(matching):
            return [each or left.pop(0) for each in found]
        return found
