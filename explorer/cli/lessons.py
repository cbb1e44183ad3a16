"""`relax-explorer lessons`."""

import importlib.util
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from explorer.cli.options import (
    flag,
)
from explorer.cli.output import check_outputs
from explorer.model.errors import InputError, RunError
from explorer.tracefile.file_kinds import LESSON_PAGE
from explorer.tracefile.outputs import cannot_write, replacing

PACKAGE = Path(__file__).parents[1]
START_PAGE = "00-start-here.ipynb"
LINK_TO_LESSON = re.compile(rb'(href="[\w-]+)\.ipynb"')


def lessons(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]")] = Path("relax-lessons"),
    no_browser: Annotated[bool, flag("--no-browser", "Only copy.")] = False,
    html: Annotated[bool, flag("--html", "Run the lessons and build static pages instead.")] = False,
    plan: Annotated[
        bool, flag("--plan", "With --html, let the pages run kernels on their reader's GPU.")
    ] = False,
) -> int:
    """Copy the course to a folder and open it in JupyterLab."""
    # A wheel has the course inside the package, and a checkout has it alongside.
    course = next(path for path in (PACKAGE / "notebooks", PACKAGE.parent / "notebooks") if path.is_dir())
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the lessons.")
    if html:
        return _build_pages(course, folder, plan)
    if plan:
        raise InputError("--plan is for the pages that --html builds.")
    kept = []

    def copy(source: str, destination: str) -> None:
        if Path(destination).exists():
            kept.append(destination)
        else:
            shutil.copyfile(source, destination)

    try:
        folder.mkdir(parents=True, exist_ok=True)
        edition = _edition_folder(course, folder)
        ignored = shutil.ignore_patterns("__pycache__", ".*")
        shutil.copytree(course, edition, ignore=ignored, copy_function=copy, dirs_exist_ok=True)
    except OSError as error:
        reason = error.strerror or error.args[0][0][2]
        raise InputError(
            f"Cannot copy the lessons to {folder}: {reason}. Name a folder that you can write to."
        ) from None
    if edition != folder:
        print(f"{folder} holds another edition of the course, which was left as it is.")
    print(f"The lessons are in {edition}. Start with {START_PAGE}.")
    if kept:
        print(f"{len(kept)} files were there already, and were left as they are.")
    start = (edition / START_PAGE).relative_to(folder).as_posix()
    command = [sys.executable, "-m", "jupyterlab", str(folder), f"--LabApp.default_url=/lab/tree/{start}"]
    print(f"To open them with JupyterLab's own options, run: {shlex.join(command)}", flush=True)
    if no_browser:
        return 0
    if sys.platform == "win32":  # Its `execv` would hand the console back while JupyterLab still runs.
        return subprocess.run(command, check=False).returncode
    if os.geteuid() == 0:
        raise InputError(
            "JupyterLab does not start as root unless it is told to. Use another account or, in a "
            f"container, run: {shlex.join(command)} --allow-root"
        )
    os.execv(sys.executable, command)


def _edition_folder(course: Path, folder: Path) -> Path:
    """Return `folder` or, if it has other graders than the course's, a numbered folder inside it.

    No file is ever overwritten, and lessons cannot be graded by another edition's graders.
    """
    graders = {path.relative_to(course): path.read_bytes() for path in course.rglob("*.py")}
    candidates = itertools.chain([folder], (folder / f"edition-{number}" for number in itertools.count(2)))

    def suits(place: Path) -> bool:
        present = (name for name in graders if (place / name).exists())
        return all((place / name).read_bytes() == graders[name] for name in present)

    return next(filter(suits, candidates))


def _build_pages(course: Path, folder: Path, with_plans: bool) -> int:
    from explorer.hosts.widget import STATIC_VARIABLE, WITH_PLANS

    notebooks = sorted(course.glob("*.ipynb"))
    if importlib.util.find_spec("torch") is None:
        for path in [each for each in notebooks if b"import torch" in each.read_bytes()]:
            print(f"{path.name} is left out, since it needs the `torch` extra.")
            notebooks.remove(path)
    pages = [folder / f"{each.stem}.html" for each in notebooks]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise cannot_write(folder, error) from None
    check_outputs([], *((str(each), LESSON_PAGE) for each in pages))
    command = [
        sys.executable,
        "-m",
        "nbconvert",
        "--to",
        "html",
        "--execute",
    ]
    # The template would load these from a CDN, and the pages are to work offline.
    command += [f"--HTMLExporter.{name}=" for name in ("mathjax_url", "require_js_url", "mermaid_js_url")]
    command += ["--ExecutePreprocessor.store_widget_state=False"]
    environment = os.environ | {STATIC_VARIABLE: WITH_PLANS if with_plans else "1"}
    with tempfile.TemporaryDirectory() as drafts:
        if subprocess.run(
            [*command, "--output-dir", drafts, *notebooks], env=environment, check=False
        ).returncode:
            raise RunError("A lesson failed to run. Its error is above.")
        for page in pages:
            with replacing(page, LESSON_PAGE) as stream:
                stream.write(LINK_TO_LESSON.sub(rb'\1.html"', Path(drafts, page.name).read_bytes()))
    print(f"Wrote {len(notebooks)} pages to {folder}.")
    return 0
