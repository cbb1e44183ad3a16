"""The `.rxtrace` format and its limits. Nothing here imports TVM. See docs/trace-format.md."""

from explorer.tracefile.container import MAGIC, SUFFIX, UNFINISHED, open_file, read, write
from explorer.tracefile.growing import GrowingFile

__all__ = ["MAGIC", "SUFFIX", "UNFINISHED", "GrowingFile", "open_file", "read", "write"]
