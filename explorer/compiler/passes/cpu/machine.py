"""How wide a CPU's vectors are, and which tile of results fits in its registers."""

import math
from typing import Any

import tvm

# TVM keeps a buffer on the stack, where LLVM can turn it into registers, only below this many bytes.
STACK_BYTES = 1024


def vector_registers(target: Any) -> tuple[int, int]:
    """Return the bits in a vector register, and how many of them there are."""
    # TVM's own `llvm_get_vector_width` says 512 for every x86 CPU.
    triple = str(target.attrs.get("mtriple") or tvm.target.codegen.llvm_get_system_triple())
    if not triple.startswith("x86"):
        return 128, 32 if triple.startswith(("aarch64", "arm64")) else 16
    removed = set(map(str, target.attrs.get("mattr", ())))
    for feature, registers in (("avx512f", (512, 32)), ("avx", (256, 16))):
        if not {f"-{feature}", "-avx"} & removed and tvm.target.codegen.target_has_features(feature, target):
            return registers
    return 128, 16


def lanes_of(dtype: Any, target: Any) -> int:
    return max(vector_registers(target)[0] // tvm.DataType(str(getattr(dtype, "dtype", dtype))).bits, 1)


def fixed(size: Any) -> int | None:
    """Return a size as a number, or None if it is symbolic."""
    return size if isinstance(size, int) else int(size) if isinstance(size, tvm.tirx.IntImm) else None


def tiles_for(
    rows: Any, columns: Any, dtype: Any, target: Any, whole_rows: bool = False, whole_columns: bool = False
) -> list[tuple[int, int]]:
    """Return the tiles of a product that fit in registers, as rows and columns, with the fastest first.

    A tile may reach past the last row or column, unless it must fit a whole number of times.
    """
    (bits, registers), lanes = vector_registers(target), lanes_of(dtype, target)
    rows, columns = fixed(rows), fixed(columns)

    def cost(tile: tuple[int, int]) -> float:
        """Cycles for each result, with two multiply-adds of four cycles each and two loads to a cycle."""
        height, vectors = tile[0], math.ceil(tile[1] / lanes)
        cycles = (
            max(height * vectors / 2, (height + vectors) / 2, 4, 2 * vectors) + (height + vectors + 2) / 12
        )
        down = math.ceil(rows / height) if rows else 1 / height + 1 / 64
        across = math.ceil(columns / tile[1]) if columns else 1 / tile[1] + 1 / 128
        # The last columns of a tile that is cut short are written one by one.
        return cycles * down * across * (1.03 if columns and columns % tile[1] else 1)

    widths = [*(width for width in (1, 2, 4, 8) if width < lanes), *range(lanes, 9 * lanes, lanes)]
    tiles = [
        (height, width)
        for width in widths
        for height in range(1, 9)
        for vectors in [math.ceil(width / lanes)]
        if height * vectors + min(height, vectors) + 1 <= registers
        and height * vectors * bits < 8 * STACK_BYTES
        and not (whole_rows and (rows or 1) % height)
        and not (whole_columns and (columns or 1) % width)
    ]
    return sorted(tiles, key=cost)
