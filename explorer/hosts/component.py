"""The viewer as a Panel component."""

from typing import Any

import param
from panel.custom import JSComponent

from explorer.hosts.bundle import built
from explorer.hosts.dispatch import Answer, Dispatcher
from explorer.protocol.messages import Stale


class RelaxViewer(JSComponent):
    step = param.Integer(0)
    selection = param.String(None, allow_None=True)
    function = param.String(None, allow_None=True)
    branch = param.String("")
    mode = param.String("graph")
    lens = param.String(None, allow_None=True)
    rest_of_location = param.Dict({})
    whole_app = param.Boolean(False, doc="Whether it starts at the gallery, and owns the page's URL.")

    _bundle = built("viewer.js")

    def __init__(self, answer: Answer, **params: Any) -> None:
        super().__init__(**params)
        self._dispatcher = Dispatcher(answer, self._send_msg)

    def _handle_msg(self, data: str) -> None:
        self._dispatcher.receive(data)

    def tell_of_change(self, _follow: bool) -> None:
        self._dispatcher.send(Stale())

    def close(self) -> None:
        self._dispatcher.close()
