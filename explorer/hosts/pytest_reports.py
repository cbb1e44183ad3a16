"""Adds to a failing test's report what differs, and leaves a page of its passes. It changes no outcome."""

import hashlib
import re
import traceback
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from explorer.api.comparing import ModuleComparison, compare_objects
from explorer.model.errors import describe
from explorer.tracefile.file_kinds import REPORT
from explorer.tracefile.outputs import replacing
from explorer.views.workspace import Workspace

if TYPE_CHECKING:
    from explorer.compiler.recording.scripts import Recording

TITLE = "Relax Explorer"
LONGEST_NAME = 120
RECORDING = pytest.StashKey["Recording"]()


class FailureReports:
    """Passes are recorded only if there is a `folder` for the pages."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        if self._folder is None:
            return (yield)
        from explorer.compiler.recording.scripts import Recording
        from explorer.frontends.registry import watching_importers

        item.stash[RECORDING] = recording = Recording(item.nodeid)
        with recording.listening(), watching_importers():
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        report = yield
        recording = item.stash.get(RECORDING, None)
        if recording:
            del item.stash[RECORDING]
        if (
            report.failed
            and call.excinfo
            and (lines := self._lines(item.nodeid, call.excinfo.value, recording))
        ):
            if hasattr(report.longrepr, "addsection"):
                report.longrepr.addsection(TITLE, "\n".join(lines))
            else:
                report.sections.append((TITLE, "\n".join(lines)))
        return report

    def _lines(self, test: str, error: BaseException, recording: "Recording | None") -> list[str]:
        lines = []
        try:
            sides = next(_compared(error), None)
            comparison = sides and compare_objects(*sides, ("lhs", "rhs"))
            lines += [repr(comparison)] * bool(comparison)
            lines += self._write(test, recording, comparison or None)
        except Exception as failure:  # Whatever goes wrong here, the test's own failure has to be told.
            lines.append(f"{TITLE} could not look into this. {describe(failure)}")
        return lines

    def _write(
        self, test: str, recording: "Recording | None", comparison: ModuleComparison | None
    ) -> list[str]:
        """Write the test's report, if there is anything to show, and return the lines that announce it."""
        has_passes = recording is not None and not recording.is_empty
        if self._folder is None or not (has_passes or comparison):
            return []
        from explorer.hosts.report import report_holds, write_report
        from explorer.protocol.location import Location

        workspace = Workspace(recording.history()) if recording and has_passes else None
        opening = None
        if comparison and comparison._shown:
            shown = comparison._shown._branch
            workspace = workspace or comparison._workspace
            name = (
                workspace.invite(workspace.adopt(shown.history, shown.record), "lhs → rhs")
                if has_passes
                else ""
            )
            opening = Location(name, comparison._shown.index)
        assert workspace is not None
        stem = re.sub(r"[^\w.-]+", "-", test, flags=re.ASCII).strip("-.")[-LONGEST_NAME:]
        path = self._folder / f"{stem}-{hashlib.sha256(test.encode()).hexdigest()[:8]}.html"
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(path, REPORT) as stream:
            write_report(workspace, stream, opening)
        return [f"Report: {path}", report_holds(workspace)]


def _compared(error: BaseException | None) -> Iterator[tuple[Any, Any]]:
    """The modules or functions that an `assert_structural_equal` behind this error was given."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_code.co_name == "assert_structural_equal" and {"lhs", "rhs"} <= frame.f_locals.keys():
                import tvm

                sides = frame.f_locals["lhs"], frame.f_locals["rhs"]
                if any(
                    all(isinstance(each, kind) for each in sides) for kind in (tvm.IRModule, tvm.ir.BaseFunc)
                ):
                    yield sides
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
