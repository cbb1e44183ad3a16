"""Opening a trace, or anything that is named like one, runs no code."""

import pytest

import explorer
from tests import kit


@pytest.fixture
def trap(tmp_path):
    """TVMScript that leaves a file behind if it is evaluated."""
    text = f"n = __import__('pathlib').Path({str(tmp_path / 'ran')!r}).touch() or 4\n"
    return text + kit.script('x: R.Tensor((n,), "float32")', "y = R.add(x, x)")


def dump_folder(path, text):
    path.mkdir()
    (path / "000_Normalize.py").write_text(text)
    return path


def test_a_folder_of_dumps_is_a_source_and_no_saved_trace(tmp_path, trap):
    folder = dump_folder(tmp_path / "dumps", trap)
    with pytest.raises(explorer.InputError, match=r"give it to `explorer\.trace`"):
        explorer.open_trace(folder)
    assert not (tmp_path / "ran").exists()
    assert [step.name for step in explorer.trace(folder)] == ["input", "Normalize"]
    assert (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["run.rxtrace", "RUN.RXTRACE"])
@pytest.mark.parametrize("is_folder", [False, True])
def test_nothing_that_is_named_like_a_trace_is_run(tmp_path, trap, name, is_folder):
    path = tmp_path / name
    dump_folder(path, trap) if is_folder else path.write_text(trap)
    for call in (
        explorer.open_trace,
        explorer.load,
        explorer.trace,
        explorer.explore,
        explorer.run,
        explorer.check,
    ):
        with pytest.raises(explorer.InputError):
            call(path)
    for words in (
        ["trace"],
        ["check"],
        ["run"],
        ["record"],
        ["compare", path],
        ["reduce", "-o", tmp_path / "r.py"],
    ):
        assert kit.command(*words, path).returncode == 2
    assert not (tmp_path / "ran").exists()
