"""What a report holds of kernels that only a worker with TVM can give: generated code, and threads."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from explorer.execution import workers
from explorer.execution.devices.records import KernelCode
from explorer.hosts.report.store import LEFT_OUT, ReplyStore
from explorer.model.errors import InputError, RunError
from explorer.protocol.kernels import GenerateCode, GetKernels, KernelSummary
from explorer.protocol.threads import CaptureCall, GetAccessMap, GetBlockFigures
from explorer.views.kernel_list import built_sources, last_whole_step
from explorer.views.replies.kernels import target_of
from explorer.views.session import Session
from explorer.views.workspace import BranchAnalysis
from explorer.worker import Monitor

NO_MODULE = "This needs the live module, and the report was written from a saved trace."
NOT_ALLOWED = "This needs the server's token, and the report was downloaded without it."


class KernelExtras:
    """Starts generating a branch's code, where the build's own was not kept, for `store` to collect."""

    def __init__(self, session: Session, branch: BranchAnalysis, complete: bool, monitor: Monitor) -> None:
        self._session, self._branch, self._complete, self._monitor = session, branch, complete, monitor
        self._thread, self._behind = (
            ThreadPoolExecutor(1),
            Monitor(timeout=monitor.timeout, memory=monitor.memory),
        )
        self._missing = NOT_ALLOWED if session.restriction else None if branch.history.engine else NO_MODULE
        self._code: Future[dict[str, list[KernelCode] | str]] | None = None
        last = last_whole_step(branch)
        kernels = [entry for entry in branch.steps[last].result.entries if entry.kind == "tir"]
        # A build that failed may crash or hang again.
        is_built = any(not step.before.has_relax for step in branch.steps[last + 1 :]) and not any(
            step.error for step in branch.steps
        )
        wanted = complete or (is_built and not any(built_sources(branch, each) for each in kernels))
        if wanted and kernels and not self._missing:
            targets = {each.name: target_of(branch, each.name) for each in kernels}
            try:
                source = branch.history.export(branch.record, last, monitor, only_tir=True)
                self._code = self._thread.submit(
                    workers.jobs.all_kernel_code, self._behind, source, targets, complete
                )
            except (InputError, RunError) as error:
                self._missing = str(error)

    def close(self) -> None:
        self._behind.cancelled.set()
        self._thread.shutdown()

    def store(self, store: ReplyStore) -> None:
        kernels = self._session.answer(GetKernels(self._branch.id))
        self._monitor.progress("Generating code")
        try:
            generated = self._code.result() if self._code else {}
        except RunError as error:
            generated = {each.name: f"Generating code for the report failed. {error}" for each in kernels}
        for kernel in kernels:
            request = GenerateCode(self._branch.id, kernel.name)
            code = generated.get(kernel.name, self._missing or LEFT_OUT)
            if isinstance(code, str):
                store.refuse(request, code)
            else:
                store.add(request, code)
            if kernel.target != "llvm":
                self._store_threads(kernel, store)

    def _store_threads(self, kernel: KernelSummary, store: ReplyStore) -> None:
        request = CaptureCall(self._branch.id, kernel.name, "", {}, None)
        if self._missing or not self._complete:
            store.refuse(request, self._missing or LEFT_OUT)
            return
        with _refusing(store, request):
            call = self._session.answer(request, self._monitor)
            store.add(request, call)
            # The viewer opens on the first hazard, and each of its sides leads to that thread's block.
            places = [(side.block, at) for at, each in enumerate(call.hazards) for side in each.sides]
            first = places[0][0] if places and places[0][1] == 0 else 0
            for block, hazard in dict.fromkeys([(first, 0 if call.hazards else None), *places]):
                figures = self._session.answer(GetBlockFigures(call.id, block))
                store.add(GetBlockFigures(call.id, block), figures)
                for figure in figures.figures:
                    asked = GetAccessMap(call.id, block, figure.name, None, hazard)
                    with _refusing(store, asked):
                        store.add(asked, self._session.answer(asked))


@contextlib.contextmanager
def _refusing(store: ReplyStore, request: CaptureCall | GetAccessMap) -> Iterator[None]:
    try:
        yield
    except (InputError, RunError) as error:
        store.refuse(request, str(error))
