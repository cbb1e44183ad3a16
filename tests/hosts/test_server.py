"""What the server itself allows, whatever a page sends."""

import threading
import time

import pytest

import explorer
from explorer.hosts.server import client
from explorer.hosts.server.quota import WorkerQuota
from explorer.hosts.server.settings import settings
from explorer.worker import Monitor
from tests import kit

pytestmark = pytest.mark.newest


@pytest.fixture
def visitor(monkeypatch, tmp_path):
    for name, value in {
        "TOKEN": "secret",
        "TRACES": tmp_path / "public",
        "SOURCE": tmp_path / "private.rxtrace",
        "SECONDS": 8,
    }.items():
        monkeypatch.setenv(f"RELAX_EXPLORER_{name}", str(value))
    (tmp_path / "public").mkdir()
    for path in ("public/shown.rxtrace", "private.rxtrace"):
        explorer.trace("example:mlp", "LegalizeOps").save(tmp_path / path)
    settings.cache_clear()
    opened = client.Client(logged_in=False)
    yield lambda *request: opened.answer(list(request), Monitor())
    opened.close()
    settings.cache_clear()


def test_without_the_token_a_visitor_can_step_and_cannot_run_code(visitor):
    home = visitor("home", "wrong")
    assert (home["trusted"], home["traces"], home["launched"]) == (False, ["shown.rxtrace"], None)
    visitor("browse", "trace", "shown.rxtrace", "")
    assert visitor("step", "main", 1)["groups"] and not visitor("overview")["canRun"]
    for request in (
        ["open", {"text": "@R.function\ndef f(): pass"}],
        ["open", {"launched": True}],
        ["upload", 1, 0, "AA=="],
        ["apply", "main", 0, "FuseOps", ""],
        ["rebuild", "main", "", ""],
        ["run", "main", 0, {}],
        ["check", "main"],
        ["code", "main", "add", "llvm"],
        ["devices"],
        ["download", "html"],
    ):
        with pytest.raises(explorer.InputError, match="needs the server's token"):
            visitor(*request)


def test_without_the_token_no_other_file_or_target_can_be_named(visitor, tmp_path):
    for kind, name, target in [
        ("trace", "../private.rxtrace", ""),
        ("trace", str(tmp_path / "private.rxtrace"), ""),
        ("example", "../cli", "llvm"),
        ("example", "mlp", "c"),
    ]:
        with pytest.raises(explorer.InputError):
            visitor("browse", kind, name, target)


def test_a_hang_and_too_much_memory_end_at_the_caps_with_a_message(visitor):
    assert visitor("home", "secret")["trusted"]
    with pytest.raises(explorer.InputError, match="time limit of 8 s"):
        visitor(
            "open",
            {"text": "n = __import__('time').sleep(99)\n" + kit.script('x: R.Tensor((n,), "int8")', "y = x")},
        )
    with pytest.raises(explorer.InputError, match="MemoryError"):
        visitor(
            "open", {"text": "n = len(bytes(2**35))\n" + kit.script('x: R.Tensor((n,), "int8")', "y = x")}
        )
    with pytest.raises(explorer.InputError, match="limit for uploads"):
        visitor("upload", 2**31, 0, "")


def test_seats_are_capped_taken_from_the_idle_and_reaped():
    quota, released = WorkerQuota(1, 0.3), []
    with (
        quota.occupied("a", lambda: released.append("a")),
        pytest.raises(explorer.InputError, match=r"All 1 .* busy"),
    ):
        quota.occupied("b", threading.Event).__enter__()
    with quota.occupied("b", lambda: released.append("b")):
        assert released == ["a"]
    while len(released) < 2:
        time.sleep(0.05)
    assert released == ["a", "b"]
