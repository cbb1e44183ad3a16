"""Relax Explorer: step a TVM module's passes, diff its annotations, and run its kernels."""

from explorer.api.checking import check
from explorer.api.comparing import diff
from explorer.api.drifting import drift
from explorer.api.optimizing import optimize
from explorer.api.running import run
from explorer.api.tracing import load, open_trace, record, trace
from explorer.compiler.compat import pass_arguments as _pass_arguments
from explorer.compiler.compat import schedule_inputs as _schedule_inputs
from explorer.frontends import nn as _nn
from explorer.hosts.notebook import explore, load_ipython_extension
from explorer.model.errors import InputError, RunError

_schedule_inputs.install()
_nn.install()
_pass_arguments.install()

__all__ = [
    "InputError",
    "RunError",
    "check",
    "diff",
    "drift",
    "explore",
    "load",
    "load_ipython_extension",
    "open_trace",
    "optimize",
    "record",
    "run",
    "trace",
]
