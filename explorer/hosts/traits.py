"""A location as a host keeps it: a public trait for each part that users set, and one for the rest."""

from typing import Any

import msgspec

from explorer.protocol.location import Location

PUBLIC = ("branch", "step", "mode", "function", "selection", "lens")
# The Overview shows none of these, so setting one from Python leads to the graph.
IN_THE_GRAPH = ("step", "function", "selection", "lens")
REST = "rest_of_location"


def to_traits(location: Location) -> dict[str, Any]:
    parts = msgspec.to_builtins(location)
    return {name: parts.pop(name) for name in PUBLIC} | {REST: parts}


def from_traits(owner: Any) -> Location:
    return msgspec.convert(getattr(owner, REST) | {name: getattr(owner, name) for name in PUBLIC}, Location)
