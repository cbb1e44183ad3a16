"""An uploaded file, kept where no way of ending the server can leave it behind."""

import contextlib
import tempfile
from pathlib import Path
from typing import IO

from explorer.model.errors import InputError

LARGEST_UPLOAD = 1024 * 2**20


class UploadedFile:
    """It is a temporary file with no name, which the operating system frees when its process ends."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None

    def add(self, offset: int, data: bytes, total: int) -> None:
        """Append one piece. A piece at offset 0 starts a new file."""
        if max(total, offset + len(data)) > LARGEST_UPLOAD:
            raise InputError(
                f"The file is over {LARGEST_UPLOAD >> 20} MiB, the limit for uploads. "
                "Give its path to `serve`."
            )
        if not offset or self._file is None:
            self.close()
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the page)
        if offset != self._file.seek(0, 2):
            raise InputError("A part of the upload was lost. Choose the file again.")
        self._file.write(data)

    def content(self) -> bytes | None:
        if self._file is None:
            return None
        self._file.seek(0)
        return self._file.read()

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None


def remove_leftovers() -> None:
    """Remove uploads that a killed server of version 0.1.0, which gave them names, has left behind."""
    for upload in Path(tempfile.gettempdir()).glob("relax-explorer-*/arriving"):
        with contextlib.suppress(OSError):  # It may be another user's.
            if not upload.parent.is_symlink() and list(upload.parent.iterdir()) == [upload]:
                upload.unlink()
                upload.parent.rmdir()
