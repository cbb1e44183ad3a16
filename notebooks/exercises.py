"""Grades the lessons' exercises. The rule for each is in `graders`, and works its answer out with TVM."""

import gc
import os
import warnings
from pathlib import Path
from typing import Any

from graders import EXERCISES, Wrong, basics, compiler, kernels, models  # noqa: F401

import explorer


class NotYet(AssertionError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


def grade(exercise: str, answer: Any, subject: Any) -> None:
    """Say that `answer` is right, or raise NotYet with a hint. `subject` is what the exercise is about."""
    if exercise not in EXERCISES:
        raise explorer.InputError(f'There is no exercise {exercise!r}. Give its number in quotes, as "1.1".')
    if answer is ...:
        print(f"Exercise {exercise} has no answer yet.")
        return
    check, hint = EXERCISES[exercise]
    failures = []
    try:
        with warnings.catch_warnings(action="ignore"):  # The reply says what is wrong.
            check(answer, subject)
    except Wrong as wrong:
        why = str(wrong)
    except Exception as error:
        why = f"Trying it gave: {str(error)[:400] or repr(error)}"
        failures.append(error)
    else:
        print(f"Exercise {exercise}: right.")
        return
    if failures:
        _free_quietly(failures)
    raise NotYet(f"Exercise {exercise}: not yet. {why}\nHint: {hint}")


def _free_quietly(failures: list[Exception]) -> None:
    """Free what a failed parse left half built. TVM warns when that happens, in whichever cell is running."""
    standard_error = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            failures.clear()
            gc.collect()
        finally:
            os.dup2(standard_error, 2)
            os.close(standard_error)
