"""Nothing outlives the object that it describes."""

import gc
import threading
import weakref

import ipywidgets
import numpy as np
import psutil
import tvm
from tvm import relax
from tvm.relax import dpl

import explorer
from tests import kit


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 2**20


def test_dropped_schedules_free_their_modules():
    legal, before = relax.transform.LegalizeOps()(explorer.load("example:mlp")), megabytes()
    for _ in range(4):
        tvm.s_tir.Schedule(legal.with_attr("weight", tvm.runtime.tensor(np.ones(2**24, "float32"))))
    assert megabytes() - before < 32


def test_a_copy_of_a_schedule_still_knows_where_it_started():
    kernel = relax.transform.LegalizeOps()(explorer.load("example:mlp"))["relu"]
    first = tvm.s_tir.Schedule(kernel.with_attr("only", "here"))
    first.parallel(first.get_loops("compute")[0])
    copy = first.copy()
    del first
    gc.collect()
    assert explorer.trace(copy, [])[1].name == "parallel"


def declining_pass():
    """A pass whose `check` holds an array, and a weak reference to that array."""
    held = np.zeros(1)
    pattern = dpl.is_op("relax.nn.relu")(dpl.wildcard())
    return relax.transform.FuseOpsByPattern([("mine", pattern, {}, lambda _: bool(held[0]))]), weakref.ref(
        held
    )


def test_a_pattern_pass_keeps_its_patterns_for_exactly_as_long_as_it_lives():
    made, held = declining_pass()
    pipeline = tvm.transform.Sequential([made])
    del made
    gc.collect()
    assert "declined" in str(
        explorer.trace("example:mlp", [pipeline])["FuseOpsByPattern"].explain("patterns")
    )
    del pipeline
    gc.collect()
    gc.collect()
    assert held() is None


def test_a_dropped_viewer_frees_its_trace_its_threads_and_its_worker():
    workers, threads = kit.workers(), set(threading.enumerate())
    view = explorer.explore("example:mlp", "LegalizeOps", isolate=True)
    view._handle_custom_msg('{"type":"Ask","id":"1","request":{"kind":"GetOverview"}}', [])
    trace, identity = weakref.ref(view.trace._workspace), view.model_id
    assert kit.workers() > workers
    del view
    kit.wait_until(lambda: gc.collect() >= 0 and trace() is None, 10)
    kit.wait_until(lambda: kit.workers() <= workers, 10)
    assert [each for each in set(threading.enumerate()) - threads if "dispatcher" in each.name] == []
    assert identity not in ipywidgets.widgets.widget._instances


def test_a_viewer_is_freed_though_its_trace_is_kept_and_lives_on_in_a_layout():
    trace = explorer.trace("example:mlp", [])
    dropped = weakref.ref(explorer.explore(trace))
    box, component = ipywidgets.VBox([explorer.explore(trace)]), explorer.explore(trace).panel()
    gc.collect()
    assert dropped() is None
    assert box.children[0].trace is trace and component._connect.__self__.trace is trace
