"""Jobs for the tests of the worker."""

import ctypes
import os
import resource
import subprocess
import sys
import time
from pathlib import Path


def pid(monitor):
    return os.getpid()


def parent_with_tvm(monitor):
    return os.getppid() if "tvm" in sys.modules else None


def surroundings(monitor, name):
    monitor.progress("Looking")
    return os.environ.get(name), Path.cwd()


def data_limit(monitor):
    return resource.getrlimit(resource.RLIMIT_DATA)[0]


def fail(monitor):
    return {}["missing"]


def crash(monitor):
    monitor.progress("Falling")
    monitor.mark(("kernel", "k"))
    ctypes.string_at(0)


def hang_with_a_child(monitor):
    child = subprocess.Popen(["sleep", "600"])
    monitor.progress(f"{os.getpid()} {child.pid}")
    time.sleep(600)


def exit_leaving_a_fork(monitor):
    if os.fork() == 0:
        time.sleep(600)
    os._exit(3)


class Counter:
    def __init__(self, monitor, count):
        self.monitor, self.count = monitor, count

    def next(self):
        self.count += 1
        return self.count

    def pid(self):
        return os.getpid()

    def crash(self):
        crash(self.monitor)


def name_from_tvm(monitor):
    import tvm_ffi

    return {"name": tvm_ffi.core.String("a name that is too long to be stored in place")}
