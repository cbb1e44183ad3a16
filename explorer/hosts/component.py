"""The viewer as a Panel component."""

from collections.abc import Callable, Collection
from typing import Any

import param
from panel.custom import JSComponent

from explorer.hosts.bundle import built
from explorer.hosts.dispatch import Dispatcher
from explorer.views.session import COMMANDS
from explorer.worker import Monitor


class RelaxViewer(JSComponent):
    step = param.Integer(0)
    selection = param.String(None, allow_None=True)
    function = param.String(None, allow_None=True)
    branch = param.String("")
    mode = param.String("graph")
    lens = param.String(None, allow_None=True)
    whole_app = param.Boolean(False, doc="Whether it starts at the gallery, and owns the page's URL.")

    _bundle = built("viewer.js")

    def __init__(
        self, answer: Callable[[list[Any], Monitor], Any], commands: Collection[str] = COMMANDS, **params: Any
    ) -> None:
        super().__init__(**params)
        self._dispatcher = Dispatcher(answer, self._send_msg, commands)

    def _handle_msg(self, data: Any) -> None:
        self._dispatcher.receive(data)

    def close(self) -> None:
        self._dispatcher.close()
