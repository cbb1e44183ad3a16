"""The passes that make a model fast, in their order."""

from collections.abc import Mapping
from dataclasses import dataclass

from explorer.model import known_passes

CHANNELS_LAST = {"relax.nn.conv1d": ["NWC", "OIW"], "relax.nn.conv2d": ["NHWC", "OIHW"]}


@dataclass(frozen=True)
class Stage:
    """Passes that are kept or left out together. One that is `needed` cannot be left out."""

    passes: tuple[str, ...]
    needed: bool = False

    @property
    def name(self) -> str:
        return " and ".join(each.partition("(")[0] for each in self.passes)


def stages_for(on_gpu: bool, dims: Mapping[str, int]) -> list[Stage]:
    """Return all but the last stage, which is `scheduling`."""
    first = [Stage((f"{known_passes.BIND_SYMBOLS}({dict(dims)!r})",), needed=True)] if dims else []
    first += [Stage((known_passes.DECOMPOSE,)), Stage((known_passes.POWER_AS_PRODUCTS,))]
    fusion = [
        Stage((known_passes.LEGALIZE, known_passes.ANNOTATE_KINDS), needed=True),
        Stage((known_passes.FOLD,)),
        Stage((known_passes.FUSE, known_passes.FUSE_KERNELS)),
        Stage((known_passes.DROP_UNUSED,)),
    ]
    if on_gpu:
        return [*first, Stage(known_passes.DISPATCH, needed=True), *fusion]
    layout = (f"{known_passes.CONVERT_LAYOUT}({CHANNELS_LAST!r})", known_passes.PACK_WEIGHTS)
    products = [Stage((each,)) for each in (*layout, known_passes.FUSE_TRANSPOSE)]
    return [*first, *products, *fusion, Stage((known_passes.FAST_MATH,))]


def scheduling(on_gpu: bool, skipped: list[str]) -> Stage:
    if on_gpu:
        return Stage((known_passes.DLIGHT,), needed=True)
    return Stage((known_passes.SCHEDULE_FOR_CPU + (f"(skip={skipped!r})" if skipped else ""),))
