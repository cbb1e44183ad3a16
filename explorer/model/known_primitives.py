"""What the product knows about each schedule primitive, as `known_passes` does about passes."""

from typing import NamedTuple

LAYOUT, TILING, THREADS = "Arranging data", "Tiling", "Mapping to threads"
VECTORS, STAGING, NESTING = "Vectors and unrolling", "Staging", "Merging stages"
REDUCTIONS, INTRINSICS, HINTS = "Reductions", "Using intrinsics", "Hints"


class KnownPrimitive(NamedTuple):
    """`label` is filled in with the primitive's arguments, or with all of them as `{all}`."""

    group: str
    label: str
    purpose: str


_GROUPS = {
    TILING: {
        "split": ("split {0} {1}", "Cuts a loop into nested loops, which is how tiles are made."),
        "fuse": ("fuse {all}", "Joins nested loops into one."),
        "reorder": ("reorder to {all}", "Changes which loops are outside, and which inside."),
        "merge": ("merge {all}", "Joins loops that stand side by side into one."),
        "loop_partition": ("partition {0}", "Cuts a loop into loops that run one after another."),
        "add_unit_loop": ("add a loop around {0}", "Adds a loop of one iteration."),
    },
    THREADS: {
        "bind": ("bind {0} to {1}", "Spreads a loop's iterations over a GPU's blocks or threads."),
        "parallel": ("run {0} in parallel", "Spreads a loop's iterations over a CPU's cores."),
    },
    VECTORS: {
        "vectorize": ("vectorize {0}", "Marks a loop to be done at once, by vector instructions."),
        "unroll": ("unroll {0}", "Marks a loop to be replaced with copies of its body."),
    },
    STAGING: {
        "cache_read": ("copy {buffer} into {2}", "Copies an input to a buffer that is faster to read."),
        "cache_write": ("compute {buffer} in {2}", "Computes a result in a buffer, and copies it out."),
        "cache_inplace": ("stage {0} in {2}", "Copies a buffer in before a block, and out after it."),
        "reindex_cache_read": ("copy {buffer} into {2}", "Copies an input into another layout."),
        "reindex_cache_write": ("compute {buffer} in {2}", "Computes a result in another layout first."),
        "read_at": ("copy an input of {1} into {3}", "Copies an input inside a given loop."),
        "write_at": ("compute {1} in {3}", "Buffers a result, and copies it out inside a given loop."),
        "set_scope": ("keep {0} in {2}", "Moves a block's result to another kind of memory."),
        "cache_index": ("precompute the indices of {0}", "Computes indices once, into a buffer."),
        "rolling_buffer": ("roll the buffer of {0}", "Keeps only a sliding window of a result."),
        "storage_align": ("pad the rows of {0}", "Pads a buffer's rows, usually against bank conflicts."),
    },
    NESTING: {
        "compute_at": ("move {0} into {1}", "Moves a block into a loop of the block that reads it."),
        "reverse_compute_at": ("move {0} into {1}", "Moves a block into a loop of the block that feeds it."),
        "compute_inline": ("inline {0}", "Computes a value where it is read, so it needs no buffer."),
        "reverse_compute_inline": ("inline {0} backwards", "Folds a block into the one that feeds it."),
    },
    REDUCTIONS: {
        "decompose_reduction": ("initialize {0} before {1}", "Sets a reduction's start in a separate block."),
        "rfactor": ("reduce {0} in parts", "Makes partial results, which can be computed in parallel."),
        "fuse_reduction_epilogue": ("fold {1} into {0}", "Folds the block after a reduction into it."),
    },
    LAYOUT: {
        "reindex": ("reindex {1} of {0}", "Adds a copy of a buffer that the block indexes plainly."),
        "transform_layout": ("lay out {1} of {0}", "Changes where each element of a buffer is stored."),
        "transform_block_layout": ("remap the axes of {0}", "Changes the axes that a block iterates over."),
        "reorder_block_iter_var": ("reorder the axes of {0}", "Changes the order of a block's axes."),
        "pad_einsum": ("pad {0} to multiples of {1}", "Pads a block's axes, so that tiles divide them."),
        "decompose_padding": ("pad {0} separately", "Fills the padding in a block of its own."),
        "set_axis_separator": ("group the axes of {0}", "Chooses which axes of a buffer are flattened."),
        "unsafe_set_dtype": ("store {0} as {2}", "Changes a buffer's type, which may change results."),
    },
    INTRINSICS: {
        "blockize": ("make a block of {0}", "Wraps a loop nest in a block, to be treated as one unit."),
        "tensorize": ("replace {0} with {1}", "Replaces a loop nest with a hardware intrinsic."),
    },
    HINTS: {
        "annotate": ("set {1} = {2} on {0}", "Leaves a hint on a loop or a block for a later pass."),
        "unannotate": ("remove {1} from {0}", "Removes a hint from a loop or a block."),
        "annotate_buffer_access": ("declare what {0} touches", "Overrides the region that a block uses."),
        "unsafe_hide_buffer_access": ("hide accesses of {0}", "Hides a block's accesses from analysis."),
    },
}
PRIMITIVES = {name: KnownPrimitive(g, *row) for g, rows in _GROUPS.items() for name, row in rows.items()}
