"""The errors that callers are meant to tell apart, and any other trimmed to its cause."""

import re
import traceback

# TVM prints an operator as its whole registry entry.
OPERATOR_DUMP = re.compile(r'ir\.Op\(span=.*?name="([\w.]+)".*?support_level=\d+\)')
BACKTRACE_HINT = re.compile(r"\n?note: run with `TVM_BACKTRACE=1`.*")
LONGEST = 4000


class InputError(ValueError):
    """A source, option or installation that cannot be used. The message says what to do."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def __reduce__(self) -> tuple[type["InputError"], tuple[str, int | None]]:
        return type(self), (str(self), self.line)


class RunError(RuntimeError):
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
