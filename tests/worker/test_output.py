import IPython

import explorer
from tests import kit


def test_in_a_notebook_tvms_warnings_go_to_the_steps_log_and_the_rest_is_passed_on(monkeypatch, capfd):
    monkeypatch.setattr(IPython, "get_ipython", lambda: type("Shell", (), {"kernel": None}))
    params = f"x: {kit.tensor(4)}, at: {kit.tensor(2, dtype='int32')}"
    text = "size = print('loading', flush=True) or 4\n" + kit.script(params, "y = R.take(x, at)")
    trace = explorer.trace(text.replace("(4,)", "(size,)"), "LegalizeOps", isolate=True)
    assert trace._branch.steps[1].log.startswith("Warning: Fast mode")
    assert capfd.readouterr().err == "loading\n"
