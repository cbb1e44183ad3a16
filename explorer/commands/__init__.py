"""The subcommands. Each returns its exit status, and none imports TVM into this process."""

from argparse import Namespace
from collections.abc import Callable

from explorer.commands import hosting, running, tracing

COMMANDS: dict[str, Callable[[Namespace], int]] = {
    "serve": hosting.serve,
    "lessons": hosting.lessons,
    "trace": tracing.trace,
    "record": tracing.record,
    "compare": tracing.compare,
    "run": running.run,
    "check": running.check,
    "reduce": running.reduce,
    "devices": running.devices,
}
