"""A function's TVMScript, and its diff."""

from msgspec import Struct

from explorer.protocol.messages import Query


class TextDiff(Struct):
    """`before` and `after` identify scripts. Each hunk is a range of old lines and a range of new ones.

    `pairs` gives a new line's old one. The last two give variables' lines, the old for removed ones only.
    """

    before: int | None
    after: int
    page_lines: int
    hunks: list[tuple[int, int, int, int]]
    pairs: list[tuple[int, int]]
    old_lines: list[tuple[int, int]]
    new_lines: list[tuple[int, int]]


class GetText(Query[TextDiff], frozen=True):
    view: int


class ChangedWords(Struct, array_like=True):
    """The ranges of characters that differ between a new line and its old one."""

    line: int
    old: list[tuple[int, int]]
    new: list[tuple[int, int]]


class GetWords(Query[list[ChangedWords]], frozen=True):
    view: int
    page: int


class GetScript(Query[str], frozen=True):
    script: int
