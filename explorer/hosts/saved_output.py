"""What a saved notebook shows in the place of a viewer: a picture of its graph, and the passes."""

import base64
import html
from dataclasses import dataclass

from IPython.display import display

from explorer.model.errors import InputError
from explorer.model.text import printable
from explorer.model.trace import Action
from explorer.protocol.app import KeepPicture
from explorer.views import markup, terminal
from explorer.views.workspace import BranchAnalysis

MOST_STEPS_SUMMARISED, MOST_BINDINGS_SUMMARISED = 400, 300
LARGEST_PICTURE = 1_000_000
# A live viewer hides its summary. Under a summary that shows, JupyterLab's "model not found" adds nothing.
SUMMARY = """<div class="relax-explorer-summary" id="{id}">{picture}{passes}
<p><i>Run this cell again to open the viewer.</i></p>
<style>.jp-OutputArea-child:has(.relax-explorer-summary)
+ .jp-OutputArea-child:has(.jupyter-widgets):not(:has(.jupyter-widgets *))
{{ display: none; }}</style></div>"""
# An `img` runs no script and fetches nothing. Some renderers would inline an image/svg+xml output.
PICTURE = """<div><img src="data:image/svg+xml;base64,{data}" alt="{caption}" style="max-width:100%">
<p>{caption}</p></div>"""


@dataclass(frozen=True)
class Picture:
    """`step_key` identifies the passes that led to the graph."""

    html: str
    step_key: int

    @classmethod
    def of(cls, request: KeepPicture, step_key: int) -> "Picture":
        data = request.svg.encode()
        if not data.lstrip().startswith((b"<svg", b"<?xml")) or len(data) > LARGEST_PICTURE:
            raise InputError(f"A notebook keeps only an SVG picture of at most {LARGEST_PICTURE:,} bytes.")
        caption = html.escape(printable(request.caption))
        return cls(PICTURE.format(data=base64.b64encode(data).decode(), caption=caption), step_key)


class SavedOutput:
    """An output of its own beside the widget's, so that updating it leaves the live viewer alone."""

    def __init__(self, identity: str) -> None:
        self.picture: Picture | None = None
        self._id = identity
        self._published: dict[str, str] | None = None

    def show(self, branch: BranchAnalysis) -> None:
        self._published = self._bundle(branch)
        display(self._published, raw=True, display_id=self._id)

    def update(self, branch: BranchAnalysis) -> None:
        """Rewrite every output that shows it, unless nothing differs: an update leaves a notebook unsaved."""
        if self._published and (bundle := self._bundle(branch)) != self._published:
            self._published = bundle
            display(bundle, raw=True, display_id=self._id, update=True)

    def _bundle(self, branch: BranchAnalysis) -> dict[str, str]:
        picture = self.picture.html if self.picture and self.picture.step_key in branch.step_keys else ""
        passes = passes_bundle(branch)
        return passes | {
            "text/html": SUMMARY.format(id=self._id, picture=picture, passes=passes["text/html"])
        }


def passes_bundle(branch: BranchAnalysis) -> dict[str, str]:
    """The passes that were applied, and what each did. For a large trace, only which changed something."""
    heading = terminal.trace_heading(branch)
    names = ", ".join(branch.steps[at].name for at in branch.timeline.atoms() if branch.steps[at].changed)
    bindings = sum(len(table.variables) for table in branch.context(0).tables.values())
    is_small = len(branch.steps) < MOST_STEPS_SUMMARISED and bindings < MOST_BINDINGS_SUMMARISED
    page = markup.trace_display(branch) if is_small else markup.display([heading, names])
    is_recorded = any(action.kind == "recorded" for action in branch.actions)
    chosen = [_action_text(branch, action) for action in branch.actions if action.kind != "recorded"]
    applied = ", ".join(["the recorded passes", *chosen] if is_recorded and chosen else chosen)
    if applied:
        page += f"<div><p>Applied, in order: {html.escape(printable(applied))}.</p></div>"
    return {"text/html": page, "text/plain": f"{heading}\n{names}"}


def _action_text(branch: BranchAnalysis, action: Action) -> str:
    if action.kind in ("schedule", "kernel"):
        return f"an edit of {action.text or 'the kernels'}"
    return f"the build for {branch.target_kind}" if action.kind == "build" else action.text
