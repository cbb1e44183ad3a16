"""The one rule for every file that Relax Explorer writes.

An output replaces only a file of its own kind, and never an input. It does so only once it is whole.
"""

import contextlib
import hashlib
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from explorer.model.errors import InputError
from explorer.tracefile.file_kinds import FileKind

FilePath = str | os.PathLike[str]


def require_writable(path: FilePath, kind: FileKind, inputs: Iterable[FilePath | None] = ()) -> None:
    """Raise InputError unless a file of this kind may be written at `path`. Call it before long work."""
    target = Path(os.path.realpath(path))
    if any(_is_same_file(target, each) for each in inputs if each):
        raise InputError(f"{path} is already an input or another output. Choose another name.")
    try:
        if not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {path}: its folder does not exist or is not writable.")
        if not target.exists():
            return
        if not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file's name.")
        with target.open("rb") as stream:
            may_replace = target.stat().st_size == 0 or kind.recognises(stream)
    except OSError as error:
        raise cannot_write(path, error) from None
    if not may_replace:
        raise InputError(
            f"{path} exists and is not {kind.name}, so it was left as it is. "
            "Choose another name, or delete that file first."
        )


def _is_same_file(target: Path, other: FilePath) -> bool:
    try:
        return target.samefile(other)
    except (OSError, ValueError):
        return str(target) == os.path.realpath(other)


def cannot_write(path: FilePath, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror}.")


def draft_of(target: Path) -> Path:
    """A new hidden name beside `target`, which `remove_drafts` knows for one of its own."""
    return target.with_name(f"{_prefix(target)}{secrets.token_hex(4)}.part")


def remove_drafts(target: Path) -> None:
    """Those that a killed process left go too."""
    for draft in target.parent.glob(f"{_prefix(target)}*.part"):
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: FilePath, kind: FileKind, inputs: Iterable[FilePath | None] = ()) -> Iterator[IO[bytes]]:
    """Give a stream whose bytes become the file at `path` when the block ends without an error.

    Until then they are in a file with no name, which no signal can leave behind.
    """
    require_writable(path, kind, inputs)
    target = Path(path).resolve()
    draft = draft_of(target)
    try:
        with tempfile.TemporaryFile(dir=target.parent) as nameless:
            yield nameless
            nameless.seek(0)
            with draft.open("xb") as stream:
                shutil.copyfileobj(nameless, stream)
                stream.flush()
                os.fsync(stream.fileno())
        require_writable(path, kind)  # Something else may have been put there during the work.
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
