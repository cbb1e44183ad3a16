"""Every request ends in an answer, a retry or an error, whichever messages are lost."""

import json
import random
import threading

import explorer
from explorer.hosts.dispatch import Dispatcher
from explorer.hosts.own_passes import _maker
from explorer.protocol.editing import ApplyPasses
from explorer.views.session import OwnPass, Session
from explorer.worker import Monitor
from tests import kit


def test_over_a_channel_that_loses_a_third_each_request_is_answered_and_done_once():
    chance, done, waiting, unheard = random.Random(0), [], {str(n) for n in range(200)}, []

    def answer(request, monitor):
        done.append(request.script)
        return ""

    def deliver(text):
        reply = json.loads(text)
        if chance.random() < 1 / 3:
            return
        if reply["type"] == "Unheard":
            unheard.append(reply["id"])
        elif reply["type"] == "Answered":
            waiting.discard(reply["id"])

    def post(**message):
        if chance.random() > 1 / 3:
            dispatcher.receive(json.dumps(message))

    def is_settled():
        while unheard:
            identity = unheard.pop()
            post(type="Ask", id=identity, request={"kind": "GetScript", "script": int(identity)})
        post(type="Poll", id="poll", waiting=list(waiting))
        return not waiting

    dispatcher = Dispatcher(answer, deliver)
    unheard += waiting
    kit.wait_until(is_settled)
    assert sorted(done) == list(range(200))


def test_cancel_ends_a_pass_of_the_users_that_loops():
    started, monitor, trace = threading.Event(), Monitor(), explorer.trace("example:mlp", [])

    def spin(mod):
        while True:
            started.set()

    session = Session(trace._workspace, own_passes=lambda: {"spin": OwnPass(lambda: spin, "")})
    request = ApplyPasses(trace._branch.id, 0, "spin", "")
    thread = threading.Thread(target=session.answer, args=(request, monitor), daemon=True)
    thread.start()
    assert started.wait(60)
    session.cancel_jobs()
    thread.join(60)
    assert not thread.is_alive() and "ancelled" in trace[-1].error


def test_only_a_function_that_takes_a_module_is_offered_as_a_pass():
    names = {"__name__": "__main__"}
    exec("def a(mod): ...\ndef b(x: 'tvm.IRModule'): ...\ndef c(path): ...\ndef d(model): ...", names)
    assert [name for name in "abcd" if _maker(names[name])] == ["a", "b"]
