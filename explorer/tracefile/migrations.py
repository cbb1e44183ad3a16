"""How the rows of each earlier format are read. Format 1 kept three of its fields as JSON text."""

from typing import Any

from explorer.model.observations import PassObservations
from explorer.model.origins import BindingOrigins, ValueOrigin, as_rows
from explorer.tracefile.rows import Conversions, Malformed

# Strings; for each origin, its line and then positions among the strings; for each binding, its origins.
PackedOrigins = tuple[list[str], list[list[int]], dict[str, list[list[int]]]]


def _decoded(text: str, kind: Any) -> Any:
    import msgspec  # Running a model needs only TVM and NumPy.

    try:
        return msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise Malformed(str(error)) from None


def _origins(text: str | None) -> tuple[BindingOrigins, ...]:
    strings, rows, functions = _decoded(text or "[[], [], {}]", PackedOrigins)
    origins = []
    for row in rows:
        parts = [strings[each] for each in row[1:]]
        origins.append(
            ValueOrigin(
                parts[0], parts[1], parts[2] or None, row[0] or None, parts[3] or None, tuple(parts[4:])
            )
        )
    return as_rows(
        {
            name: [tuple(origins[at] for at in each) for each in bindings]
            for name, bindings in functions.items()
        }
    )


def _options(text: str) -> str:
    _decoded(text, dict)
    return text


MIGRATIONS: dict[int, Conversions] = {
    1: {
        ("Module", "origins"): _origins,
        ("Action", "options"): _options,
        ("StepRecord", "observed"): lambda text: _decoded(text or "{}", PassObservations),
    }
}
