"""A folder written by TVM's DumpIR, as a trace."""

import io
import re
import textwrap
from pathlib import Path

from explorer import tracefile
from explorer.compiler.history import FIRST_BRANCH
from explorer.compiler.passes.engine import LocalEngine, input_step, origin
from explorer.frontends.files import file_title
from explorer.frontends.source import Source
from explorer.frontends.tvmscript import loading
from explorer.model.annotation import OtherType
from explorer.model.errors import InputError
from explorer.model.identity import fresh_id
from explorer.model.ir import Definition, Extern, Kernel
from explorer.model.trace import (
    Action,
    Branch,
    Contents,
    Entry,
    FunctionId,
    JoinedArchive,
    Module,
    ModuleId,
    Script,
    StepRecord,
)
from explorer.tracefile.frames import StoredArchive
from explorer.worker import Monitor

DUMP = re.compile(r"(\d+)_(.+)\.py")
FUNCTION = re.compile(
    r"^    @[RT]\.(function|prim_func)\b.*\n    def (\w+)(?:.*\n?)(?:(?:        .*| *)(?:\n|\Z))*", re.M
)
UNKNOWN = OtherType("missing")


def read_dumps(monitor: Monitor, folder: str) -> tuple[bytes, tuple[str, ...]]:
    """A worker's job: the bytes of a trace file, and notices."""
    named = ((DUMP.fullmatch(path.name), path) for path in Path(folder).iterdir())
    files = sorted((int(match[1]), match[2], path) for match, path in named if match)
    if not files:
        raise InputError(
            f"{folder} is a folder with no dumps in it. DumpIR names them like 000_LegalizeOps.py."
        )
    reader = _Reader()
    steps: list[StepRecord] = []
    pending: list[tuple[str, str]] = []
    for _, name, path in files:
        pending.append((name, path.read_text(encoding="utf-8-sig", errors="replace")))
        if "@R.function" in pending[-1][1]:
            # What holds no Relax and yet comes before some is a build inside a pass, such as FoldConstant.
            monitor.progress(name)
            _append(steps, name, reader.module(pending[-1][1]), len(pending) - 1)
            pending = []
    for name, text in pending:
        _append(steps, name, reader.module(text), 0)
    archive = JoinedArchive(reader.texts, reader.engine.archive)
    stream = io.BytesIO()
    tracefile.write(
        Contents(
            origin(file_title(Path(folder))), archive, (Branch(FIRST_BRANCH, tuple(steps)),), FIRST_BRANCH
        ),
        stream,
        redact=False,
    )
    notices = ["DumpIR keeps no input, no nesting and no times, so the first dump stands for the input."]
    if reader.refusal:
        notices.append(
            f"Some dumps do not parse, and are shown as text only. The first reason: {reader.refusal}"
        )
    return stream.getvalue(), tuple(notices)


def _append(steps: list[StepRecord], name: str, module: Module, folded: int) -> None:
    if not steps:
        steps.append(input_step(module))
    action = Action("recorded", name, len(steps) - 1)
    steps.append(StepRecord(name, 0, steps[-1].result, module, folded=folded, action=action))


class _Reader:
    def __init__(self) -> None:
        self.engine, self.texts = LocalEngine(), StoredArchive()
        self.refusal: str | None = None
        self._modules: dict[str, Module] = {}
        self._entries: dict[str, Entry] = {}

    def module(self, text: str) -> Module:
        if text not in self._modules:
            self._modules[text] = self._parsed(text) or self._as_text(text)
        return self._modules[text]

    def _parsed(self, text: str) -> Module | None:
        """A PrimFunc's loop tree is read from its text, so modules without Relax are not worth parsing."""
        if "@R.function" not in text:
            return None
        try:
            return self.engine.archive.admit(loading.load(Source("the dump", text.encode()))[0])
        except InputError as error:
            self.refusal = self.refusal or str(error).splitlines()[0]
            return None

    def _as_text(self, text: str) -> Module:
        entries = []
        for found in FUNCTION.finditer(text):
            source = textwrap.dedent(found[0]).rstrip()
            if source not in self._entries:
                identity, is_kernel = FunctionId(fresh_id()), found[1] == "prim_func"
                definition: Definition = Kernel((), UNKNOWN, ()) if is_kernel else Extern(found[2])
                self.texts.functions[identity] = definition, Script(source)
                self._entries[source] = Entry(found[2], identity, "tir" if is_kernel else "text", UNKNOWN)
            entries.append(self._entries[source])
        return Module(ModuleId(fresh_id()), tuple(sorted(entries, key=lambda entry: entry.name)), ())
