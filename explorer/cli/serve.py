"""`relax-explorer serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from explorer.cli.options import (
    SOURCE_HELP,
    Converters,
    Dims,
    ModuleName,
    Passes,
    Target,
    flag,
    option,
    read_importing,
    read_source,
)
from explorer.model.errors import InputError


def serve(
    name: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help=SOURCE_HELP)] = None,
    module: ModuleName = None,
    passes: Passes = None,
    target: Target = None,
    dims: Dims = None,
    converters: Converters = None,
    port: Annotated[int | None, option("N", "The port to listen on.", min=1, max=65535)] = None,
    no_browser: Annotated[bool, flag("--no-browser", "Only print the address.")] = False,
    traces: Annotated[str | None, option("FOLDER", "Saved traces that any visitor may open.")] = None,
    proxies: Annotated[
        list[str] | None,
        option("HOST", "A proxy's host, through which browsers may connect.", "--allow-websocket-origin"),
    ] = None,
) -> int:
    """Open the viewer in a browser. Only this machine can connect to it.

    Example: relax-explorer serve example:attention --target cuda
    """
    from explorer.hosts.server import launcher
    from explorer.hosts.server.settings import PREFIX

    if traces:
        if not Path(traces).is_dir():
            raise InputError(f"There is no folder named {traces}.")
        os.environ[PREFIX + "TRACES"] = str(Path(traces).resolve())
    source = read_source(name, module, read_importing(converters, dims, if_needed=False)) if name else None
    query = {"target": target, "passes": passes, "module": module}
    launcher.serve(name, source, query, port, not no_browser, proxies or [])
    return 0
