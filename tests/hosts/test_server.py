"""What the server itself allows, whatever a page sends."""

import threading

import pytest

import explorer
import explorer.hosts.dispatch
from explorer.frontends.source import name_source
from explorer.hosts.server import kept
from explorer.hosts.server.access import Access
from explorer.hosts.server.client import Client
from explorer.hosts.server.quota import WorkerQuota
from explorer.hosts.server.settings import settings
from explorer.protocol import app, editing, messages, steps
from explorer.worker import Monitor
from tests import kit


@pytest.fixture
def connect(monkeypatch, tmp_path):
    """Makes pages' connections, each a function that asks."""
    for name, value in {
        "TOKEN": "secret",
        "TRACES": tmp_path / "public",
        "SECONDS": 2,
        "IDLE_SECONDS": 1,
    }.items():
        monkeypatch.setenv(f"RELAX_EXPLORER_{name}", str(value))
    (tmp_path / "public").mkdir()
    for path in ("public/shown.rxtrace", "private.rxtrace"):
        explorer.trace("example:mlp", "LegalizeOps").save(tmp_path / path)
    settings.cache_clear()
    settings().source = name_source(tmp_path / "private.rxtrace")
    clients = []

    def make(token):
        access = Access(is_trusted=False)
        clients.append(client := Client(access, lambda _: None))

        def ask(request):
            return access.guarding(client.answer)(request, Monitor())

        ask(app.Unlock(token))
        ask.home, ask.close = ask(app.GetHome()), client.close
        return ask

    yield make
    for client in clients:
        client.close()
    settings.cache_clear()


def paste(text):
    return app.Open("text", text, "", "", "")


def test_without_the_token_a_visitor_can_step_and_cannot_run_code(connect):
    ask = connect("wrong")
    assert (ask.home.traces, ask.home.launched) == (["shown.rxtrace"], None)
    assert (
        "not this server's" in ask.home.restriction
        and "need the server's token" in connect("").home.restriction
    )
    ask(app.Browse("trace", "shown.rxtrace", ""))
    overview = ask(steps.GetOverview())
    assert ask(steps.GetStep(overview.branches[0].id, 1)).groups and not overview.can_run
    public = {kind.__name__ for kind in messages.reply_types() if not kind.needs_token and not kind.in_report}
    assert public == {
        "Unlock",
        "GetHome",
        "Browse",
        "CompareSteps",
        "FindParting",
        "FinishInBrowser",
    }
    for kind in messages.reply_types():
        if kind.needs_token:
            with pytest.raises(explorer.InputError, match="needs the server's token"):
                ask(kind(*[0] * len(kind.__struct_fields__)))


def test_without_the_token_no_other_file_or_target_can_be_named(connect, tmp_path):
    for fields in [
        ("trace", "../private.rxtrace", ""),
        ("trace", str(tmp_path / "private.rxtrace"), ""),
        ("example", "../cli", "llvm"),
        ("example", "mlp", "c"),
    ]:
        with pytest.raises(explorer.InputError):
            connect("")(app.Browse(*fields))


def test_a_hang_and_too_much_memory_end_at_the_caps_with_a_message(connect):
    ask, module = connect("secret"), kit.script('x: R.Tensor((n,), "int8")', "y = x")
    with pytest.raises(explorer.InputError, match="time limit of 2 s"):
        ask(paste(f"n = __import__('time').sleep(99)\n{module}"))
    with pytest.raises(explorer.InputError, match="MemoryError"):
        ask(paste(f"n = len(bytes(2**35))\n{module}"))
    with pytest.raises(explorer.InputError, match="limit for uploads"):
        ask(app.Upload(2**31, 0, b""))


def test_work_outlives_its_page_and_after_the_idle_limit_its_recipe_does(connect):
    first, second = connect("secret"), connect("secret")
    key = first(paste(explorer.examples.text("mlp")))
    for step, passes in ((0, "LegalizeOps"), (0, "ToNonDataflow")):
        first(editing.ApplyPasses(first(steps.GetOverview()).branches[0].id, step, passes, ""))
    first(editing.KeepDraft("run form", "{}"))
    first.close()
    assert second(app.Resume(key)) == "kept"
    before = second(steps.GetOverview())
    second.close()
    kit.wait_until(lambda: kept.find(key).session is None)
    third = connect("secret")
    assert (third(app.Resume("other")), third(app.Resume(key))) == ("gone", "replayed")
    old, new = (
        [[(s.name, s.key) for s in b.steps] for b in each.branches]
        for each in (before, third(steps.GetOverview()))
    )
    assert old == new and len(new) == 2 and third(editing.GetDrafts()) == {"run form": "{}"}


def test_workers_are_capped_taken_from_the_idle_and_reaped():
    quota, released = WorkerQuota(1, 0.3), []
    with (
        quota.occupied("a", lambda: released.append("a")),
        pytest.raises(explorer.InputError, match=r"All 1 .* busy"),
    ):
        quota.occupied("b", threading.Event).__enter__()
    with quota.occupied("b", lambda: released.append("b")):
        assert released == ["a"]
    kit.wait_until(lambda: released == ["a", "b"])
