"""The app's settings, from the environment so that plain `panel serve` takes them too."""

import functools
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from explorer.frontends.source import Source
from explorer.model.errors import InputError

PREFIX = "RELAX_EXPLORER_"


@dataclass
class Settings:
    """`source` is what `relax-explorer serve` was given to open."""

    token: str
    token_is_given: bool
    traces: Path | None
    workers: int
    seconds: float
    memory: int
    idle_seconds: float
    source: Source | None = None


def _number(name: str, default: float) -> float:
    text = os.environ.get(PREFIX + name)
    try:
        return default if text is None else float(text)
    except ValueError:
        raise InputError(f"{PREFIX}{name} must be a number, and {text!r} is not.") from None


@functools.cache
def settings() -> Settings:
    token = os.environ.get(PREFIX + "TOKEN")
    traces = os.environ.get(PREFIX + "TRACES")
    return Settings(
        token=token or secrets.token_urlsafe(24),
        token_is_given=bool(token),
        traces=Path(traces) if traces else None,
        workers=int(_number("WORKERS", 4)),
        seconds=_number("SECONDS", 600),
        memory=int(_number("MEMORY_MIB", 16384)) << 20,
        idle_seconds=_number("IDLE_SECONDS", 300),
    )
