"""Takes off pasted code what terminals, browsers and mail put on it. Every line keeps its number."""

import itertools
import re

DECORATOR = r"@(?:[\w.]*\bir_module|[\w.]+\.(?:function|prim_func))\b"
COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
NUMBER = re.compile(r"[ \t]*(\d+)(?: ?[:|│.](?!\d)|\t|(?= |$))")
# What may stand before each line, the outermost first. One is taken off only if a decorator has it.
PREFIXES = (
    re.compile(r" *(?:> ?)*>(?: |$)(?<!>>> )(?<!>>>)| *>(?=[^>])"),  # Quoted mail.
    re.compile(r"E(?: {3}|$)"),  # pytest's report.
    re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z ?"),  # A CI log.
    re.compile(r"[\w./-]+\.py[:-]\d+[:-]"),  # grep.
    re.compile(r"\+(?!\+\+)"),  # A diff that adds it all.
    re.compile(r" *(?:In \[\d*\]|\.{3,}):(?: |$)"),  # IPython's.
)
PROMPT = re.compile(r" *(?:>>>|\.\.\.)(?: |$)")
# How IPython and pytest point at a line, in the place of some of its indentation.
POINTER = re.compile(r"^(?:-+>(?= +\d+ )|>(?= {3,}\S))")
LOGGED = re.compile(r"^[^#@]*[:\]] ?(?=@[\w.]*ir_module\s*$)")
HEADER = re.compile(r"\s*(?:class|def)\s+(\w+)")


def clean_lines(text: str) -> list[str]:
    text = COLOUR.sub("", text).replace("\u00a0", " ").replace("\u200b", "")
    lines = re.split(r"\r\n|\r|\n", text)
    if any(line.lstrip().startswith(">>> ") for line in lines) and not _is_in_docstring(lines):
        lines = [line[found.end() :] if (found := PROMPT.match(line)) else line for line in lines]
    for _ in range(3):  # A quoted reply may quote a numbered listing.
        before = lines
        for prefix in PREFIXES:
            if _marks_code(prefix, lines):
                lines = [line[found.end() :] if (found := prefix.match(line)) else line for line in lines]
        if any(map(POINTER.match, lines)):
            lines = [POINTER.sub(lambda found: " " * len(found[0]), line) for line in lines]
        lines = _without_numbers(lines) if _marks_code(NUMBER, lines) else lines
        if lines is before:
            break
    for at, (line, after) in enumerate(itertools.pairwise([*lines, ""])):
        line = lines[at] = LOGGED.sub("", line).removesuffix("```") if line.strip("` ") else line
        if is_decorator(line) and HEADER.match(after) and indent_of(after) > indent_of(line):
            # A selection that starts at the `@` leaves that line's indentation behind.
            lines[at] = after[: indent_of(after)] + line.lstrip()
    return lines


def _is_in_docstring(lines: list[str]) -> bool:
    """Whether the first prompt is a doctest's."""
    before = itertools.takewhile(lambda line: not line.lstrip().startswith(">>> "), lines)
    return sum(line.count('"""') for line in before) % 2 == 1


def is_decorator(line: str) -> bool:
    return "@" in line and bool(re.match(rf"\s*{DECORATOR}", line))


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip())


def _marks_code(prefix: re.Pattern[str], lines: list[str]) -> bool:
    marked = (line[found.end() :] for line in lines if "@" in line and (found := prefix.match(line)))
    return any(re.match(rf"(?:[\s\d>:|│.]|In \[\d*\])*{DECORATOR}", rest) for rest in marked)


def _without_numbers(lines: list[str]) -> list[str]:
    """Numbers are either followed by a fixed gap, or padded to a fixed width.

    The wrong reading shifts the code by a column where the numbers gain a digit.
    """
    found = [NUMBER.match(line) for line in lines]
    readings = [
        [
            " " * (each.end() * keeps_width) + line[each.end() :] if each else line
            for line, each in zip(lines, found, strict=True)
        ]
        for keeps_width in (False, True)
    ]

    def raggedness(reading: list[str]) -> int:
        return len(
            {indent_of(line) % 2 for line, each in zip(reading, found, strict=True) if each and line.strip()}
        )

    return min(readings, key=raggedness)
