"""The page that each visitor gets."""

import sys
import threading
from typing import Any
from urllib.parse import urlsplit

import panel as pn

from explorer.hosts.component import RelaxViewer
from explorer.hosts.server.client import Client
from explorer.hosts.server.settings import settings

PAGE_STYLE = "html, body { height: 100%; margin: 0; overflow: hidden; color-scheme: light dark; }"


_announced = threading.Event()


def _announce() -> None:
    """Plain `panel serve` runs nothing of the app before the first visit, so that is when it prints."""
    request: Any = getattr(pn.state.curdoc.session_context, "request", None)
    if settings().token_is_given or _announced.is_set() or not hasattr(request, "host"):
        return
    _announced.set()
    # Only the port is taken from the visitor, who must not choose where the token is sent.
    port = urlsplit(f"//{request.host}").port or 80
    link = f"http://localhost:{port}{request.path}?token={settings().token}"
    print(f"To compile and run your own code, open {link}", file=sys.stderr, flush=True)


def make_page() -> RelaxViewer:
    _announce()
    pn.extension(raw_css=[PAGE_STYLE])
    # Panel gives a user's name only for a cookie that its own login signed.
    client = Client(logged_in=pn.state.user not in (None, "guest"))
    viewer = RelaxViewer(client.answer, whole_app=True, sizing_mode="stretch_both", margin=0)

    client.on_change = viewer.tell_of_change

    def leave(_: object) -> None:
        viewer.close()
        client.close()

    pn.state.on_session_destroyed(leave)
    return viewer
