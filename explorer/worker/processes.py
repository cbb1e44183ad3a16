"""Starts a worker's process: forked from a server that has imported TVM, or else spawned."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from typing import IO, Any, Protocol

from explorer.model.errors import InputError
from explorer.worker.child import kill_family

START_VARIABLE = "RELAX_EXPLORER_START"
# Variables that a process reads as it starts or imports TVM, so that setting them later needs a new server.
READ_AT_START = ("LD_", "PYTHON", "TVM_")
KILL_SECONDS = 1.0


class Process(Protocol):
    """`status` is None while it runs, and if it could not be learnt."""

    requests: IO[bytes]
    replies: IO[bytes]

    @property
    def status(self) -> int | None: ...

    def ended(self, patience: float = 0.0) -> bool: ...

    def kill(self) -> None: ...


def start(preload: str, errors: int = 2) -> Process:
    """macOS has `fork`, but its system libraries, Metal among them, do not survive one."""
    method = os.environ.get(START_VARIABLE) or ("fork" if sys.platform == "linux" else "spawn")
    if sys.platform == "linux" and method == "fork":
        return _Forked(preload, errors)
    if method != "spawn":
        raise InputError(f"{START_VARIABLE} must be spawn or, on Linux, fork. It is {method!r}.")
    return _Spawned(errors)


def _python(module: str, **options: Any) -> subprocess.Popen[bytes]:
    """Runs a module's `main`, out of reach of the terminal's Ctrl-C, which is the caller's to handle."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    code = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); import {module}; {module}.main()"
    path = json.dumps([os.path.abspath(entry) for entry in sys.path])  # noqa: PTH100 (it keeps symlinks)
    return subprocess.Popen([sys.executable, "-P", "-c", code, path], start_new_session=True, **options)


class _Spawned:
    def __init__(self, errors: int) -> None:
        self._process = _python(
            "explorer.worker.child",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=None if errors == 2 else errors,
        )
        assert self._process.stdin and self._process.stdout
        self.requests, self.replies = self._process.stdin, self._process.stdout

    @property
    def status(self) -> int | None:
        return self._process.returncode

    def ended(self, patience: float = 0.0) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        return self.status is not None

    def kill(self) -> None:
        kill_family(self._process.pid)
        self._process.wait()
        with contextlib.suppress(OSError):
            self.requests.close()


if sys.platform == "linux":

    class _ForkServer:
        """The caller's end of `forkserver`, which lives until this and its workers' lifelines are closed."""

        _lock = threading.Lock()
        _current: "_ForkServer | None" = None

        def __init__(self, key: object) -> None:
            self.key = key
            self.control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
            with theirs:
                self.process = _python("explorer.worker.forkserver", stdin=theirs, stdout=subprocess.DEVNULL)
            threading.Thread(target=self.process.wait, daemon=True).start()

        @classmethod
        def fork(cls, preload: str, descriptors: list[int]) -> None:
            variables = {name: value for name, value in os.environ.items() if name.startswith(READ_AT_START)}
            key = os.getpid(), list(sys.path), variables
            with cls._lock:
                if cls._current:
                    with contextlib.suppress(ConnectionError):  # Somebody has killed it.
                        if cls._current.key == key:
                            socket.send_fds(cls._current.control, [preload.encode()], descriptors)
                            return
                    cls._current.control.close()
                cls._current = cls(key)
                socket.send_fds(cls._current.control, [preload.encode()], descriptors)

    class _Forked:
        """The server sends its exit status down the lifeline, and kills it when our end closes."""

        def __init__(self, preload: str, errors: int) -> None:
            self.status: int | None = None
            self._ended = threading.Event()
            self._lifeline, theirs = socket.socketpair()
            (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
            self.requests: IO[bytes] = os.fdopen(requests, "wb")
            self.replies: IO[bytes] = os.fdopen(replies, "rb")
            try:
                _ForkServer.fork(preload, [theirs.fileno(), their_requests, their_replies, errors])
            finally:
                for descriptor in (theirs.detach(), their_requests, their_replies):
                    os.close(descriptor)
            threading.Thread(target=self._wait, daemon=True).start()

        def ended(self, patience: float = 0.0) -> bool:
            return self._ended.wait(patience)

        def kill(self) -> None:
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            self.ended(KILL_SECONDS)
            with contextlib.suppress(OSError):
                self.requests.close()

        def _wait(self) -> None:
            with self._lifeline, contextlib.suppress(OSError):
                said = self._lifeline.recv(16)
                self.status = int(said) if said else None
            self._ended.set()
