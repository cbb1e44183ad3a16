"""`relax-explorer serve`: Panel's server on loopback, with a link that holds the token."""

import errno
import os
import secrets
import signal
import webbrowser
from pathlib import Path
from urllib.parse import urlencode

from explorer.frontends.source import EXAMPLE_PREFIX, Source
from explorer.hosts.server import uploads
from explorer.hosts.server.settings import PREFIX, settings
from explorer.model.errors import InputError

ADDRESS = "127.0.0.1"
DEFAULT_PORT = 5006
APP = Path(__file__).parents[2] / "app.py"


def serve(
    given: str | None,
    source: Source | None,
    query: dict[str, str | None],
    port: int | None,
    browser: bool,
    proxies: list[str],
) -> None:
    """`proxies` has the hosts, each perhaps with a port, through which browsers may reach it."""
    import panel as pn

    query = {"token": os.environ.setdefault(PREFIX + "TOKEN", secrets.token_urlsafe(24)), **query}
    uploads.remove_leftovers()
    settings()  # A bad setting is refused now, and not at the first visit.
    if given and given.startswith(EXAMPLE_PREFIX):
        query["example"] = given.removeprefix(EXAMPLE_PREFIX)
    elif source:
        settings().source, query["launched"] = source, "1"
    for candidate in [port] if port is not None else range(DEFAULT_PORT, DEFAULT_PORT + 20):
        try:
            origins = [f"{host}:{candidate}" for host in (ADDRESS, "localhost")] + proxies
            server = pn.serve(
                {"/": str(APP)}, candidate, ADDRESS, origins, show=False, start=False, verbose=False
            )
            break
        except ValueError as error:
            raise InputError(
                f"{error} Give a host, or a host and a port, as in explorer.example.org:443."
            ) from None
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
    else:
        raise InputError(f"Cannot listen on port {candidate}. Choose another with --port.")
    # A tunnel may end on any port of the browser's own machine. Running code still takes the token.
    server._tornado.websocket_origins.update(f"{host}:*" for host in (ADDRESS, "localhost"))
    given_query = {key: value for key, value in query.items() if value}
    link = f"http://{ADDRESS}:{server.port}/?{urlencode(given_query)}"
    server.start()
    print(f"Relax Explorer is at {link}", flush=True)
    if browser:
        webbrowser.open(link)
    loop = server.io_loop.asyncio_loop
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(loop.stop))
    server.io_loop.start()
