"""Annotations as runs of text, with the parts that differ from another annotation marked."""

from collections.abc import Hashable

from explorer.analysis.relax.diff import FunctionDiff
from explorer.analysis.relax.dims import canonical, dims_by_path, substitute
from explorer.analysis.relax.notation import Path, annotation_pieces, dim_text
from explorer.model.annotation import Annotation
from explorer.protocol.graphs import TextRun


class Spans:
    def __init__(self, diff: FunctionDiff) -> None:
        self._diff = diff
        self._known: dict[tuple[int, int, bool], list[TextRun]] = {}

    def __call__(self, annotation: Annotation, other: Annotation | None, is_before: bool) -> list[TextRun]:
        key = (id(annotation), id(other), is_before)
        if key not in self._known:
            ours = self._parts(annotation, is_before)
            theirs = ours if other is None else self._parts(other, not is_before)
            self._known[key] = [
                (
                    piece.text,
                    piece.role,
                    piece.path is not None and ours[piece.path] != theirs.get(piece.path),
                )
                for piece in annotation_pieces(annotation, self._diff.names)
            ]
        return self._known[key]

    def _parts(self, annotation: Annotation, is_before: bool) -> dict[Path, Hashable]:
        """Each part by its text, or by its value if it is a dimension, so that `n + n` equals `n * 2`."""
        names = self._diff.names
        annotation = substitute(annotation, self._diff.renamed) if is_before else annotation
        values = {dim_text(dim, names): canonical(dim) for _, dim in dims_by_path(annotation)}
        texts: dict[Path, str] = {}
        for piece in annotation_pieces(annotation, names):
            if piece.path is not None:
                texts[piece.path] = texts.get(piece.path, "") + piece.text
        return {path: values.get(text, text) for path, text in texts.items()}
