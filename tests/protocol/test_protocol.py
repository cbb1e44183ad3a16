import json
import queue
import re
import typing

import msgspec
import pytest

import explorer
from explorer.hosts.dispatch import Dispatcher
from explorer.hosts.server import client
from explorer.protocol import app, messages, typescript
from explorer.views import session
from tests import kit

REQUESTS = messages.reply_types()


def test_every_request_has_one_handler_that_gives_the_declared_reply():
    handlers = [*session.handles.by_kind.items(), *client.handles.by_kind.items()]
    assert len(handlers) == len(REQUESTS) - 3
    assert {kind: typing.get_type_hints(handler)["return"] for kind, handler in handlers} | {
        app.GetBundle: str,
        app.KeepPicture: messages.Done,
        app.Unlock: bool,
    } == REQUESTS


def test_a_report_holds_answers_to_just_the_requests_that_say_so(tmp_path):
    explorer.trace("example:mlp", "LegalizeOps").to_html(tmp_path / "report.html", plan=True)
    stored = set(re.findall(r'id="rx-([A-Z]\w+)"', (tmp_path / "report.html").read_text()))
    assert stored - {"GenerateCode"} == {kind.__name__ for kind in REQUESTS if kind.in_report}
    assert not any(kind.needs_token for kind in REQUESTS if kind.in_report)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"kind": "Nonesuch"}, "Invalid value 'Nonesuch'"),
        ({"kind": "GetStep", "branch": 1}, "missing required field `step`"),
        ({"kind": "GetStep", "branch": "main", "step": 0}, "Expected `int`, got `str`"),
        ({"kind": "GetOverview", "extra": 1}, "unknown field `extra`"),
        (["step", "main", 0], "Expected `object`"),
        ({"kind": "GetStep", "branch": 0, "step": 0}, "no longer in the trace"),
    ],
)
def test_a_request_is_validated_on_arrival_and_refused_with_the_reason(attention, request_, reason):
    replies = queue.SimpleQueue()
    dispatcher = Dispatcher(kit.session(attention)[0], replies.put)
    dispatcher.receive(json.dumps({"type": "Ask", "id": "7", "request": request_}))
    reply = msgspec.json.decode(replies.get(timeout=30), type=messages.Outgoing)
    dispatcher.close()
    assert reply.id == "7" and reason in reply.refusal.message


def test_the_viewers_schemas_are_the_generated_ones():
    assert (kit.ROOT / "explorer/web/src/protocol.ts").read_text() == typescript.generate()
