"""The `relax-explorer` command. Each subcommand returns its exit status, and none imports TVM here."""

import functools
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import Any

import typer

from explorer.cli import check, compare, devices, drift, lessons, optimize, record, reduce, run, serve, trace
from explorer.model.errors import Cancelled, InputError, RunError
from explorer.model.text import printable

INTERRUPTED = 130

app = typer.Typer(
    help="See what Apache TVM's compiler does to a model, and find out why it is wrong or slow.\n\n"
    "To start, try: relax-explorer serve example:mlp",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _with_status(command: Callable[..., int]) -> Callable[..., None]:
    @functools.wraps(command)
    def call(**options: Any) -> None:
        try:
            status = command(**options)
            sys.stdout.flush()
        except (InputError, RunError) as error:
            print(printable(f"relax-explorer: {error}"), file=sys.stderr)
            if isinstance(error, RunError) and command is run.run:
                print("To find the pass or the kernel at fault, use `relax-explorer check`.", file=sys.stderr)
            if isinstance(error, RunError) and options.get("as_json"):
                print(json.dumps({"error": str(error)}))
            status = 2 if isinstance(error, InputError) else 1
        except (KeyboardInterrupt, Cancelled):
            print("relax-explorer: cancelled", file=sys.stderr)
            status = INTERRUPTED
        except BrokenPipeError:  # The reader, such as `head`, has seen enough.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = 0
        raise typer.Exit(int(status))

    return call


for _command in (
    serve.serve,
    trace.trace,
    record.record,
    compare.compare,
    run.run,
    optimize.optimize,
    check.check,
    drift.drift,
    reduce.reduce,
    devices.devices,
    lessons.lessons,
):
    # Left to itself, Typer cuts the summary off at the terminal's edge.
    app.command(short_help=(_command.__doc__ or "").partition("\n")[0])(_with_status(_command))


def main(argv: Sequence[str] | None = None) -> int:
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):  # As Ctrl-C, so that workers and drafts are cleared up.
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(argv, prog_name="relax-explorer")
    except SystemExit as ending:
        return int(ending.code or 0)
    return 0
