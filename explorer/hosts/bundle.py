"""Where the built viewer is."""

from pathlib import Path

from explorer.model.errors import InputError

# Panel serves a component's bundle only from below the component's own folder.
BUILT = Path(__file__).parent / "dist"


def built(name: str) -> Path:
    if not (BUILT / name).is_file():
        raise InputError("The viewer has not been built. Install the package with pip, which builds it.")
    return BUILT / name
