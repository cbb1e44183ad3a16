"""Users' text, made safe to show."""

import re

# Control characters other than tab and newline, lone surrogates, and the two that XML forbids.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """With an escape such as `\\x1b` for each character that a terminal would obey or UTF-8 refuse."""
    return UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(microseconds: float) -> str:
    scale, unit = (1e6, "s") if microseconds >= 1e6 else (1e3, "ms") if microseconds >= 1e3 else (1, "µs")
    return (
        f"{microseconds / scale:.3g} {unit}"
        if microseconds / scale < 999
        else f"{microseconds / scale:.0f} {unit}"
    )


def error_text(error: float) -> str:
    return "∞" if error == float("inf") else f"{error:.1e}".replace("e-0", "e-") if error else "0"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('ss') else 's'}"
