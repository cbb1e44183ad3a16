"""The viewer as a Panel component. Every page that shows it has its own rights and its own replies."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import panel as pn
import param
from panel.custom import JSComponent
from panel.io.notebook import push
from panel.models.esm import ESMEvent
from tornado.ioloop import IOLoop

from explorer.hosts import traits
from explorer.hosts.bundle import built
from explorer.hosts.dispatch import Answer, Dispatcher
from explorer.hosts.server.access import Access
from explorer.hosts.server.settings import settings
from explorer.protocol.messages import Stale
from explorer.tracefile.redaction import redact_json

_announced = threading.Event()


class RelaxViewer(JSComponent):
    """`connect` is called once for each page, and gives the function that answers that page's requests."""

    step = param.Integer(0)
    selection = param.String(None, allow_None=True)
    function = param.String(None, allow_None=True)
    branch = param.String("")
    mode = param.String("graph")
    lens = param.String(None, allow_None=True)
    rest_of_location = param.Dict({})
    whole_app = param.Boolean(False, doc="Whether it starts at the gallery, and owns the page's URL.")

    _bundle = built("viewer.js")

    def __init__(self, connect: Callable[[Access], Answer], **params: Any) -> None:
        super().__init__(**params)
        self._connect = connect
        # By the Bokeh model that stands for this component in a page.
        self._comms: dict[Any, Any] = {}
        self._loops: dict[Any, IOLoop] = {}
        self._dispatchers: dict[Any, Dispatcher] = {}
        self.on_msg(self._receive)

    @param.depends(*traits.IN_THE_GRAPH, watch=True)
    def _leave_overview(self) -> None:
        """A page that shows the component does this for itself."""
        if self.mode == "overview" and not self._comms:
            self.mode = "graph"

    def tell_of_change(self, _follow: bool = False) -> None:
        for dispatcher in list(self._dispatchers.values()):
            dispatcher.send(Stale())

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        model = super()._get_model(doc, root, parent, comm)
        self._comms[model] = comm
        if doc.session_context:
            self._loops[model] = IOLoop.current()
        _announce_token(doc)
        return model

    def _cleanup(self, root: Any = None) -> None:
        model, _ = self._models.get(root and root.ref["id"], (None, None))
        self._comms.pop(model, None)
        self._loops.pop(model, None)
        if dispatcher := self._dispatchers.pop(model, None):
            dispatcher.close()
        super()._cleanup(root)

    def _receive(self, event: Any) -> None:
        model = event.model
        if model not in self._dispatchers:
            # Panel gives a user's name only for a cookie that its own login signed.
            is_served = model.document.session_context is not None
            access = Access(is_trusted=not is_served or pn.state.user not in (None, "guest"))
            answer = access.guarding(self._connect(access))
            self._dispatchers[model] = Dispatcher(answer, partial(self._send, model, access))
        self._dispatchers[model].receive(event.data)

    def _send(self, model: Any, access: Access, text: str) -> None:
        """Send to one page. Panel's own `_send_msg` would send to every page that shares this component."""
        if (doc := model.document) is None:
            return
        data = redact_json(text.encode()).decode() if access.restriction else text
        send = partial(doc.callbacks.send_event, ESMEvent(model=model, data=data))
        if doc.session_context:
            # A served document may be touched only on the server's own thread, and then under its lock.
            if loop := self._loops.get(model):
                loop.add_callback(lambda: doc.session_context and doc.add_next_tick_callback(send))
            return
        send()
        if comm := self._comms.get(model):
            push(doc, comm)


def _announce_token(doc: Any) -> None:
    """Print the owner's link at the first visit, which is when `panel serve` first runs any of this."""
    request: Any = getattr(doc.session_context, "request", None)
    if not hasattr(request, "host") or settings().token_is_given or _announced.is_set():
        return
    _announced.set()
    # Only the port and the app's path are taken from the visitor, who must not choose where the token goes.
    port = urlsplit(f"//{request.host}").port or 80
    link = f"http://localhost:{port}{request.path}?token={settings().token}"
    print(f"To compile and run your own code, open {link}", file=sys.stderr, flush=True)
