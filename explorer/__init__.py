"""Relax Explorer: see what Apache TVM's compiler does to a model, and find out why it is wrong or slow.

| To | call |
| --- | --- |
| see what each compiler pass did | `trace`, or `explore` for the viewer in a notebook |
| capture the passes that your own script runs | `record` |
| find the pass or the operator behind a wrong result | `check` |
| run and profile a model | `run` |
| make a model fast | `optimize` |
| find where float16 or int8 loses accuracy | `drift` |
| list the differences between two modules | `diff` |

Examples:
    >>> trace = explorer.trace("example:mlp", "zero")
    >>> trace[0].lineage("biased").kernels
    ('fused_matmul_add_relu',)
"""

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
