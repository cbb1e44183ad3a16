"""The table of exercises. A grader takes an answer and its subject, and raises if the answer is wrong."""

from collections.abc import Callable
from typing import Any

Grader = Callable[[Any, Any], None]
EXERCISES: dict[str, tuple[Grader, str]] = {}


class Wrong(Exception):
    """Says what is wrong with an answer, without giving the right one away."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise Wrong(complaint)


def exercise(number: str, hint: str) -> Callable[[Grader], Grader]:
    def register(grader: Grader) -> Grader:
        EXERCISES[number] = grader, hint
        return grader

    return register
