"""Installed away from the checkout, it does the main job."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from uv import find_uv_bin

from benchmarks import browser
from tests import kit
from tests.browser.driving import go_to

pytestmark = [pytest.mark.browser, pytest.mark.install]
UV = find_uv_bin()


def run(*command, cwd, env=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def repository(folder):
    """The working tree as a repository of its own, with nothing built in it."""
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=kit.ROOT).split("\0")[:-1]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(kit.ROOT / name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "copy"],
    ):
        run("git", *command, cwd=folder)
    return folder


def path_without_node(folder):
    folder.mkdir()
    for name in ("git", "sh", "env", "basename", "sed", "uname", "grep"):  # Some of git is shell scripts.
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


def test_a_wheel_that_is_built_without_node_traces_runs_and_serves_on_the_oldest_tvm(page, tmp_path):
    source, env = (
        repository(tmp_path / "source"),
        {key: value for key, value in os.environ.items() if key != "PYTHONPATH"},
    )
    run(UV, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    env["PATH"] = path_without_node(tmp_path / "bin")
    run(UV, "build", "--python", sys.executable, "--out-dir", tmp_path / "dist", cwd=source, env=env)
    requirement = f"relax-explorer[tvm25] @ {next((tmp_path / 'dist').glob('*.whl')).as_uri()}"
    run(UV, "pip", "install", "--python", tmp_path / "env", requirement, cwd=tmp_path, env=env)
    shutil.rmtree(source)
    command = tmp_path / "env/bin/relax-explorer"
    assert json.loads(run(command, "run", "example:mlp", "--json", cwd=tmp_path, env=env))["kernels"]
    run(command, "lessons", "--no-browser", cwd=tmp_path, env=env)
    assert (
        len(list(tmp_path.glob("relax-lessons/*.ipynb"))) == len(list(kit.ROOT.glob("notebooks/*.ipynb"))) > 0
    )
    serve = [
        command,
        "serve",
        "example:mlp",
        "--target",
        "cuda",
        "--no-browser",
        "--port",
        str(browser.free_port()),
    ]
    with subprocess.Popen(serve, cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http://127\.0\.0\.1\S+token=\S+", server.stdout.readline())[0])
            go_to(page, "VMShapeLower")
            page.locator(".node.widened").first.click()
            page.get_by_role("tab", name="Types").click()
            expect(page.locator(".node .title").first).to_have_text("TensorStructInfo")
        finally:
            server.terminate()
    assert server.returncode == 0
