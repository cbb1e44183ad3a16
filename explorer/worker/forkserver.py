"""Imports TVM once and forks workers from that. It runs no job, so it never touches a device.

It also outlives a caller that is killed, and ends that caller's workers whatever they are stuck in.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import sys
import traceback

from explorer.worker import child

assert sys.platform == "linux"


class _Server:
    def __init__(self) -> None:
        self._control = socket.socket(fileno=os.dup(0))
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self._exits, self._alarm = socket.socketpair()
        self._alarm.setblocking(False)
        signal.set_wakeup_fd(self._alarm.fileno())
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._workers: dict[socket.socket, int] = {}
        self._listening = {self._control, self._exits}

    def run(self) -> None:
        while self._control in self._listening or self._workers:
            ready = select.select(list(self._listening), [], [])[0][0]
            if ready is self._exits:
                ready.recv(4096)
                self._reap()
            elif ready is self._control:
                self._accept()
            else:
                self._listening.remove(ready)
                os.kill(self._workers[ready], signal.SIGKILL)

    def _accept(self) -> None:
        module, descriptors, _, _ = socket.recv_fds(self._control, 1024, 4)
        if not module:
            self._listening.remove(self._control)
            return
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
        # The worker imports it again, and reports the failure to its caller.
        with contextlib.suppress(Exception):
            importlib.import_module(module.decode())
        gc.freeze()
        lifeline, (requests, replies, errors) = socket.socket(fileno=descriptors[0]), descriptors[1:]
        if worker := os.fork():
            self._workers[lifeline] = worker
            self._listening.add(lifeline)
            for descriptor in (requests, replies, errors):
                os.close(descriptor)
            return
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in (lifeline, self._control, self._exits, self._alarm, *self._workers):
                each.close()
            os.dup2(errors, 2)
            os.close(errors)
            child.serve(requests, replies)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _reap(self) -> None:
        for lifeline, worker in list(self._workers.items()):
            ended, status = os.waitpid(worker, os.WNOHANG)
            if ended:
                child.kill_family(worker)
                del self._workers[lifeline]
                self._listening.discard(lifeline)
                with lifeline, contextlib.suppress(OSError):
                    lifeline.send(b"%d" % os.waitstatus_to_exitcode(status))


def main() -> None:
    # Importing tvm_ffi asks torch whether there is a GPU. Unless torch asks NVML, that starts the
    # CUDA driver, which no forked process can then use.
    os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"
    _Server().run()
    os._exit(0)
