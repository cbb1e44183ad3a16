"""Rich notebook displays that need no widget and no script."""

from collections.abc import Iterable, Sequence
from html import escape

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.execution.results import CallSpan, RunData
from explorer.model.text import duration, printable
from explorer.views import run_text, terminal
from explorer.views.workspace import BranchAnalysis

CELL = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'

MOST_BARS = 1500
# In percent. A bar under a pixel wide would fade to white.
THINNEST = 0.12
BARS = {
    "function": (0, "#5f6975"),
    "kernel": (23, "#2158c9"),
    "graph": (23, "#6741d9"),
    "cache kernel": (46, "#b8470a"),
}


def display(paragraphs: Iterable[str], *tables: Sequence[Sequence[str]]) -> str:
    """The first paragraph is the title, and each table's first row its header."""
    title, *rest = (escape(printable(each)) for each in paragraphs)
    text = f"<p><b>{title}</b></p>" + "".join(f'<p style="white-space:pre-wrap">{each}</p>' for each in rest)
    return f"<div>{text}{''.join(_table(rows) for rows in tables if len(rows) > 1)}</div>"


def run_display(data: RunData) -> str:
    tables = (
        display([caption], rows) if caption else _table(rows)
        for caption, rows in run_text.kernel_tables(data)
    )
    return f"<div>{display(run_text.run_heading(data))}{_timeline(data.timeline)}{''.join(tables)}</div>"


def _timeline(timeline: Sequence[CallSpan]) -> str:
    """Functions above and kernels below. The Run tab and Perfetto can zoom, and this is only the outline."""
    spans = [span for span in timeline[:MOST_BARS] if span.kind in BARS]
    if not spans:
        return ""
    end = max(span.start_us + span.duration_us for span in spans)
    bars = []
    for span in spans:
        left, width = (100 * each / end for each in (span.start_us, span.duration_us))
        top, colour = BARS[span.kind]
        name, time = escape(printable(span.name)), duration(span.duration_us)
        label = f'<text x="4" y="14" font-size="11" fill="#fff">{name}</text>' * (width > len(name))
        bars.append(
            f'<svg x="{left:.3f}%" y="{top}" width="{max(width, THINNEST):.3f}%" height="20">'
            f'<title>{name}: {time}</title><rect width="100%" height="20" fill="{colour}"/>{label}</svg>'
        )
    part = f"The first {MOST_BARS:,} calls, over" if timeline[MOST_BARS:] else "One profiled run of"
    caches = ", with the cache's in a row of their own" * any(span.kind == "cache kernel" for span in spans)
    return (
        f'<svg role="img" aria-label="Timeline" width="100%" height="{66 if caches else 43}">'
        f"{''.join(bars)}</svg>"
        f"<p><small>{part} {duration(end)}: functions, and below them kernels{caches}.</small></p>"
    )


def _table(rows: Sequence[Sequence[str]]) -> str:
    tagged = ((row, "td" if number else "th") for number, row in enumerate(rows))
    lines = "".join(
        "<tr>" + "".join(f"<{tag} {CELL}>{escape(printable(cell))}</{tag}>" for cell in row) + "</tr>"
        for row, tag in tagged
    )
    return f"<table>{lines}</table>"


def trace_display(branch: BranchAnalysis) -> str:
    rows = [
        (
            str(at),
            branch.steps[at].name,
            duration(branch.steps[at].seconds * 1e6) if at else "",
            "\n".join(
                filter(None, [terminal.headline(branch.step_diff(at)), *terminal.step_notes(branch, at)])
            ),
        )
        for at in terminal.notable_steps(branch)
    ]
    return display(
        [terminal.trace_heading(branch), *branch.history.contents.notices],
        [("", "pass", "time", "what it did"), *rows],
    )


def diff_display(heading: Sequence[str], diff: ModuleDiff) -> str:
    groups = grouping.group(diff)
    rows = [
        (group.heading, "\n".join(terminal.row_text(row)[:160] for row in group.rows[: terminal.MOST_ROWS]))
        for group in groups
    ]
    return display(
        [*heading, *["No change."] * (not groups)] or ["Changes"], [("kind", "for example"), *rows]
    )
