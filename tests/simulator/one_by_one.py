"""A second opinion on barriers: a lowered kernel's text run as Python, one thread at a time.

It shares no code with the simulator, and knows only what DLight's float32 kernels need.
"""

import math
import operator
import re
import sys
from types import SimpleNamespace

import numpy as np

AS_PYTHON = {
    r"^@.*\n": "",
    r"^def .*\n.*func_attr.*": "def thread(T):",
    r"T\.decl_buffer\(.*data=(\w+)_ptr\)": r"T.given['\1']",
    r"with (T\.launch_thread\(.*\)) as (\w+):": r"for \2 in [\1]:",
    r"with T\.attr\(.*": "if True:",
    r"T\.tvm_storage_sync\(.*": "yield None",
    r"T\.cuda\.__shfl_down_sync\(\S+ (\S+), (\d+), 32\)": r"(yield \1, T.lane + \2)",
    r"T\.cuda\.__shfl_sync\(\S+ (\S+), (.*), 32\)": r"(yield \1, (\2) % 32)",
    r"T\.cuda\.__activemask\(\)": "0",
}
OPERATORS = {
    "float32": np.float32,
    "int64": lambda value=0: value,
    "max": max,
    "truncmod": operator.mod,
    "Broadcast": lambda value, lanes: value,
    "Ramp": lambda base, stride, lanes: base + stride * np.arange(lanes),
    "if_then_else": lambda holds, yes, no: yes if holds else no,
    "call_pure_extern": lambda dtype, name, value: {"expf": np.exp}[name](value),
    "alloc_local": lambda shape, dtype="": np.zeros((*shape, *map(int, dtype.split("x")[1:])), "f"),
}


def run(text, arrays, order):
    """`order` arranges the warps, and each warp's threads, between two barriers."""
    extents = {tag: int(size) for tag, size in re.findall(r'launch_thread\("(\S+)", (?:T\S+\()?(\d+)', text)}
    for pattern, replacement in AS_PYTHON.items():
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    exec(text + "\n    yield None", names := {})
    # Python evaluates both sides of an `if_then_else`, so there is room past each array's end.
    given = {name: np.append(each, np.zeros(4096, "f")) for name, each in arrays.items()}
    for block in _places(extents, "blockIdx"):
        shared = {}
        threads = [
            names["thread"](_builtins(given, shared, block | place, number % 32))
            for number, place in enumerate(_places(extents, "threadIdx"))
        ]
        warps = [threads[at : at + 32] for at in range(0, len(threads), 32)]
        while any([_to_barrier(warp, order) for warp in order(warps)]):  # noqa: C419 (all of them move)
            pass
    return {name: given[name][: each.size].reshape(each.shape) for name, each in arrays.items()}


def _places(extents, kind):
    tags = [f"{kind}.{axis}" for axis in "zyx"]
    return [dict(zip(tags, at, strict=True)) for at in np.ndindex(*(extents.get(tag, 1) for tag in tags))]


def _builtins(given, shared, place, lane):
    def alloc_shared(shape, **_):
        return shared.setdefault(sys._getframe(1).f_lineno, np.full(math.prod(shape), 1e9, "f"))

    return SimpleNamespace(
        given=given,
        lane=lane,
        alloc_shared=alloc_shared,
        launch_thread=lambda tag, _: place[tag],
        **OPERATORS,
    )


def _to_barrier(warp, order):
    """False if the warp has ended instead."""
    replies = [None] * len(warp)
    while True:
        try:
            asked = {lane: warp[lane].send(replies[lane]) for lane in order(range(len(warp)))}
        except StopIteration:
            return False
        if asked[0] is None:
            return True
        replies = [asked.get(asked[lane][1], asked[lane])[0] for lane in range(len(warp))]
