"""Edits Python text at places that its syntax tree gives, so that every line keeps its number."""

import ast

Node = ast.expr | ast.stmt | ast.keyword | ast.arg


class SourceEditor:
    """`changes` has each edit's note, once. Of edits that overlap, the one that starts first is made."""

    def __init__(self, text: str) -> None:
        self.changes: list[str] = []
        self._data = text.encode()  # The syntax tree counts columns in UTF-8 bytes.
        self._starts = [0]
        for line in self._data.split(b"\n"):
            self._starts.append(self._starts[-1] + len(line) + 1)
        self._edits: dict[tuple[int, int], str] = {}

    def span(self, node: Node) -> tuple[int, int]:
        assert node.end_lineno is not None and node.end_col_offset is not None
        return self.offset(node.lineno, node.col_offset), self.offset(node.end_lineno, node.end_col_offset)

    def offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + column

    def edit(self, span: tuple[int, int], text: str, note: str) -> None:
        self._edits[span] = text
        if note not in self.changes:
            self.changes.append(note)

    def rename(self, node: ast.Attribute, name: str) -> None:
        end, owner = self.span(node)[1], ast.unparse(node.value)
        self.edit((end - len(node.attr), end), name, f"{owner}.{node.attr} → {owner}.{name}")

    def text(self) -> str:
        parts, position = [], 0
        for (start, end), text in sorted(self._edits.items()):
            if start >= position:
                lost_lines = self._data.count(b"\n", start, end) - text.count("\n")
                parts += [self._data[position:start], text.encode(), b"\n" * lost_lines]
                position = end
        return b"".join([*parts, self._data[position:]]).decode()


def last_name(node: ast.expr) -> str | None:
    node = node.func if isinstance(node, ast.Call) else node
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)
