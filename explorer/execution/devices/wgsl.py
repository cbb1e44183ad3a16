"""TVM's WGSL kernels, made fit for any adapter, and what a launch of one consists of."""

import math
import re
import struct
from collections.abc import Sequence
from typing import Any

from explorer.model.errors import InputError

LARGEST_GRID = 65535
BINDING = re.compile(r"@binding\(\d+\) var<storage, (read|read_write)>")
SCALARS = re.compile(r"(struct \w*PODArgs\w* \{)(.*?)\}", re.DOTALL)
DECLARED = re.compile(r"\b(?:let|var)(?:<[^>]*>)? (\w+) ?:")
UNIFORM = re.compile(r"var<uniform> (\w+)")
PACKING = {"i32": "i", "u32": "I", "f32": "f"}


class Shader:
    """`launch_tags` names the launch extents, in the order in which the host passes them.

    `computes` says what of the user's the kernel is for.
    """

    def __init__(self, name: str, source: str, launch_tags: Sequence[str], computes: str) -> None:
        self.name, self.computes, self._tags = name, computes, launch_tags
        self.writes = [access == "read_write" for access in BINDING.findall(source)]
        scalars = SCALARS.search(source)
        assert scalars is not None
        self._packing = "".join(PACKING[kind] for kind in re.findall(r": (\w+)", scalars[2]))
        self.source = _with_safe_names(source)

    def launch(self, numbers: Sequence[Any]) -> tuple[bytes, tuple[int, int, int]]:
        """The uniform and the grid, from the scalars and extents that follow the host's pointers."""
        count = len(self._packing) - 1
        extents = dict(zip(self._tags, numbers[count:], strict=False))
        x, y, z = (int(extents.get(f"blockIdx.{axis}", 1)) for axis in "xyz")
        if y > LARGEST_GRID:
            raise InputError(
                f"WebGPU launches at most {LARGEST_GRID} blocks along y, and {self.computes} needs {y}. "
                "Use smaller dimensions, bind that loop to blockIdx.x, or use another device."
            )
        data = struct.pack(f"<{self._packing}", *numbers[:count], max(x - 1, 0))
        if x > LARGEST_GRID:  # The kernel takes z * width + x for its block, and stops past the true count.
            z = math.ceil(x / LARGEST_GRID)
            x = math.ceil(x / z)
        return data.ljust(-(-len(data) // 16) * 16, b"\0"), (x, y, z)


def _with_safe_names(source: str) -> str:
    """TVM names things after the user's dimensions and buffers, which may be words that WGSL reserves."""
    source = SCALARS.sub(lambda found: found[1] + re.sub(r"(\w+):", r"own_\1:", found[2]) + "}", source)
    for uniform in UNIFORM.findall(source):
        source = re.sub(rf"\b{uniform}\.", f"{uniform}.own_", source)
    names = "|".join(set(DECLARED.findall(source)))
    return re.sub(rf"(?<![\w.@])({names})\b(?!\()", r"own_\1", source)


COPY_THREADS = 256
# It is launched like one of TVM's kernels, with the number of its blocks.
COPY = Shader(
    "copy_of_operand",
    f"""@group(0) @binding(0) var<storage, read_write> copied : array<u32>;
@group(0) @binding(1) var<storage, read> given : array<u32>;
struct PODArgs {{ packGridDimX: u32 }}
@group(0) @binding(2) var<uniform> scalars : PODArgs;

@compute @workgroup_size({COPY_THREADS})
fn copy_of_operand(
  @builtin(global_invocation_id) thread : vec3<u32>, @builtin(num_workgroups) grid : vec3<u32>
) {{
  let at = thread.z * grid.x * {COPY_THREADS}u + thread.x;
  if (at < arrayLength(&copied)) {{ copied[at] = given[at]; }}
}}""",
    ["blockIdx.x"],
    "a copy of an operand that is also written",
)
