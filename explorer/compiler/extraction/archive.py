"""Keeps TVM's modules, and turns them into plain data when first asked."""

import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import tvm_ffi
from tvm import relax

from explorer.compiler.compat import release
from explorer.compiler.extraction import origins
from explorer.compiler.extraction.attributes import read_attributes
from explorer.compiler.extraction.extract import Extractor
from explorer.compiler.extraction.printing import print_function
from explorer.compiler.extraction.wellformed import find_problem
from explorer.model.collector import paused_collector
from explorer.model.identity import fresh_id
from explorer.model.ir import Definition
from explorer.model.trace import Entry, FunctionId, Module, ModuleId, Problem, Script


class LiveArchive:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._extractor = Extractor()
        self._alive: dict[int, Any] = {}
        self._ids: dict[tuple[str, int], FunctionId] = {}
        self._functions: dict[FunctionId, tuple[str, Any]] = {}
        self._latest: dict[str, FunctionId] = {}
        self._entries: dict[tuple[FunctionId, int], Entry] = {}
        self._modules: dict[object, Module] = {}
        self._snapshots: dict[ModuleId, Any] = {}
        self._definitions: dict[FunctionId, Definition] = {}
        self._scripts: dict[FunctionId, Script] = {}
        self._sound: dict[int, Any] = {}
        self._problems: dict[ModuleId, Problem | None] = {}

    def continue_from(self, module: Module) -> None:
        """Say which module the next one to be admitted came from."""
        with self._lock:
            self._latest.update((entry.name, entry.function) for entry in module.entries)

    def admit(self, snapshot: Any, is_start: bool = False) -> Module:
        """Describe a clone that nobody else will mutate. It `is_start` if no pass that we saw made it."""
        with self._lock:
            entries = [self._entry(variable, function) for variable, function in snapshot.functions.items()]
            entries.sort(key=lambda entry: entry.name)
            attributes = read_attributes(snapshot.attrs) + read_attributes(snapshot.global_infos)
            key = (attributes, *map(id, entries))
            if key not in self._modules:
                known = origins.rows_of(snapshot) if is_start else ()
                module = Module(ModuleId(fresh_id()), tuple(entries), attributes, known)
                self._modules[key] = module
                self._snapshots[module.id] = snapshot
            return self._modules[key]

    def held(self, module: ModuleId) -> Module | None:
        return next((each for each in self._modules.values() if each.id == module), None)

    def snapshot(self, module: ModuleId) -> Any:
        return self._snapshots[module].clone()

    def definition(self, function: FunctionId) -> Definition:
        with self._lock:
            if function not in self._definitions:
                with paused_collector():
                    self._definitions[function] = self._extractor.definition(self._functions[function][1])
            return self._definitions[function]

    def script(self, function: FunctionId) -> Script:
        if function not in self._scripts:
            name, node = self._functions[function]
            self._scripts[function] = print_function(node, name)
        return self._scripts[function]

    def problem(self, module: ModuleId) -> Problem | None:
        if module not in self._problems and module in self._snapshots:
            with self._lock:
                self._problems[module] = find_problem(
                    self._snapshots[module], self._extractor.identity, self._sound
                )
        return self._problems.get(module)

    @contextlib.contextmanager
    def printing(self, modules: Sequence[Module]) -> Iterator[None]:
        """TVM lets go of the interpreter lock while it prints, so a thread does that on a second core.

        It goes from the last function, and meets the caller on the way.
        """
        functions = dict.fromkeys(e.function for m in modules if m.id in self._snapshots for e in m.entries)
        done = threading.Event()

        def work() -> None:
            for function in itertools.takewhile(lambda _: not done.is_set(), reversed(functions)):
                self.script(function)

        with ThreadPoolExecutor(1) as thread:
            thread.submit(work)  # Whatever fails there fails again for the caller.
            try:
                yield
            finally:
                done.set()

    def _entry(self, variable: Any, function: Any) -> Entry:
        name = str(variable.name_hint)
        identity = self._ids.get((name, function.__chandle__()))
        if identity is None:
            identity = self._ids[name, function.__chandle__()] = self._identify(name, function)
        self._latest[name] = identity
        annotation = release.annotation_of(variable)
        if annotation is not None:
            self._alive[annotation.__chandle__()] = annotation
        declared = self._extractor.annotation(annotation)
        key = (identity, id(declared))
        if key not in self._entries:
            is_relax = isinstance(function, relax.Function)
            kind = "relax" if is_relax else "tir" if release.is_kernel(function) else "extern"
            self._entries[key] = Entry(name, identity, kind, declared)
        return self._entries[key]

    def _identify(self, name: str, function: Any) -> FunctionId:
        """Many passes rebuild a function without changing it; it then keeps its identity."""
        self._alive[function.__chandle__()] = function
        latest = self._latest.get(name)
        if latest is not None and tvm_ffi.structural_equal(self._functions[latest][1], function):
            if isinstance(function, relax.Function):
                self._extractor.inherit_identities(self._functions[latest][1], function)
            return latest
        identity = FunctionId(fresh_id())
        self._functions[identity] = (name, function)
        return identity
