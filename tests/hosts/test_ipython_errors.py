"""What IPython shows of the errors that the package raises."""

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import explorer


@pytest.fixture(scope="module")
def shell():
    yield InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
    InteractiveShell.clear_instance()


def test_a_mistyped_example_shows_the_users_line_and_the_message_alone(shell, capsys):
    result = shell.run_cell('import explorer\nexplorer.load("example:mpl")')
    assert isinstance(result.error_in_exec, explorer.InputError)
    place, message = capsys.readouterr().out.splitlines()
    assert place == 'At line 2: explorer.load("example:mpl")'
    assert message.startswith("InputError: ") and "mlp" in message


def test_a_message_cannot_steer_the_terminal_and_other_errors_keep_their_traceback(shell, capsys):
    shell.run_cell("import explorer\nraise explorer.RunError(chr(27) + '[2J')")
    assert capsys.readouterr().out.endswith("RunError: \\x1b[2J\n")
    shell.run_cell("1 / 0")
    assert "Traceback" in capsys.readouterr().out
