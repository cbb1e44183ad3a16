"""Keeps TVM's warnings out of a notebook's cells, which show a worker's standard error in red."""

import os
import re
import sys
import tempfile
import weakref

# A line of TVM's own log, or a Python warning from its package with the source line under it.
WARNING = re.compile(
    rb"^(?:\[\d\d:\d\d:\d\d\] \S+:\d+: |\S*/tvm(?:_ffi)?/\S+\.py:\d+: (?=\w*Warning: ))(.*)\n(?:[ \t].*\n)*",
    re.MULTILINE,
)
LONGEST = 2000


class WorkerOutput:
    """Reads what a worker writes to a file. Whoever makes the file passes on all but the warnings."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self._offset = os.dup(descriptor), 0
        weakref.finalize(self, os.close, self.descriptor)

    def take(self, whole: bool = False) -> tuple[str, bytes]:
        """Return TVM's distinct warnings since the last time, and the rest. A line must have ended."""
        if sys.platform == "win32":
            raise NotImplementedError("On Windows, a worker's output is never sent to a file.")
        data = os.pread(self.descriptor, os.fstat(self.descriptor).st_size - self._offset, self._offset)
        data = data if whole else data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
        self._offset += len(data)
        warnings = b"\n".join(dict.fromkeys(WARNING.findall(data)))
        return warnings.decode(errors="replace")[-LONGEST:], WARNING.sub(b"", data)


def for_a_new_worker() -> WorkerOutput | None:
    """A terminal is the right place for warnings, and on Windows a notebook does not show them."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if sys.platform == "win32" or not hasattr(shell, "kernel"):
        return None
    with tempfile.TemporaryFile("a+b") as file:
        return WorkerOutput(file.fileno())


# In a worker whose output goes to such a file, this reads it.
own: WorkerOutput | None = None
