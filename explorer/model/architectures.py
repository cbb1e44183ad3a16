"""What each of NVIDIA's architectures allows one launch, and how many of its blocks run at once."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

WARP, MOST_THREADS, DEEPEST_BLOCK = 32, 1024, 64
LARGEST_GRID = (2**31 - 1, 65535, 65535)
MOST_STATIC_SHARED = 48 * 1024
# A multiprocessor's registers lie in four equal parts, and a warp takes its own from one of them.
REGISTERS, REGISTER_PARTS, REGISTER_UNIT, MOST_REGISTERS = 65536, 4, 256, 255


@dataclass(frozen=True)
class Occupancy:
    """`blocks` fit on one multiprocessor together, and have `share` of the warps that it could hold.

    `limits` names whatever keeps one more block out: registers, shared memory or block size.
    """

    arch: str
    blocks: int
    share: float
    limits: tuple[str, ...]

    @property
    def text(self) -> str:
        return f"{self.share:.0%}" + f", limited by {' and '.join(self.limits)}" * bool(self.limits)


@dataclass(frozen=True)
class Architecture:
    """What one multiprocessor holds. The driver takes `reserved` bytes of shared memory for each block."""

    name: str
    shared_kib: int
    most_blocks: int
    most_warps: int
    reserved: int = 1024
    shared_unit: int = 128

    @property
    def shared_for_a_block(self) -> int:
        return self.shared_kib * 1024 - self.reserved

    def occupancy(self, threads: int, registers: int, shared_bytes: int) -> Occupancy:
        warps, shared = -(-threads // WARP), _rounded(shared_bytes + self.reserved, self.shared_unit)
        by_size = min(self.most_warps // warps, self.most_blocks)
        allowed = {
            "registers": warps_with_room(registers) // warps,
            "shared memory": self.shared_kib * 1024 // shared if shared else by_size + 1,
        }
        blocks = min(by_size, *allowed.values())
        share = blocks * warps / self.most_warps
        limits = [name for name, most in (*allowed.items(), ("block size", by_size)) if most == blocks]
        return Occupancy(self.name, blocks, share, tuple(limits) if share < 1 else ())


ARCHITECTURES = {
    each.name: each
    for each in (
        Architecture("sm_75", 64, 16, 32, reserved=0, shared_unit=256),
        Architecture("sm_80", 164, 32, 64),
        Architecture("sm_86", 100, 16, 48),
        Architecture("sm_87", 164, 16, 48),
        Architecture("sm_88", 100, 16, 48),
        Architecture("sm_89", 100, 24, 48),
        Architecture("sm_90", 228, 32, 64),
        Architecture("sm_100", 228, 32, 64),
        Architecture("sm_103", 228, 32, 64),
        Architecture("sm_110", 228, 24, 48),
        Architecture("sm_120", 100, 24, 48),
        Architecture("sm_121", 100, 24, 48),
    )
}


def architecture(arch: str) -> Architecture | None:
    """A suffix, as in sm_90a, adds instructions and changes no limit."""
    return ARCHITECTURES.get(re.sub(r"[a-z]$", "", arch))


def warps_with_room(registers: int) -> int:
    for_a_warp = _rounded(max(registers, 1) * WARP, REGISTER_UNIT)
    return REGISTERS // REGISTER_PARTS // for_a_warp * REGISTER_PARTS


def refusal(
    arch: str, grid: Sequence[int], block: Sequence[int], static: int, dynamic: int, registers: int = 0
) -> str | None:
    """Say which of CUDA's limits a launch breaks. `static` and `dynamic` are bytes of shared memory."""
    threads, known = math.prod(block), architecture(arch)
    for axis, size, most in zip("xyz", grid, LARGEST_GRID, strict=True):
        if size > most:
            return f"it has {size:,} blocks along {axis}, and CUDA allows {most:,}"
    if threads > MOST_THREADS:
        return f"it has {threads:,} threads in a block, and CUDA allows {MOST_THREADS:,}"
    if block[2] > DEEPEST_BLOCK:
        return f"its block has {block[2]} threads along z, and CUDA allows {DEEPEST_BLOCK}"
    if static > MOST_STATIC_SHARED:
        return (
            f"it declares {static:,} bytes of shared memory, and CUDA allows {MOST_STATIC_SHARED:,} "
            "outside the scope `shared.dyn`"
        )
    if known and static + dynamic > known.shared_for_a_block:
        return (
            f"it asks for {static + dynamic:,} bytes of shared memory, and {known.name} gives a block "
            f"{known.shared_for_a_block:,}"
        )
    if threads > (most := warps_with_room(registers) * WARP):
        return f"it has {threads:,} threads in a block, and with {registers} registers each, {most:,} fit"
    return None


def _rounded(value: int, unit: int) -> int:
    return -(-value // unit) * unit
