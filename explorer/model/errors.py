"""The errors that callers are meant to tell apart, and any other trimmed to its cause."""

import re
import traceback
from pathlib import Path

from explorer.model.text import printable

# TVM prints an operator as its whole registry entry.
OPERATOR_DUMP = re.compile(r'ir\.Op\(span=.*?name="([\w.]+)".*?support_level=\d+\)')
BACKTRACE_HINT = re.compile(r"\n?note: run with `TVM_BACKTRACE=1`.*")
LONGEST = 4000
PACKAGE = Path(__file__).parents[1]


class _Explained(Exception):
    """An error whose message says all there is to know, so that the package's own frames are only noise."""

    def _render_traceback_(self) -> list[str]:
        """Return what IPython shows in place of a traceback: the caller's line, and the message."""
        frames = traceback.extract_tb(self.__traceback__)
        entry = next((at for at, each in enumerate(frames) if PACKAGE in Path(each.filename).parents), None)
        calls = [f"At line {each.lineno}: {each.line}" for each in frames[:entry][-1:] if each.line]
        return [printable(line) for line in (*calls, f"{type(self).__name__}: {self}")]


class InputError(_Explained, ValueError):
    """A source, option or installation that cannot be used. The message says what to do."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, int | None]]:
        return type(self), (str(self), self.line)


class RunError(_Explained, RuntimeError):
    """The user's module failed to build or to run."""


class Cancelled(Exception):
    """The user stopped the work. It is no RunError, so code that forgives a failed run cannot swallow it."""

    def __init__(self, message: str = "Cancelled.") -> None:
        super().__init__(message)


def message_of(error: BaseException) -> str:
    message = BACKTRACE_HINT.sub("", OPERATOR_DUMP.sub(r"\1", str(error))).strip()
    return message if len(message) <= LONGEST else f"{message[:LONGEST]}…"


def describe(error: BaseException) -> str:
    message = message_of(error)
    if not message:
        frames = traceback.format_tb(error.__traceback__)[-3:]
        message = "(no message)\n" + "".join(frames).rstrip()
    described = type(error) is RuntimeError and re.match(r"\w+(Error|Exception): ", message)
    return message if described else f"{type(error).__name__}: {message}"
