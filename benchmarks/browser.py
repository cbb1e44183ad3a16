"""Chromium, JupyterLab and the app, for the benchmarks, the tests and the pictures."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import psutil
from playwright.sync_api import Browser, Locator, Page, sync_playwright

TOKEN = "test-token"
APP = Path(__file__).parents[1] / "explorer" / "app.py"
# The headless shell draws no window of its own, which saves a quarter of the work.
CHROMIUMS = ("chromium-headless-shell", "chromium", "chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
# It gives WebGPU a software adapter on a machine that has no GPU.
WEBGPU = "--enable-unsafe-webgpu"
DRAWN = "performance.getEntriesByName('explorer:drawn')"


@contextlib.contextmanager
def chromium(*flags: str) -> Iterator[Browser]:
    """The system's Chromium if there is one, and otherwise Playwright's own."""
    program = next(filter(None, map(shutil.which, CHROMIUMS)), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-sandbox", *QUIET, *flags])


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def serving(
    command: Sequence[str], url: str, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    env = {**os.environ, "RELAX_EXPLORER_TOKEN": TOKEN, **(env or {})}
    process = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL)
    try:
        for _ in range(600):
            with contextlib.suppress(OSError):
                urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30).close()
                break
            if process.poll() is not None:
                raise RuntimeError(f"{command} ended with status {process.returncode}")
            time.sleep(0.1)
        yield process
    finally:
        family = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
        for member in (*family, process):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


@contextlib.contextmanager
def panel_serve(
    *flags: str, port: int | None = None, **settings: str
) -> Iterator[tuple[str, subprocess.Popen[bytes]]]:
    port = port or free_port()
    command = [
        sys.executable,
        "-m",
        "panel",
        "serve",
        str(APP),
        "--address",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    command += ["--allow-websocket-origin", f"127.0.0.1:{port}", "--log-level", "warning", *flags]
    env = {f"RELAX_EXPLORER_{name}": value for name, value in settings.items()}
    with serving(command, f"http://127.0.0.1:{port}/app", env) as process:
        yield f"http://127.0.0.1:{port}/app", process


@contextlib.contextmanager
def jupyterlab(folder: Path) -> Iterator[str]:
    """Yields the address of a notebook in `folder`, with `{}` for its name."""
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--port={port}",
    ]
    command += [
        f"--IdentityProvider.token={TOKEN}",
        f"--ServerApp.root_dir={folder}",
        "--ServerApp.log_level=ERROR",
    ]
    command += ["--LabApp.news_url=None", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command += ["--LabApp.extension_manager=readonly", "--LabApp.expose_app_in_browser=True"]
    command += ["--ServerApp.tornado_settings={'page_config_data': {'buildCheck': False}}"]
    notifications = folder / ".state/@jupyterlab/apputils-extension/notification.jupyterlab-settings"
    notifications.parent.mkdir(parents=True, exist_ok=True)
    notifications.write_text('{"fetchNews": "false", "checkForUpdates": false}')
    env = {
        f"JUPYTER{name}_DIR": str(folder / ".state")
        for name in ("LAB_SETTINGS", "LAB_WORKSPACES", "_RUNTIME")
    }
    with serving(command, f"http://127.0.0.1:{port}/api", env):
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?token={TOKEN}&reset"


def lab_command(page: Page, name: str, **args: object) -> None:
    page.evaluate("([name, args]) => void jupyterapp.commands.execute(name, args)", [name, args])


def write_notebook(path: Path, cells: Sequence[str]) -> None:
    import nbformat

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    code = [nbformat.v4.new_code_cell(cell) for cell in cells]
    nbformat.write(nbformat.v4.new_notebook(cells=code, metadata=kernel), path)


def open_notebook(page: Page, url: str, folder: Path, name: str, cells: Sequence[str]) -> None:
    """Writes a notebook, opens it and runs every cell."""
    write_notebook(folder / name, cells)
    page.goto(url.format(name))
    wait_for_kernel(page, name)
    lab_command(page, "application:toggle-left-area")
    run_all(page)


def wait_for_kernel(page: Page, name: str) -> None:
    # The page's own indicator reads "idle" before there is a kernel, when running would open a dialog.
    page.wait_for_function(
        """(name) => {
            const session = window.jupyterapp?.shell.currentWidget?.sessionContext;
            return session?.path === name && session.isReady && session.session?.kernel?.status === "idle";
        }""",
        arg=name,
        timeout=120_000,
    )


def run_all(page: Page) -> None:
    # The command does nothing until JupyterLab counts the notebook as current.
    page.wait_for_function("() => jupyterapp.commands.isEnabled('notebook:run-all-cells')")
    page.evaluate("async () => void (await jupyterapp.commands.execute('notebook:run-all-cells'))")


def wait_for_drawing(page: Page, count: int = 1) -> None:
    page.wait_for_function(f"() => {DRAWN}.length >= {count}", timeout=180_000)


def editor_text(editor: Locator) -> str:
    """All of it, though CodeMirror keeps only the lines in view in the page."""
    return editor.evaluate("(content) => content.cmTile.view.state.doc.toString()")
