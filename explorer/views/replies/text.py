"""A function's TVMScript, and its diff."""

from collections.abc import Iterator

from explorer.analysis import textdiff
from explorer.model.trace import FunctionId
from explorer.protocol import text as protocol
from explorer.protocol.messages import Query
from explorer.views.functions import FunctionView
from explorer.views.session import Session, asked_of_view, handles
from explorer.worker import Monitor

PAGE_LINES = 250


@asked_of_view
def _of_each_text(view: FunctionView) -> Iterator[Query[object]]:
    yield from (protocol.GetScript(entry.function) for entry in (view.old, view.new) if entry)
    yield protocol.GetText(view.id)
    yield from (protocol.GetWords(view.id, page) for page in {line // PAGE_LINES for line in view.replaced})


@handles
def script(session: Session, request: protocol.GetScript, _: Monitor) -> str:
    return session.workspace.analyses.archive.script(FunctionId(request.script)).text


@handles
def text(session: Session, request: protocol.GetText, _: Monitor) -> protocol.TextDiff:
    view = session.views[request.view]
    old_at, new_at = view.binding_lines
    gone = {change.before.id for change in view.diff.changes if change.before and not change.after}
    return protocol.TextDiff(
        view.old.function if view.old else None,
        view.new.function,
        PAGE_LINES,
        [(*hunk.old, *hunk.new) for hunk in view.hunks],
        list(view.replaced.items()),
        [(key, line) for key, line in old_at.items() if key in gone],
        list(new_at.items()),
    )


@handles
def words(session: Session, request: protocol.GetWords, _: Monitor) -> list[protocol.ChangedWords]:
    view = session.views[request.view]
    old, new = (
        session.workspace.analyses.lines(entry.function) for entry in (view.old or view.new, view.new)
    )
    return [
        protocol.ChangedWords(line, *textdiff.changed_words(old[view.replaced[line]], new[line]))
        for line in range(request.page * PAGE_LINES, (request.page + 1) * PAGE_LINES)
        if line in view.replaced
    ]
