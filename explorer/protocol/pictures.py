"""A kernel drawn as its loops beside its buffers, and the changes inside it."""

from msgspec import Struct

from explorer.analysis.kernels.wording import KernelChange
from explorer.protocol.messages import Query


class LoopChip(Struct, array_like=True):
    """`role` is block, thread, virtual, marked or serial. `binding` is a thread's tag, or the marking."""

    name: str
    extent: str
    role: str
    binding: str
    changed: bool


class PictureRow(Struct, array_like=True):
    """`reads` and `writes` are positions among the buffers."""

    label: str
    kind: str
    depth: int
    lines: list[int]
    text: str
    loops: list[LoopChip]
    block: str
    count: int
    reads: list[int]
    writes: list[int]
    change: str | None


class PictureBuffer(Struct, array_like=True):
    """`place` is global, shared or local."""

    name: str
    type: str
    place: str
    line: int
    change: str | None


class Picture(Struct):
    buffers: list[PictureBuffer]
    rows: list[PictureRow]


class GetPicture(Query[Picture], frozen=True):
    view: int


class GetKernelPicture(Query[Picture], frozen=True):
    """A kernel as it stands, with no step's changes on it."""

    script: int


class KernelChanges(Struct):
    gist: str
    changes: tuple[KernelChange, ...]


class GetDetails(Query[KernelChanges], frozen=True):
    view: int
