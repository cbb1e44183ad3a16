"""Replaces a file only once its successor is whole."""

import contextlib
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from explorer.model.errors import InputError


def require_writable(path: str | os.PathLike[str]) -> None:
    """For refusing a path before long work, and not after it."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not a regular file. Give a file's name.")
    if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder does not exist or is not writable.")


def cannot_write(path: str | os.PathLike[str], error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}.")


def draft_of(target: Path) -> Path:
    """A new hidden name beside `target`, which `remove_drafts` knows for one of its own."""
    return target.with_name(f"{_prefix(target)}{secrets.token_hex(4)}.part")


def remove_drafts(target: Path) -> None:
    """Those that a killed process left go too."""
    for draft in target.parent.glob(f"{_prefix(target)}*.part"):
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The long work goes to a file with no name, which no signal can leave behind."""
    target = Path(path).resolve()
    draft = draft_of(target)
    require_writable(path)
    try:
        with tempfile.TemporaryFile(dir=target.parent) as nameless:
            yield nameless
            nameless.seek(0)
            with draft.open("xb") as stream:
                shutil.copyfileobj(nameless, stream)
                stream.flush()
                os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
        remove_drafts(target)
    except OSError as error:
        raise cannot_write(path, error) from error
    finally:
        draft.unlink(missing_ok=True)


def _prefix(target: Path) -> str:
    return f".{hashlib.sha256(os.fsencode(target.name)).hexdigest()[:12]}-"
