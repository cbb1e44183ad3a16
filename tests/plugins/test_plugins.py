"""`sample` holds a package as it lies once installed, so putting that folder on the path installs it."""

import json
import os
import subprocess

import pytest

from tests import kit


@pytest.fixture
def installed(monkeypatch):
    monkeypatch.setitem(kit.ENV, "PYTHONPATH", os.pathsep.join(map(str, (kit.ROOT, kit.SAMPLE_PLUGIN))))


def test_a_device_a_front_end_and_a_lens_work_in_workers(installed, tmp_path):
    (tmp_path / "m.chain").write_text("negative abs")
    done = kit.python(
        """
        import explorer, sys
        result = explorer.run(sys.argv[1], [[1, -2, 3, 4]], "doubling")
        print(result.outputs[0].tolist(), result.mismatch is not None)
        print(explorer.trace(sys.argv[1], [], isolate=True)[0].explain("numbers").splitlines()[0])
        print(explorer.check(sys.argv[1]).verdict)
        """,
        tmp_path / "m.chain",
    )
    assert done.stdout == "[2.0, 4.0, 6.0, 8.0] True\nEach binding has its number.\nok\n", done.stderr


def test_a_device_that_cannot_be_loaded_costs_only_itself(installed):
    done = subprocess.run([*kit.COMMAND, "devices", "--json"], capture_output=True, text=True, env=kit.ENV)
    devices = {each["name"]: each for each in json.loads(done.stdout)["devices"]}
    assert devices["doubling"]["works"] and devices["cpu"]["works"]
    assert not devices["broken"]["works"] and "sample_plugin.missing" in devices["broken"]["detail"]
