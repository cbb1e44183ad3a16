"""Rich notebook displays that need no widget and no script."""

from collections.abc import Iterable, Sequence
from html import escape

from explorer.analysis import grouping
from explorer.analysis.cache import ModuleDiff
from explorer.model.text import printable
from explorer.views import terminal
from explorer.views.workspace import BranchAnalysis

CELL = 'style="text-align:left;vertical-align:top;white-space:pre-wrap"'


def display(paragraphs: Iterable[str], *tables: Sequence[Sequence[str]]) -> str:
    """The first paragraph is the title, and each table's first row its header."""
    title, *rest = (escape(printable(each)) for each in paragraphs)
    text = f"<p><b>{title}</b></p>" + "".join(f'<p style="white-space:pre-wrap">{each}</p>' for each in rest)
    return f"<div>{text}{''.join(_table(rows) for rows in tables if len(rows) > 1)}</div>"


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
            terminal.duration(branch.steps[at].seconds * 1e6) if at else "",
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
